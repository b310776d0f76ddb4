package duck

// #include <stdlib.h>
import "C"

import (
	"runtime/cgo"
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
