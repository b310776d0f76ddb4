package schema

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Probeable reports whether the catalog can look up values of a type, and order them.
func (t Type) Probeable() bool { return t.FitsInt64() || t.Name == "varchar" || t.Name == "uuid" }

// Type is a column's type.
type Type struct {
	// Name is the format's: "int32", "decimal(9,2)", "list".
	Name string
	// Fields are the children of a struct, a list or a map.
	Fields []Column

	// Native marks the type of one of the catalog's own columns, which any database's like type can hold.
	Native bool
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
	// DuckLake 1.1 has a type whose only value is NULL. DuckDB makes it an INTEGER wherever it stores one.
	"null": {"INTEGER", other, 0},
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
	fields := each.Of(t.Fields, func(f Column) string { return f.Type.SQL() })
	switch {
	case slices.Contains(fields, ""):
		return ""
	case t.Name == "list" && len(fields) == 1:
		return fields[0] + "[]"
	case t.Name == "map" && len(fields) == 2:
		return "MAP(" + sqltext.Commas(fields) + ")"
	case t.Name == "struct" && len(fields) > 0:
		for i, f := range t.Fields {
			fields[i] = sqltext.Name(f.Name) + " " + fields[i]
		}
		return "STRUCT(" + sqltext.Commas(fields) + ")"
	}
	return t.scalar().sql
}

// FitsInt64 reports whether the type is an integer whose every value is a BIGINT.
func (t Type) FitsInt64() bool { return t.scalar().family == integer && t.scalar().bits < 64 }

// IsFloat reports whether the type is FLOAT or DOUBLE.
func (t Type) IsFloat() bool { return t.scalar().family == float }

// IsDecimal reports whether the type is a DECIMAL.
func (t Type) IsDecimal() bool { return t.scalar().family == decimal }

// ForParquet returns the SQL for a value as it is written to a file.
func (t Type) ForParquet(expr string) string {
	if t.scalar().bits > 64 {
		return "CAST(" + expr + " AS " + wideInteger + ")"
	}
	return expr
}

// TypeOf returns the type that stores the values of a field.
func TypeOf(f duck.Field) (Type, error) { return typeOf(f, false) }

func typeOf(f duck.Field, nested bool) (Type, error) {
	t := Type{Name: strings.ToLower(f.Type)}
	for name, s := range scalars {
		if s.sql == f.Type && name != "null" {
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
		inner, err := typeOf(child, true)
		if err != nil {
			return t, err
		}
		if child.Name == "" {
			return t, errors.New("a struct needs names for its fields")
		}
		t.Fields = append(t.Fields, Column{Name: child.Name, Type: inner})
	}
	if t.SQL() == "" || t.Name == "timetz" || t.Name == "interval" && nested {
		return t, errors.New("a lake cannot store its type exactly; cast it to VARCHAR or another type")
	}
	return t, nil
}
