package mergerule

import (
	"errors"
	"fmt"
)

var (
	// ErrRefused matches every [*RefusalError].
	ErrRefused = errors.New("split refused")
	// ErrFailedPartial means that an engine disowned its partial, so the
	// merge would have lacked that engine's rows.
	ErrFailedPartial = errors.New("partial is marked as failed")
	// ErrUnsorted means that a merge which relies on order found none.
	ErrUnsorted = errors.New("records are out of order")
	// ErrOverflow means that an integer total does not fit its type.
	ErrOverflow = errors.New("integer overflow")
	// ErrMissingOutput means that a partial lacks one of the named outputs.
	ErrMissingOutput = errors.New("output is missing")
)

// RefusalError says why a query must not be split under a rule.
type RefusalError struct {
	Rule   string // the rule's Name
	Output string // empty, like Kind, when the rule refuses every split
	Kind   Kind
	Reason string // the rule's Refusal, or advice for the kind
}

// Error names the rule, the output if one is to blame, and the reason.
func (e *RefusalError) Error() string {
	if e.Output == "" && e.Kind == "" {
		return fmt.Sprintf("rule %q cannot be split: %s", e.Rule, e.Reason)
	}
	return fmt.Sprintf("rule %q cannot merge output %q (%s): %s", e.Rule, e.Output, e.Kind, e.Reason)
}

// Unwrap returns [ErrRefused].
func (e *RefusalError) Unwrap() error { return ErrRefused }
