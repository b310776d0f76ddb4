package lake

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/lake/datafile"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// Maintenance moves rows and changes none. It reads a snapshot and writes its files without a lock,
// as any transaction does. Writers do not make it conflict: under the lock it looks up which of the
// rows that it has moved they have deleted meanwhile, and deletes those in their new place. In the
// other order, a writer conflicts only if rows that it removes have been moved.

// maintenanceExtra is the commit_extra_info of our maintenance.
const maintenanceExtra = `{"ducksplit":{"maintenance":true}}`

// maintain runs stage on a table at its snapshot, and then record under the catalog's lock, with the
// snapshots that have been made since.
func (l *Lake) maintain(ctx context.Context, table *Table, stage func(*Txn) error, record func(c *commit, later []Snapshot)) error {
	x := &Txn{lake: l, Scope: l.NewScope(), Extra: maintenanceExtra}
	defer x.Close()
	err := l.Read(ctx, func(t Tx) { x.Snapshot = t.retained(table.Snapshot) })
	if err == nil {
		err = stage(x)
	}
	if err == nil {
		err = l.WriteExtended(ctx, func(t Tx) {
			c, later := x.begin(ctx, t)
			if slices.ContainsFunc(later, func(s Snapshot) bool { return slices.Contains(s.changesTo(table), "dropped_table") }) || !c.unbroken {
				t.Fail(catalogdb.ErrConflict)
			}
			if t.Err == nil {
				record(c, later)
			}
			c.end()
		})
	}
	return x.abandon(ctx, err)
}

// putMoved writes a file of rows that were elsewhere, whose internal columns start with their ids. Its
// statistics are read back from it, which shows too that none is missing. review is as for putData.
func (x *Txn) putMoved(ctx context.Context, table *Table, from pendingFile, review func(written string) error) (f addedFile, err error) {
	f.rows, f.columns, f.partition = from.rows, from.columns, from.partition
	f.newFile, err = x.putData(ctx, table, from, func(written string) (err error) {
		var rows int64
		if rows, f.stats, err = schema.DescribeRows(ctx, x.Scope, written, datafile.RowID.Ref(), f.rows, f.columns); err == nil && rows != f.rows {
			err = miscounted(rows, f.rows)
		}
		if err != nil || review == nil {
			return err
		}
		return review(written)
	})
	return f, err
}

// withIDs gives a relation in the form of Contents.SQL the internal column of its rows' ids.
func withIDs(rows string) string {
	return fmt.Sprintf("(SELECT *, row_id AS %s FROM %s)", datafile.RowID.Ref(), rows)
}

func miscounted(found, want int64) error {
	return fmt.Errorf("its files hold %d rows where the catalog says %d; check the lake", found, want)
}

// addMoved records a file under a partitioning, and the deletions of its rows.
func (c *commit) addMoved(ctx context.Context, table *Table, partitioning int64, f addedFile, deletions []datafile.Deletion) {
	end := int64(Latest)
	if int64(len(deletions)) == f.rows && f.partialMax.Valid {
		// Only past snapshots see it. Its end deletes the last rows, which other clients would report
		// again if its delete file had them too.
		end = slices.Max(each.Of(deletions, func(d datafile.Deletion) int64 { return d.Snapshot }))
		deletions = slices.DeleteFunc(deletions, func(d datafile.Deletion) bool { return d.Snapshot == end })
	}
	id := c.addFile(table, partitioning, f, end)
	c.Exec("UPDATE ducklake_table_stats SET file_size_bytes = file_size_bytes + ? WHERE table_id = ?", f.size, table.ID)
	if len(deletions) > 0 {
		c.saveDeletes(ctx, table, &StoredFile{File: File{ID: id, Path: table.path + f.name}, End: end}, deletions)
	}
}

// ending returns an end_snapshot as the catalog holds it.
func ending(end int64) sql.NullInt64 { return sql.NullInt64{Int64: end, Valid: end != Latest} }
