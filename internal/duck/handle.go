package duck

// #include <stdlib.h>
import "C"

import (
	"runtime/cgo"
	"sync"
	"sync/atomic"
	"unsafe"
)

// remember returns C memory that stands for v until DuckDB passes it to ducksplitForget, which
// calls its method Close if it has one.
func remember(v any) unsafe.Pointer {
	data := C.malloc(C.size_t(unsafe.Sizeof(cgo.Handle(0))))
	*(*cgo.Handle)(data) = cgo.NewHandle(v)
	return data
}

func recall[T any](data unsafe.Pointer) T { return (*cgo.Handle)(data).Value().(T) }

//export ducksplitForget
func ducksplitForget(data unsafe.Pointer) {
	if owner, ok := (*cgo.Handle)(data).Value().(interface{ Close() }); ok {
		owner.Close()
	}
	(*cgo.Handle)(data).Delete()
	C.free(data)
}

// numbered holds the Go values that SQL may refer to at present. It names them by number, never by address,
// so no statement can reach other memory.
type numbered[T any] struct {
	last   atomic.Uint64
	values sync.Map
}

func (n *numbered[T]) add(value T) (number uint64, remove func()) {
	number = n.last.Add(1)
	n.values.Store(number, value)
	return number, func() { n.values.Delete(number) }
}

// get returns the zero T for a number that names nothing.
func (n *numbered[T]) get(number uint64) T {
	stored, _ := n.values.Load(number)
	value, _ := stored.(T)
	return value
}
