package lake

import (
	"cmp"
	"database/sql"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// define creates or alters a table. It returns the inlined table for its columns, if it needs one.
func (c *commit) define(s *staged) (inlined string) {
	switch {
	case s.Stored == nil:
		c.create(s.Table)
		c.defineColumns(s.ID, nil, s.Columns)
	case s.Altered():
		if s.renamed() {
			c.rename(s.Table)
		}
		c.note("altered_table", s.Table)
		c.defineColumns(s.ID, s.Stored.Columns, s.Columns)
	case s.inlined == nil:
		return ""
	default:
		if tables := c.inlinedTables(s.ID); len(tables) > 0 && sameColumns(tables[len(tables)-1].Columns, s.Columns) {
			return tables[len(tables)-1].table
		}
	}
	c.raiseVersion(s.Table)
	if !c.Inlinable(s.Columns, nil) {
		return ""
	}
	return c.createInlined(s.Table, c.version)
}

func (c *commit) create(table *Table) {
	table.schema = c.ensure(table.schema)
	table.ID = c.catalogID()
	path, relative := strings.CutPrefix(table.path, table.schema.path)
	if !relative { // another commit has made the schema, with another folder
		c.Fail(fmt.Errorf("table %s: %w", table.Name, catalogdb.ErrConflict))
	}
	c.Exec("INSERT INTO ducklake_table VALUES (?, "+c.Parameter(catalogdb.UUIDType)+", ?, NULL, ?, ?, ?, ?)",
		table.ID, uuid.NewString(), c.next.ID, table.schema.id, table.name, path, relative)
	c.claimName(table)
}

// claimName announces a table's new name, as the format does for a renaming too.
func (c *commit) claimName(table *Table) {
	if c.Finds("SELECT 1 FROM ducklake_view v WHERE schema_id = ? AND lower(view_name) = lower(?) AND end_snapshot IS NULL", table.schema.id, table.name) {
		c.Fail(fmt.Errorf("the lake has a view called %s; choose another name", table.Name))
	}
	c.changes = append(c.changes, "created_table:"+table.qualified())
}

func (c *commit) rename(table *Table) {
	c.endRows("ducklake_table", "table_id", table.ID)
	c.Exec(fmt.Sprintf(`INSERT INTO ducklake_table SELECT table_id, table_uuid, end_snapshot, NULL, schema_id, CAST(? AS VARCHAR), path, path_is_relative
		FROM ducklake_table WHERE table_id = %d AND end_snapshot = %d`, table.ID, c.next.ID), table.name)
	c.claimName(table)
}

// drop ends a table and all that describes it. Its inlined rows go with their catalog tables, at expiry.
func (c *commit) drop(table *Table) {
	for _, part := range []string{"table", "column", "column_tag", "partition_info", "sort_info", "data_file", "delete_file"} {
		c.endRows("ducklake_"+part, "table_id", table.ID)
	}
	c.endRows("ducklake_tag", "object_id", table.ID)
	c.next.schemaVersion = c.version
	c.note("dropped_table", table)
}

// endRows ends the live rows of a catalog table that have an id in a column.
func (c *commit) endRows(table, column string, id int64) {
	c.Exec("UPDATE "+table+" SET end_snapshot = ? WHERE "+column+" = ? AND end_snapshot IS NULL", c.next.ID, id)
}

func (c *commit) defineColumns(table int64, before, after []schema.Column) {
	for _, column := range schema.Without(before, after) {
		if heir := schema.Heir(column, before, after); heir >= 0 { // a comment is a tag too
			c.Exec(fmt.Sprintf(`INSERT INTO ducklake_column_tag SELECT table_id, %d, %d, end_snapshot, "key", "value" FROM ducklake_column_tag
				WHERE table_id = ? AND column_id = ? AND end_snapshot IS NULL`, after[heir].ID, c.next.ID), table, column.ID)
		}
		c.dropColumn(table, column)
	}
	for _, column := range after {
		at := schema.FindID(before, column.ID)
		if at < 0 {
			c.addColumn(table, column, sql.NullInt64{})
		} else if old := before[at]; old.Name != column.Name || old.Type.Name != column.Type.Name || old.Order != column.Order {
			column.Type.Fields = nil // whose rows stay as they are
			c.dropColumn(table, column)
			c.addColumn(table, column, sql.NullInt64{})
		}
	}
}

func (c *commit) addColumn(table int64, column schema.Column, parent sql.NullInt64) {
	value := "NULL"
	if column.Initial != nil {
		value = *column.Initial
	}
	d := cmp.Or(column.Declared, &schema.DeclaredDefault{Value: sql.NullString{String: value, Valid: true}, Kind: orNull("literal"), Dialect: orNull("duckdb")})
	c.Exec("INSERT INTO ducklake_column VALUES (?, ?, NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		column.ID, c.next.ID, table, column.Order, column.Name, column.Type.Name, sql.NullString{String: value, Valid: column.Initial != nil},
		d.Value, !column.NotNull, parent, d.Kind, d.Dialect)
	for _, field := range column.Type.Fields {
		c.addColumn(table, field, sql.NullInt64{Int64: column.ID, Valid: true})
	}
}

func (c *commit) dropColumn(table int64, column schema.Column) {
	c.Exec("UPDATE ducklake_column SET end_snapshot = ? WHERE table_id = ? AND column_id = ? AND end_snapshot IS NULL", c.next.ID, table, column.ID)
	for _, field := range column.Type.Fields {
		c.dropColumn(table, field)
	}
}
