package host

// #include <stdlib.h>
import "C"

import (
	"runtime/cgo"
	"unsafe"
)

// remember returns C memory that stands for v until DuckDB passes it to ducksplitForget, which
// calls its method forget if it has one.
func remember[T any](v *T) unsafe.Pointer {
	data := C.malloc(C.size_t(unsafe.Sizeof(cgo.Handle(0))))
	*(*cgo.Handle)(data) = cgo.NewHandle(v)
	return data
}

func recall[T any](data unsafe.Pointer) *T { return (*cgo.Handle)(data).Value().(*T) }

//export ducksplitForget
func ducksplitForget(data unsafe.Pointer) {
	if owner, ok := (*cgo.Handle)(data).Value().(interface{ forget() }); ok {
		owner.forget()
	}
	(*cgo.Handle)(data).Delete()
	C.free(data)
}
