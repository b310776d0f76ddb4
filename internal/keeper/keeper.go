// Package keeper keeps a lake quick to read, and bounds its size. It decides which rows to move, and
// the lake's format moves them. Package compact has its reports and the guarantees that it gives.
package keeper

import (
	"context"
	"errors"
	"fmt"

	"github.com/ducksplit/ducksplit/compact"
	"github.com/ducksplit/ducksplit/internal/lake"
)

// Keeper maintains a lake.
type Keeper struct {
	Lake *lake.Lake
	// Progress, if not nil, is told of each step as it starts and goes on.
	Progress func(compact.Progress)
}

// tell announces the start of a step, and returns what tells of its progress.
func (k Keeper) tell(step compact.Step, table string) func(done, total int64) {
	tell := func(done, total int64) {
		if k.Progress != nil {
			k.Progress(compact.Progress{Step: step, Table: table, Done: done, Total: total})
		}
	}
	tell(0, 0)
	return tell
}

// A task does something to a table as it now is, and adds that to a report.
type task struct {
	step compact.Step
	do   func(context.Context, *lake.Table, *compact.TableReport) error
}

// tables returns the table that has a name, or all for the empty one, as they now are.
func (k Keeper) tables(ctx context.Context, name string) ([]*lake.Table, error) {
	tables, err := k.Lake.LatestTables(ctx)
	if err != nil || name == "" {
		return tables, err
	}
	table, err := lake.Require(tables, name)
	if err != nil {
		return nil, err
	}
	return []*lake.Table{table}, nil
}

// latest calls use with a table as it now is, unless it has been dropped, and again after a conflict.
func (k Keeper) latest(ctx context.Context, id int64, use func(*lake.Table) error) error {
	return k.Lake.UntilSettled(ctx, func() error {
		tables, err := k.Lake.LatestTables(ctx)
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
func (k Keeper) each(ctx context.Context, name string, tasks ...task) (report compact.Report, err error) {
	tables, err := k.tables(ctx, name)
	for _, table := range tables {
		done := compact.TableReport{Table: table.Name}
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
		if done != (compact.TableReport{Table: table.Name}) {
			report.Tables = append(report.Tables, done)
		}
		if err != nil {
			break
		}
	}
	return report, err
}

func (k Keeper) flush() task {
	return task{compact.Flushing, func(ctx context.Context, table *lake.Table, r *compact.TableReport) error {
		k.tell(compact.Flushing, table.Name)
		done, err := k.Lake.Flush(ctx, table)
		r.FlushedRows, r.FlushedDeletes = r.FlushedRows+done.Rows, r.FlushedDeletes+done.Deletes
		return err
	}}
}

// rewrite is the task that carries out a plan.
func (k Keeper) rewrite(plan func(*lake.Survey) lake.Rewrite) task {
	return task{compact.Compacting, func(ctx context.Context, table *lake.Table, r *compact.TableReport) error {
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
		rewrite.Progress = k.tell(compact.Compacting, table.Name)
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
func (k Keeper) Flush(ctx context.Context, table string) (compact.Report, error) {
	return k.each(ctx, table, k.flush())
}

// Compact flushes a table, or all if the name is empty, and writes its rows as one file in its
// declared layout, unless that is how they are. rowGroupRows, if not zero, overrides the declared size.
func (k Keeper) Compact(ctx context.Context, table string, rowGroupRows int) (compact.Report, error) {
	if rowGroupRows < 0 {
		return compact.Report{}, errors.New("compact: the rows of a row group may not be negative")
	}
	return k.each(ctx, table, k.flush(), k.rewrite(func(s *lake.Survey) lake.Rewrite { return whole(s, rowGroupRows) }))
}

// Checkpoint flushes every table, merges its small files and rewrites those that are heavily deleted.
// It then expires snapshots and deletes files, if the lake has ages for those.
func (k Keeper) Checkpoint(ctx context.Context) (compact.Report, error) {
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
func (k Keeper) Fold(ctx context.Context, d *lake.Draft, snapshot int64) (compact.Report, error) {
	switch {
	case d.Backlog.ChangedRows >= leastFolded && outgrown(d.Backlog):
		return k.each(ctx, d.Name, k.flush(), k.rewrite(func(s *lake.Survey) lake.Rewrite { return fold(s, snapshot) }))
	case d.Filed && d.Backlog.NewFiles > 0 && d.Backlog.NewFiles%filesPerMerge == 0:
		return k.each(ctx, d.Name, k.rewrite(func(s *lake.Survey) lake.Rewrite { return merges(s, 0) }))
	}
	return compact.Report{}, nil
}
