//go:build gorgonia

package driver

import (
	"errors"
	"unsafe"

	"gorgonia.org/cu"
)

// Binding names the Go package that the calls go through.
const Binding = "gorgonia.org/cu"

// adapt sends through gorgonia.org/cu every call that it can make. These stay as they were:
// cuInit, cuGetErrorName and cuMemHostAlloc, which it does not export, and cuLaunchKernel, as its
// launch cuts each parameter to eight bytes, and kernels take structs.
func (a *API) adapt() {
	a.DriverGetVersion = func(version *int32) Result {
		if *version = int32(cu.Version()); *version < 0 {
			return Unknown
		}
		return Success
	}
	a.adaptDevices()
	a.adaptModules()
	a.adaptMemory()
	a.adaptStreams()
}

func (a *API) adaptDevices() {
	a.DeviceGetCount = func(count *int32) Result { return number[int](count)(cu.NumDevices()) }
	a.DeviceGet = func(d *Device, ordinal int32) Result { return number[cu.Device](d)(cu.GetDevice(int(ordinal))) }
	a.DeviceGetName = func(to *byte, size int32, d Device) Result {
		name, err := cu.Device(d).Name()
		buffer := unsafe.Slice(to, size)
		buffer[copy(buffer[:size-1], name)] = 0
		return result(err)
	}
	a.DeviceGetAttribute = func(value *int32, attribute Attribute, d Device) Result {
		return number[int](value)(cu.Device(d).Attribute(cu.DeviceAttribute(attribute)))
	}
	a.DeviceTotalMem = func(size *uint64, d Device) Result { return number[int64](size)(cu.Device(d).TotalMem()) }
	a.DevicePrimaryCtxRetain = func(c *Context, d Device) Result {
		return handle[cu.CUContext](c)(cu.Device(d).RetainPrimaryCtx())
	}
	a.DevicePrimaryCtxRelease = func(d Device) Result { return result(cu.Device(d).ReleasePrimaryCtx()) }
	a.CtxGetCurrent = func(c *Context) Result { return handle[cu.CUContext](c)(cu.CurrentContext()) }
	a.CtxSetCurrent = func(c Context) Result { return result(cu.SetCurrentContext(*as[cu.CUContext](c))) }
}

func (a *API) adaptModules() {
	a.ModuleLoadData = func(m *Module, image []byte) Result { return handle[cu.Module](m)(cu.LoadData(string(image))) }
	a.ModuleUnload = func(m Module) Result { return result(as[cu.Module](m).Unload()) }
	a.ModuleGetFunction = func(f *Function, m Module, name string) Result {
		return handle[cu.Function](f)(as[cu.Module](m).Function(name))
	}
	a.OccupancyMaxActiveBlocksPerMultiprocessor = func(blocks *int32, f Function, threads int32, shared uint64) Result {
		return number[int](blocks)(as[cu.Function](f).MaxActiveBlocksPerMultiProcessor(int(threads), int64(shared)))
	}
}

func (a *API) adaptMemory() {
	a.MemGetInfo = func(free, total *uint64) Result {
		f, t, err := cu.MemInfo()
		*free, *total = uint64(f), uint64(t)
		return result(err)
	}
	a.MemAlloc = func(p *DevicePtr, size uint64) Result { return number[cu.DevicePtr](p)(cu.MemAlloc(int64(size))) }
	a.MemFree = func(p DevicePtr) Result { return result(cu.MemFree(cu.DevicePtr(p))) }
	a.MemFreeHost = func(p HostPtr) Result { return result(cu.MemFreeHost(*as[unsafe.Pointer](p))) }
	a.MemcpyHtoDAsync = func(to DevicePtr, from HostPtr, size uint64, s Stream) Result {
		return result(cu.MemcpyHtoDAsync(cu.DevicePtr(to), *as[unsafe.Pointer](from), int64(size), *as[cu.Stream](s)))
	}
	a.MemcpyDtoHAsync = func(to HostPtr, from DevicePtr, size uint64, s Stream) Result {
		return result(cu.MemcpyDtoHAsync(*as[unsafe.Pointer](to), cu.DevicePtr(from), int64(size), *as[cu.Stream](s)))
	}
	a.MemcpyDtoDAsync = func(to, from DevicePtr, size uint64, s Stream) Result {
		return result(cu.MemcpyDtoDAsync(cu.DevicePtr(to), cu.DevicePtr(from), int64(size), *as[cu.Stream](s)))
	}
	a.MemsetD32Async = func(to DevicePtr, value uint32, count uint64, s Stream) Result {
		return result(cu.MemsetD32Async(cu.DevicePtr(to), uint(value), int64(count), *as[cu.Stream](s)))
	}
}

func (a *API) adaptStreams() {
	a.StreamCreate = func(s *Stream, flags uint32) Result {
		return handle[cu.Stream](s)(cu.MakeStream(cu.StreamFlags(flags)))
	}
	a.StreamSynchronize = func(s Stream) Result { return result(as[cu.Stream](s).Synchronize()) }
	a.StreamDestroy = func(s Stream) Result { return result(as[cu.Stream](s).Destroy()) }
	a.EventCreate = func(e *Event, flags uint32) Result { return handle[cu.Event](e)(cu.MakeEvent(cu.EventFlags(flags))) }
	a.EventRecord = func(e Event, s Stream) Result { return result(as[cu.Event](e).Record(*as[cu.Stream](s))) }
	a.EventSynchronize = func(e Event) Result { return result(as[cu.Event](e).Synchronize()) }
	a.EventDestroy = func(e Event) Result { return result(cu.DestroyEvent(as[cu.Event](e))) }
}

// result recovers the driver's code from an error of gorgonia's, whose type is not exported.
func result(err error) Result {
	code := cu.Success
	if err != nil && !errors.As(err, &code) {
		return Unknown
	}
	return Result(code)
}

// wrapped is a type that holds one C pointer and nothing else.
type wrapped interface {
	cu.CUContext | cu.Module | cu.Function | cu.Stream | cu.Event | unsafe.Pointer
}

// as gives a handle gorgonia's type.
func as[W wrapped, H ~uintptr](h H) *W { return (*W)(unsafe.Pointer(&h)) }

// handle returns a function that takes what a call of gorgonia's returned, and stores the handle.
func handle[W wrapped, H ~uintptr](to *H) func(W, error) Result {
	return func(w W, err error) Result {
		if err == nil {
			*to = *(*H)(unsafe.Pointer(&w))
		}
		return result(err)
	}
}

type integer interface {
	~int | ~int32 | ~int64 | ~uint64 | ~uintptr
}

// number is like handle, for a number.
func number[From, To integer](to *To) func(From, error) Result {
	return func(n From, err error) Result {
		*to = To(n)
		return result(err)
	}
}
