package lake

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/datafile"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Fileable reports whether Parquet can hold the inlined rows of some contents as they are.
func (c *Contents) Fileable(ctx context.Context, scope *duck.Scope) (bool, error) {
	inlined, condition := &Contents{Columns: c.Columns, Inlined: c.Inlined}, schema.UnfileableRow(c.Columns)
	if condition == "" || inlined.Count() == 0 {
		return true, nil
	}
	found, err := scope.Texts(ctx, fmt.Sprintf("SELECT '' FROM %s WHERE %s LIMIT 1", inlined.SQL(scope), condition))
	return len(found) == 0, err
}

// InlinedDeletesTable names the catalog table that holds a table's inlined deletes.
func InlinedDeletesTable(table int64) string {
	return "ducklake_inlined_delete_" + strconv.FormatInt(table, 10)
}

// inlinedTables returns a table's inlined tables without their rows, oldest first.
func (t Tx) inlinedTables(table int64) (found []Inlined) {
	var name string
	var since int64
	var snapshots []int64
	t.Each(`SELECT table_name, coalesce((SELECT max(begin_snapshot) FROM ducklake_schema_versions v
			WHERE v.table_id = i.table_id AND v.schema_version <= i.schema_version),
			(SELECT min(begin_snapshot) FROM ducklake_table t WHERE t.table_id = i.table_id))
		FROM ducklake_inlined_data_tables i WHERE table_id = ? ORDER BY schema_version`, []any{table}, []any{&name, &since},
		func() { found, snapshots = append(found, Inlined{table: name}), append(snapshots, since) })
	for i := range found {
		found[i].Columns, _ = t.Columns(table, snapshots[i])
	}
	return found
}

// inlined returns a table's inlined rows that meet a condition, in the order of their ids. Here
// and in conditions, "+ 0" keeps SQLite from choosing that column's index.
func (t Tx) inlined(table int64, probe *Probe, condition string) []Inlined {
	tables := t.inlinedTables(table)
	for i := range tables {
		in, where, args := &tables[i], t.Inlined(condition), []any(nil)
		if probe != nil && probe.Values != nil {
			if at := schema.FindID(in.Columns, probe.Column.ID); at >= 0 && in.Columns[at].Type.Name == probe.Column.Type.Name {
				args = each.Of(probe.Values, func(v string) any { return t.Argument(probe.Column.Type, v) })
				where += fmt.Sprintf(" AND %s IN (%s)", sqltext.Name(in.Columns[at].Name),
					sqltext.Commas(slices.Repeat([]string{t.Parameter(probe.Column.Type)}, len(args))))
			}
		}
		t.readInlined(in, where, args)
	}
	return slices.DeleteFunc(tables, func(in Inlined) bool { return len(in.Rows) == 0 })
}

func (in Inlined) quoted() string { return sqltext.Name(in.table) }

// readInlined fills in the rows that meet a condition, which has the catalog's own names.
func (t Tx) readInlined(in *Inlined, where string, args []any) {
	row, into := make([]sql.NullString, 1+len(in.Columns)), []any(nil)
	for i := range row {
		into = append(into, &row[i])
	}
	values := each.Of(in.Columns, func(c schema.Column) string { return t.Text(sqltext.Name(c.Name), c.Type) })
	t.Each(fmt.Sprintf(t.Inlined("SELECT row_id, %s FROM %s WHERE %s ORDER BY row_id + 0, begin_snapshot + 0"), sqltext.Commas(values), in.quoted(), where),
		args, into, func() { in.Rows = append(in.Rows, slices.Clone(row)) })
}

func sameColumns(a, b []schema.Column) bool {
	return slices.EqualFunc(a, b, func(a, b schema.Column) bool { return a.ID == b.ID && a.Name == b.Name && a.Type.SQL() == b.Type.SQL() })
}

// createInlined makes and registers the inlined table of a schema version, and returns its name.
func (t Tx) createInlined(table *Table, version int64) string {
	name := fmt.Sprintf("ducklake_inlined_data_%d_%d", table.ID, version)
	t.Exec(fmt.Sprintf(t.Inlined("CREATE TABLE %s(row_id BIGINT, begin_snapshot BIGINT, end_snapshot BIGINT, %s)"), name,
		sqltext.Commas(each.Of(table.Columns, func(c schema.Column) string { return sqltext.Name(c.Name) + " " + t.Declare(c.Type) }))))
	t.Exec("INSERT INTO ducklake_inlined_data_tables VALUES (?, ?, ?)", table.ID, name, version)
	return name
}

// insertInlined adds rows to an inlined table. Those without a row id take the next ones.
func (t Tx) insertInlined(name string, table *Table, rows [][]sql.NullString, snapshot int64, nextRowID *int64) {
	t.Index(name, "ended", t.Inlined("(end_snapshot, row_id)"))
	t.Index(name, "begun", t.Inlined("(begin_snapshot)"))
	if key := table.Key(); key != nil && key[0].Type.Probeable() {
		t.Index(name, key[0].Ref(), fmt.Sprintf(t.Inlined(t.KeyIndex("%s")), sqltext.Name(key[0].Name)))
	}
	insert := fmt.Sprintf("INSERT INTO %s VALUES (%s, ?, NULL, %s)", sqltext.Name(name), t.Parameter(datafile.RowID.Type),
		sqltext.Commas(each.Of(table.Columns, func(c schema.Column) string { return t.Parameter(c.Type) })))
	for _, row := range rows {
		args := []any{row[0].String, snapshot}
		if !row[0].Valid {
			args[0] = strconv.FormatInt(*nextRowID, 10)
			*nextRowID++
		}
		for i, c := range table.Columns {
			if value := row[1+i]; value.Valid {
				args = append(args, t.Argument(c.Type, value.String))
			} else {
				args = append(args, nil)
			}
		}
		t.Exec(insert, args...)
	}
}
