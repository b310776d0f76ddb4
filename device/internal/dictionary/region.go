package dictionary

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ducksplit/ducksplit/device/backend"
)

const (
	hugePage = 2 << 20
	// smallBytes is the size up to which a region has ordinary pages. Huge ones spare each probe a walk of the
	// page tables, but in a virtual machine a fresh one may take milliseconds.
	smallBytes = 2 << 20
)

// region is a range of addresses whose leading part is usable, and starts as zeros. It grows without moving.
type region struct {
	mapping, memory []byte
	usable          int
}

// reserve takes addresses for a size, and no memory.
func (r *region) reserve(size int) (err error) {
	if r.mapping != nil {
		return nil
	}
	if r.mapping, err = unix.Mmap(-1, 0, size+2*hugePage, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON); err != nil {
		return fmt.Errorf("%w: reserve %d bytes for a dictionary: %w", backend.ErrNoRoom, size, err)
	}
	r.memory = r.mapping[-(uintptr(unsafe.Pointer(&r.mapping[0]))+smallBytes)%hugePage:]
	if size > smallBytes {
		adviseHugePages(r.memory[smallBytes:])
	}
	return nil
}

// extend makes at least so many bytes usable.
func (r *region) extend(size int) error {
	if size <= r.usable || r.mapping == nil {
		return nil
	}
	whole := smallBytes + (max(size-smallBytes, 0)+hugePage-1)&^(hugePage-1)
	if err := unix.Mprotect(r.memory[r.usable:whole], unix.PROT_READ|unix.PROT_WRITE); err != nil {
		return fmt.Errorf("%w: extend a dictionary to %d bytes: %w", backend.ErrNoRoom, size, err)
	}
	r.usable = whole
	return nil
}

func (r *region) free() {
	if r.mapping != nil {
		_ = unix.Munmap(r.mapping) // which fails only for a range that is not a mapping
	}
	*r = region{}
}
