// Package split shares the rows of one table between two engines that work at
// the same time.
//
//	rows 0 ──────── lead ────────▶◀──── tail ──────── N
//
// Each [Arm] claims rows from its own end until the two meet, so the boundary
// follows their real speeds, start-up included. [Options.Share] pins it for a
// repeatable run. Either way each arm ends with one contiguous range and the
// lead's comes first, which gives first, last and ties a defined order.
//
// [Run] returns the arms' partials, whatever their type. [Execute] also checks
// and merges them by a [mergerule.Rule], and [NewArm] makes an arm of a function
// over a range. Every row is in exactly one partial, or the result is an error.
package split

import (
	"context"
	"fmt"
	"time"
)

// Arm is one engine's side of a run.
type Arm[P any] struct {
	// Name identifies the arm in errors and reports.
	Name string

	// Granularity makes every claim of this arm start and end on a multiple of
	// it, the table's end aside. 0 and 1 allow any row.
	Granularity int64

	// Run claims rows and returns one partial for all of them. It must return
	// soon after ctx is done; ctx is also cancelled once it has returned. If Run
	// is nil the arm is absent, and the other has the whole table.
	//
	// In a race, Run may return early and leave the rest to the other arm,
	// provided that it stops on a row that suits that arm's granularity.
	//
	// If the other arm takes every row, this one's ctx is cancelled so that its
	// start-up delays nothing, and an error from it that matches
	// [context.Canceled] is ignored.
	Run func(ctx context.Context, claims *Claims) (P, error)
}

// Options adjusts a run. The zero value lets the arms race.
type Options struct {
	// Share, unless nil, pins the boundary: the lead takes the first
	// round(Share × rows) rows, halves rounding up, and the tail the rest. If
	// that row does not suit both granularities, the nearest that does is used.
	// It must be in [0, 1].
	Share *float64

	// First is the number of the run's first row, if its rows are a range of a
	// larger table. It must be a multiple of both granularities.
	First int64
}

// Share returns a value for [Options.Share].
func Share(f float64) *float64 { return &f }

// Part is one arm's partial and the rows that it covers.
type Part[P any] struct {
	Arm     string // its Name
	Range   Range
	Partial P
}

// Report says how a run shared its rows.
type Report struct {
	Rows    int64         // in the table
	Elapsed time.Duration // of the whole run
	Arms    []ArmReport   // the arms that took rows, in row order
}

// ArmReport is one arm's line in a [Report].
type ArmReport struct {
	Name    string
	Range   Range         // all the rows that it took
	Claims  int           // granted to it, also those that it gave back
	Elapsed time.Duration // of the arm's Run, start-up included
}

// Run shares a table of the given number of rows between lead and tail, and
// returns the parts of the arms that took any, in row order. An arm that cannot
// get rows is not started, and Run returns only when all that were started have.
//
// An error or panic in one arm cancels the other, and is returned as an
// [*ArmError]. If ctx is done first, the error matches both its Err and its
// cause. Rows that neither arm took are [ErrUnclaimed]. The report is valid in
// all these cases, but there are no parts: an arm whose partial holds resources
// needs an owner outside Run to release them.
func Run[P any](ctx context.Context, rows int64, lead, tail Arm[P], opts Options) ([]Part[P], Report, error) {
	start := time.Now()
	report := Report{Rows: rows}
	l, err := newLedger(rows, lead, tail, opts)
	if err != nil {
		return nil, report, err
	}
	workers := []*worker[P]{{arm: lead, claims: l.lead}, {arm: tail, claims: l.tail}}
	err = supervise(ctx, workers)

	var parts []Part[P]
	for _, w := range workers {
		if held := w.claims.Held(); held.Rows > 0 {
			parts = append(parts, Part[P]{Arm: w.arm.Name, Range: held, Partial: w.partial})
			report.Arms = append(report.Arms, ArmReport{Name: w.arm.Name, Range: held, Claims: w.claims.count, Elapsed: w.elapsed})
		}
	}
	report.Elapsed = time.Since(start)
	if left := l.unclaimed(); err == nil && left.Rows > 0 {
		err = fmt.Errorf("rows %v: %w; an arm must claim until it is refused, unless the other can take the rest", left, ErrUnclaimed)
	}
	if err != nil {
		return nil, report, err
	}
	return parts, report, nil
}
