package exec

import (
	"cmp"
	"context"
	"sort"
	"sync"
	"time"

	"github.com/ducksplit/ducksplit/split"
)

const (
	// maxHostClaims bounds the host's statements, each of which may return every group.
	maxHostClaims = 8
	// headStart is how long the host leaves a device that is to work alone to get ready. It covers
	// loading a compiled kernel, and is small beside compiling one.
	headStart = 30 * time.Millisecond
)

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

// hostArm claims rows from the back, and has DuckDB compute a partial for each claim.
func (x *execution) hostArm(ctx context.Context, claims *split.Claims) (result partial, err error) {
	if x.opts.Alone && !claims.Pinned() {
		select {
		case <-time.After(headStart):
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
		part, err := x.own(x.db.Partial(x.flight.begin(ctx, claims, rows, pace.expect(rows)), x.Plan, x.Table.Files(), rows))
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

// pace sizes the host's claims. Each is most of what the host would do before the arms meet, going
// by their speeds during the last, so claims shrink geometrically and the arms end together.
type pace struct {
	*execution
	claims *split.Claims
	// threads is what DuckDB has of the budget.
	threads int
	count   int
	// hostRows and deviceRows are what each arm did during the host's last claim.
	hostRows, deviceRows int64
	took                 time.Duration
}

func (p *pace) expect(rows split.Range) time.Duration {
	return time.Duration(float64(p.took) * float64(rows.Rows) / float64(max(p.hostRows, 1)))
}

func (p *pace) deviceIsDone() bool {
	select {
	case <-p.deviceDone:
		return true
	default:
		return false
	}
}

// shareThreads leaves the device its threads while it is racing. A pinned share says nothing of
// which arm will end first, so then the system's scheduler shares the cores out.
func (p *pace) shareThreads() error {
	if p.claims.Pinned() || p.opts.Alone || p.claims.Other().Rows == 0 || p.deviceIsDone() {
		return p.useThreads(p.opts.Threads)
	}
	return p.useThreads(max(1, p.opts.Threads-p.deviceThreads()))
}

func (p *pace) useThreads(threads int) error {
	if threads == p.threads {
		return nil
	}
	err := p.db.LendThreads(p.threads - threads)
	if err == nil {
		p.threads = threads
	}
	return err
}

func (p *pace) size(free split.Range) int64 {
	p.count++
	var rows int64
	switch {
	case p.claims.Pinned() || p.deviceIsDone():
		return free.Rows
	case p.count == 1:
		rows = free.Rows / 32
	case p.deviceRows == 0: // it is still starting, and may be very fast once it has
		rows = min(2*p.hostRows, max(p.hostRows, free.Rows/4))
	default:
		fair := float64(free.Rows) * float64(p.hostRows) / float64(p.hostRows+p.deviceRows)
		if rows = int64(fair); p.count < maxHostClaims {
			rows = rows * 3 / 4
		}
	}
	// A claim starts with a row group, and has one for each thread, unless they are huge.
	const hugeGroupRows = 1 << 20
	groups := p.Table.RowGroups()
	at := func(row int64) int {
		return sort.Search(len(groups), func(i int) bool { return groups[i].First+groups[i].Rows > row })
	}
	first := max(0, min(at(free.End()-rows), at(free.End()-1)+1-p.threads))
	return min(free.End()-groups[first].First, rows+hugeGroupRows*int64(p.threads))
}
