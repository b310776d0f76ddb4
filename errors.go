package ducksplit

import (
	"errors"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/internal/shard"
	"github.com/ducksplit/ducksplit/internal/source"
)

// Errors to test for with errors.Is. The failure of an arm is also a *split.ArmError, which names
// the arm and its rows.
var (
	// ErrRefused means that a query cannot be split, and QueryOptions.Strict is set or a Plan is wanted.
	ErrRefused = errors.New("refused")
	// ErrMismatch means that QueryOptions.Verify found an answer that is not DuckDB's.
	ErrMismatch = exec.ErrMismatch
	// ErrUnavailable means that a device that was asked for is absent, or cannot start or compile.
	ErrUnavailable = backend.ErrUnavailable
	// ErrNoRoom means that a device's memory is too small for the rows that it must take.
	ErrNoRoom = backend.ErrNoRoom
	// ErrFault means that a device failed at work.
	ErrFault = backend.ErrFault
	// ErrReadOnly means that a statement would seem to change a lake, or the files of a registered table.
	ErrReadOnly = catalog.ErrReadOnly
	// ErrClosed means that the engine has been closed.
	ErrClosed = duck.ErrClosed
)

// Errors of plans and partials, to test for with errors.Is. That of a failed partial matches
// mergerule.ErrFailedPartial.
var (
	// ErrChanged means that an input is no longer the one that was opened or planned.
	ErrChanged = source.ErrChanged
	// ErrCoverage means a gap or an overlap among partials, or one of another plan.
	ErrCoverage = shard.ErrCoverage
	// ErrDamaged means that a plan or a partial is not as it was written.
	ErrDamaged = shard.ErrDamaged
	// ErrVersion means that a plan or a partial is of another version of ducksplit.
	ErrVersion = shard.ErrVersion
	// ErrOutside means that a plan names a file outside PartialOptions.Roots.
	ErrOutside = shard.ErrOutside
)
