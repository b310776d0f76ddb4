package cuda

import (
	"cmp"
	"math/bits"
	"unsafe"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/driver"
	"github.com/ducksplit/ducksplit/device/internal/support"
)

const (
	// mostPinned bounds a stream's block, and repaidAfter is how many times over it must have been wanted before it is pinned.
	// Pinning takes about 1 ms for each MiB, and saves a copy that takes a tenth of that.
	mostPinned  = 16 << 20
	repaidAfter = 8
)

// pinnedBlock is memory that a file is read into, and that the GPU copies from as it is. It stays with its stream in the pool.
type pinnedBlock struct {
	at   driver.HostPtr
	size int
}

func (b pinnedBlock) bytes() []byte { return support.Bytes(uintptr(b.at), b.size) }

// address returns that of an array within the block, or 0 for any other.
func (b pinnedBlock) address(array []byte) driver.HostPtr {
	if at := driver.HostPtr(uintptr(unsafe.Pointer(unsafe.SliceData(array)))); len(array) > 0 && b.at <= at && at < b.at+driver.HostPtr(b.size) {
		return at
	}
	return 0
}

// Pinned is for backend.Pinning. A larger block is pinned on another thread, while the caller goes on without.
func (q *queue) Pinned(size int) (memory []byte, err error) {
	err = q.do(func(s *stream) error {
		select {
		case larger := <-s.pinning:
			if s.pinning, s.wanted = nil, 0; larger.at != 0 {
				old := s.block
				s.block = larger
				if err := cmp.Or(s.wait(), s.unpin(old)); err != nil {
					return err
				}
			}
		default:
		}
		if size <= s.block.size {
			memory = s.block.bytes()[:size]
			return s.wait()
		}
		room := 1 << bits.Len(uint(size))
		if s.wanted += size; s.pinning == nil && room <= mostPinned && s.wanted >= repaidAfter*room {
			s.pinning = q.pool.pin(room)
		}
		return nil
	})
	return memory, err
}

// pin starts to pin a block, which is empty if that fails.
func (p *streamPool) pin(size int) <-chan pinnedBlock {
	done := make(chan pinnedBlock, 1)
	go func() {
		b := pinnedBlock{size: size}
		if p.do(backend.ErrNoRoom, func() error { return p.Check("cuMemHostAlloc", p.MemHostAlloc(&b.at, uint64(size), 0)) }) != nil {
			b = pinnedBlock{}
		}
		done <- b
	}()
	return done
}

func (s *stream) unpin(b pinnedBlock) error {
	if b.at == 0 {
		return nil
	}
	return s.Check("cuMemFreeHost", s.MemFreeHost(b.at))
}

// settle waits until no block is being pinned for the stream, which then has that.
func (q *queue) settle() {
	if s := q.stream; s != nil && s.pinning != nil {
		arrived := make(chan pinnedBlock, 1)
		arrived <- <-s.pinning
		s.pinning = arrived
	}
}
