package backend

import "errors"

// The ways in which a device fails.
var (
	// ErrUnavailable means that the device is absent, cannot start or cannot compile a kernel.
	ErrUnavailable = errors.New("device unavailable")
	// ErrNoRoom means that the device's memory, or the cap on it, is too small.
	ErrNoRoom = errors.New("out of device memory")
	// ErrFault means that the device failed at work, which leaves that work invalid.
	ErrFault = errors.New("device fault")
)
