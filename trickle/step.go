package trickle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit/internal/lake"
)

// Step describes the last run of a pipeline step.
type Step struct {
	// Freshness is the run's. To give it again is to retry that run.
	Freshness time.Time
	// Skipped says that the run called Skip, and that no attempt at it changed a table.
	Skipped bool
}

// Step describes the last run of the step that has a name. It fails with ErrNotFound if there was none.
func (l *Lake) Step(ctx context.Context, name string) (Step, error) {
	s, err := l.lake.Step(ctx, name)
	if err == nil && !s.Ran() {
		err = fmt.Errorf("step %s was %w: it has never run", name, ErrNotFound)
	}
	return Step{s.Freshness, s.Skipped && len(s.Attempts) == 0}, err
}

// Refresh forgets how far a step has read some tables, or all if none is named. Its next deltas of
// them are full.
func (l *Lake) Refresh(ctx context.Context, step string, tables ...string) error {
	return l.lake.Retry(ctx, func() error {
		s, err := l.lake.Step(ctx, step)
		if err != nil {
			return err
		}
		txn, err := l.lake.Begin(ctx, lake.Latest)
		if err != nil {
			return err
		}
		defer txn.Close()
		never := lake.Progress{Freshness: s.Freshness, Start: lake.Never, Read: lake.Never}
		if len(tables) == 0 {
			s.Progress, s.Positions = never, nil
		}
		var ids []int64
		for _, name := range tables {
			table, err := lake.Require(txn.Tables, name)
			if err != nil {
				return err
			}
			s.Positions[table.ID], ids = never, append(ids, table.ID)
		}
		if err := dropOffers(ctx, l.lake, step, ids); err != nil {
			return err
		}
		if s.Ran() {
			txn.Step = s
		}
		_, err = txn.Commit(ctx)
		return err
	})
}

// followLast starts the step's next record. A retry goes back to where the first attempt started.
func (r *Run) followLast(ctx context.Context) (err error) {
	freshness := r.Freshness()
	r.next = new(*r.last)
	r.next.Progress = lake.Progress{Freshness: freshness, Start: r.last.From(freshness), Read: r.txn.Snapshot.ID}
	r.next.Skipped, r.next.Positions, r.txn.Step = false, maps.Clone(r.last.Positions), r.next
	if !freshness.Equal(r.last.Freshness) {
		r.next.Attempts = nil
		return nil
	}
	for table, p := range r.next.Positions {
		r.advance(table, p.From(freshness), p.From(freshness))
	}
	r.attempts, r.lapsed, err = r.lake.Attempts(ctx, r.last)
	return err
}

// advance has the commit record that the step has read a table between two snapshots.
func (r *Run) advance(table, from, to int64) {
	r.next.Positions[table] = lake.Progress{Freshness: r.Freshness(), Start: from, Read: to}
}

func (r *Run) checkStep() error {
	if r.err == nil && r.last == nil {
		return errors.New("a run needs the name of its step to know what it has read")
	}
	return r.err
}

// Delta returns the change to a table since the step last read its delta, up to the run's snapshot.
// The commit moves the step's position there.
func (r *Run) Delta(ctx context.Context, table string) (*Delta, error) {
	if err := r.checkStep(); err != nil {
		return nil, err
	}
	t, err := r.stored(ctx, table)
	if err != nil {
		return nil, err
	}
	from := int64(lake.Never)
	if p, read := r.last.Positions[t.ID]; read {
		from = p.From(r.Freshness())
	}
	d, err := r.delta(ctx, t, from)
	if err != nil {
		return nil, err
	}
	if d.IsFirst && len(r.last.Positions) > 0 {
		if err := r.followNamesakes(ctx, d); err != nil {
			return nil, err
		}
	}
	r.advance(t.ID, d.From, d.To)
	return d, nil
}

// followNamesakes makes a table's first delta the successor of what the step has read of another table under
// its name, which has been dropped or renamed.
func (r *Run) followNamesakes(ctx context.Context, d *Delta) error {
	if _, own := r.last.Positions[d.table.ID]; own {
		return nil
	}
	ids, err := r.lake.Namesakes(ctx, d.table)
	for _, id := range ids {
		if p, read := r.last.Positions[id]; read && p.From(r.Freshness()) != lake.Never {
			d.IsFirst = false
		}
	}
	return err
}

// RenameStep has the commit give another step's record a new name, in the place of any that has it.
func (r *Run) RenameStep(step, name string) {
	if step != name {
		r.txn.MovedSteps = append(r.txn.MovedSteps, lake.StepMove{From: step, To: name})
	}
}

// ForgetStep has the commit remove another step's record: its freshness, and how far it has read.
func (r *Run) ForgetStep(step string) { r.RenameStep(step, "") }

// Changed reports whether a commit has changed any of the tables since the step last read its delta,
// or if it never has, since the step last ran. It reads no rows, so changes that cancel out count.
func (r *Run) Changed(ctx context.Context, tables ...string) (changed bool, err error) {
	if err := r.checkStep(); err != nil {
		return false, err
	}
	for _, name := range tables {
		t, err := r.stored(ctx, name)
		if err != nil {
			return false, err
		}
		p, read := r.last.Positions[t.ID]
		if !read {
			p = r.last.Progress
		}
		from := p.From(r.Freshness())
		if from == lake.Never {
			changed = true
			continue
		}
		since, err := r.lake.SnapshotsAfter(ctx, from)
		if err != nil {
			return false, err
		}
		if modify(since, t, from) {
			changed = true
		} else if read {
			r.advance(t.ID, from, t.Snapshot) // which keeps the next look short
		}
	}
	return changed, nil
}

// modify reports whether the snapshots after one, up to a table's own, may have changed it. One that
// has expired may have done anything.
func modify(since []lake.Snapshot, t *lake.Table, from int64) bool {
	since = slices.DeleteFunc(since, func(s lake.Snapshot) bool { return s.ID > t.Snapshot })
	return int64(len(since)) < t.Snapshot-from || slices.ContainsFunc(since, func(s lake.Snapshot) bool { return s.Modifies(t) })
}

// Skip records that the run found nothing to do, for Lake.Step to report.
func (r *Run) Skip() {
	if r.next != nil {
		r.next.Skipped = true
	}
}
