package device

import (
	"fmt"
	"sync/atomic"
	"unsafe"
)

// memory hands out a back end's memory, up to a limit. It is safe for concurrent use.
type memory struct {
	backend Backend
	limit   int64
	used    atomic.Int64
}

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
	if used := m.used.Add(int64(size)); used > m.limit {
		m.used.Add(-int64(size))
		return fmt.Errorf("%w: %d bytes are needed, and the limit is %d", ErrNoRoom, used, m.limit)
	}
	at, err := m.backend.Alloc(size)
	if err != nil {
		m.used.Add(-int64(size))
		return err
	}
	*b = buffer{at, size}
	return nil
}

// free releases buffers on which no queue has work, and returns the first error.
func (m *memory) free(buffers ...*buffer) (err error) {
	for _, b := range buffers {
		if b.size == 0 {
			continue
		}
		if failure := m.backend.Free(b.at); err == nil {
			err = failure
		}
		m.used.Add(-int64(b.size))
		*b = buffer{}
	}
	return err
}

// view returns the memory of a slice as elements of another type, for which it is aligned.
func view[To, From any](from []From) []To {
	var a From
	var b To
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(from))), uintptr(len(from))*unsafe.Sizeof(a)/unsafe.Sizeof(b))
}

// wordsOf returns the memory of a struct of 64-bit words.
func wordsOf[T any](v *T) []uint64 { return view[uint64](unsafe.Slice(v, 1)) }

// resized returns a slice of the given length, reusing the memory of s but not its contents.
func resized[T any](s []T, length int) []T {
	if cap(s) < length {
		return make([]T, length)
	}
	return s[:length]
}
