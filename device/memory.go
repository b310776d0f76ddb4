package device

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// memory hands out a back end's memory, up to a limit. It is safe for concurrent use.
//
// A GPU's driver is slow to allocate, and waits for every queue before it frees. So some freed
// buffers are kept for the next query, which tends to ask for the same sizes.
type memory struct {
	backend Backend
	// limit covers the spare buffers too, which take at most spareLimit.
	limit, spareLimit int64

	mu               sync.Mutex
	used, spareBytes int64
	spare            []buffer // the longest unused first
}

// maxSpareBuffers keeps the search of them short.
const maxSpareBuffers = 256

// buffer is an allocation, or nothing if its size is zero.
type buffer struct {
	at   Address
	size int
}

func (b buffer) address() uint64 { return uint64(b.at) }

// ensure makes the buffer at least this large. If that takes a new one, the contents are lost.
func (m *memory) ensure(b *buffer, size int) error {
	if size <= b.size {
		return nil
	}
	if err := m.free(b); err != nil {
		return err
	}
	size = Aligned(size)
	if *b = m.reuse(size); b.size > 0 {
		return nil
	}
	at, err := m.allocate(size)
	if errors.Is(err, ErrNoRoom) && m.spareLimit > 0 {
		if err = m.trim(); err == nil {
			at, err = m.allocate(size)
		}
	}
	if err == nil {
		*b = buffer{at, size}
	}
	return err
}

func (m *memory) reuse(size int) buffer {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.IndexFunc(m.spare, func(b buffer) bool { return b.size == size })
	if i < 0 {
		return buffer{}
	}
	b := m.spare[i]
	m.spare, m.spareBytes = slices.Delete(m.spare, i, i+1), m.spareBytes-int64(size)
	return b
}

func (m *memory) account(bytes int) (used int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.used += int64(bytes)
	return m.used
}

func (m *memory) allocate(size int) (at Address, err error) {
	if used := m.account(size); used > m.limit {
		err = fmt.Errorf("%w: %d bytes are needed, and the limit is %d", ErrNoRoom, used, m.limit)
	} else {
		at, err = m.backend.Alloc(size)
	}
	if err != nil {
		m.account(-size)
	}
	return at, err
}

// free gives up buffers on which no queue has work, and returns the first error.
func (m *memory) free(buffers ...*buffer) error {
	var large []buffer
	m.mu.Lock()
	for _, b := range buffers {
		switch {
		case int64(b.size) > m.spareLimit:
			large = append(large, *b)
		case b.size > 0:
			m.spare, m.spareBytes = append(m.spare, *b), m.spareBytes+int64(b.size)
		}
		*b = buffer{}
	}
	m.mu.Unlock()
	return m.release(append(large, m.evict(m.spareLimit)...))
}

// trim gives all spare buffers back to the back end.
func (m *memory) trim() error { return m.release(m.evict(0)) }

// evict removes spare buffers until the rest take at most limit bytes, and returns them.
func (m *memory) evict(limit int64) (evicted []buffer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.spareBytes > limit || len(m.spare) > maxSpareBuffers {
		evicted, m.spareBytes = append(evicted, m.spare[0]), m.spareBytes-int64(m.spare[0].size)
		m.spare = m.spare[1:]
	}
	return evicted
}

func (m *memory) release(buffers []buffer) (err error) {
	for _, b := range buffers {
		err = cmp.Or(err, m.backend.Free(b.at))
		m.account(-b.size)
	}
	return err
}
