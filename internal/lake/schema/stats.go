package schema

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// DescribeRows describes some columns of a relation of so many rows, and counts an expression's values.
func DescribeRows(ctx context.Context, scope *duck.Scope, from, counted string, rows int64, columns []Column) (count int64, all []Stats, err error) {
	aggregates, err := scope.Texts(ctx, fmt.Sprintf("SELECT CAST(count(%s) AS VARCHAR), %s FROM %s", counted, sqltext.Commas(each.Of(columns, statsSQL)), from))
	if err != nil {
		return 0, nil, err
	}
	return ParseInt(aggregates[0][0]), parseStats(aggregates[0][1:], rows), nil
}

// DescribeGroups describes some columns for each value of an integer expression, and counts the values of another as its rows.
func DescribeGroups(ctx context.Context, scope *duck.Scope, from, by, counted string, columns []Column, visit func(group, rows int64, all []Stats)) error {
	groups, err := scope.Texts(ctx, fmt.Sprintf("SELECT CAST(%s AS VARCHAR), CAST(count(%s) AS VARCHAR), %s FROM %s GROUP BY %[1]s", by, counted, sqltext.Commas(each.Of(columns, statsSQL)), from))
	for _, g := range groups {
		visit(ParseInt(g[0]), ParseInt(g[1]), parseStats(g[2:], ParseInt(g[1])))
	}
	return err
}

// parseStats reads the results of statsSQL over so many rows.
func parseStats(aggregates []sql.NullString, rows int64) (all []Stats) {
	for four := range slices.Chunk(aggregates, 4) {
		values := ParseInt(four[0])
		all = append(all, Stats{Values: values, Nulls: rows - values, NaN: four[1].String == "true", Min: four[2], Max: four[3]})
	}
	return all
}

// Stats describes the values of a column. Other clients trust it, so whatever is in doubt is left out.
type Stats struct {
	Values, Nulls int64
	NaN           bool
	// Min and Max leave out NaN.
	Min, Max sql.NullString
}

// longestBound keeps large values out of the catalog. A shortened bound would not be exact.
const longestBound = 256

// bounded reports whether bounds are kept for a type.
func (t Type) bounded() bool { return t.scalar().family != other || t.Name == "boolean" }

// Compare orders the texts of two values as DuckDB orders the values. It fails on a text that is not
// in a usual form, such as a date BC.
func (t Type) Compare(a, b string) (order int, ok bool) {
	switch t.scalar().family {
	case integer, decimal:
		x, ok1 := new(big.Rat).SetString(a)
		y, ok2 := new(big.Rat).SetString(b)
		if !ok1 || !ok2 {
			return 0, false
		}
		return x.Cmp(y), true
	case float:
		x, err1 := strconv.ParseFloat(a, 64)
		y, err2 := strconv.ParseFloat(b, 64)
		return cmp.Compare(-y, -x), err1 == nil && err2 == nil // cmp puts NaN first, and DuckDB last
	case moment, clock:
		x, err1 := ParseTime(a)
		y, err2 := ParseTime(b)
		return x.Compare(y), err1 == nil && err2 == nil
	case text:
		short := func(s string) bool {
			return len(s) <= longestBound && utf8.ValidString(s) && !strings.Contains(s, "\x00")
		}
		return strings.Compare(a, b), short(a) && short(b)
	}
	digit := strings.NewReplacer("false", "0", "true", "1")
	return strings.Compare(digit.Replace(a), digit.Replace(b)), t.Name == "boolean"
}

// Known reports whether the bounds hold for all the values.
func (s Stats) Known(t Type) bool {
	if !s.Min.Valid || !s.Max.Valid {
		return s.Values == 0 && t.bounded()
	}
	_, ok := t.Compare(s.Min.String, s.Max.String)
	return ok
}

// Widen makes the bounds take in two more, and reports whether it could.
func (s *Stats) Widen(t Type, low, high sql.NullString) bool {
	if !low.Valid {
		return true
	}
	if !s.Min.Valid {
		s.Min, s.Max = low, high
	}
	below, ok1 := t.Compare(low.String, s.Min.String)
	above, ok2 := t.Compare(high.String, s.Max.String)
	if below < 0 {
		s.Min = low
	}
	if above > 0 {
		s.Max = high
	}
	return ok1 && ok2
}

// StatsOfTexts describes one column of inlined rows.
func StatsOfTexts(t Type, rows [][]sql.NullString, column int) (s Stats) {
	ok := t.bounded()
	for _, row := range rows {
		v := row[column]
		if !v.Valid {
			s.Nulls++
			continue
		}
		if s.Values++; t.IsFloat() && strings.HasSuffix(v.String, "nan") {
			s.NaN = true
		} else {
			ok = ok && s.Widen(t, v, v)
		}
	}
	if !ok {
		s.Min, s.Max = sql.NullString{}, sql.NullString{}
	}
	return s
}

// statsSQL returns four aggregates: the number of values, whether one is NaN, and the bounds.
func statsSQL(c Column) string {
	value, nan, t := c.Ref(), "false", c.Type
	switch {
	case t.IsFloat():
		value, nan = fmt.Sprintf("CASE WHEN NOT isnan(%[1]s) THEN %[1]s END", value), "bool_or(isnan("+value+"))"
	case t.Name == "json":
		value = "CAST(" + value + " AS VARCHAR)"
	case !t.bounded():
		value, t = "NULL", Type{}
	}
	return fmt.Sprintf("CAST(count(%s) AS VARCHAR), CAST(%s AS VARCHAR), %s, %s", c.Ref(), nan, t.Text("min("+value+")"), t.Text("max("+value+")"))
}

// ContainsNaN returns the catalog's contains_nan, which is NULL for a type that has no NaN.
func (s Stats) ContainsNaN(t Type) sql.NullBool {
	return sql.NullBool{Bool: s.NaN, Valid: t.IsFloat()}
}
