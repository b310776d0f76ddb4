package exec

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/transfer"
	"github.com/ducksplit/ducksplit/split"
)

// errHostAlone ends both arms, so that DuckDB does all the rows in one statement. It spills that at less cost than
// partials, each of which it would have to spill and then fold again.
var errHostAlone = errors.New("DuckDB is to do all the rows")

var errPartialSpills = fmt.Errorf("%w: the partial does not fit in its part of memory_limit", backend.ErrNoRoom)

func (x *execution) deviceArm(ctx context.Context, claims *split.Claims) (partial, error) {
	defer close(x.deviceDone)
	if claims.Pinned() {
		claims.Next(x.rows.Rows) // so that any failure is of these rows
	}
	var result device.Partial
	output, rows, err := transfer.NewImporter(x.arm.DB, x.Plan.PartialTypes())
	if _, err := x.own(rows, err); err != nil {
		return partial{}, err
	}
	complete, err := x.completeOutput()
	if err != nil {
		return partial{}, err
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var done atomic.Int64
	scanned := func(rows int64) {
		// A partial that spills with most rows still to come will be too large to be worth making.
		if x.scanned(rows); done.Add(rows) < x.rows.Rows/2 && !claims.Pinned() && !x.Plan.Unmerged() && output.Spilled() {
			stop(errPartialSpills)
		}
	}
	var to device.Output = output
	if x.collector != nil {
		to, complete = x.collector, nil
	}
	if err = x.opts.Device.Admit(ctx); err == nil {
		result, err = x.opts.Device.Run(running, x.Job, claims, to, device.RunOptions{
			Keep: x.opts.Keep, Complete: complete, Rank: complete != nil && host.Projects(x.Plan), Greedy: x.opts.Alone, Impatient: x.opts.Impatient, Threads: max(1, x.deviceThreads()/x.gpus), Evaluate: x.arm.Evaluate, Compute: x.compute,
			Scanned: scanned, Stalled: x.stalled,
			TakeOver: func(secondsPerRow float64) split.Range { return x.flight.takeOver(claims, secondsPerRow) },
		})
	}
	if errors.Is(err, context.Canceled) && errors.Is(context.Cause(running), errPartialSpills) {
		err = errPartialSpills
	}
	switch {
	case err == nil:
		x.outcome.Work, x.reduced, x.ranked = result.Work, result.Reduced, result.Ranked
		return partial{parts: []*duck.Rows{rows}, unfolded: !result.Final}, nil
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return partial{}, ctx.Err()
	case errors.Is(err, device.ErrCompiling):
		x.outcome.Handover = device.ErrCompiling
		return partial{}, errHostAlone
	case !x.handsOver(err):
		return partial{}, err
	}
	x.outcome.Handover = &split.ArmError{Arm: x.opts.Device.Name(), Range: claims.Held(), Err: err}
	if errors.Is(err, backend.ErrNoRoom) && (x.Plan.Sorts() || len(x.Plan.Partial().Keys) > 0) {
		return partial{}, errHostAlone
	}
	return partial{failure: err}, nil
}

func (x *execution) compute(ctx context.Context, columns []plan.Computed, rows split.Range) ([]source.Column, error) {
	return x.arm.Compute(ctx, x.Table.Files(), columns, rows)
}

// handsOver reports whether the host is to do the rows of a device that has failed in this way.
//
// It does so even for an overflow. DuckDB's optimiser rewrites some expressions into ones that
// cannot fail, so only DuckDB can say whether the query has an answer.
func (x *execution) handsOver(err error) bool {
	pinned := x.opts.Share != nil
	switch {
	case errors.Is(err, duck.ErrValue): // of a computed column, which may be for a row that the query does not need
		return true
	case errors.Is(err, device.ErrValue):
		return !pinned
	case errors.Is(err, backend.ErrFault):
		return x.opts.Rerun
	case errors.Is(err, backend.ErrUnavailable), errors.Is(err, backend.ErrNoRoom), errors.Is(err, source.ErrUnsupported):
		return !pinned || x.opts.Rerun
	}
	return false
}

// deviceThreads returns the device's part of the budget. Feeding a GPU does several times more for
// each core than DuckDB does, so it comes first. On the host's own cores the arms get half each.
func (x *execution) deviceThreads() int {
	threads := x.opts.Threads
	switch {
	case x.opts.Alone || x.opts.Share != nil && *x.opts.Share == 1:
		return threads
	case x.opts.Device.Name() == "cuda":
		return max(1, threads-max(1, threads/8))
	}
	return (threads + 1) / 2
}
