package exec

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/host"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/mergerule"
)

// ErrMismatch is returned under Verify for an answer that is not DuckDB's.
var ErrMismatch = errors.New("the answer differs from DuckDB's")

// verified returns the result, if it need not be verified or is DuckDB's.
func (x *execution) verified(ctx context.Context, rows *host.Rows, partials []*host.Rows) (*host.Rows, error) {
	if !x.opts.Verify {
		return rows, nil
	}
	difference, err := x.difference(ctx, rows, partials)
	switch {
	case err != nil:
		err = fmt.Errorf("verify on DuckDB: %w", err)
	case difference != "":
		err = fmt.Errorf("%w: %s", ErrMismatch, difference)
	default:
		return rows, nil
	}
	rows.Release()
	return nil, err
}

// difference compares the result with that of the statement as it was written. Where DuckDB's own
// may vary, through ties or the rounding of a sum or a mean, a result that differs is compared
// more closely: by its states, or with the rows that DuckDB gives when position breaks ties. Rows
// that the device has ranked are always compared with those, in order.
func (x *execution) difference(ctx context.Context, rows *host.Rows, partials []*host.Rows) (string, error) {
	want, err := x.own(x.asWritten(ctx))
	if err != nil {
		return "", err
	}
	if difference, err := host.HeadingDifference(ctx, rows, want); difference != "" || err != nil {
		return difference, err
	}
	difference, err := host.RowDifference(ctx, rows, want)
	q := x.Plan
	varies := q.Limit != plan.NoLimit || q.Offset > 0 || slices.ContainsFunc(q.Partial().States, func(s plan.State) bool {
		return s.Positional() || s.Kind == plan.Centre || s.Kind == mergerule.Sum && s.Type.Floating()
	})
	varies = varies || slices.ContainsFunc(q.Aggregates, func(a plan.Aggregate) bool { return a.Kind() == mergerule.Mean })
	switch {
	case err != nil || difference != "" && !varies || difference == "" && q.Aggregated:
		return difference, err
	case partials == nil:
		return "", nil // the host alone has computed it, in just the way that it would be compared with
	case q.Aggregated:
		return x.db.StateDifference(ctx, q, partials, x.Table.Files(), x.allRows())
	}
	if want, err = x.own(x.db.Whole(ctx, q, x.Table.Files(), x.allRows())); err != nil {
		return "", err
	}
	return host.OrderDifference(ctx, rows, want)
}
