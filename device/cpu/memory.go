package cpu

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ducksplit/ducksplit/device/backend"
)

const (
	// hugePage is the size from which blocks ask for huge pages, and the boundary they start on.
	hugePage = 2 << 20
	// The pool holds at most these, and until LimitPool an eighth of the memory that was free at the start.
	maxPoolBytes  = 1 << 30
	maxPoolBlocks = 1024
	// maxBlock is beyond any machine, and small enough that rounding it up cannot overflow.
	maxBlock = 1 << 56
)

// block is one anonymous mapping.
type block struct {
	mapping []byte
	at      backend.Address // the start of the usable part
	size    int             // its length: a size class
}

// allocator maps blocks, and pools freed ones so that the next query does not fault them in again.
type allocator struct {
	mu        sync.Mutex
	poolLimit int // bytes
	live      map[backend.Address]block
	pool      []block // oldest first
	poolBytes int
}

func newAllocator(memory int64) *allocator {
	return &allocator{poolLimit: int(min(maxPoolBytes, memory/8)), live: map[backend.Address]block{}}
}

// sizeClass rounds up to whole pages and to one of four sizes a doubling, so that blocks of nearly
// the same size can serve for each other. The excess is never touched, and so takes no memory.
func sizeClass(bytes int) int {
	step := max(os.Getpagesize(), 1<<bits.Len(uint(bytes))/8)
	return (max(bytes, 1) + step - 1) &^ (step - 1)
}

func (a *allocator) alloc(bytes int) (backend.Address, error) {
	if bytes < 0 || bytes > maxBlock {
		return 0, fmt.Errorf("%w: cannot allocate %d bytes", backend.ErrNoRoom, bytes)
	}
	size := sizeClass(bytes)
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, b := range slices.Backward(a.pool) {
		if b.size == size {
			a.pool, a.poolBytes = slices.Delete(a.pool, i, i+1), a.poolBytes-size
			a.live[b.at] = b
			return b.at, nil
		}
	}
	b, err := mapBlock(size)
	if err != nil && a.shrinkPool(0) == nil {
		b, err = mapBlock(size)
	}
	if err != nil {
		return 0, fmt.Errorf("%w: map %d bytes: %w", backend.ErrNoRoom, bytes, err)
	}
	a.live[b.at] = b
	return b.at, nil
}

func mapBlock(size int) (block, error) {
	slack := 0
	if size >= hugePage {
		slack = hugePage
	}
	mapping, err := unix.Mmap(-1, 0, size+slack, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return block{}, err
	}
	at := uintptr(unsafe.Pointer(&mapping[0]))
	if slack > 0 {
		skip := -at % hugePage
		adviseHugePages(mapping[skip:][:size])
		at += skip
	}
	return block{mapping: mapping, at: backend.Address(at), size: size}, nil
}

func (a *allocator) free(at backend.Address) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	b, ok := a.live[at]
	if !ok {
		return fmt.Errorf("%w: free %#x, which is not allocated", backend.ErrFault, at)
	}
	delete(a.live, at)
	if b.size > a.poolLimit {
		return b.unmap()
	}
	a.pool, a.poolBytes = append(a.pool, b), a.poolBytes+b.size
	return a.shrinkPool(a.poolLimit)
}

// shrinkPool unmaps the oldest blocks until the rest are within limit bytes. The caller holds mu.
func (a *allocator) shrinkPool(limit int) (err error) {
	gone := 0
	for ; a.poolBytes > limit || len(a.pool)-gone > maxPoolBlocks; gone++ {
		a.poolBytes -= a.pool[gone].size
		err = errors.Join(err, a.pool[gone].unmap())
	}
	a.pool = slices.Delete(a.pool, 0, gone)
	return err
}

func (a *allocator) close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	err := a.shrinkPool(0)
	for _, b := range a.live {
		err = errors.Join(err, b.unmap())
	}
	clear(a.live)
	return err
}

func (b block) unmap() error {
	if err := unix.Munmap(b.mapping); err != nil {
		return fmt.Errorf("%w: unmap %d bytes: %w", backend.ErrFault, b.size, err)
	}
	return nil
}
