package transfer

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// loss is a kind of value that a format cannot hold, and that DuckDB would change without a word.
type loss struct {
	// condition is true of such a value, which stands in it as %[1]s.
	condition, what string
}

const (
	beyondDecimal = "TRY_CAST(%[1]s AS DECIMAL(38,0)) IS NULL AND %[1]s IS NOT NULL"
	withOffset    = "system.main.date_part('timezone', %[1]s) <> 0"
	negativeZero  = "%[1]s = 0 AND system.main.signbit(%[1]s)"
	// intervalHours leaves out an interval's months and days.
	intervalHours = "system.main.date_part('hour', %[1]s)"
)

// losses holds them by format and by type.
var losses = map[string]map[string]loss{
	"Parquet": {
		"HUGEINT":  {beyondDecimal, "an integer of more than 38 digits"},
		"UHUGEINT": {beyondDecimal, "an integer of more than 38 digits"},
		"TIMETZ":   {withOffset, "a time with an offset"},
		"INTERVAL": {
			"system.main.date_part('microsecond', %[1]s) %% 1000 <> 0 OR " + intervalHours + " >= 24",
			"an interval with microseconds, or with 24 hours or more",
		},
	},
	"Arrow": {
		"UHUGEINT": {"TRY_CAST(%[1]s AS HUGEINT) IS NULL AND %[1]s IS NOT NULL", "an integer of 2^127 or more"},
		"TIMETZ":   {withOffset, "a time with an offset"},
		"INTERVAL": {"system.main.abs(" + intervalHours + ") >= 2562047", "an interval of 292 years' hours or more"},
	},
}

// negativeZeros are lost only in Parquet's dictionaries.
var negativeZeros = map[string]loss{"FLOAT": {condition: negativeZero}, "DOUBLE": {condition: negativeZero}}

// lossesIn returns the losses that a value may have, at any depth. Their conditions are of that value.
func lossesIn(value string, f duck.Field, byType map[string]loss) (found []loss) {
	if l, lossy := byType[f.Type]; lossy {
		return []loss{{fmt.Sprintf(l.condition, value), l.what}}
	}
	for i, child := range f.Children {
		if f.Type == "STRUCT" {
			found = append(found, lossesIn(fmt.Sprintf("system.main.struct_extract_at(%s, %d)", value, i+1), child, byType)...)
			continue
		}
		list := value
		if f.Type == "MAP" {
			list = fmt.Sprintf("system.main.map_%ss(%s)", child.Name, value)
		}
		for _, l := range lossesIn("element", child, byType) {
			l.condition = fmt.Sprintf("system.main.list_contains(system.main.list_transform(%s, lambda element: %s), true)", list, l.condition)
			found = append(found, l)
		}
	}
	return found
}

// firstLoss returns a loss that some row has, and its column, or -1. Most results need no statement for that.
func firstLoss(ctx context.Context, r *duck.Rows, byType map[string]loss) (_ loss, column int, err error) {
	var possible []loss
	var columns []int
	var cases strings.Builder
	for i, t := range r.Types {
		for _, l := range lossesIn(sqltext.ColumnName(i), duck.DescribeField("", t), byType) {
			fmt.Fprintf(&cases, " WHEN %s THEN '%d'", l.condition, len(possible))
			possible, columns = append(possible, l), append(columns, i)
		}
	}
	if possible == nil {
		return loss{}, -1, nil
	}
	found, err := r.Query(ctx, func(from string) string {
		return fmt.Sprintf("FROM (SELECT CASE%s END AS loss FROM %s) WHERE loss IS NOT NULL LIMIT 1", &cases, from)
	})
	defer found.Release()
	if err != nil || found.Count() == 0 {
		return loss{}, -1, err
	}
	i, err := strconv.Atoi(found.Texts()[0][0])
	return possible[i], columns[i], err
}

// checkKept fails unless a format holds every value of the rows.
func checkKept(ctx context.Context, r *duck.Rows, format string) error {
	l, column, err := firstLoss(ctx, r, losses[format])
	if column < 0 {
		return err
	}
	return fmt.Errorf("column %s has %s, which %s would change: cast it to VARCHAR", sqltext.Name(r.Names[column]), l.what, format)
}

// parquetOptions returns the options of a COPY that keeps every value of the rows, or fails if none would.
func parquetOptions(ctx context.Context, r *duck.Rows) (string, error) {
	if err := checkKept(ctx, r, "Parquet"); err != nil {
		return "", err
	}
	_, column, err := firstLoss(ctx, r, negativeZeros)
	return duck.ParquetFormat(column >= 0 || slices.ContainsFunc(r.Types, func(t duckdb.LogicalType) bool { return duck.DescribeField("", t).Holds("INTERVAL") })), err
}

// parquetColumns is Rows.NamedColumns with decimals for 128-bit integers, which DuckDB would round to doubles.
func parquetColumns(ctx context.Context, r *duck.Rows) (string, error) {
	types, err := r.SQLTypes(ctx)
	if err != nil {
		return "", err
	}
	columns := make([]string, len(types))
	for i, spelt := range types {
		var exact strings.Builder
		tokens, done := slices.Collect(sqlparse.Lex(spelt)), 0
		for j, t := range tokens {
			if t.Is("HUGEINT", "UHUGEINT") && (j+1 == len(tokens) || !tokens[j+1].IsName()) { // else it names a field
				exact.WriteString(spelt[done:t.Start] + "DECIMAL(38,0)")
				done = t.End()
			}
		}
		if columns[i] = sqltext.ColumnName(i); done > 0 {
			columns[i] = fmt.Sprintf("CAST(%s AS %s%s)", columns[i], &exact, spelt[done:])
		}
		columns[i] += " AS " + sqltext.Name(r.Names[i])
	}
	return sqltext.Commas(columns), nil
}
