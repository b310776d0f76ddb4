package split

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"
)

// ledger records who holds which rows: the lead [first, low), the tail
// [high, the end), and nobody yet the rows between.
//
// Each arm cuts on its own grid, but the row where they meet must be on both.
// So an arm may advance only to the last common cut before the other's rows,
// which keeps a common cut within [low, high] at all times.
//
// mu serialises claims. low and high are written under it, and are atomic so
// that a size function, which runs under mu, can call Held and Other.
type ledger struct {
	common     grid
	first      int64
	pinned     bool
	boundary   int64 // where the arms must meet, if pinned
	lead, tail *Claims

	mu        sync.Mutex
	low, high atomic.Int64
}

// unclaimed returns the rows that neither arm holds.
func (l *ledger) unclaimed() Range { return between(l.low.Load(), l.high.Load()) }

// newLedger checks a run's arguments and lays out its rows, all unclaimed.
func newLedger[P any](rows int64, lead, tail Arm[P], opts Options) (*ledger, error) {
	if rows < 0 {
		return nil, fmt.Errorf("cannot split %d rows: the count is negative", rows)
	}
	end := opts.First + rows
	if opts.First < 0 || end < 0 {
		return nil, fmt.Errorf("cannot split %d rows from row %d on", rows, opts.First)
	}
	l := &ledger{first: opts.First, lead: &Claims{}, tail: &Claims{}}
	l.low.Store(l.first)
	l.high.Store(end)
	l.lead.other, l.tail.other = l.tail, l.lead
	arms, claims := [...]Arm[P]{lead, tail}, [...]*Claims{l.lead, l.tail}
	for i, arm := range arms {
		if arm.Granularity < 0 {
			return nil, fmt.Errorf("arm %q: the granularity %d is negative; use 0 to allow any row", arm.Name, arm.Granularity)
		}
		claims[i].ledger, claims[i].grid = l, grid{step: 1, rows: end}
		if arm.Run != nil {
			claims[i].grid.step = max(arm.Granularity, 1)
		}
	}
	l.common = l.lead.grid.intersect(l.tail.grid)
	if l.first%l.common.step != 0 {
		return nil, fmt.Errorf("the first row, %d, does not suit both arms' granularities", l.first)
	}
	if opts.Share == nil {
		return l, nil
	}

	share := *opts.Share
	if math.IsNaN(share) || share < 0 || share > 1 {
		return nil, fmt.Errorf("the share %v is not a number from 0 to 1", share)
	}
	l.pinned, l.boundary = true, end
	// float64(rows) may exceed rows, and even int64, so compare before converting.
	if row := math.Round(share * float64(rows)); row < float64(rows) {
		l.boundary = l.common.nearest(l.first + int64(row))
	}
	for i, arm := range arms {
		if part := claims[i].free(); arm.Run == nil && part.Rows > 0 {
			return nil, fmt.Errorf("rows %v: %w; the share %v gives them to arm %q, which is absent", part, ErrUnclaimed, share, arm.Name)
		}
	}
	return l, nil
}
