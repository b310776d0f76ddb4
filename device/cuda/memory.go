package cuda

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/driver"
)

// allocator keeps count of the GPU's memory, so that each block is freed once: twice could hit a
// block of the context's other users, and never would cost them its room.
type allocator struct {
	*primary

	mu   sync.Mutex
	live map[backend.Address]struct{}
}

func (a *allocator) alloc(bytes int) (backend.Address, error) {
	if bytes < 0 {
		return 0, fmt.Errorf("%w: cannot allocate %d bytes", backend.ErrNoRoom, bytes)
	}
	var at driver.DevicePtr
	err := a.do(backend.ErrFault, func() error {
		// The driver refuses an empty block, and aligns the others to 256 bytes or more.
		if err := a.Check("cuMemAlloc", a.MemAlloc(&at, uint64(max(bytes, 1)))); err != nil {
			return fmt.Errorf("allocate %d bytes: %w", bytes, err)
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		a.live[backend.Address(at)] = struct{}{}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return backend.Address(at), nil
}

func (a *allocator) free(at backend.Address) error {
	return a.cleanUp(func() error { return a.giveBack(at) })
}

// giveBack needs the context current.
func (a *allocator) giveBack(at backend.Address) error {
	a.mu.Lock()
	_, ok := a.live[at]
	delete(a.live, at)
	a.mu.Unlock()
	if !ok {
		return fmt.Errorf("free %#x, which is not allocated", at)
	}
	return a.Check("cuMemFree", a.MemFree(driver.DevicePtr(at)))
}

// close comes after primary.shut.
func (a *allocator) close() error {
	return a.dismantle(func() (err error) {
		for at := range a.live {
			err = cmp.Or(err, a.giveBack(at))
		}
		return err
	})
}
