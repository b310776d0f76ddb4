package device

import (
	"errors"
	"fmt"
)

// ErrValue means that an expression has no value for some row: an overflow, a failed
// conversion or a division by zero. The device itself is sound.
var ErrValue = errors.New("query error")

// valueError returns an ErrValue in the words that DuckDB has for its own, and so leaves that one's out.
func valueError(message string) error { return fmt.Errorf("%s%.0w", message, ErrValue) }
