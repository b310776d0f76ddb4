package columnar

/*
#include <stdlib.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

// Huge pages make fresh memory several times cheaper to touch.
static void *huge_alloc(size_t alignment, size_t size) {
  void *memory = aligned_alloc(alignment, size);
#ifdef MADV_HUGEPAGE
  if (memory) madvise(memory, size, MADV_HUGEPAGE);
#endif
  return memory;
}
*/
import "C"

import (
	"fmt"
	"math/bits"
	"sync"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/view"
)

// Allocate returns at least so many bytes for rows, with any contents, outside DuckDB's limit and Go's heap.
// They cost only once they are used.
func Allocate(size int) ([]byte, error) {
	const hugePage = 2 << 20
	bytes := (size + hugePage - 1) / hugePage * hugePage
	memory := C.huge_alloc(hugePage, C.size_t(bytes))
	if memory == nil {
		return nil, fmt.Errorf("there is no memory for %d more bytes of rows", size)
	}
	return unsafe.Slice((*byte)(memory), bytes), nil
}

// Free releases what Allocate has returned.
func Free(memory []byte) { C.free(unsafe.Pointer(unsafe.SliceData(memory))) }

// Pool makes blocks, and keeps the memory of released ones for the next. It is safe for concurrent use.
type Pool struct {
	scratch *duck.Scratch

	mu      sync.Mutex
	regions [][]byte
	// fresh is the rest of the latest region, and spare has released buffers by their size.
	fresh []byte
	spare map[int][][]byte
	types []duckdb.LogicalType
}

// NewPool returns a pool that goes with the scope. Its blocks are released before then.
func NewPool(s *duck.Scope) *Pool {
	pool := &Pool{scratch: s.Scratch, spare: map[int][][]byte{}}
	s.Defer(func() {
		for _, region := range pool.regions {
			Free(region)
		}
		for i := range pool.types {
			duckdb.DestroyLogicalType(&pool.types[i])
		}
	})
	return pool
}

// take returns aligned memory with any contents.
func (pool *Pool) take(size int) ([]byte, error) {
	// There are four sizes to each doubling, so that buffers are used again and little is wasted.
	const smallest, regionBytes = 64, 32 << 20
	step := max(smallest, 1<<bits.Len(uint(size))>>3)
	rounded := max(step, (size+step-1)/step*step)
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if spare := pool.spare[rounded]; len(spare) > 0 {
		pool.spare[rounded] = spare[:len(spare)-1]
		return spare[len(spare)-1][:size], nil
	}
	if len(pool.fresh) < rounded {
		region, err := Allocate(max(regionBytes, rounded))
		if err != nil {
			return nil, err
		}
		pool.regions, pool.fresh = append(pool.regions, region), region
	}
	buffer := pool.fresh[:size:rounded]
	pool.fresh = pool.fresh[rounded:]
	return buffer, nil
}

// Words returns memory with any contents, which goes with the pool.
func (pool *Pool) Words(count int) ([]uint32, error) {
	memory, err := pool.take(4 * count)
	return view.As[uint32](memory), err
}

func (pool *Pool) giveBack(buffers [][]byte) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	for _, buffer := range buffers {
		pool.spare[cap(buffer)] = append(pool.spare[cap(buffer)], buffer)
	}
}

// keep takes over a type.
func (pool *Pool) keep(t duckdb.LogicalType) duckdb.LogicalType {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	pool.types = append(pool.types, t)
	return t
}
