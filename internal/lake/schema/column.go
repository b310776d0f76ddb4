// Package schema describes the columns of a DuckLake table. A [Type] has the format's name, and makes the
// SQL that converts, prints, bounds or partitions its values without changing one.
package schema

import (
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Column is a column of a table, or a field of a nested one.
type Column struct {
	// ID is the field id in Parquet files. It outlives a renaming.
	ID   int64
	Name string
	Type Type
	// Initial, if not nil, is the text of the value of rows that are older than the column.
	Initial *string
	// Default is the SQL for a row that is written without the column. Empty means NULL.
	Default string
	NotNull bool

	// Order is its place among the columns.
	Order int64
	// Declared is Default as the catalog holds it. It is nil for a column that is yet to be stored.
	Declared *DeclaredDefault
	// Original is set if the column has been as it is since its table was made.
	Original bool
	// Evolved is set if a field within it has been renamed, retyped, dropped or added with a value.
	Evolved bool
}

// DeclaredDefault is a column's default as the catalog holds it.
type DeclaredDefault struct{ Value, Kind, Dialect sql.NullString }

// Ref returns the column's name in the relations that a lake makes.
func (c Column) Ref() string { return "f" + strconv.FormatInt(c.ID, 10) }

// InitialSQL returns the SQL for the column in a row that is older than it.
func (c Column) InitialSQL() string {
	if c.Initial == nil {
		return "CAST(NULL AS " + c.Type.SQL() + ")"
	}
	return "CAST(" + sqltext.Text(*c.Initial) + " AS " + c.Type.SQL() + ")"
}

// Refs lists the names of columns in the relations that a lake makes.
func Refs(columns []Column) string { return sqltext.Commas(each.Of(columns, Column.Ref)) }

// Find returns the position of the column with a name, in any case, or -1.
func Find(columns []Column, name string) int {
	return slices.IndexFunc(columns, func(c Column) bool { return sqltext.SameName(c.Name, name) })
}

// FindID returns the position of the column with an id, or -1.
func FindID(columns []Column, id int64) int {
	return slices.IndexFunc(columns, func(c Column) bool { return c.ID == id })
}

// WithIDs returns those of some columns that have one of the ids, in the order of the ids.
func WithIDs(columns []Column, ids []int64) (found []Column) {
	for _, id := range ids {
		if at := FindID(columns, id); at >= 0 {
			found = append(found, columns[at])
		}
	}
	return found
}

// Heir returns the position of a column among later ones: that of its id, or else that of a new column with its name. It is -1 if it is gone.
func Heir(c Column, before, after []Column) int {
	if at := FindID(after, c.ID); at >= 0 {
		return at
	}
	if at := Find(after, c.Name); at >= 0 && FindID(before, after[at].ID) < 0 {
		return at
	}
	return -1
}

// Carry returns the ids that some columns have among later ones, less those that are gone.
func Carry(ids []int64, before, after []Column) (carried []int64) {
	for _, c := range WithIDs(before, ids) {
		if at := Heir(c, before, after); at >= 0 {
			carried = append(carried, after[at].ID)
		}
	}
	return carried
}

// IDs returns the ids of some columns.
func IDs(columns []Column) []int64 { return each.Of(columns, func(c Column) int64 { return c.ID }) }

// Names returns the names of some columns.
func Names(columns []Column) []string {
	return each.Of(columns, func(c Column) string { return c.Name })
}

// Without returns the columns whose ids are not among those of some others.
func Without(columns, others []Column) []Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return FindID(others, c.ID) >= 0 })
}

// Same returns the condition that two relations agree in some columns, NULL being equal to NULL.
func Same(a, b string, columns []Column) string {
	conditions := each.Of(columns, func(c Column) string {
		return fmt.Sprintf("(%s IS NOT DISTINCT FROM %s)", c.Type.Exact(a+"."+c.Ref()), c.Type.Exact(b+"."+c.Ref()))
	})
	if len(conditions) == 0 {
		return "true"
	}
	return "(" + strings.Join(conditions, " AND ") + ")"
}
