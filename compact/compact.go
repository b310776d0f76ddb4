// Package compact keeps a lake quick to read, and bounds its size. It decides which rows to move, and
// the lake's format moves them. Callers reach it through trickle.Lake, whose methods have these names.
//
// Nothing here changes what a retained snapshot holds, a row's id, or a delta. Each step is one commit
// of its own, so work that is cancelled or killed leaves the steps before it done, and the rest for
// the next time. Readers and writers carry on meanwhile.
package compact

import (
	"context"
	"errors"
	"fmt"

	"github.com/ducksplit/ducksplit/internal/lake"
)

// Step is a kind of work.
type Step string

// The steps.
const (
	Flushing   Step = "flush"
	Compacting Step = "compact"
	Expiring   Step = "expire"
	Deleting   Step = "delete files"
	Checking   Step = "check"
)

// Progress is how far a step has come.
type Progress struct {
	Step Step
	// Table is empty for a step of the whole lake.
	Table string
	// Done and Total count rows. Total is zero if the step cannot tell.
	Done, Total int64
}

// Report is what maintenance has done.
type Report struct {
	// Tables has those that anything was done to, and those that were skipped.
	Tables []TableReport
	// ExpiredSnapshots can no longer be read. ReleasedFiles, which only they had, wait for delete_older_than.
	ExpiredSnapshots, ReleasedFiles int
	// DeletedFiles had been released, and DeletedOrphans left by commits that crashed.
	DeletedFiles, DeletedOrphans int
}

// TableReport is what maintenance has done to a table.
type TableReport struct {
	Table string
	// FlushedRows have left the catalog for files, those that only past snapshots see included.
	// So have FlushedDeletes, which are of rows in files.
	FlushedRows, FlushedDeletes int64
	// ReplacedFiles have given way to WrittenFiles, of WrittenRows and WrittenBytes in all.
	ReplacedFiles, WrittenFiles int
	WrittenRows, WrittenBytes   int64
	// Skipped, if not nil, says what another client has put in the table that keeps us from the rest.
	Skipped error
}

// Keeper maintains a lake.
type Keeper struct {
	Lake *lake.Lake
	// Progress, if not nil, is told of each step as it starts and goes on.
	Progress func(Progress)
}

func (k Keeper) tell(step Step, table string) func(done, total int64) {
	tell := func(done, total int64) {
		if k.Progress != nil {
			k.Progress(Progress{step, table, done, total})
		}
	}
	tell(0, 0)
	return tell
}

// A task does something to a table as it now is, and adds that to a report.
type task struct {
	step Step
	do   func(context.Context, *lake.Table, *TableReport) error
}

// tables returns the table that has a name, or all for the empty one, as they now are.
func (k Keeper) tables(ctx context.Context, name string) ([]*lake.Table, error) {
	x, err := k.Lake.Begin(ctx, lake.Latest)
	if x.Close(); err != nil {
		return nil, err
	} else if name == "" {
		return x.Tables, nil
	}
	if table := lake.Lookup(x.Tables, name); table != nil {
		return []*lake.Table{table}, nil
	}
	return nil, lake.NoTable(x.Tables, name)
}

// latest calls use with a table as it now is, unless it has been dropped, and again after a conflict.
func (k Keeper) latest(ctx context.Context, id int64, use func(*lake.Table) error) error {
	return k.Lake.UntilSettled(ctx, func() error {
		tables, err := k.tables(ctx, "")
		for _, table := range tables {
			if table.ID == id {
				if err = k.Lake.Describe(ctx, table); err == nil {
					err = use(table)
				}
			}
		}
		return err
	})
}

// each does some tasks to the table that has a name, or to all for the empty one. After a failure it
// reports what was done before.
func (k Keeper) each(ctx context.Context, name string, tasks ...task) (report Report, err error) {
	tables, err := k.tables(ctx, name)
	for _, table := range tables {
		done := TableReport{Table: table.Name}
		for _, t := range tasks {
			err = k.latest(ctx, table.ID, func(now *lake.Table) error { return t.do(ctx, now, &done) })
			if errors.Is(err, errors.ErrUnsupported) && name == "" {
				done.Skipped, err = err, nil
				break
			} else if err != nil {
				err = fmt.Errorf("%s %s: %w", t.step, table.Name, err)
				break
			}
		}
		if done != (TableReport{Table: table.Name}) {
			report.Tables = append(report.Tables, done)
		}
		if err != nil {
			break
		}
	}
	return report, err
}

func (k Keeper) flush() task {
	return task{Flushing, func(ctx context.Context, table *lake.Table, r *TableReport) error {
		k.tell(Flushing, table.Name)
		done, err := k.Lake.Flush(ctx, table)
		r.FlushedRows, r.FlushedDeletes = r.FlushedRows+done.Rows, r.FlushedDeletes+done.Deletes
		return err
	}}
}

// rewrite is the task that carries out a plan.
func (k Keeper) rewrite(plan func(*lake.Survey) lake.Rewrite) task {
	return task{Compacting, func(ctx context.Context, table *lake.Table, r *TableReport) error {
		survey, err := k.Lake.Survey(ctx, table)
		if err != nil {
			return err
		}
		rewrite := plan(survey)
		if len(rewrite.Groups) == 0 {
			if rewrite.Whole {
				return k.Lake.Rebase(ctx, table, live(survey.Files))
			}
			return nil
		}
		rewrite.Progress = k.tell(Compacting, table.Name)
		done, err := k.Lake.Rewrite(ctx, table, rewrite)
		if err != nil {
			return err
		}
		for _, group := range rewrite.Groups {
			r.ReplacedFiles += len(group)
		}
		r.WrittenFiles, r.WrittenRows, r.WrittenBytes = r.WrittenFiles+done.Files, r.WrittenRows+done.Rows, r.WrittenBytes+done.Bytes
		return nil
	}}
}

// Flush moves the inlined rows and deletes of a table, or of all if the name is empty, to files.
func (k Keeper) Flush(ctx context.Context, table string) (Report, error) {
	return k.each(ctx, table, k.flush())
}

// Compact flushes a table, or all if the name is empty, and writes its rows as one file in its
// declared layout, unless that is how they are. rowGroupRows, if not zero, overrides the declared size.
func (k Keeper) Compact(ctx context.Context, table string, rowGroupRows int) (Report, error) {
	if rowGroupRows < 0 {
		return Report{}, errors.New("compact: the rows of a row group may not be negative")
	}
	return k.each(ctx, table, k.flush(), k.rewrite(func(s *lake.Survey) lake.Rewrite { return whole(s, rowGroupRows) }))
}

// Checkpoint flushes every table, merges its small files and rewrites those that are heavily deleted.
// It then expires snapshots and deletes files, if the lake has ages for those.
func (k Keeper) Checkpoint(ctx context.Context) (Report, error) {
	report, err := k.each(ctx, "", k.flush(), k.rewrite(tidy))
	if err != nil {
		return report, err
	}
	if err := k.expire(ctx, &report); err != nil {
		return report, fmt.Errorf("expire snapshots: %w", err)
	}
	if err := k.deleteFiles(ctx, &report); err != nil {
		return report, fmt.Errorf("delete released files: %w", err)
	}
	return report, nil
}

// Fold does what a commit has made due for a merge table, which is seldom anything: it folds the
// table's changes into its base, or merges the small files that hold them.
func (k Keeper) Fold(ctx context.Context, d *lake.Draft, snapshot int64) (Report, error) {
	switch {
	case d.Backlog.ChangedRows >= leastFolded && outgrown(d.Backlog):
		return k.each(ctx, d.Name, k.flush(), k.rewrite(func(s *lake.Survey) lake.Rewrite { return fold(s, snapshot) }))
	case d.Filed && d.Backlog.NewFiles > 0 && d.Backlog.NewFiles%filesPerMerge == 0:
		return k.each(ctx, d.Name, k.rewrite(func(s *lake.Survey) lake.Rewrite { return merges(s, 0) }))
	}
	return Report{}, nil
}
