package exec

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/split"
)

// Shard computes the partial of a range of the rows, which is not empty, for a statement with a Plan
// and a Table. It is in one piece, unless the query sorts all its rows. The caller releases the pieces.
func Shard(ctx context.Context, arm *host.Arm, p *Prepared, rows split.Range, opts Options) ([]*duck.Rows, Outcome, error) {
	x := newExecution(arm, p, rows, opts)
	x.sharded = true
	defer x.release()
	pieces, err := x.shard(ctx)
	if x.misled(err) {
		return Shard(ctx, arm, p, rows, opts)
	}
	if p.Job != nil {
		err = cmp.Or(p.Job.VerifyPages(ctx, rows), err)
	}
	if err = cmp.Or(p.Table.Changed(), err); err != nil {
		return nil, x.outcome, err
	}
	// The pieces outlive the execution.
	x.owned = slices.DeleteFunc(x.owned, func(rows *duck.Rows) bool { return slices.Contains(pieces, rows) })
	return pieces, x.outcome, nil
}

func (x *execution) shard(ctx context.Context) ([]*duck.Rows, error) {
	if x.Job == nil || x.opts.Device == nil {
		return x.shardOnHost(ctx)
	}
	merged, err := x.arms(ctx)
	if errors.Is(err, errHostAlone) {
		x.release()
		return x.shardOnHost(ctx)
	}
	if err != nil || x.Plan.Sorts() || len(merged.parts) == 1 && !merged.unfolded {
		return merged.parts, err
	}
	rows, err := x.own(x.arm.Refold(ctx, x.Plan, merged.parts, host.Partition{}))
	return []*duck.Rows{rows}, err
}

func (x *execution) shardOnHost(ctx context.Context) ([]*duck.Rows, error) {
	defer x.creditHost(time.Now())
	rows, err := x.own(x.arm.Partial(ctx, x.Plan, x.Table.Files(), x.rows))
	return []*duck.Rows{rows}, err
}
