//go:build !linux

package diff

func newArena(size int) (*arena, error) { return &arena{memory: make([]byte, size)}, nil }

func (a *arena) free() {}
