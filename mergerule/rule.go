// Package mergerule decides whether a query may be answered range by range,
// and puts the ranges' partial answers back together.
//
// A [Rule] lists the aggregates that its partials can carry and says how they
// combine. [Rule.Check] runs before any row is read, [Rule.Merge] after the
// last. The usual shapes of result each have a helper to build a rule on:
//
//	one row of sums and counts             Totals
//	groups of a table sorted on their key  OrderedGroups
//	groups of any table                    KeyedGroups
//	the best k rows                        TopK
//	all rows, sorted                       SortedRuns
//
// Partials are always given in row order, and there may be any number of them.
// Among equals the earlier row comes first, so the answer does not depend on
// where the table was cut. The helpers only read their input, and return
// memory of their own; records are copied as by assignment.
//
// Order is given by a compare function, as in [slices.SortFunc], which must be
// a strict weak ordering. [Descending] reverses one.
package mergerule

import (
	"errors"
	"fmt"
)

// The names of the rules that correspond to this package's helpers.
const (
	TotalsRule        = "totals"
	OrderedGroupsRule = "ordered_groups"
	KeyedGroupsRule   = "keyed_groups"
	TopKRule          = "top_k"
	SortedRunsRule    = "sorted_runs"
)

// Output is one aggregate that a query returns.
type Output struct {
	Name string // identifies it in a refusal
	Kind Kind
}

// Rule says what partials of type P can carry, and how they combine.
type Rule[P any] struct {
	// Name identifies the rule in errors and reports.
	Name string
	// Mergeable holds the kinds that Combine gets right. All others are refused.
	Mergeable Set
	// Refusal, unless empty, is why the query must not be split at all.
	Refusal string
	// Combine merges partials that are in row order. It gets none for a table
	// with no rows.
	Combine func(partials []P) (P, error)
	// Failed, unless nil, recognises a partial that its engine has disowned.
	Failed func(P) bool
}

// Check returns a [*RefusalError] if the rule refuses every split, or for the
// first output whose kind it does not list as mergeable.
func (r Rule[P]) Check(outputs []Output) error {
	if r.Refusal != "" {
		return &RefusalError{Rule: r.Name, Reason: r.Refusal}
	}
	for _, out := range outputs {
		if !r.Mergeable.Has(out.Kind) {
			return &RefusalError{Rule: r.Name, Output: out.Name, Kind: out.Kind, Reason: out.Kind.refusal()}
		}
	}
	return nil
}

// Merge combines partials that are in row order. Combine runs for a single
// partial too, since it may include a final step such as a division.
//
// If any partial has failed, nothing is combined: Merge returns the earliest
// such partial as it is, with an error that matches [ErrFailedPartial]. A rule
// with a Refusal merges at most one partial.
func (r Rule[P]) Merge(partials ...P) (P, error) {
	var none P
	for i, partial := range partials {
		if r.Failed != nil && r.Failed(partial) {
			return partial, fmt.Errorf("merge by rule %q: partial %d: %w", r.Name, i, ErrFailedPartial)
		}
	}
	if r.Refusal != "" && len(partials) > 1 {
		return none, r.Check(nil)
	}
	if r.Combine == nil {
		return none, fmt.Errorf("merge by rule %q: the rule has no Combine function", r.Name)
	}
	merged, err := r.Combine(partials)
	if err != nil {
		return none, fmt.Errorf("merge by rule %q: %w", r.Name, err)
	}
	return merged, nil
}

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
