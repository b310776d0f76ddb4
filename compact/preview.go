package compact

import (
	"context"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/expire"
)

// Preview reports what Checkpoint would do, from the catalog and the delete files alone.
func (m Maintainer) Preview(ctx context.Context) (Report, error) {
	report, err := m.each(ctx, "", task{Compacting, m.previewTable})
	if err != nil {
		return report, err
	}
	cutoff, set, err := m.Lake.Cutoff(ctx, lake.ExpireOlderThan)
	if set {
		commits := slices.ContainsFunc(report.Tables, func(t TableReport) bool { return t.Skipped == nil })
		report.ExpiredSnapshots, report.ReleasedFiles, err = expire.Expirable(ctx, m.Lake, cutoff, commits)
	}
	if err != nil {
		return report, fmt.Errorf("expire snapshots: %w", err)
	}
	if cutoff, set, err = m.Lake.Cutoff(ctx, lake.DeleteOlderThan); set {
		report.DeletedFiles, report.DeletedOrphans, err = expire.Deletable(ctx, m.Lake, cutoff, orphanCutoff(cutoff))
	}
	return report, err
}

func (m Maintainer) previewTable(ctx context.Context, table *lake.Table, r *TableReport) error {
	inventory, err := m.Lake.Inventory(ctx, table)
	if err != nil {
		return err
	}
	flushed, rows, err := m.Lake.Flushable(ctx, table)
	if err != nil {
		return err
	}
	if rows > 0 { // they stand for the file that the flush would add
		inventory.Files = append(inventory.Files, lake.FileInfo{File: lake.File{Rows: rows}, Snapshot: lake.Latest})
	}
	*r = TableReport{Table: r.Table, FlushedRows: flushed.Rows, FlushedDeletes: flushed.Deletes}
	for _, group := range tidy(inventory).Groups {
		r.ReplacedFiles, r.WrittenRows = r.ReplacedFiles+len(group), r.WrittenRows+live(group)
		if live(group) > 0 {
			r.WrittenFiles += len(partitions(&lake.Inventory{Files: group}))
		}
	}
	return nil
}
