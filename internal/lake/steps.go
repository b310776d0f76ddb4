package lake

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
)

// Never stands for the snapshot of a read that has not happened.
const Never = -1

// Progress is how far a step has read. A retry starts from Start, and the next run from Read.
type Progress struct {
	Freshness   time.Time
	Start, Read int64
}

// From returns the snapshot that a run of a freshness reads from.
func (p Progress) From(freshness time.Time) int64 {
	if p.Freshness.Equal(freshness) {
		return p.Start
	}
	return p.Read
}

// Step is the record of a pipeline step's last run.
type Step struct {
	Name string
	// Progress is that of its view of the whole lake.
	Progress
	Skipped bool
	// Attempts are the snapshots that runs of this freshness have made, oldest first.
	Attempts []int64
	// Positions are those of its deltas, by table id.
	Positions map[int64]Progress

	// revision counts changes to the record. It is zero for a step that has never run.
	revision int64
}

// Ran reports whether the step has ever committed.
func (s *Step) Ran() bool { return s.revision > 0 }

// Step returns the record of a step.
func (l *Lake) Step(ctx context.Context, name string) (*Step, error) {
	s := &Step{Name: name, Progress: Progress{Start: Never, Read: Never}, Positions: map[int64]Progress{}}
	return s, l.Read(ctx, func(t Tx) {
		var freshness, table int64
		var attempts string
		if !t.IsExtended() || !t.One("SELECT revision, freshness, skipped, start_snapshot, read_snapshot, attempts FROM ducksplit_step WHERE step = ?",
			[]any{name}, &s.revision, &freshness, &s.Skipped, &s.Start, &s.Read, &attempts) {
			return
		}
		s.Freshness, s.Attempts = time.UnixMicro(freshness).UTC(), t.parseIDs(attempts)
		var p Progress
		t.Each("SELECT table_id, freshness, start_snapshot, read_snapshot FROM ducksplit_position WHERE step = ?", []any{name},
			[]any{&table, &freshness, &p.Start, &p.Read}, func() {
				p.Freshness = time.UnixMicro(freshness).UTC()
				s.Positions[table] = p
			})
	})
}

// saveStep replaces the record that s was made from.
func (t Tx) saveStep(s Step) {
	var revision int64
	if t.One("SELECT revision FROM ducksplit_step WHERE step = ?", []any{s.Name}, &revision); revision != s.revision {
		t.Fail(fmt.Errorf("step %s: %w", s.Name, catalogdb.ErrConflict))
	}
	save := "UPDATE ducksplit_step SET revision = ?, freshness = ?, skipped = ?, start_snapshot = ?, read_snapshot = ?, attempts = ? WHERE step = ?"
	if revision == 0 {
		save = "INSERT INTO ducksplit_step(revision, freshness, skipped, start_snapshot, read_snapshot, attempts, step) VALUES (?, ?, ?, ?, ?, ?, ?)"
	}
	t.Exec(save, revision+1, s.Freshness.UnixMicro(), Bit(s.Skipped), s.Start, s.Read, FormatIDs(s.Attempts), s.Name)
	t.Exec("DELETE FROM ducksplit_position WHERE step = ?", s.Name)
	for table, p := range s.Positions {
		t.Exec("INSERT INTO ducksplit_position VALUES (?, ?, ?, ?, ?)", s.Name, table, p.Freshness.UnixMicro(), p.Start, p.Read)
	}
}

// Attempts returns the snapshots of a step's attempts. If expiry has taken one, or the state before
// one, it returns in their place the records of their writes, by table id.
func (l *Lake) Attempts(ctx context.Context, s *Step) (snapshots []Snapshot, lapsed map[int64][]Write, err error) {
	if len(s.Attempts) == 0 {
		return nil, nil, nil
	}
	err = l.Read(ctx, func(t Tx) {
		ids, before := FormatIDs(s.Attempts), FormatIDs(each.Of(s.Attempts, func(id int64) int64 { return id - 1 }))
		snapshots = t.snapshots("WHERE s.snapshot_id IN (" + ids + ") ORDER BY s.snapshot_id")
		if len(snapshots)+len(t.snapshots("WHERE s.snapshot_id IN ("+before+")")) == 2*len(s.Attempts) {
			return
		}
		var table int64
		var w Write
		snapshots, lapsed = nil, map[int64][]Write{}
		t.Each("SELECT table_id, snapshot_id, first_row_id, end_row_id FROM ducksplit_write WHERE snapshot_id IN ("+ids+") ORDER BY snapshot_id",
			nil, []any{&table, &w.Snapshot, &w.FirstRowID, &w.EndRowID}, func() { lapsed[table] = append(lapsed[table], w) })
	})
	return snapshots, lapsed, err
}

// StepMove gives a step's record another name, in the place of any that has it. To is empty to forget it.
type StepMove struct{ From, To string }

func (t Tx) moveStep(m StepMove) {
	tables := []string{"ducksplit_step", "ducksplit_position"}
	if t.Exists("ducksplit_offer") {
		tables = append(tables, "ducksplit_offer")
	}
	for _, table := range tables {
		if t.Exec("DELETE FROM "+table+" WHERE step = ?", cmp.Or(m.To, m.From)); m.To != "" {
			t.Exec("UPDATE "+table+" SET step = ? WHERE step = ?", m.To, m.From)
		}
	}
}

// Position is how far a step has read a table.
type Position struct {
	Step  string
	Table int64
	Progress
}

// Positions returns those of all steps, in the order of their names.
func (l *Lake) Positions(ctx context.Context) (all []Position, err error) {
	err = l.Read(ctx, func(t Tx) {
		var p Position
		var freshness int64
		if all = nil; t.IsExtended() {
			t.Each("SELECT step, table_id, freshness, start_snapshot, read_snapshot FROM ducksplit_position ORDER BY step"+t.Bytewise(), nil,
				[]any{&p.Step, &p.Table, &freshness, &p.Start, &p.Read}, func() {
					p.Freshness = time.UnixMicro(freshness).UTC()
					all = append(all, p)
				})
		}
	})
	return all, err
}
