package exec

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit/device/join"
	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/planner"
	"github.com/ducksplit/ducksplit/split"
)

// RunSources runs what some steps of a part read of its other steps, and calls use with the index and the result of each.
func (e *Executor) RunSources(ctx context.Context, p, whole *Prepared, options Chooser, readers []*planner.Step, use func(int, *duck.Rows) error) error {
	opts, err := options(p.lead(), false)
	if err != nil {
		return err
	}
	s := e.newStepping(p, whole, options, opts)
	defer s.release(ctx)
	for i, step := range p.Steps {
		var joins []plan.Join
		isRead := false
		for _, reader := range readers {
			for j, build := range reader.Builds {
				if build == step.Step.Step {
					joins = append(joins, reader.Query.Joins[j])
				}
			}
			isRead = isRead || reader.Input == step.Step.Step || joins != nil
		}
		if isRead && !slices.Contains(readers, step.Step.Step) {
			rows, err := s.rowsFor(ctx, step, joins)
			if err == nil {
				err = use(i, rows)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *stepping) rowsFor(ctx context.Context, step *Prepared, joins []plan.Join) (*duck.Rows, error) {
	result, err := s.result(ctx, step)
	for i := 0; i < len(joins) && err == nil; i++ {
		err = result.suits(ctx, joins[i])
	}
	if err != nil {
		return nil, err
	}
	return result.hostRows()
}

// Joining returns the arm and the statement with which Shard runs a query that has these build sides. If their
// indexes do not fit in memory, DuckDB takes all the rows.
func (e *Executor) Joining(ctx context.Context, arm *host.Arm, p *Prepared, builds []*duck.Rows, types [][]plan.Type, opts *Options) (*host.Arm, *Prepared, error) {
	arm = arm.Joining(func(join int) (*duck.Rows, error) { return builds[join], nil })
	if p.Job == nil || opts.Device == nil {
		return arm, p, nil
	}
	s := e.newStepping(nil, nil, nil, *opts)
	indexes := make([]*join.Index, len(builds))
	for i, rows := range builds {
		var err error
		indexes[i], err = (&stepResult{stepping: s, types: types[i], rows: rows}).index(ctx, p.Plan.Joins[i], p.Table.Rows())
		if errors.Is(err, join.ErrTooLarge) {
			opts.Choice, opts.Share = Choice{Grounds: err.Error()}, nil
			return arm, p, nil
		} else if err != nil {
			return nil, nil, err
		}
	}
	joined := *p
	joined.Job, opts.Watch = p.Job.Joining(indexes), nil
	return arm, &joined, nil
}

// Shard computes the partial of a range of the rows, which is not empty, for a statement with a Plan
// and a Table. It is in one piece, unless the query keeps all its rows. The caller releases the pieces.
func Shard(ctx context.Context, arm *host.Arm, p *Prepared, rows split.Range, opts Options) ([]*duck.Rows, Outcome, error) {
	x := newExecution(arm, p, rows, opts)
	x.sharded = true
	defer x.release()
	defer opts.compilePostponed()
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
	if err != nil || x.Plan.Sorts() || x.Plan.Unmerged() || len(merged.parts) == 1 && !merged.unfolded {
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
