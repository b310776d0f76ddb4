package lake

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Table is a table's definition at a snapshot.
type Table struct {
	ID int64
	// Name is the table's own in the schema main, and else "schema.table".
	Name     string
	Snapshot int64
	Columns  []schema.Column
	Policy   Policy

	name   string
	schema namespace
	path   string
	// lastColumn is the highest column id that the table has ever had.
	lastColumn   int64
	partitioning schema.Partitioning
	// Only other clients declare a sort order.
	sortOrder []sortKey
}

// live is the condition that a versioned row is part of a snapshot.
func live(table string, snapshot int64) string {
	return fmt.Sprintf("%[1]s.begin_snapshot <= %[2]d AND (%[1]s.end_snapshot IS NULL OR %[1]s.end_snapshot > %[2]d)", table, snapshot)
}

// Tables lists the tables of a snapshot, or of the Latest, by name. They lack their columns and policy until Describe.
func (l *Lake) Tables(ctx context.Context, snapshot int64) (tables []*Table, err error) {
	if err = l.Read(ctx, func(t Tx) { tables = l.tables(t, snapshot) }); err != nil {
		return nil, err
	}
	return tables, nil
}

func (l *Lake) tables(t Tx, snapshot int64) (tables []*Table) {
	if snapshot == Latest {
		snapshot = t.snapshot(Latest).ID
	}
	schemas, row := l.namespaces(t, snapshot), Table{Snapshot: snapshot}
	var relative bool
	t.Each("SELECT table_id, table_name, coalesce(path, ''), coalesce(path_is_relative, true), schema_id FROM ducklake_table t WHERE "+live("t", snapshot), nil,
		[]any{&row.ID, &row.name, &row.path, &relative, &row.schema.id}, func() {
			if s, exists := schemas[row.schema.id]; exists {
				table := row
				table.schema, table.Name, table.path = s, s.qualify(row.name), l.Resolve(s.path, row.path, relative)
				tables = append(tables, &table)
			}
		})
	slices.SortFunc(tables, func(a, b *Table) int { return cmp.Compare(a.Name, b.Name) })
	return tables
}

// Describe fills in a table's columns and policy, unless it has them.
func (l *Lake) Describe(ctx context.Context, table *Table) error {
	if table.Columns != nil {
		return nil
	}
	var described Table
	err := l.Read(ctx, func(t Tx) {
		described = *table
		described.Policy = t.policy(table.ID)
		t.describe(&described)
	})
	if err == nil {
		table.Policy, table.Columns, table.lastColumn = described.Policy, described.Columns, described.lastColumn
		table.partitioning, table.sortOrder = described.partitioning, described.sortOrder
	}
	return err
}

// describe fills in what other clients know of a table at its snapshot.
func (t Tx) describe(table *Table) {
	table.Columns, table.lastColumn = t.Columns(table.ID, table.Snapshot)
	table.partitioning, table.sortOrder = t.partitioning(table.ID, table.Snapshot), t.sortOrder(table.ID, table.Snapshot)
}

// Lookup returns the table that has a name, in any case, or nil. The name may start with "main.".
func Lookup(tables []*Table, name string) *Table {
	return named(tables, name, func(t *Table) string { return t.Name })
}

func named[T Table | View](all []*T, name string, nameOf func(*T) string) *T {
	for _, name := range []string{name, Unqualified(name)} {
		if at := slices.IndexFunc(all, func(t *T) bool { return sqltext.SameName(nameOf(t), name) }); at >= 0 {
			return all[at]
		}
	}
	return nil
}

// Require is Lookup, with an error that lists the tables for a name that none has.
func Require(tables []*Table, name string) (*Table, error) {
	if table := Lookup(tables, name); table != nil {
		return table, nil
	}
	const shown = 20
	tables = slices.DeleteFunc(slices.Clone(tables), func(t *Table) bool { return IsReserved(t.Name) })
	names := each.Of(tables[:min(shown, len(tables))], func(t *Table) string { return t.Name })
	if len(tables) > shown {
		names = append(names, "and more")
	}
	return nil, fmt.Errorf("table %s was %w; the lake has %s", name, catalogdb.ErrNotFound, cmp.Or(sqltext.Commas(names), "no tables"))
}

// Columns returns a table's columns at a snapshot, and the highest id that it has ever used.
func (t Tx) Columns(table, snapshot int64) (columns []schema.Column, last int64) {
	type version struct {
		schema.Column
		begin, end, parent int64
	}
	var versions []version
	var v version
	var initial, value, kind, dialect sql.NullString
	var nullable bool
	t.Each(`SELECT column_id, column_name, column_type, column_order, begin_snapshot, coalesce(end_snapshot, ?),
			coalesce(parent_column, -1), initial_default, default_value, default_value_type, default_value_dialect, coalesce(nulls_allowed, true)
		FROM ducklake_column WHERE table_id = ? ORDER BY column_order`, []any{int64(Latest), table},
		[]any{&v.ID, &v.Name, &v.Type.Name, &v.Order, &v.begin, &v.end, &v.parent, &initial, &value, &kind, &dialect, &nullable}, func() {
			v.Type.Name = strings.Replace(strings.ToLower(v.Type.Name), "timestamp_us", "timestamp", 1)
			v.NotNull, v.Initial, v.Default, v.Declared = !nullable, nil, "", &schema.DeclaredDefault{Value: value, Kind: kind, Dialect: dialect}
			if initial.Valid {
				v.Initial = new(initial.String)
			}
			if kind.String == "expression" {
				v.Default = value.String
			} else if value.Valid && value.String != "NULL" {
				v.Default = sqltext.Text(value.String)
			}
			versions, last = append(versions, v), max(last, v.ID)
		})
	made := int64(Latest)
	for _, v := range versions {
		made = min(made, v.begin)
	}
	var children func(parent int64) ([]schema.Column, bool)
	children = func(parent int64) (found []schema.Column, evolved bool) {
		for _, v := range versions {
			if v.parent != parent || v.begin > snapshot {
				continue
			}
			if v.end > snapshot && v.ID > parent {
				v.Type.Fields, v.Evolved = children(v.ID)
				v.Original = v.begin == made
				found = append(found, v.Column)
			}
			evolved = evolved || v.Evolved || v.end <= snapshot || v.Initial != nil
		}
		return found, evolved
	}
	columns, _ = children(-1)
	for _, c := range columns {
		if c.Type.SQL() == "" {
			t.Fail(fmt.Errorf("column %s has the type %s: %w", c.Name, c.Type.Name, errors.ErrUnsupported))
		}
	}
	return columns, last
}

// At returns the same table at another snapshot, or nil if that has expired or lacks the table.
func (l *Lake) At(ctx context.Context, table *Table, snapshot int64) (then *Table, err error) {
	err = l.Read(ctx, func(t Tx) {
		then = nil
		if t.Finds("SELECT 1 FROM ducklake_snapshot, ducklake_table t WHERE snapshot_id = ? AND table_id = ? AND "+live("t", snapshot), snapshot, table.ID) {
			then = new(*table)
			then.Snapshot = snapshot
			then.Columns, _ = t.Columns(table.ID, snapshot)
		}
	})
	return then, err
}
