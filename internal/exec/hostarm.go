package exec

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/split"
)

// headStart is how long a device that is to work alone may stall before the host takes rows. It covers
// loading a compiled kernel, and is small beside compiling one. The device's reading does not count:
// a host that took even a few rows meanwhile would have to fold all the device's groups with its own.
const headStart = 30 * time.Millisecond

// headStart is shorter for a query that DuckDB is known to answer quickly.
func (x *execution) headStart() time.Duration {
	const loading = 3 * time.Millisecond // a kernel, once the device has started
	if host := x.Job.Speeds()[resident.OnHost]; host.Runs > 0 {
		return min(headStart, max(loading, time.Duration(host.Best*float64(x.Job.Values())/4*float64(time.Second))))
	}
	return headStart
}

func (x *execution) stalled(stalled bool) {
	if stalled {
		x.patience.Reset(x.headStart())
	} else {
		x.patience.Stop()
		x.watcher.restart()
	}
}

// hostArm claims rows from the back, and has DuckDB compute a partial for each claim.
func (x *execution) hostArm(ctx context.Context, claims *split.Claims) (result partial, err error) {
	if x.opts.Alone && !claims.Pinned() {
		select {
		case <-x.patience.C:
		case <-x.deviceDone:
		case <-ctx.Done():
		}
	}
	pace := pace{execution: x, claims: claims, threads: x.opts.Threads}
	defer func() { err = cmp.Or(err, pace.useThreads(x.opts.Threads)) }()
	for {
		if err := pace.shareThreads(); err != nil {
			return partial{}, err
		}
		rows, claimed := claims.NextFunc(pace.size)
		if !claimed {
			break
		}
		start, deviceRows := time.Now(), claims.Other().Rows
		part, err := x.own(x.arm.Partial(x.flight.begin(ctx, claims, rows, pace.expect(rows)), x.Plan, x.Table.Files(), rows))
		if x.flight.end() {
			break
		}
		if err != nil {
			return partial{}, err
		}
		result.parts = append(result.parts, part)
		x.advance(rows.Rows)
		pace.hostRows, pace.deviceRows, pace.took = rows.Rows, claims.Other().Rows-deviceRows, time.Since(start)
	}
	return result, nil
}

// flight is the host's statement in progress, whose rows the device may take over.
type flight struct {
	mu     sync.Mutex
	claims *split.Claims
	rows   split.Range
	// due is when the statement should end. It is zero for the first, which has nothing to go by.
	began, due time.Time
	cancel     context.CancelFunc // nil between statements
	taken      bool
}

// begin returns the statement's context.
func (f *flight) begin(ctx context.Context, claims *split.Claims, rows split.Range, expected time.Duration) context.Context {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.claims, f.rows, f.began, f.due = claims, rows, time.Now(), time.Time{}
	if expected > 0 {
		f.due = f.began.Add(expected)
	}
	ctx, f.cancel = context.WithCancel(ctx)
	return ctx
}

// end reports whether the device has taken the statement's rows.
func (f *flight) end() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cancel()
	f.cancel = nil
	return f.taken
}

// takeOver cancels the statement and claims its rows for the device, if that would be done sooner.
func (f *flight) takeOver(device *split.Claims, secondsPerRow float64) split.Range {
	f.mu.Lock()
	defer f.mu.Unlock()
	left := time.Until(f.due)
	if left <= 0 { // one that has not ended yet is likely to take as long again
		left = time.Since(f.began)
	}
	if f.cancel == nil || secondsPerRow*float64(f.rows.Rows) >= left.Seconds() || !f.claims.GiveBack(f.rows) {
		return split.Range{}
	}
	f.taken = true
	f.cancel()
	rows, _ := device.Next(f.rows.Rows)
	return rows
}
