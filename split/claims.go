package split

import (
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
)

// Claims hands rows to one arm: to the lead from the front of the table, to
// the tail from the back, each claim adjoining the one before. An arm's partial
// must cover all that it has claimed and not given back.
//
// The methods are safe for concurrent use.
type Claims struct {
	ledger *ledger
	other  *Claims
	grid   grid

	// The arm's context. Once it is done the arm is given no more rows.
	ctx    context.Context
	cancel context.CancelCauseFunc

	count     int   // claims granted; under ledger.mu
	latest    Range // the last of them, unless given back; under ledger.mu
	dismissed bool  // the other arm took every row; under ledger.mu
}

// Next claims up to the given number of rows from this arm's end. The claim is
// shortened to suit the arm's granularity, but is never less than one granule
// (or the odd rows at the table's end).
//
// It returns false if no rows are left for this arm, if the run is cancelled or
// if rows is not positive.
func (c *Claims) Next(rows int64) (Range, bool) {
	return c.NextFunc(func(Range) int64 { return rows })
}

// NextFunc is [Claims.Next] with the size chosen from free, the rows still open
// to this arm, which are never empty and cannot change until size returns. With
// a pinned share they are what is left of the arm's own part.
//
// size holds up the other arm, so it should be quick. It may call any method
// but Next, NextFunc and GiveBack.
func (c *Claims) NextFunc(size func(free Range) int64) (Range, bool) {
	l := c.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	free := c.free()
	if free.Rows == 0 || c.ctx.Err() != nil {
		return Range{}, false
	}
	rows := min(size(free), free.Rows)
	if rows <= 0 {
		return Range{}, false
	}
	var claim Range
	if c == l.lead {
		claim = between(free.First, max(c.grid.floor(free.First+rows), c.grid.ceil(free.First+1)))
		l.low.Store(claim.End())
	} else {
		claim = between(min(c.grid.ceil(free.End()-rows), c.grid.floor(free.End()-1)), free.End())
		l.high.Store(claim.First)
	}
	c.count, c.latest = c.count+1, claim
	if l.unclaimed().Rows == 0 && c.other.count == 0 {
		c.other.dismissed = true
		c.other.cancel(nil)
	}
	return claim, true
}

// GiveBack undoes the arm's latest claim, so that either arm may claim those rows.
// It lets a slow arm abandon rows that the other would finish sooner. It reports
// false, and changes nothing, for any other range, with a pinned share, and once
// the arm has returned.
func (c *Claims) GiveBack(claim Range) bool {
	l := c.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pinned || c.ctx.Err() != nil || claim.Rows == 0 || claim != c.latest {
		return false
	}
	if c.latest = (Range{}); c == l.lead {
		l.low.Store(claim.First)
	} else {
		l.high.Store(claim.End())
	}
	return true
}

// free returns the rows open to this arm. Both ends are on its grid.
func (c *Claims) free() Range {
	l := c.ledger
	low, high := l.low.Load(), l.high.Load()
	switch {
	case c == l.lead && l.pinned:
		high = l.boundary
	case c == l.lead:
		high = l.common.floor(high)
	case l.pinned:
		low = l.boundary
	default:
		low = l.common.ceil(low)
	}
	return between(low, high)
}

// Held returns all the rows that this arm has claimed so far. Before its first
// claim that is an empty range at its own end of the table.
func (c *Claims) Held() Range {
	if c == c.ledger.lead {
		return between(c.ledger.first, c.ledger.low.Load())
	}
	return between(c.ledger.high.Load(), c.grid.rows)
}

// Other returns all the rows that the other arm has claimed so far.
func (c *Claims) Other() Range { return c.other.Held() }

// Pinned reports whether the boundary is fixed by [Options.Share], in which
// case small claims gain nothing in balance.
func (c *Claims) Pinned() bool { return c.ledger.pinned }

// close ends the arm's claiming, so that a goroutine it left behind cannot take
// rows that no partial covers. It reports whether the arm had been dismissed.
func (c *Claims) close() (dismissed bool) {
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	c.cancel(nil)
	return c.dismissed
}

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
