package trickle

import (
	"context"
	"errors"

	"github.com/ducksplit/ducksplit/compact"
)

// Flush moves the inlined rows and deletes of a table, or of all if table is empty, to Parquet. A
// row with a value that Parquet would change stays inlined.
//
// Like all maintenance it changes no retained snapshot's rows, no row id and no delta, and may run
// beside readers and writers. If it fails or is cancelled, the report has what it had finished.
func (l *Lake) Flush(ctx context.Context, table string) (compact.Report, error) {
	return l.maintainer.Flush(ctx, table)
}

// CompactOptions configure a compaction.
type CompactOptions struct {
	// RowGroupRows, if not zero, takes the place of the size that the table remembers.
	RowGroupRows int
}

// Compact flushes a table, or all if table is empty, and writes its rows as one file, unless they are
// so already. They are clustered if the table remembers a clustering. Otherwise a merge table's are in key
// order, and another's keep theirs. That file is then NAME__base. A partitioned table
// gets a file for each partition, and one that another client has sorted is in that order.
func (l *Lake) Compact(ctx context.Context, table string, opts CompactOptions) (compact.Report, error) {
	return l.maintainer.Compact(ctx, table, opts.RowGroupRows)
}

// Checkpoint flushes every table, merges its small files and rewrites those that have lost half their
// rows. It expires snapshots only if expire_older_than is set, and deletes files only if
// delete_older_than is.
func (l *Lake) Checkpoint(ctx context.Context) (compact.Report, error) {
	return l.maintainer.Checkpoint(ctx)
}

// PreviewCheckpoint reports what Checkpoint would do, and changes nothing. It reads no rows, so it gives
// no sizes, and its counts of the files to rewrite are estimates where a flush would come first.
func (l *Lake) PreviewCheckpoint(ctx context.Context) (compact.Report, error) {
	return l.maintainer.Preview(ctx)
}

// Check reads every file, and finds where the catalog disagrees with them or with itself.
func (l *Lake) Check(ctx context.Context) (compact.Findings, error) { return l.maintainer.Check(ctx) }

// upkeep does the maintenance that a run's commit has made due.
func (r *Run) upkeep(ctx context.Context, snapshot int64) (err error) {
	for _, d := range r.txn.Drafts {
		var failure error
		switch {
		case r.reordered[d]:
			_, failure = r.owner.maintainer.Compact(ctx, d.Name, 0)
		case d.Sorted() && d.Altered(): // DuckDB's extension cannot flush what is inlined under its old columns
			_, failure = r.owner.maintainer.Flush(ctx, d.Name)
		case Kind(d.Policy.Kind) == Merge && !r.owner.manual:
			_, failure = r.owner.maintainer.Fold(ctx, d, snapshot)
		}
		err = errors.Join(err, failure)
	}
	return err
}
