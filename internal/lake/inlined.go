package lake

import (
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

func inlinedDeletes(table int64) string {
	return "ducklake_inlined_delete_" + strconv.FormatInt(table, 10)
}

// inlinedTables returns a table's inlined tables without their rows, oldest first.
func (t *tx) inlinedTables(table int64) (found []Inlined) {
	var name string
	var since int64
	var snapshots []int64
	t.each(`SELECT table_name, coalesce((SELECT max(begin_snapshot) FROM ducklake_schema_versions v
			WHERE v.table_id = i.table_id AND v.schema_version <= i.schema_version),
			(SELECT min(begin_snapshot) FROM ducklake_table t WHERE t.table_id = i.table_id))
		FROM ducklake_inlined_data_tables i WHERE table_id = ? ORDER BY schema_version`, list(table), list(&name, &since),
		func() { found, snapshots = append(found, Inlined{table: name}), append(snapshots, since) })
	for i := range found {
		found[i].Columns, _ = t.columns(table, snapshots[i])
	}
	return found
}

// inlined returns a table's inlined rows that meet a condition, in the order of their ids. Here
// and in conditions, "+ 0" keeps SQLite from choosing that column's index.
func (t *tx) inlined(table int64, probe *Probe, condition string) []Inlined {
	tables := t.inlinedTables(table)
	for i := range tables {
		in, where, args := &tables[i], condition, []any(nil)
		if probe != nil && probe.Values != nil {
			if at := FindID(in.Columns, probe.Column.ID); at >= 0 && in.Columns[at].Type.Name == probe.Column.Type.Name {
				args = each.Of(probe.Values, func(v string) any { return t.argument(probe.Column.Type, v) })
				where += fmt.Sprintf(" AND %s IN (%s)", sqltext.Name(in.Columns[at].Name),
					sqltext.Commas(slices.Repeat([]string{t.parameter(probe.Column.Type)}, len(args))))
			}
		}
		t.readInlined(in, where, args)
	}
	return slices.DeleteFunc(tables, func(in Inlined) bool { return len(in.Rows) == 0 })
}

func (in Inlined) quoted() string { return sqltext.Name(in.table) }

// readInlined fills in the rows that meet a condition.
func (t *tx) readInlined(in *Inlined, where string, args []any) {
	row, into := make([]sql.NullString, 1+len(in.Columns)), []any(nil)
	for i := range row {
		into = append(into, &row[i])
	}
	values := each.Of(in.Columns, func(c Column) string { return t.text(sqltext.Name(c.Name), c.Type) })
	t.each(fmt.Sprintf("SELECT row_id, %s FROM %s WHERE %s ORDER BY row_id + 0, begin_snapshot + 0", sqltext.Commas(values), in.quoted(), where),
		args, into, func() { in.Rows = append(in.Rows, slices.Clone(row)) })
}

// inlinable reports whether a catalog table can have these columns beside its own, and these rows.
func (c *catalog) inlinable(columns []Column, rows [][]sql.NullString) bool {
	return c.holds(columns, rows) && Find(columns, "row_id") < 0 && Find(columns, "begin_snapshot") < 0 && Find(columns, "end_snapshot") < 0
}

// floatsHold reports whether a floating-point column has a text, in rows of the form of Inlined.
func floatsHold(columns []Column, rows [][]sql.NullString, text string) bool {
	for i, c := range columns {
		if c.Type.scalar().family == float && slices.ContainsFunc(rows, func(row []sql.NullString) bool { return row[1+i].String == text }) {
			return true
		}
	}
	return false
}

// argument returns the text of a value as the parameter for its type takes it.
func (c *catalog) argument(t Type, text string) any {
	if c.binary(t) {
		return append([]byte{}, text...)
	}
	return text
}

func sameColumns(a, b []Column) bool {
	return slices.EqualFunc(a, b, func(a, b Column) bool { return a.ID == b.ID && a.Name == b.Name && a.Type.SQL() == b.Type.SQL() })
}

// createInlined makes and registers the inlined table of a schema version, and returns its name.
func (t *tx) createInlined(table *Table, version int64) string {
	name := fmt.Sprintf("ducklake_inlined_data_%d_%d", table.ID, version)
	t.exec(fmt.Sprintf("CREATE TABLE %s(row_id BIGINT, begin_snapshot BIGINT, end_snapshot BIGINT, %s)", name,
		sqltext.Commas(each.Of(table.Columns, func(c Column) string { return sqltext.Name(c.Name) + " " + t.declare(c.Type) }))))
	t.exec("INSERT INTO ducklake_inlined_data_tables VALUES (?, ?, ?)", table.ID, name, version)
	return name
}

// index makes sure of an index, named for its table and its purpose.
func (t *tx) index(table, purpose, definition string) {
	// IF NOT EXISTS would have PostgreSQL lock the table first.
	if name := strings.Replace(table, "ducklake", "ducksplit", 1) + "_" + purpose; t.indexed() && !t.exists(name) {
		t.exec(fmt.Sprintf("CREATE INDEX %s ON %s %s", sqltext.Name(name), sqltext.Name(table), definition))
	}
}

// insertInlined adds rows to an inlined table. Those without a row id take the next ones.
func (t *tx) insertInlined(name string, table *Table, rows [][]sql.NullString, snapshot int64, nextRowID *int64) {
	t.index(name, "ended", "(end_snapshot, row_id)")
	t.index(name, "begun", "(begin_snapshot)")
	if key := table.Key(); key != nil && key[0].Type.Probeable() {
		t.index(name, key[0].Ref(), t.keyIndex(sqltext.Name(key[0].Name)))
	}
	insert := fmt.Sprintf("INSERT INTO %s VALUES (%s, ?, NULL, %s)", sqltext.Name(name), t.parameter(rowIDColumn.Type),
		sqltext.Commas(each.Of(table.Columns, func(c Column) string { return t.parameter(c.Type) })))
	for _, row := range rows {
		args := list(row[0].String, snapshot)
		if !row[0].Valid {
			args[0] = strconv.FormatInt(*nextRowID, 10)
			*nextRowID++
		}
		for i, c := range table.Columns {
			if value := row[1+i]; value.Valid {
				args = append(args, t.argument(c.Type, value.String))
			} else {
				args = append(args, nil)
			}
		}
		t.exec(insert, args...)
	}
}
