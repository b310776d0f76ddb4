package exec

import (
	"context"
	"errors"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/transfer"
	"github.com/ducksplit/ducksplit/split"
)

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
	if err = x.opts.Device.Admit(ctx); err == nil {
		result, err = x.opts.Device.Run(ctx, x.Job, claims, output, device.RunOptions{
			Keep: x.opts.Keep, Greedy: x.opts.Alone, Threads: x.deviceThreads(), Evaluate: x.arm.Evaluate, Scanned: x.scanned, Stalled: x.stalled,
			TakeOver: func(secondsPerRow float64) split.Range { return x.flight.takeOver(claims, secondsPerRow) },
		})
	}
	switch {
	case err == nil:
		x.outcome.Work = result.Work
		return partial{parts: []*duck.Rows{rows}, unfolded: !result.Final}, nil
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return partial{}, ctx.Err()
	case !x.handsOver(err):
		return partial{}, err
	}
	x.outcome.Handover = &split.ArmError{Arm: x.opts.Device.Name(), Range: claims.Held(), Err: err}
	return partial{failure: err}, nil
}

// handsOver reports whether the host is to do the rows of a device that has failed in this way.
//
// It does so even for an overflow. DuckDB's optimiser rewrites some expressions into ones that
// cannot fail, so only DuckDB can say whether the query has an answer.
func (x *execution) handsOver(err error) bool {
	pinned := x.opts.Share != nil
	switch {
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
