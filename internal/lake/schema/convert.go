package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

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
func (c Column) Spells(f duck.Field) bool {
	return c.Takes(f) && (f.Type == c.Type.SQL() || c.Type.scalar().family == integer)
}

// Takes reports whether Convert can never fail for a field.
func (c Column) Takes(f duck.Field) bool {
	return strings.HasPrefix(c.Convert("x", f, "true"), "cast_to_type(x,")
}

// dropsFromText returns a pattern for the parts of a date's or a time's text that a cast to t would drop
// without a word, or nothing for other types.
func (t Type) dropsFromText() string {
	digits, temporal := map[string]int{"date": 0, "timestamp_s": 0, "timestamp_ms": 3, "timestamp": 6, "timestamptz": 6, "time": 6, "timestamp_ns": 9, "time_ns": 9}[t.Name]
	if !temporal {
		return ""
	}
	parts := []string{fmt.Sprintf(`\.\d{%d,}[1-9]`, digits)}
	if t.Name != "timestamptz" {
		parts = append(parts, `:[\d.]+\s*[+-][0:]*[1-9]`) // an offset
	}
	if t.Name == "date" {
		parts = append(parts, `[1-9]\d?:|:0?[1-9]`) // a time of day
	} else if t.scalar().family == clock {
		parts = append(parts, `^\s*-?\d+[-/]`, `[pPaA]\.?[mM]`)
	}
	return strings.Join(parts, "|")
}

// Convert returns the SQL that gives the column the value of expr, which is of the field's type.
// It fails the statement on a value that would change, and on a NULL that the column forbids.
// Only a fraction that goes to a floating-point column, and has no exact form there, is rounded.
//
// SQL can raise only text. So just before it refuses a value for its type, it evaluates the condition
// mistyped, which must hold, and by which the caller can learn of that.
func (c Column) Convert(expr string, f duck.Field, mistyped string) string {
	to := c.Type.SQL()
	from, err := TypeOf(f)
	refuse := func(condition, reason string) string {
		return fmt.Sprintf("WHEN %s THEN error(%s || CAST(%s AS VARCHAR)) ", condition,
			sqltext.Text(fmt.Sprintf("column %s is %s, and %s: ", c.Name, to, reason)), expr)
	}
	var checks string
	cast := fmt.Sprintf("TRY_CAST(%s AS %s)", expr, to)
	switch source := from.scalar().family; {
	case c.Type.Name == "null":
		checks = refuse(fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN %s END", expr, mistyped), "its type in the lake holds only NULL; set another. The input has")
	case f.Type == to && c.Type.Name != "interval":
	case err != nil || !c.Type.Accepts(from):
		checks = refuse(fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN %s END", expr, mistyped), "the input's "+f.Type+" is incompatible; cast it. Its value is")
		cast = "CAST(NULL AS " + to + ")"
	case c.Type.Name == "interval":
		checks = refuse(c.Type.unfileable(expr), "Parquet keeps neither negative ones, parts of a millisecond, nor 24 hours or more; "+
			"give whole days as days, or store the value as text or as epoch() seconds")
	case c.Type.Includes(from) && !strings.Contains(to, strings.ToUpper(wideInteger)):
	case source == text || c.Type.IsFloat() && source == decimal && from.Name != wideInteger:
		checks = refuse(fmt.Sprintf("%s IS NOT NULL AND %s IS NULL", expr, cast), "cannot hold the input's value")
		if lost := c.Type.dropsFromText(); lost != "" {
			checks += refuse(fmt.Sprintf("regexp_matches(%s, %s)", expr, sqltext.Text(lost)), "cannot hold all of the input's value")
		}
	default:
		checks = refuse(fmt.Sprintf("TRY(cast_to_type(%s, %s)) IS DISTINCT FROM %[2]s", cast, expr), "cannot hold the input's value exactly")
	}
	if c.NotNull {
		checks += fmt.Sprintf("WHEN %s IS NULL THEN error(%s) ", expr, sqltext.Text("column "+c.Name+" may not be NULL"))
	}
	if checks != "" {
		expr = "CASE " + checks + "ELSE " + cast + " END"
	}
	// A plain cast would keep a text's collation, by which keys would then be matched and bounds found.
	return fmt.Sprintf("cast_to_type(%s, CAST(NULL AS %s))", expr, to)
}

// Recast returns the SQL that gives the column the values of another, whatever its type. It fails the statement
// on one that would change. mistyped is as for Convert.
func (c Column) Recast(old Column, mistyped string) string {
	expr, to := old.Ref(), c.Type.SQL()
	cast := fmt.Sprintf("TRY_CAST(%s AS %s)", expr, to)
	lost := fmt.Sprintf("TRY_CAST(%s AS %s) IS DISTINCT FROM %s", cast, old.Type.SQL(), expr)
	switch from := old.Type.scalar().family; {
	case c.Type.IsFloat() && (from == text || from == decimal && old.Type.Name != wideInteger):
		lost = cast + " IS NULL"
	case from == text && (c.Type.scalar().family == integer || c.Type.IsDecimal()): // which would round
		lost = fmt.Sprintf("%s IS NULL OR CAST(%[1]s AS DOUBLE) <> TRY_CAST(%[2]s AS DOUBLE)", cast, expr)
	case from == text:
		if lost = cast + " IS NULL"; c.Type.dropsFromText() != "" {
			lost += fmt.Sprintf(" OR regexp_matches(%s, %s)", expr, sqltext.Text(c.Type.dropsFromText()))
		}
	case c.Type.Name == "varchar":
		lost = "false"
	}
	return fmt.Sprintf("CASE WHEN CASE WHEN %s IS NOT NULL AND (%s) THEN %s END THEN error(%s || CAST(%[1]s AS VARCHAR)) ELSE %[5]s END", expr, lost, mistyped,
		sqltext.Text(fmt.Sprintf("column %s cannot become %s, which would alter its value ", c.Name, to)), cast)
}
