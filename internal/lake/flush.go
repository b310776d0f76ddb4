package lake

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Flushed is what a flush has moved out of the catalog.
type Flushed struct {
	// Rows counts those that only past snapshots see, too. Deletes are those of rows in files.
	Rows, Deletes int64
}

// flushed is the rows of one inlined table, on their way to a file.
type flushed struct {
	movedFile
	table     string
	positions map[rowVersion]int64
}

// rowVersion is a row as one snapshot wrote it.
type rowVersion struct{ id, begin int64 }

// Flush moves a table's inlined rows and deletes into files. Those take their place in past snapshots
// too: each row keeps the snapshot that brought it, and each deletion its own.
func (l *Lake) Flush(ctx context.Context, table *Table) (done Flushed, err error) {
	// A row that ended where it began was never seen.
	condition := fmt.Sprintf("begin_snapshot <= %d AND coalesce(end_snapshot, %d) > begin_snapshot", table.Snapshot, Latest)
	var found []Inlined
	var deletes bool
	err = l.catalog.read(ctx, func(t *tx) {
		found = t.inlinedTables(table.ID)
		for i := range found {
			found[i].Columns = append(found[i].Columns, Column{ID: snapshotColumn.ID, Name: "begin_snapshot", Type: snapshotColumn.Type})
			t.readInlined(&found[i], condition, nil)
		}
		name := inlinedDeletes(table.ID)
		deletes = t.exists(name) && t.finds("SELECT 1 FROM "+name+" LIMIT 1")
	})
	if found = slices.DeleteFunc(found, func(in Inlined) bool { return len(in.Rows) == 0 }); err != nil || len(found) == 0 && !deletes {
		return done, err
	}
	files := make([]flushed, len(found))
	err = l.maintain(ctx, table, func(x *Txn) (err error) {
		for i := 0; i < len(found) && err == nil; i++ {
			files[i], err = x.putInlined(ctx, table, found[i])
		}
		return err
	}, func(c *commit, _ []Snapshot) {
		done = Flushed{Deletes: c.flushDeletes(ctx, table)}
		for _, f := range files {
			c.flushRows(ctx, table, f, condition)
			done.Rows += f.rows
		}
		if done != (Flushed{}) {
			c.note("inline_flush", table)
		}
	})
	if err != nil {
		return Flushed{}, err
	}
	return done, nil
}

// putInlined writes inlined rows, whose last column is their snapshot, under the columns that they have.
func (x *Txn) putInlined(ctx context.Context, table *Table, in Inlined) (f flushed, err error) {
	rows, err := in.query(x.Scope, in.Columns)
	if err != nil {
		return f, err
	}
	file := dataFile{from: "(" + rows + ")", rows: int64(len(in.Rows)), columns: in.Columns[:len(in.Columns)-1], internal: []Column{snapshotColumn}}
	f.movedFile, err = x.putMoved(ctx, table, file, func(written string) error {
		// Other clients inline values that Parquet would round, such as an interval's microseconds.
		lost, err := x.Scope.Texts(ctx, fmt.Sprintf("SELECT CAST(a.row_id AS VARCHAR) FROM %s a POSITIONAL JOIN %s b WHERE NOT %s LIMIT 1",
			file.from, written, Same("a", "b", in.Columns)))
		if err == nil && len(lost) > 0 {
			err = fmt.Errorf("the inlined row with the id %s has a value that Parquet would change: %w", lost[0][0].String, errors.ErrUnsupported)
		}
		return err
	})
	f.table, f.positions, f.begin = in.table, map[rowVersion]int64{}, Latest
	for position, row := range in.Rows {
		v := rowVersion{number(row[0]), number(row[len(row)-1])}
		f.positions[v] = int64(position)
		f.begin, f.partialMax = min(f.begin, v.begin), sql.NullInt64{Int64: max(f.partialMax.Int64, v.begin), Valid: true}
	}
	return f, err
}

// flushRows puts a file in the place of the inlined rows that meet a condition, as they now are.
func (c *commit) flushRows(ctx context.Context, table *Table, f flushed, condition string) {
	var v rowVersion
	var end, count int64
	var deletions []deletion
	name := sqltext.Name(f.table)
	if !c.exists(f.table) { // other clients drop one that they have flushed
		c.fail(ErrConflict)
	}
	c.each(fmt.Sprintf("SELECT row_id, begin_snapshot, coalesce(end_snapshot, %d) FROM %s WHERE %s", Latest, name, condition), nil, list(&v.id, &v.begin, &end), func() {
		if count++; end != Latest {
			deletions = append(deletions, deletion{f.positions[v], end})
		}
	})
	if count != f.rows { // another flush, or expiry, has taken some
		c.fail(ErrConflict)
	}
	c.exec("DELETE FROM "+name+" WHERE begin_snapshot <= ?", c.txn.Snapshot.ID)
	c.addMoved(ctx, table, f.movedFile, deletions)
}

// flushDeletes moves a table's inlined deletes into its delete files, and counts them.
func (c *commit) flushDeletes(ctx context.Context, table *Table) (count int64) {
	name := inlinedDeletes(table.ID)
	if !c.exists(name) {
		return 0
	}
	for _, f := range c.files(table, "f.data_file_id IN (SELECT file_id FROM "+name+")") {
		deletions, err := c.txn.lake.filedDeletions(ctx, f)
		if c.fail(err) {
			return 0
		}
		c.saveDeletes(ctx, table, f, append(deletions, f.inlinedDeletes...))
		c.note("deleted_from_table", table) // which is how other clients learn that a delete file is new
		count += int64(len(f.inlinedDeletes))
	}
	c.exec("DELETE FROM " + name)
	return count
}
