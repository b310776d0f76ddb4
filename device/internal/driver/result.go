package driver

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Result is a CUresult. One other than Success is an error, for errors.Is and errors.As.
type Result int32

// The results that callers tell apart.
const (
	Success               Result = 0   // CUDA_SUCCESS
	OutOfMemory           Result = 2   // CUDA_ERROR_OUT_OF_MEMORY
	StubLibrary           Result = 34  // CUDA_ERROR_STUB_LIBRARY
	DeviceUnavailable     Result = 46  // CUDA_ERROR_DEVICE_UNAVAILABLE
	NoDevice              Result = 100 // CUDA_ERROR_NO_DEVICE
	InvalidDevice         Result = 101 // CUDA_ERROR_INVALID_DEVICE
	NoBinaryForGPU        Result = 209 // CUDA_ERROR_NO_BINARY_FOR_GPU
	UnsupportedPTXVersion Result = 222 // CUDA_ERROR_UNSUPPORTED_PTX_VERSION
	SystemNotReady        Result = 802 // CUDA_ERROR_SYSTEM_NOT_READY
	SystemDriverMismatch  Result = 803 // CUDA_ERROR_SYSTEM_DRIVER_MISMATCH
	CompatNotSupported    Result = 804 // CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE
	Unknown               Result = 999 // CUDA_ERROR_UNKNOWN
)

// The sticky results: those after which cuda.h says that the process or context is of no more use,
// and the two uncorrectable hardware errors.
const (
	eccUncorrectable    Result = 214 // CUDA_ERROR_ECC_UNCORRECTABLE
	nvlinkUncorrectable Result = 220 // CUDA_ERROR_NVLINK_UNCORRECTABLE
	contained           Result = 226 // CUDA_ERROR_CONTAINED
	illegalAddress      Result = 700 // CUDA_ERROR_ILLEGAL_ADDRESS
	launchTimeout       Result = 702 // CUDA_ERROR_LAUNCH_TIMEOUT
	assertFailed        Result = 710 // CUDA_ERROR_ASSERT
	hardwareStackError  Result = 714 // CUDA_ERROR_HARDWARE_STACK_ERROR
	illegalInstruction  Result = 715 // CUDA_ERROR_ILLEGAL_INSTRUCTION
	misalignedAddress   Result = 716 // CUDA_ERROR_MISALIGNED_ADDRESS
	invalidAddressSpace Result = 717 // CUDA_ERROR_INVALID_ADDRESS_SPACE
	invalidPC           Result = 718 // CUDA_ERROR_INVALID_PC
	launchFailed        Result = 719 // CUDA_ERROR_LAUNCH_FAILED
	tensorMemoryLeak    Result = 721 // CUDA_ERROR_TENSOR_MEMORY_LEAK
	mpsClientTerminated Result = 810 // CUDA_ERROR_MPS_CLIENT_TERMINATED
	externalDevice      Result = 911 // CUDA_ERROR_EXTERNAL_DEVICE
)

// Sticky reports whether all later work in the context will fail too.
func (r Result) Sticky() bool {
	switch r {
	case eccUncorrectable, nvlinkUncorrectable, contained, illegalAddress, launchTimeout, assertFailed,
		hardwareStackError, illegalInstruction, misalignedAddress, invalidAddressSpace, invalidPC,
		launchFailed, tensorMemoryLeak, mpsClientTerminated, externalDevice:
		return true
	}
	return false
}

func (r Result) Error() string { return fmt.Sprintf("CUDA error %d", int32(r)) }

// Check returns nil for Success. Otherwise its error wraps r, and names both it and the call.
func (a *API) Check(call string, r Result) error {
	if r == Success {
		return nil
	}
	var name *byte
	if a.GetErrorName(r, &name) != Success {
		return fmt.Errorf("%s: %w", call, r)
	}
	return fmt.Errorf("%s: %s (%w)", call, unix.BytePtrToString(name), r)
}
