package split

import (
	"errors"
	"fmt"
)

// ErrUnclaimed means that no arm took some rows, so there is no answer.
var ErrUnclaimed = errors.New("no arm took them")

// errGoexit is the value of a [PanicError] for an arm that called [runtime.Goexit].
var errGoexit = errors.New("runtime.Goexit was called")

// ArmError is the failure of one arm.
type ArmError struct {
	Arm   string // its Name
	Range Range  // all that the arm had claimed; it may be empty
	Err   error  // what its Run returned, or a [*PanicError]
}

// Error names the arm, its rows and the cause.
func (e *ArmError) Error() string {
	if e.Range.Rows == 0 {
		return fmt.Sprintf("arm %q, before it took any rows: %v", e.Arm, e.Err)
	}
	return fmt.Sprintf("arm %q, rows %v: %v", e.Arm, e.Range, e.Err)
}

// Unwrap returns the cause.
func (e *ArmError) Unwrap() error { return e.Err }

// PanicError is the cause in an [ArmError] when the arm's Run did not return.
// A panic on a goroutine that the arm started is the arm's own to recover.
type PanicError struct {
	Value any    // what was given to panic, or an error for [runtime.Goexit]
	Stack []byte // of the arm's goroutine at that moment
}

// Error gives the panic's value, without the stack.
func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Value) }

// Unwrap returns the panic's value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}
