package lake

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/host"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Type is a column's type.
type Type struct {
	// Name is the format's: "int32", "decimal(9,2)", "list".
	Name string
	// Fields are the parts of a struct, a list or a map.
	Fields []Column

	// native marks the type of one of the catalog's own columns, which any database's like type can hold.
	native bool
}

// Column is a column of a table, or a part of a nested one.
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

	order int64
	// original is set if the column has been as it is since its table was made.
	original bool
}

// A family is the types whose values can stand for each other.
type family int

const (
	other family = iota
	integer
	decimal
	float
	moment
	clock
	text
)

// scalar describes a type that is not nested. Integers have their bits of magnitude.
type scalar struct {
	sql    string
	family family
	bits   int
}

var scalars = map[string]scalar{
	"int8": {"TINYINT", integer, 7}, "int16": {"SMALLINT", integer, 15}, "int32": {"INTEGER", integer, 31},
	"int64": {"BIGINT", integer, 63}, "int128": {"HUGEINT", integer, 127},
	"uint8": {"UTINYINT", integer, 8}, "uint16": {"USMALLINT", integer, 16}, "uint32": {"UINTEGER", integer, 32},
	"uint64": {"UBIGINT", integer, 64}, "uint128": {"UHUGEINT", integer, 128},
	"float32": {"FLOAT", float, 0}, "float64": {"DOUBLE", float, 0},
	"date": {"DATE", moment, 0}, "timestamp": {"TIMESTAMP", moment, 0}, "timestamptz": {"TIMESTAMPTZ", moment, 0},
	"timestamp_s": {"TIMESTAMP_S", moment, 0}, "timestamp_ms": {"TIMESTAMP_MS", moment, 0},
	"timestamp_ns": {"TIMESTAMP_NS", moment, 0}, "time": {"TIME", clock, 0}, "time_ns": {"TIME_NS", clock, 0},
	"varchar": {"VARCHAR", text, 0}, "json": {"JSON", text, 0}, "uuid": {"UUID", text, 0},
	"boolean": {"BOOLEAN", other, 0}, "blob": {"BLOB", other, 0},
	"timetz": {"TIMETZ", other, 0}, "interval": {"INTERVAL", other, 0},
}

// wideInteger holds 128-bit integers, which DuckDB would write to Parquet as doubles.
const wideInteger = "decimal(38,0)"

func (t Type) scalar() scalar {
	if s, known := scalars[t.Name]; known || !strings.HasPrefix(t.Name, "decimal(") {
		return s
	}
	precision, scale, _ := strings.Cut(strings.TrimSuffix(t.Name[len("decimal("):], ")"), ",")
	p, err1 := strconv.Atoi(precision)
	s, err2 := strconv.Atoi(strings.TrimSpace(scale))
	if err1 != nil || err2 != nil {
		return scalar{}
	}
	return scalar{sql: fmt.Sprintf("DECIMAL(%d,%d)", p, s), family: decimal}
}

// SQL returns the type as DuckDB spells it, or nothing if it is unknown.
func (t Type) SQL() string {
	parts := each.Of(t.Fields, func(f Column) string { return f.Type.SQL() })
	switch {
	case slices.Contains(parts, ""):
		return ""
	case t.Name == "list" && len(parts) == 1:
		return parts[0] + "[]"
	case t.Name == "map" && len(parts) == 2:
		return "MAP(" + sqltext.Commas(parts) + ")"
	case t.Name == "struct" && len(parts) > 0:
		for i, f := range t.Fields {
			parts[i] = sqltext.Name(f.Name) + " " + parts[i]
		}
		return "STRUCT(" + sqltext.Commas(parts) + ")"
	}
	return t.scalar().sql
}

func (t Type) fitsInt64() bool { return t.scalar().family == integer && t.scalar().bits < 64 }

// incompatible is in the error by which a conversion refuses a type. SQL can raise only text.
const incompatible = " is incompatible; cast it. Its value is"

// Incompatible reports whether DuckDB has failed on such a refusal.
func Incompatible(err error) bool {
	failure, ok := errors.AsType[*host.Error](err)
	return ok && strings.Contains(failure.Message, incompatible)
}

// TypeOf returns the type that stores the values of a field.
func TypeOf(f host.Field) (Type, error) { return typeOf(f, false) }

func typeOf(f host.Field, nested bool) (Type, error) {
	t := Type{Name: strings.ToLower(f.Type)}
	for name, s := range scalars {
		if s.sql == f.Type {
			t.Name = name
		}
	}
	switch t.Name {
	case "int128", "uint128":
		t.Name = wideInteger
	case "enum", "null":
		t.Name = "varchar"
	}
	for _, child := range f.Children {
		part, err := typeOf(child, true)
		if err != nil {
			return t, err
		}
		if child.Name == "" {
			return t, errors.New("a struct needs names for its fields")
		}
		t.Fields = append(t.Fields, Column{Name: child.Name, Type: part})
	}
	if t.SQL() == "" || t.Name == "timetz" || t.Name == "interval" && nested {
		return t, errors.New("a lake cannot store its type exactly; cast it to VARCHAR or another type")
	}
	return t, nil
}

// Includes reports whether every value of another type is one of t's, whatever the values are.
func (t Type) Includes(from Type) bool {
	a, b := t.scalar(), from.scalar()
	if a.family == integer && b.family == integer {
		return a.bits >= b.bits && (t.Name[0] == 'i' || from.Name[0] == 'u')
	}
	return t.SQL() == from.SQL() || t.Name == "float64" && from.Name == "float32"
}

// Accepts reports whether values of another type can stand for t's, if they are in range.
func (t Type) Accepts(from Type) bool {
	if len(t.Fields) > 0 {
		return t.Name == from.Name && slices.EqualFunc(t.Fields, from.Fields, func(a, b Column) bool {
			return SameName(a.Name, b.Name) && a.Type.Accepts(b.Type)
		})
	}
	a, b := t.scalar().family, from.scalar().family
	numeric := func(f family) bool { return f == integer || f == decimal || f == float }
	return t.Name == from.Name || a == b && a != other || numeric(a) && numeric(b) ||
		from.Name == "varchar" && (a == moment || a == clock)
}

// Spells reports whether the text of a field's value is also that of the column's.
func (c Column) Spells(f host.Field) bool {
	return c.Takes(f) && (f.Type == c.Type.SQL() || c.Type.scalar().family == integer)
}

// Takes reports whether Convert can never fail for a field.
func (c Column) Takes(f host.Field) bool { return strings.HasPrefix(c.Convert("x", f), "CAST") }

// Convert returns the SQL that gives the column the value of expr, which is of the field's type.
// It fails the statement on a value that would change, and on a NULL that the column forbids.
// Only a fraction that goes to a floating-point column, and has no exact form there, is rounded.
func (c Column) Convert(expr string, f host.Field) string {
	to := c.Type.SQL()
	from, err := TypeOf(f)
	refuse := func(condition, reason string) string {
		return fmt.Sprintf("WHEN %s THEN error(%s || CAST(%s AS VARCHAR)) ", condition,
			sqltext.Text(fmt.Sprintf("column %s is %s, and %s: ", c.Name, to, reason)), expr)
	}
	var checks string
	cast := fmt.Sprintf("TRY_CAST(%s AS %s)", expr, to)
	switch source := from.scalar().family; {
	case f.Type == to && c.Type.Name != "interval":
	case err != nil || !c.Type.Accepts(from):
		checks = refuse(expr+" IS NOT NULL", "the input's "+f.Type+incompatible)
		cast = "CAST(NULL AS " + to + ")"
	case c.Type.Name == "interval":
		checks = refuse(fmt.Sprintf("microsecond(%[1]s) %% 1000 <> 0 OR contains(CAST(%[1]s AS VARCHAR), '-')", expr),
			"Parquet keeps neither negative ones nor parts of a millisecond; cast the value")
	case c.Type.Includes(from) && !strings.Contains(to, strings.ToUpper(wideInteger)):
	case source == text || c.Type.scalar().family == float && source == decimal && from.Name != wideInteger:
		checks = refuse(fmt.Sprintf("%s IS NOT NULL AND %s IS NULL", expr, cast), "cannot hold the input's value")
	default:
		checks = refuse(fmt.Sprintf("TRY(cast_to_type(%s, %s)) IS DISTINCT FROM %[2]s", cast, expr), "cannot hold the input's value exactly")
	}
	if c.NotNull {
		checks += fmt.Sprintf("WHEN %s IS NULL THEN error(%s) ", expr, sqltext.Text("column "+c.Name+" may not be NULL"))
	}
	if checks == "" {
		return fmt.Sprintf("CAST(%s AS %s)", expr, to)
	}
	return "CASE " + checks + "ELSE " + cast + " END"
}

// text returns the SQL for a value as the catalog holds it. Blobs stay as they are.
func (t Type) text(expr string) string {
	switch t.Name {
	case "blob":
		return expr
	case "boolean":
		return "CAST(CAST(" + expr + " AS TINYINT) AS VARCHAR)"
	case "timestamptz":
		return fmt.Sprintf("CASE WHEN isfinite(%[1]s) THEN CAST(make_timestamp(epoch_us(%[1]s)) AS VARCHAR) || '+00' ELSE CAST(%[1]s AS VARCHAR) END", expr)
	}
	return "CAST(" + expr + " AS VARCHAR)"
}

// Ref returns the column's name in the relations that a lake makes.
func (c Column) Ref() string { return "f" + strconv.FormatInt(c.ID, 10) }

// initial returns the SQL for the column in a row that is older than it.
func (c Column) initial() string {
	if c.Initial == nil {
		return "CAST(NULL AS " + c.Type.SQL() + ")"
	}
	return "CAST(" + sqltext.Text(*c.Initial) + " AS " + c.Type.SQL() + ")"
}

// Refs lists the names of columns in the relations that a lake makes.
func Refs(columns []Column) string { return sqltext.Commas(each.Of(columns, Column.Ref)) }

// Named returns the select list that gives a relation's columns their own names.
func Named(columns []Column) string {
	return sqltext.Commas(each.Of(columns, func(c Column) string { return c.Ref() + " AS " + sqltext.Name(c.Name) }))
}

// Fold returns a name in lower case. As in DuckDB and SQLite, only ASCII letters have a case.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			r += 'a' - 'A'
		}
		return r
	}, name)
}

// SameName reports whether two names differ at most in case.
func SameName(a, b string) bool { return len(a) == len(b) && Fold(a) == Fold(b) }

// Find returns the position of the column with a name, in any case, or -1.
func Find(columns []Column, name string) int {
	return slices.IndexFunc(columns, func(c Column) bool { return SameName(c.Name, name) })
}

// FindID returns the position of the column with an id, or -1.
func FindID(columns []Column, id int64) int {
	return slices.IndexFunc(columns, func(c Column) bool { return c.ID == id })
}
