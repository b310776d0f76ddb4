package exec

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/bind"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/mergerule"
)

// ErrMismatch is returned under Verify for an answer that is not DuckDB's.
var ErrMismatch = errors.New("the answer differs from DuckDB's")

// verified returns the result, if it need not be verified or is DuckDB's.
func (x *execution) verified(ctx context.Context, rows *duck.Rows, partials []*duck.Rows) (*duck.Rows, error) {
	if !x.opts.Verify {
		return rows, nil
	}
	if err := mismatch(x.difference(ctx, rows, partials)); err != nil {
		rows.Release()
		return nil, err
	}
	return rows, nil
}

// verifyAround compares the statement's whole query with DuckDB's own, before anything is written.
// Each part has been verified by itself, within the bounds that hold for it.
func (e *Executor) verifyAround(ctx context.Context, p *Prepared, parts []bind.Part) error {
	return mismatch(p.AroundDifference(ctx, parts, p.exact()))
}

// verifySteps does so for a query with steps. Those have been verified likewise.
func (e *Executor) verifySteps(ctx context.Context, p *Prepared, rows *duck.Rows) error {
	return mismatch(p.StepsDifference(ctx, rows, p.exact()))
}

func (p *Prepared) exact() bool {
	return !slices.ContainsFunc(p.Planned(), func(part *Prepared) bool { return varies(part.Plan) })
}

// mismatch returns the error, if any, that a comparison amounts to.
func mismatch(difference string, err error) error {
	switch {
	case err != nil:
		return fmt.Errorf("verify on DuckDB: %w", err)
	case difference != "":
		return fmt.Errorf("%w: %s", ErrMismatch, difference)
	}
	return nil
}

// varies reports whether a right result may differ from DuckDB's, through ties or the rounding of
// a sum or a mean.
func varies(q *plan.Query) bool {
	var aggregates []plan.Aggregate
	if q.Groups() != nil {
		aggregates = q.Groups().Aggregates
	}
	if q.Limit != plan.NoLimit || q.Offset > 0 || slices.ContainsFunc(aggregates, func(a plan.Aggregate) bool { return a.Kind() == mergerule.Mean }) {
		return true
	}
	if slices.ContainsFunc(aggregates, func(a plan.Aggregate) bool { return !a.Carried() }) { // a step of DuckDB's, which has no partial
		return slices.ContainsFunc(aggregates, func(a plan.Aggregate) bool { return !a.IgnoresOrder() || a.Type.Floating() })
	}
	return slices.ContainsFunc(q.Partial().States, func(s plan.State) bool { return s.Positional() || s.Rounds() })
}

// difference compares the result with that of the statement as it was written. Where that varies,
// a result that differs is compared more closely: by its states, or with the rows that DuckDB gives
// when position breaks ties. Rows that the device has ranked are always compared with those, in order.
func (x *execution) difference(ctx context.Context, rows *duck.Rows, partials []*duck.Rows) (string, error) {
	reference := x.asTrusted().Run
	if x.Step != nil {
		reference = func(ctx context.Context) (*duck.Rows, error) {
			return x.arm.Whole(ctx, x.Plan, x.Table.Files(), x.rows)
		}
	}
	want, err := x.own(reference(ctx))
	if err != nil {
		return "", err
	}
	if difference, err := duck.HeadingDifference(ctx, rows, want); difference != "" || err != nil {
		return difference, err
	}
	difference, err := duck.RowDifference(ctx, rows, want)
	q := x.Plan
	switch {
	case err != nil || difference != "" && !varies(q) || difference == "" && q.Groups() != nil:
		return difference, err
	case partials == nil:
		return "", nil // the host alone has computed it, in just the way that it would be compared with
	case q.Groups() != nil && !x.reduced && !q.Unmerged():
		return x.arm.StateDifference(ctx, q, partials, x.Table.Files(), x.rows)
	}
	if want, err = x.own(x.arm.Whole(ctx, q, x.Table.Files(), x.rows)); err != nil {
		return "", err
	}
	if q.Groups() != nil {
		return duck.RowDifference(ctx, rows, want)
	}
	return duck.OrderDifference(ctx, rows, want)
}
