//go:build !linux

package sift

func newArena(size int) (*arena, error) { return &arena{memory: make([]byte, size)}, nil }

func (a *arena) free() {}
