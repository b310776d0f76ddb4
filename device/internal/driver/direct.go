package driver

import (
	"runtime"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

// bindDirectly rebinds the calls that each chunk makes, as purego's reflection allocates.
//
// A pointer that is passed through a function value is to the heap, which does not move, so it is
// enough to keep it alive.
func (a *API) bindDirectly() {
	lists := &sync.Pool{}
	direct := func(field string) entry { return entry{lists, a.Library.Functions[field]} }

	bind1(&a.CtxSetCurrent, direct("CtxSetCurrent"))
	bind1(&a.EventSynchronize, direct("EventSynchronize"))
	bind4(&a.MemcpyHtoDAsync, direct("MemcpyHtoDAsync"))
	bind4(&a.MemcpyDtoHAsync, direct("MemcpyDtoHAsync"))
	bind4(&a.MemcpyDtoDAsync, direct("MemcpyDtoDAsync"))
	bind4(&a.MemsetD32Async, direct("MemsetD32Async"))

	record, current, launch := direct("EventRecord"), direct("CtxGetCurrent"), direct("LaunchKernel")
	a.EventRecord = func(e Event, s Stream) Result { return record.call(uintptr(e), uintptr(s)) }
	a.CtxGetCurrent = func(c *Context) Result {
		defer runtime.KeepAlive(c)
		return current.call(uintptr(unsafe.Pointer(c)))
	}
	a.LaunchKernel = func(f Function, gx, gy, gz, bx, by, bz, shared uint32, s Stream, params, extra *unsafe.Pointer) Result {
		defer runtime.KeepAlive(params)
		defer runtime.KeepAlive(extra)
		return launch.call(uintptr(f), uintptr(gx), uintptr(gy), uintptr(gz), uintptr(bx), uintptr(by), uintptr(bz),
			uintptr(shared), uintptr(s), uintptr(unsafe.Pointer(params)), uintptr(unsafe.Pointer(extra)))
	}
}

type word interface {
	~uint32 | ~uint64 | ~uintptr
}

func bind1[A word](f *func(A) Result, e entry) {
	*f = func(a A) Result { return e.call(uintptr(a)) }
}

func bind4[A, B, C, D word](f *func(A, B, C, D) Result, e entry) {
	*f = func(a A, b B, c C, d D) Result { return e.call(uintptr(a), uintptr(b), uintptr(c), uintptr(d)) }
}

// entry is a C function that takes integers and pointers.
type entry struct {
	lists   *sync.Pool // of *[]uintptr: purego.SyscallN needs its arguments on the heap
	address uintptr
}

func (e entry) call(arguments ...uintptr) Result {
	list, ok := e.lists.Get().(*[]uintptr)
	if !ok {
		list = new([]uintptr)
	}
	*list = append((*list)[:0], arguments...)
	result, _, _ := purego.SyscallN(e.address, *list...)
	e.lists.Put(list)
	return Result(result)
}
