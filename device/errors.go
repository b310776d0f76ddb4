package device

import "errors"

// The ways in which a device fails.
var (
	// ErrUnavailable means that the device is absent, cannot start or cannot compile a kernel.
	ErrUnavailable = errors.New("device unavailable")
	// ErrNoRoom means that the device's memory, or the cap on it, is too small.
	ErrNoRoom = errors.New("out of device memory")
	// ErrFault means that the device failed at work, which leaves that work invalid.
	ErrFault = errors.New("device fault")
	// ErrValue means that an expression has no value for some row: an overflow, a failed
	// conversion or a division by zero. The device itself is sound.
	ErrValue = errors.New("query error")
)

// valueError is an ErrValue, worded as DuckDB words its own.
type valueError string

func (e valueError) Error() string      { return string(e) }
func (valueError) Is(target error) bool { return target == ErrValue }
