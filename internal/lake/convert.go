package lake

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/host"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// incompatible is in the error by which a conversion refuses a type. SQL can raise only text.
const incompatible = " is incompatible; cast it. Its value is"

// Incompatible reports whether DuckDB has failed on such a refusal.
func Incompatible(err error) bool {
	failure, ok := errors.AsType[*host.Error](err)
	return ok && strings.Contains(failure.Message, incompatible)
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
			return sqltext.SameName(a.Name, b.Name) && a.Type.Accepts(b.Type)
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
