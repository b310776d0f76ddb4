package device

import "errors"

// ErrValue means that an expression has no value for some row: an overflow, a failed
// conversion or a division by zero. The device itself is sound.
var ErrValue = errors.New("query error")

// valueError is an ErrValue, worded as DuckDB words its own.
type valueError string

func (e valueError) Error() string      { return string(e) }
func (valueError) Is(target error) bool { return target == ErrValue }
