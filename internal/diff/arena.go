package diff

import (
	"fmt"
	"sync/atomic"

	"github.com/ducksplit/ducksplit/internal/columnar"
)

// arena is memory for pages, which the garbage collector does not move. It is given out once, and
// is safe for concurrent use.
type arena struct {
	memory []byte
	used   atomic.Int64
}

func newArena(size int) (*arena, error) {
	memory, err := columnar.Allocate(size)
	if err != nil {
		return nil, fmt.Errorf("reserve memory to compare rows: %w", err)
	}
	return &arena{memory: memory[:size]}, nil
}

func (a *arena) free() { columnar.Free(a.memory) }

// take returns an empty slice of some capacity, or nil from the first time that there is too little.
func (a *arena) take(size int) []byte {
	end := a.used.Add(int64(size))
	if end > int64(len(a.memory)) {
		return nil
	}
	return a.memory[end-int64(size):][:0:size]
}
