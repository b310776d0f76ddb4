package lake

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/lake/datafile"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Flushed is what a flush has moved out of the catalog.
type Flushed struct {
	// Rows counts those that only past snapshots see, too. Deletes are those of rows in files.
	Rows, Deletes int64
}

// flushed is the rows of one inlined table, on their way to files.
type flushed struct {
	Inlined
	// definition is the table as the files follow it.
	definition *Table
	files      []addedFile
	// places has the file and the position of each row. One that Parquet would change has none.
	places map[rowVersion][2]int64
}

// rowVersion is a row as one snapshot wrote it.
type rowVersion struct{ id, begin int64 }

// Flush moves a table's inlined rows and deletes into files. Those take their place in past snapshots
// too: each row keeps the snapshot that brought it, and each deletion its own. A row with a value that
// Parquet would change stays inlined.
func (l *Lake) Flush(ctx context.Context, table *Table) (done Flushed, err error) {
	// A row that ended where it began was never seen.
	condition := fmt.Sprintf("begin_snapshot <= %d AND coalesce(end_snapshot, %d) > begin_snapshot", table.Snapshot, Latest)
	var found []flushed
	var more bool
	err = l.Read(ctx, func(t Tx) {
		found = nil
		tables := t.inlinedTables(table.ID)
		for _, in := range tables {
			in.Columns = append(in.Columns, schema.Column{ID: datafile.SnapshotID.ID, Name: t.Inlined("begin_snapshot"), Type: datafile.SnapshotID.Type})
			if t.readInlined(&in, t.Inlined(condition), nil); len(in.Rows) > 0 {
				found = append(found, flushed{Inlined: in, definition: t.lastSeeing(table, in, condition), places: map[rowVersion][2]int64{}})
			}
		}
		name := InlinedDeletesTable(table.ID)
		more = t.Exists(name) && t.Finds("SELECT 1 FROM "+name+" LIMIT 1") || table.Sorted() && len(tables) > 1
	})
	if err != nil || len(found) == 0 && !more {
		return done, err
	}
	err = l.maintain(ctx, table, func(x *Txn) error {
		for i := range found {
			for _, in := range found[i].generations() {
				if err := x.putInlined(ctx, &found[i], in); err != nil {
					return err
				}
			}
		}
		return nil
	}, func(c *commit, _ []Snapshot) {
		if c.partitioning(table.ID, c.next.ID).ID != table.partitioning.ID {
			c.Fail(catalogdb.ErrConflict)
		}
		done = Flushed{Deletes: c.fileInlinedDeletes(ctx, table, "true")}
		for _, f := range found {
			c.flushRows(ctx, f, condition)
			done.Rows += int64(len(f.places))
		}
		if dropped := table.Sorted() && c.dropSuperseded(table); dropped || done != (Flushed{}) {
			c.note("inline_flush", table)
		}
	})
	if err != nil {
		return Flushed{}, err
	}
	return done, nil
}

// Flushable counts what a flush would move, and those of its rows that the table has now.
func (l *Lake) Flushable(ctx context.Context, table *Table) (all Flushed, live int64, err error) {
	err = l.Read(ctx, func(t Tx) {
		all, live = Flushed{}, 0
		for _, in := range t.inlinedTables(table.ID) {
			var rows, ended int64
			t.One(fmt.Sprintf(t.Inlined("SELECT count(*), count(end_snapshot) FROM %s WHERE coalesce(end_snapshot, %d) > begin_snapshot"), in.quoted(), Latest), nil, &rows, &ended)
			all.Rows, live = all.Rows+rows, live+rows-ended
		}
		if name := InlinedDeletesTable(table.ID); t.Exists(name) {
			t.One("SELECT count(*) FROM "+name, nil, &all.Deletes)
		}
	})
	return all, live, err
}

// lastSeeing returns a table as of the last snapshot that sees some of its inlined rows. Other clients
// look for a row by the partitioning of the snapshot that they read.
func (t Tx) lastSeeing(table *Table, in Inlined, condition string) *Table {
	then := *table
	t.One(fmt.Sprintf(t.Inlined("SELECT max(coalesce(end_snapshot, %d)) - 1 FROM %s WHERE "+condition), Latest, in.quoted()), nil, &then.Snapshot)
	if then.Snapshot >= table.Snapshot {
		return table
	}
	t.describe(&then)
	return &then
}

// generations divides inlined rows into the last version of each, the one before, and so on. DuckDB's
// extension dates the deletes of a file by row id, so it would report two versions there as deleted at
// once. Only the oldest versions of a busy row are left together, to bound the number of files.
func (in Inlined) generations() (all []Inlined) {
	const most = 16
	ages := make([]int, len(in.Rows))
	for i := len(ages) - 2; i >= 0; i-- {
		if in.Rows[i][0] == in.Rows[i+1][0] {
			ages[i] = min(ages[i+1]+1, most-1)
		}
	}
	all = slices.Repeat([]Inlined{{Columns: in.Columns}}, slices.Max(ages)+1)
	for i, row := range in.Rows {
		all[ages[i]].Rows = append(all[ages[i]].Rows, row)
	}
	return all
}

// putInlined writes some of a flush's rows, whose last column is their snapshot, under the columns that
// they have.
func (x *Txn) putInlined(ctx context.Context, f *flushed, in Inlined) error {
	columns := f.Columns[:len(f.Columns)-1]
	added := schema.Without(f.definition.Columns, columns)
	rows := in.query(x.Scope, slices.Concat(f.Columns, added))
	whole := pendingFile{from: withIDs("(" + rows + ")"), rows: int64(len(in.Rows)), columns: columns, internal: []schema.Column{datafile.RowID, datafile.SnapshotID}}
	if unfileable := schema.UnfileableRow(columns); unfileable != "" {
		whole.from = fmt.Sprintf("(FROM %s WHERE %s IS NOT TRUE)", whole.from, unfileable)
		if err := x.Scope.Pairs(ctx, "SELECT count(*), count(*) FROM "+whole.from, func(count, _ int64) { whole.rows = count }); err != nil || whole.rows == 0 {
			return err
		}
	}
	files, err := x.divide(ctx, f.definition, whole)
	if errors.Is(err, errors.ErrUnsupported) && f.definition.Snapshot < x.Snapshot.ID {
		files = []pendingFile{whole} // nobody can mend what was declared in the past
	} else if err != nil {
		return err
	}
	for _, from := range files {
		var position, last int64
		first := int64(Latest)
		file, err := x.putMoved(ctx, f.definition, from, func(written string) error {
			if err := schema.SameTexts(ctx, x.Scope, from.from, written, slices.Concat(columns, from.internal)); err != nil {
				return err
			}
			return x.Scope.Pairs(ctx, "SELECT "+schema.Refs(from.internal)+" FROM "+written, func(id, begin int64) {
				f.places[rowVersion{id, begin}] = [2]int64{int64(len(f.files)), position}
				position, first, last = position+1, min(first, begin), max(last, begin)
			})
		})
		if err != nil {
			return err
		}
		file.begin, file.partialMax = first, sql.NullInt64{Int64: last, Valid: true}
		f.files = append(f.files, file)
	}
	return nil
}

// flushRows puts files in the place of the inlined rows that meet a condition, as they now are.
func (c *commit) flushRows(ctx context.Context, f flushed, condition string) {
	if len(f.files) == 0 {
		return
	}
	if !c.Exists(f.table) { // one that has been flushed may be dropped
		c.Fail(catalogdb.ErrConflict)
	}
	var v rowVersion
	var end int64
	var count int
	deletions, staying := make([][]datafile.Deletion, len(f.files)), []string{"(-1, -1)"}
	c.Each(fmt.Sprintf(c.Inlined("SELECT row_id, begin_snapshot, coalesce(end_snapshot, %d) FROM %s WHERE "+condition), Latest, f.quoted()), nil, []any{&v.id, &v.begin, &end}, func() {
		count++
		if place, moved := f.places[v]; !moved {
			staying = append(staying, fmt.Sprintf("(%d, %d)", v.id, v.begin))
		} else if end != Latest {
			deletions[place[0]] = append(deletions[place[0]], datafile.Deletion{Position: place[1], Snapshot: end})
		}
	})
	if count != len(f.Rows) { // another flush, or expiry, has taken some
		c.Fail(catalogdb.ErrConflict)
	}
	c.Exec(fmt.Sprintf(c.Inlined("DELETE FROM %s WHERE begin_snapshot <= %d AND (row_id, begin_snapshot) NOT IN (VALUES %s)"), f.quoted(), c.txn.Snapshot.ID, sqltext.Commas(staying)))
	for i, file := range f.files {
		c.addMoved(ctx, f.definition, f.definition.partitioning.ID, file, deletions[i])
	}
}

// dropSuperseded drops a table's inlined tables that are empty and not the last, and reports whether there
// were any. DuckDB's extension flushes each by the positions and types of the latest sort order's columns,
// and fails if those have changed.
func (c *commit) dropSuperseded(table *Table) (dropped bool) {
	tables := c.inlinedTables(table.ID)
	for i, in := range tables {
		if i < len(tables)-1 && !c.Finds("SELECT 1 FROM "+in.quoted()+" LIMIT 1") {
			c.Exec("DELETE FROM ducklake_inlined_data_tables WHERE table_name = ?", in.table)
			c.Exec("DROP TABLE " + in.quoted())
			c.next.schemaVersion, dropped = c.version, true // so that attached clients forget it
		}
	}
	return dropped
}
