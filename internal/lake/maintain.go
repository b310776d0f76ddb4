package lake

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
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
	err := l.catalog.read(ctx, func(t *tx) { x.Snapshot = t.retained(table.Snapshot) })
	if err == nil {
		err = stage(x)
	}
	if err == nil {
		err = l.catalog.writeExtended(ctx, func(t *tx) {
			c, later := x.begin(ctx, t)
			if slices.ContainsFunc(later, func(s Snapshot) bool { return slices.Contains(s.changesTo(table), "dropped_table") }) || !c.unbroken {
				t.fail(ErrConflict)
			}
			if t.err == nil {
				record(c, later)
			}
			c.end()
		})
	}
	return x.abandon(ctx, err)
}

// movedFile is a data file of rows that were elsewhere. It has their ids, so it has no first one.
type movedFile struct {
	*newFile
	rows    int64
	columns []Column
	stats   []stats
	// order is its place among the table's files, if that is not the last.
	order sql.NullInt64
	begin int64
	// partialMax is valid if its rows date from several snapshots, which a column then gives.
	partialMax sql.NullInt64
}

// putMoved writes a file of moved rows. Its statistics are read back from it, which shows too that
// none is missing. review is as for putData.
func (x *Txn) putMoved(ctx context.Context, table *Table, from dataFile, review func(written string) error) (f movedFile, err error) {
	f.rows, f.columns = from.rows, from.columns
	from.from = fmt.Sprintf("(SELECT *, row_id AS %s FROM %s)", rowIDColumn.Ref(), from.from)
	from.internal = append([]Column{rowIDColumn}, from.internal...)
	f.newFile, err = x.putData(ctx, table, from, func(written string) (err error) {
		var rows int64
		if rows, f.stats, err = describeRows(ctx, x.Scope, written, rowIDColumn.Ref(), f.rows, f.columns); err == nil && rows != f.rows {
			err = fmt.Errorf("its files hold %d rows where the catalog says %d; check the lake", rows, f.rows)
		}
		if err != nil || review == nil {
			return err
		}
		return review(written)
	})
	return f, err
}

// addMoved records a file, and the deletions of its rows.
func (c *commit) addMoved(ctx context.Context, table *Table, f movedFile, deletions []deletion) {
	id, end := c.fileID(), int64(Latest)
	if int64(len(deletions)) == f.rows && f.partialMax.Valid { // only past snapshots see it
		end = slices.Max(each.Of(deletions, func(d deletion) int64 { return d.snapshot }))
	}
	c.exec("INSERT INTO ducklake_data_file VALUES (?, ?, ?, ?, ?, ?, ?, 'parquet', ?, ?, ?, NULL, NULL, NULL, NULL, ?)",
		id, table.ID, f.begin, ending(end), f.order, f.name, true, f.rows, f.size, f.footer, f.partialMax)
	c.addFileStats(&Table{ID: table.ID, Columns: f.columns}, id, f.stats)
	c.exec("UPDATE ducklake_table_stats SET file_size_bytes = file_size_bytes + ? WHERE table_id = ?", f.size, table.ID)
	if len(deletions) > 0 {
		c.saveDeletes(ctx, table, &storedFile{File: File{ID: id, Path: table.path + f.name}, end: end}, deletions)
	}
}

// ending returns an end_snapshot as the catalog holds it.
func ending(end int64) sql.NullInt64 { return sql.NullInt64{Int64: end, Valid: end != Latest} }
