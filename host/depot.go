package host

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
)

// Depot makes slabs, and keeps the memory of released ones for the next. That memory lies outside
// DuckDB's limit and Go's heap. It is safe for concurrent use.
type Depot struct {
	scratch *Scratch

	mu      sync.Mutex
	regions []unsafe.Pointer
	// fresh is the rest of the latest region, and spare has released buffers by their size.
	fresh []byte
	spare map[int][][]byte
	types []duckdb.LogicalType
}

// NewDepot returns a depot that goes with the scope. Its slabs are released before then.
func (s *Scope) NewDepot() *Depot {
	d := &Depot{scratch: s.Scratch, spare: map[int][][]byte{}}
	s.Defer(func() {
		for _, region := range d.regions {
			C.free(region)
		}
		for i := range d.types {
			duckdb.DestroyLogicalType(&d.types[i])
		}
	})
	return d
}

// take returns aligned memory with any contents.
func (d *Depot) take(size int) ([]byte, error) {
	// There are four sizes to each doubling, so that buffers are used again and little is wasted.
	const smallest, hugePage, regionBytes = 64, 2 << 20, 32 << 20
	step := max(smallest, 1<<bits.Len(uint(size))>>3)
	rounded := max(step, (size+step-1)/step*step)
	d.mu.Lock()
	defer d.mu.Unlock()
	if spare := d.spare[rounded]; len(spare) > 0 {
		d.spare[rounded] = spare[:len(spare)-1]
		return spare[len(spare)-1][:size], nil
	}
	if len(d.fresh) < rounded {
		bytes := max(regionBytes, (rounded+hugePage-1)/hugePage*hugePage)
		region := C.huge_alloc(hugePage, C.size_t(bytes))
		if region == nil {
			return nil, fmt.Errorf("there is no memory for %d more bytes of rows", size)
		}
		d.regions, d.fresh = append(d.regions, region), unsafe.Slice((*byte)(region), bytes)
	}
	buffer := d.fresh[:size:rounded]
	d.fresh = d.fresh[rounded:]
	return buffer, nil
}

// Words returns memory with any contents, which goes with the depot.
func (d *Depot) Words(count int) ([]uint32, error) {
	memory, err := d.take(4 * count)
	return as[uint32](memory), err
}

func (d *Depot) giveBack(buffers [][]byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, buffer := range buffers {
		d.spare[cap(buffer)] = append(d.spare[cap(buffer)], buffer)
	}
}

// keep takes over a type.
func (d *Depot) keep(t duckdb.LogicalType) duckdb.LogicalType {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.types = append(d.types, t)
	return t
}

// as returns memory as elements of a type for which it is aligned.
func as[T any](memory []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), uintptr(len(memory))/unsafe.Sizeof(*new(T)))
}
