package exec

import (
	"context"
	"sort"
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
func (x *execution) hostArm(ctx context.Context, claims *split.Claims) (partial, error) {
	if x.opts.Alone && !claims.Pinned() {
		select {
		case <-time.After(headStart):
		case <-x.deviceDone:
		case <-ctx.Done():
		}
	}
	pace := pace{execution: x, claims: claims, threads: x.opts.Threads}
	var result partial
	for {
		rows, claimed := claims.NextFunc(pace.size)
		if !claimed {
			result.final = len(result.parts) == 1
			return result, nil
		}
		deviceRows := claims.Other().Rows
		part, err := x.own(x.db.Partial(ctx, x.Plan, x.Table.Files(), rows))
		if err != nil {
			return partial{}, err
		}
		result.parts = append(result.parts, part)
		pace.observe(rows.Rows, claims.Other().Rows-deviceRows)
	}
}

// pace sizes the host's claims. Each is most of what the host would do before the arms meet, going
// by their speeds during the last, so claims shrink geometrically and the arms end together.
type pace struct {
	*execution
	claims  *split.Claims
	threads int
	count   int
	// hostRows and deviceRows are what each arm did during the host's last claim.
	hostRows, deviceRows int64
}

func (p *pace) observe(hostRows, deviceRows int64) {
	p.hostRows, p.deviceRows = hostRows, deviceRows
}

func (p *pace) size(free split.Range) int64 {
	p.count++
	select {
	case <-p.deviceDone:
		return free.Rows
	default:
	}
	var rows int64
	switch {
	case p.claims.Pinned():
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
	// A claim starts with a row group, and has one for each thread.
	groups := p.Table.RowGroups()
	at := func(row int64) int {
		return sort.Search(len(groups), func(i int) bool { return groups[i].First+groups[i].Rows > row })
	}
	first := max(0, min(at(free.End()-rows), at(free.End()-1)+1-p.threads))
	return free.End() - groups[first].First
}
