package compact

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/expire"
)

// Maintainer maintains a lake.
type Maintainer struct {
	Lake *lake.Lake
	// Progress, if not nil, is told of each step as it starts and goes on.
	Progress func(Progress)
}

// tell announces the start of a step, and returns what tells of its progress.
func (m Maintainer) tell(step Step, table string) func(done, total int64) {
	tell := func(done, total int64) {
		if m.Progress != nil {
			m.Progress(Progress{Step: step, Table: table, Done: done, Total: total})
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
func (m Maintainer) tables(ctx context.Context, name string) ([]*lake.Table, error) {
	tables, err := m.Lake.Tables(ctx, lake.Latest)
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
func (m Maintainer) latest(ctx context.Context, id int64, use func(*lake.Table) error) error {
	return m.Lake.Retry(ctx, func() error {
		tables, err := m.Lake.Tables(ctx, lake.Latest)
		for _, table := range tables {
			if table.ID == id {
				if err = m.Lake.Describe(ctx, table); err == nil {
					err = use(table)
				}
			}
		}
		return err
	})
}

// each does some tasks to the table that has a name, or to all for the empty one. After a failure it
// reports what was done before.
func (m Maintainer) each(ctx context.Context, name string, tasks ...task) (report Report, err error) {
	tables, err := m.tables(ctx, name)
	for _, table := range tables {
		if storage, err := m.Lake.Storage(ctx, table); err != nil {
			return report, fmt.Errorf("table %s: %w", table.Name, err)
		} else if name == "" && storage.Manual {
			continue
		}
		done := TableReport{Table: table.Name}
		for _, t := range tasks {
			err = m.latest(ctx, table.ID, func(now *lake.Table) error { return t.do(ctx, now, &done) })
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

func (m Maintainer) flush() task {
	return task{Flushing, func(ctx context.Context, table *lake.Table, r *TableReport) error {
		m.tell(Flushing, table.Name)
		done, err := m.Lake.Flush(ctx, table)
		r.FlushedRows, r.FlushedDeletes = r.FlushedRows+done.Rows, r.FlushedDeletes+done.Deletes
		return err
	}}
}

// rewrite is the task that carries out a plan.
func (m Maintainer) rewrite(plan func(*lake.Inventory) lake.Rewrite) task {
	return task{Compacting, func(ctx context.Context, table *lake.Table, r *TableReport) error {
		inventory, err := m.Lake.Inventory(ctx, table)
		if err != nil {
			return err
		}
		rewrite := plan(inventory)
		if len(rewrite.Groups) == 0 {
			if rewrite.Whole {
				return m.Lake.Rebase(ctx, table, live(inventory.Files))
			}
			return nil
		}
		rewrite.Progress = m.tell(Compacting, table.Name)
		done, err := m.Lake.Rewrite(ctx, table, rewrite)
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
func (m Maintainer) Flush(ctx context.Context, table string) (Report, error) {
	return m.each(ctx, table, m.flush())
}

// Compact flushes a table, or all if the name is empty, and writes its rows as one file in its
// declared layout, unless that is how they are. rowGroupRows, if not zero, overrides the declared size.
func (m Maintainer) Compact(ctx context.Context, table string, rowGroupRows int) (Report, error) {
	if rowGroupRows < 0 {
		return Report{}, errors.New("compact: the rows of a row group may not be negative")
	}
	return m.each(ctx, table, m.flush(), m.rewrite(func(s *lake.Inventory) lake.Rewrite { return whole(s, rowGroupRows) }))
}

// Checkpoint flushes every table, merges its small files and rewrites those that are heavily deleted.
// It then expires snapshots and deletes files, if the lake has ages for those.
func (m Maintainer) Checkpoint(ctx context.Context) (Report, error) {
	report, err := m.each(ctx, "", m.flush(), m.rewrite(tidy))
	if err != nil {
		return report, err
	}
	if err := m.expire(ctx, &report); err != nil {
		return report, fmt.Errorf("expire snapshots: %w", err)
	}
	if err := m.deleteFiles(ctx, &report); err != nil {
		return report, fmt.Errorf("delete released files: %w", err)
	}
	return report, nil
}

// orphanGrace is the least age of an orphan that is deleted. A younger one may belong to a commit that
// is under way, which would have to start again.
const orphanGrace = time.Hour

func orphanCutoff(cutoff time.Time) time.Time {
	if latest := time.Now().Add(-orphanGrace); cutoff.After(latest) {
		return latest
	}
	return cutoff
}

func (m Maintainer) expire(ctx context.Context, r *Report) error {
	cutoff, set, err := m.Lake.Cutoff(ctx, lake.ExpireOlderThan)
	if set {
		m.tell(Expiring, "")
		r.ExpiredSnapshots, r.ReleasedFiles, err = expire.Snapshots(ctx, m.Lake, cutoff)
	}
	return err
}

func (m Maintainer) deleteFiles(ctx context.Context, r *Report) error {
	cutoff, set, err := m.Lake.Cutoff(ctx, lake.DeleteOlderThan)
	if !set {
		return err
	}
	m.tell(Deleting, "")
	if r.DeletedFiles, err = expire.DeleteReleased(ctx, m.Lake, cutoff); err != nil {
		return err
	}
	r.DeletedOrphans, err = expire.DeleteOrphans(ctx, m.Lake, orphanCutoff(cutoff))
	return err
}

// Fold does what a commit has made due for a merge table, which is seldom anything: it folds the
// table's changes into its base, or merges the small files that hold them.
func (m Maintainer) Fold(ctx context.Context, d *lake.Draft, snapshot int64) (Report, error) {
	var tasks []task
	switch {
	case d.Backlog.ChangedRows >= leastFolded && outgrown(d.Backlog):
		tasks = []task{m.flush(), m.rewrite(func(s *lake.Inventory) lake.Rewrite { return fold(s, snapshot) })}
	case d.Filed && d.Backlog.NewFiles > 0 && d.Backlog.NewFiles%filesPerMerge == 0:
		tasks = []task{m.rewrite(func(s *lake.Inventory) lake.Rewrite { return merges(s, 0) })}
	default:
		return Report{}, nil
	}
	if storage, err := m.Lake.Storage(ctx, d.Table); err != nil || storage.Manual {
		return Report{}, err
	}
	return m.each(ctx, d.Name, tasks...)
}
