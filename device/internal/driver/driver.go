// Package driver binds the part of NVIDIA's CUDA driver API that the cuda back end uses.
//
// A test holds each function and constant here against cuda.h. To that end a function's field has
// its C name less "cu", and a constant has its C name as its comment.
package driver

import (
	"unsafe"

	"github.com/ducksplit/ducksplit/device/internal/native"
)

// Name is what the dynamic loader knows the driver by.
const Name = "libcuda.so.1"

// The driver's handles and addresses.
type (
	// Device is a CUdevice.
	Device int32
	// Context is a CUcontext.
	Context uintptr
	// Module is a CUmodule.
	Module uintptr
	// Function is a CUfunction.
	Function uintptr
	// Stream is a CUstream.
	Stream uintptr
	// Event is a CUevent.
	Event uintptr
	// DevicePtr is a CUdeviceptr.
	DevicePtr uint64
	// HostPtr points to pinned memory. Being no Go pointer, it keeps Go's memory out of
	// asynchronous copies.
	HostPtr uintptr
	// Attribute is a CUdevice_attribute.
	Attribute int32
)

// Attributes of a device.
const (
	MultiprocessorCount    Attribute = 16 // CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
	ComputeCapabilityMajor Attribute = 75 // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
	ComputeCapabilityMinor Attribute = 76 // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
)

// Flags for streams and events.
const (
	StreamNonBlocking  = 1 // CU_STREAM_NON_BLOCKING
	EventBlockingSync  = 1 // CU_EVENT_BLOCKING_SYNC
	EventDisableTiming = 2 // CU_EVENT_DISABLE_TIMING
)

// API is an open driver. Sizes are in bytes.
type API struct {
	Library native.Library

	Init             func(flags uint32) Result        `c:"cuInit"`
	DriverGetVersion func(version *int32) Result      `c:"cuDriverGetVersion"`
	GetErrorName     func(r Result, to **byte) Result `c:"cuGetErrorName"`

	DeviceGetCount     func(count *int32) Result                        `c:"cuDeviceGetCount"`
	DeviceGet          func(d *Device, ordinal int32) Result            `c:"cuDeviceGet"`
	DeviceGetName      func(name *byte, size int32, d Device) Result    `c:"cuDeviceGetName"`
	DeviceGetAttribute func(value *int32, a Attribute, d Device) Result `c:"cuDeviceGetAttribute"`
	DeviceTotalMem     func(size *uint64, d Device) Result              `c:"cuDeviceTotalMem_v2"`

	DevicePrimaryCtxRetain  func(c *Context, d Device) Result `c:"cuDevicePrimaryCtxRetain"`
	DevicePrimaryCtxRelease func(d Device) Result             `c:"cuDevicePrimaryCtxRelease_v2"`
	CtxGetCurrent           func(c *Context) Result           `c:"cuCtxGetCurrent"`
	CtxSetCurrent           func(c Context) Result            `c:"cuCtxSetCurrent"`

	ModuleLoadData    func(m *Module, image []byte) Result            `c:"cuModuleLoadData"`
	ModuleUnload      func(m Module) Result                           `c:"cuModuleUnload"`
	ModuleGetFunction func(f *Function, m Module, name string) Result `c:"cuModuleGetFunction"`

	MemGetInfo   func(free, total *uint64) Result                   `c:"cuMemGetInfo_v2"`
	MemAlloc     func(p *DevicePtr, size uint64) Result             `c:"cuMemAlloc_v2"`
	MemFree      func(p DevicePtr) Result                           `c:"cuMemFree_v2"`
	MemHostAlloc func(p *HostPtr, size uint64, flags uint32) Result `c:"cuMemHostAlloc"`
	MemFreeHost  func(p HostPtr) Result                             `c:"cuMemFreeHost"`

	MemcpyHtoDAsync func(to DevicePtr, from HostPtr, size uint64, s Stream) Result  `c:"cuMemcpyHtoDAsync_v2"`
	MemcpyDtoHAsync func(to HostPtr, from DevicePtr, size uint64, s Stream) Result  `c:"cuMemcpyDtoHAsync_v2"`
	MemcpyDtoDAsync func(to, from DevicePtr, size uint64, s Stream) Result          `c:"cuMemcpyDtoDAsync_v2"`
	MemsetD32Async  func(to DevicePtr, value uint32, count uint64, s Stream) Result `c:"cuMemsetD32Async"`

	StreamCreate      func(s *Stream, flags uint32) Result `c:"cuStreamCreate"`
	StreamSynchronize func(s Stream) Result                `c:"cuStreamSynchronize"`
	StreamDestroy     func(s Stream) Result                `c:"cuStreamDestroy_v2"`
	EventCreate       func(e *Event, flags uint32) Result  `c:"cuEventCreate"`
	EventRecord       func(e Event, s Stream) Result       `c:"cuEventRecord"`
	EventSynchronize  func(e Event) Result                 `c:"cuEventSynchronize"`
	EventDestroy      func(e Event) Result                 `c:"cuEventDestroy_v2"`

	OccupancyMaxActiveBlocksPerMultiprocessor func(
		blocks *int32, f Function, threads int32, sharedSize uint64,
	) Result `c:"cuOccupancyMaxActiveBlocksPerMultiprocessor"`
	LaunchKernel func(
		f Function, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedSize uint32, s Stream,
		params, extra *unsafe.Pointer,
	) Result `c:"cuLaunchKernel"`
}

// Open opens the driver by its Name or a path. It does not initialise it.
func Open(name string) (*API, error) {
	api := &API{}
	library, err := native.Open(name, api)
	if err != nil {
		return nil, err
	}
	api.Library = library
	api.bindDirectly()
	api.adapt()
	return api, nil
}
