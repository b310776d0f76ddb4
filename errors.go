package ducksplit

import (
	"errors"

	"github.com/ducksplit/ducksplit/internal/device"
	"github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/internal/host"
)

// Errors to test for with errors.Is. The failure of an arm is also a *split.ArmError, which names
// the arm and its rows.
var (
	// ErrRefused means that a query cannot be split, and QueryOptions.Strict is set.
	ErrRefused = errors.New("refused")
	// ErrMismatch means that QueryOptions.Verify found an answer that is not DuckDB's.
	ErrMismatch = exec.ErrMismatch
	// ErrUnavailable means that a device that was asked for is absent, or cannot start or compile.
	ErrUnavailable = device.ErrUnavailable
	// ErrNoRoom means that a device's memory is too small for the rows that it must take.
	ErrNoRoom = device.ErrNoRoom
	// ErrFault means that a device failed at work.
	ErrFault = device.ErrFault
	// ErrClosed means that the engine has been closed.
	ErrClosed = host.ErrClosed
)
