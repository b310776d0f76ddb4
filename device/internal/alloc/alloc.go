// Package alloc hands out the memory of a back end, up to a limit.
package alloc

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ducksplit/ducksplit/device/backend"
)

// Allocator is safe for concurrent use.
//
// A GPU's driver is slow to allocate, and waits for every queue before it frees. So some freed
// buffers are kept for the next query, which tends to ask for the same sizes.
type Allocator struct {
	backend backend.Backend
	// limit covers the spare buffers too, which take at most spareLimit.
	limit, spareLimit int64

	mu               sync.Mutex
	used, spareBytes int64
	spare            []Buffer // the longest unused first
}

// New returns an allocator whose limit is zero.
func New(b backend.Backend) *Allocator { return &Allocator{backend: b} }

// SetLimit sets the bytes that may be in use, and how many of those may be spare. No other call overlaps it.
func (m *Allocator) SetLimit(limit, spare int64) { m.limit, m.spareLimit = limit, spare }

// Limit returns the bytes that may be in use.
func (m *Allocator) Limit() int64 { return m.limit }

// Used returns the bytes that are in use or spare.
func (m *Allocator) Used() int64 { return m.account(0) }

// Available returns the bytes that are neither in use nor spare.
func (m *Allocator) Available() int64 { return m.limit - m.account(0) }

// maxSpareBuffers keeps the search of them short.
const maxSpareBuffers = 256

// Buffer is an allocation, or nothing if its size is zero.
type Buffer struct {
	At   backend.Address
	Size int
}

// Address returns the address as kernels take it.
func (b Buffer) Address() uint64 { return uint64(b.At) }

// Ensure makes the buffer at least this large. If that takes a new one, the contents are lost.
func (m *Allocator) Ensure(b *Buffer, size int) error {
	if size <= b.Size {
		return nil
	}
	if err := m.Free(b); err != nil {
		return err
	}
	size = backend.Aligned(size)
	if *b = m.reuse(size); b.Size > 0 {
		return nil
	}
	at, err := m.allocate(size)
	if errors.Is(err, backend.ErrNoRoom) && m.spareLimit > 0 {
		if err = m.Trim(); err == nil {
			at, err = m.allocate(size)
		}
	}
	if err == nil {
		*b = Buffer{at, size}
	}
	return err
}

func (m *Allocator) reuse(size int) Buffer {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.IndexFunc(m.spare, func(b Buffer) bool { return b.Size == size })
	if i < 0 {
		return Buffer{}
	}
	b := m.spare[i]
	m.spare, m.spareBytes = slices.Delete(m.spare, i, i+1), m.spareBytes-int64(size)
	return b
}

func (m *Allocator) account(bytes int) (used int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.used += int64(bytes)
	return m.used
}

func (m *Allocator) allocate(size int) (at backend.Address, err error) {
	if used := m.account(size); used > m.limit {
		err = fmt.Errorf("%w: %d bytes are needed, and the limit is %d", backend.ErrNoRoom, used, m.limit)
	} else {
		at, err = m.backend.Alloc(size)
	}
	if err != nil {
		m.account(-size)
	}
	return at, err
}

// Free gives up buffers on which no queue has work, and returns the first error.
func (m *Allocator) Free(buffers ...*Buffer) error {
	var large []Buffer
	m.mu.Lock()
	for _, b := range buffers {
		switch {
		case int64(b.Size) > m.spareLimit:
			large = append(large, *b)
		case b.Size > 0:
			m.spare, m.spareBytes = append(m.spare, *b), m.spareBytes+int64(b.Size)
		}
		*b = Buffer{}
	}
	m.mu.Unlock()
	return m.release(append(large, m.evict(m.spareLimit)...))
}

// Trim gives all spare buffers back to the back end.
func (m *Allocator) Trim() error { return m.release(m.evict(0)) }

// evict removes spare buffers until the rest take at most limit bytes, and returns them.
func (m *Allocator) evict(limit int64) (evicted []Buffer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.spareBytes > limit || len(m.spare) > maxSpareBuffers {
		evicted, m.spareBytes = append(evicted, m.spare[0]), m.spareBytes-int64(m.spare[0].Size)
		m.spare = m.spare[1:]
	}
	return evicted
}

func (m *Allocator) release(buffers []Buffer) (err error) {
	for _, b := range buffers {
		err = cmp.Or(err, m.backend.Free(b.At))
		m.account(-b.Size)
	}
	return err
}
