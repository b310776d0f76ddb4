package exec

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/ducksplit/ducksplit/device/join"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/planner"
	"github.com/ducksplit/ducksplit/internal/transfer"
)

// stepResult is a step's rows in DuckDB's form, in the kernels', or in both. It is computed in one of them, and gets
// the other when an arm needs that. So both arms see the same rows.
type stepResult struct {
	*stepping
	types []plan.Type
	build *buildSide

	// mu covers the making of rows, for which the host arm may ask.
	mu   sync.Mutex
	rows *duck.Rows
}

func (r *stepResult) release() { r.rows.Release() }

func (r *stepResult) count() int64 {
	if r.build != nil {
		return r.build.rows.Count()
	}
	return r.rows.Count()
}

func (r *stepResult) hostRows() (*duck.Rows, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.rows != nil {
		return r.rows, nil
	}
	importer, rows, err := transfer.NewImporter(r.arm.DB, r.types)
	if err != nil {
		return nil, err
	}
	for _, batch := range r.build.rows.Batches() {
		importer.Add(batch)
	}
	r.rows = rows
	return rows, nil
}

// collect makes the build side of what fill adds to it. That is cancelled once the rows are too many.
func (r *stepResult) collect(ctx context.Context, fill func(context.Context, *join.Rows) (Outcome, error)) (Outcome, error) {
	filling, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	const rowsOneIn = 3 // of the room, which their index needs too
	rows := join.NewRows(r.types, r.room/rowsOneIn, stop)
	outcome, err := fill(filling, rows)
	if err = cmp.Or(rows.Finish(), err); err == nil {
		r.build, r.room = &buildSide{rows: rows}, r.room-rows.Size()
	}
	return outcome, err
}

func (r *stepResult) built(ctx context.Context) (_ *buildSide, err error) {
	if r.build == nil {
		_, err = r.collect(ctx, func(ctx context.Context, rows *join.Rows) (Outcome, error) {
			return Outcome{}, transfer.EachBatch(ctx, r.rows, r.types, r.opts.Threads, rows.Add)
		})
	}
	return r.build, err
}

// suits returns ErrUnfit unless the rows are as the plan of a join has assumed.
func (r *stepResult) suits(ctx context.Context, j plan.Join) error {
	if len(j.Keys) == 0 && (j.Kind.Pairs() || len(j.Condition) > 0) && r.count() > planner.MaxKeylessRows {
		return fmt.Errorf("%w: it joins %d rows without an equality", ErrUnfit, r.count())
	}
	if !j.Single || r.count() <= 1 {
		return nil
	}
	index, err := r.index(ctx, j, 0)
	if err == nil && index.Repeats() {
		return fmt.Errorf("%w: a scalar subquery may have several rows", ErrUnfit)
	}
	return err
}

// index returns the rows as a join's kernels read them, for a table of some size to probe.
func (r *stepResult) index(ctx context.Context, j plan.Join, probes int64) (*join.Index, error) {
	build, err := r.built(ctx)
	if err != nil {
		return nil, err
	}
	key := fmt.Sprint(j.Kind.Pairs(), probes)
	for _, k := range j.Keys {
		key += fmt.Sprint(" key ", k.Build.Index, k.NullsMatch)
	}
	for _, c := range j.Columns {
		key += fmt.Sprint(" ", c.Index)
	}
	if index := build.find(key); index != nil {
		return index, nil
	}
	index, err := join.NewIndex(ctx, build.rows, j, probes, r.opts.Threads)
	if err != nil {
		return nil, err
	}
	r.room -= index.Size()
	build.add(key, index)
	r.builds.account()
	return index, nil
}
