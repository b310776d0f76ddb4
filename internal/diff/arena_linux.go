package diff

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// newArena reserves memory, which costs only once it is used, and then least in huge pages.
func newArena(size int) (*arena, error) {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("reserve memory to compare rows: %w", err)
	}
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE)
	return &arena{memory: memory}, nil
}

func (a *arena) free() { _ = unix.Munmap(a.memory) }
