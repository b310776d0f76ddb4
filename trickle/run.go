package trickle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/ducksplit/ducksplit/internal/lake"
)

// RunOptions configure a Run. The zero value is for one that only reads and writes tables.
type RunOptions struct {
	// Step names the pipeline step. A run without one cannot read deltas, or be given a freshness.
	Step string
	// Freshness is the time that the run's data is as of, to the microsecond. By default it is now,
	// and later than the step's last. To give the last again is to retry that run: the retry reads
	// from where the first attempt started, and its writes take the place of that attempt's. One
	// that is more than a day from now fails with ErrFuture.
	Freshness time.Time
	// ReplayOnly lets a retry commit only if it changes no table. Any other fails with ErrRetry.
	ReplayOnly bool
	// Author and Message go into the snapshot.
	Author, Message string
	// DryRun has Commit only report what it would do. The lake stays as it is.
	DryRun bool
}

// Run is one transaction of a pipeline step. It reads one snapshot and its own writes. After a write
// has failed it can only be rolled back. One goroutine uses it at a time.
type Run struct {
	names
	// last is the step's record before this run, and next is what the commit saves. Both are nil
	// for a run without a step.
	last, next *lake.Step
	// attempts are the snapshots of earlier attempts, and undone the tables that are rid of them.
	attempts []lake.Snapshot
	undone   map[*lake.Draft]bool
	// lapsed takes the place of attempts that have expired. It has their writes, by table id.
	lapsed map[int64][]lake.Write
	// layered holds the tables where a write may have cancelled an earlier one.
	layered map[*lake.Draft]bool
	// reordered holds the tables whose stored rows are to be clustered or partitioned another way.
	reordered map[*lake.Draft]bool
	// altered holds the tables that it has altered or restored.
	altered map[*lake.Draft]bool
	dry     bool
	// replaying says that the run is a retry which may change nothing.
	replaying bool
	owner     *Lake
	err       error
}

// Outcome is what a commit did.
type Outcome struct {
	// Changed says that it made a snapshot, or for a dry run that it would.
	Changed bool
	// Snapshot is that one, or else the one that the run read.
	Snapshot int64
	// Upkeep is the failure of maintenance that the commit had made due. The commit stands.
	Upkeep error
}

// Run calls step with a new run, and commits that unless step fails. If another writer gets in the
// way it starts again, so step may be called more than once.
func (l *Lake) Run(ctx context.Context, opts RunOptions, step func(*Run) error) (outcome Outcome, err error) {
	read := pipes{}
	defer read.close()
	err = l.lake.Retry(ctx, func() error {
		r, err := l.Begin(ctx, opts)
		if err != nil {
			return err
		}
		defer r.Rollback()
		r.pipes = read
		if err = step(r); err == nil {
			outcome, err = r.Commit(ctx)
		}
		return err
	})
	return outcome, err
}

// Begin starts a run, for a caller that handles ErrConflict itself. It must end in Commit or
// Rollback.
func (l *Lake) Begin(ctx context.Context, opts RunOptions) (*Run, error) {
	r := &Run{undone: map[*lake.Draft]bool{}, layered: map[*lake.Draft]bool{}, reordered: map[*lake.Draft]bool{}, owner: l}
	r.altered, r.dry = map[*lake.Draft]bool{}, opts.DryRun
	var err error
	switch {
	case !utf8.ValidString(opts.Step + opts.Author + opts.Message):
		return nil, errors.New("a run's step, author and message must be UTF-8")
	case lake.IsReserved(opts.Step):
		return nil, fmt.Errorf("the step %s belongs to a %w; choose another name", opts.Step, ErrDerived)
	case opts.Step != "":
		// The record comes before the snapshot, which therefore has all that the record names.
		if r.last, err = l.lake.Step(ctx, opts.Step); err != nil {
			return nil, err
		}
	case !opts.Freshness.IsZero():
		return nil, errors.New("a run with a freshness needs the name of its step")
	}
	freshness, err := l.freshnessAfter(ctx, r.last, opts.Freshness)
	if err != nil {
		return nil, err
	}
	var e extra
	e.Ducksplit.Step, e.Ducksplit.Freshness = opts.Step, freshness
	info, err := json.Marshal(e)
	if err != nil {
		return nil, fmt.Errorf("the freshness: %w", err)
	}
	txn, err := l.lake.Begin(ctx, lake.Latest)
	if err != nil {
		return nil, err
	}
	txn.Author, txn.Message, txn.Extra, txn.Freshness = opts.Author, opts.Message, string(info), freshness
	r.names = newNames(l, txn)
	r.draft = r.undoneDraft
	if r.last != nil {
		r.replaying = opts.ReplayOnly && freshness.Equal(r.last.Freshness)
		if err := r.followLast(ctx); err != nil {
			r.Rollback()
			return nil, fmt.Errorf("retry step %s: %w", opts.Step, err)
		}
	}
	return r, nil
}

// Freshness returns the run's freshness.
func (r *Run) Freshness() time.Time { return r.txn.Freshness }

// Query runs a SELECT, which sees the run's own writes.
func (r *Run) Query(ctx context.Context, sql string) (*Rows, error) {
	if r.err != nil {
		return nil, r.err
	}
	return r.query(ctx, sql)
}

// Commit makes the run's writes and read positions durable together, and ends it. If a merge table's
// changes have outgrown its base, it then folds them in.
func (r *Run) Commit(ctx context.Context) (Outcome, error) {
	defer r.Rollback()
	if r.err != nil {
		return Outcome{}, r.err
	}
	if err := r.consolidate(ctx); err != nil {
		return Outcome{}, err
	}
	for _, d := range r.txn.Drafts {
		if r.replaying && d.Changed() {
			return Outcome{}, fmt.Errorf("table %s: %w, %s", d.Name, ErrRetry, r.Freshness().Format(time.RFC3339Nano))
		}
	}
	if r.dry {
		return Outcome{Changed: r.txn.Changed(), Snapshot: r.txn.Snapshot.ID}, r.txn.Rehearse(ctx)
	}
	s, err := r.txn.Commit(ctx)
	if err != nil {
		return Outcome{}, fmt.Errorf("commit: %w", err)
	}
	r.txn.Close() // the rows that it holds are of no use to upkeep
	return Outcome{Changed: s.ID != r.txn.Snapshot.ID, Snapshot: s.ID, Upkeep: r.upkeep(ctx, s.ID)}, nil
}

// consolidate reduces each draft to its difference from the stored table.
func (r *Run) consolidate(ctx context.Context) error {
	for _, table := range r.txn.Tables {
		if r.attempted(table) {
			if _, err := r.draft(ctx, table.Name); err != nil {
				return fmt.Errorf("table %s: %w", table.Name, err)
			}
		}
	}
	for d := range r.layered {
		if _, err := d.Consolidate(ctx, d.Key()); err != nil {
			return fmt.Errorf("table %s: %w", d.Name, err)
		}
	}
	return nil
}

// Rollback ends the run and drops its writes. It does nothing to a run that has ended.
func (r *Run) Rollback() {
	r.err = errEnded
	r.txn.Close()
}
