package exec

import (
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// maxPivotValues keeps a PIVOT's columns within a plan's extent.
const maxPivotValues = 1 << 10

// ClosePivots gives each PIVOT the list of its values, which run finds. DuckDB would find them in the same way, but
// it can bind such a statement only by running it. After any failure the statement stays as it is, for DuckDB to judge.
func ClosePivots(sql string, run func(query string) (*duck.Rows, error)) string {
	closed := sql
	for _, open := range slices.Backward(sqlparse.OpenPivots(sql)) {
		rows, err := run(fmt.Sprint(open.Values, " LIMIT ", maxPivotValues+1))
		if err != nil || rows == nil {
			return sql
		}
		values := each.Of(rows.Texts(), func(row []string) string { return sqltext.Text(row[0]) })
		if rows.Release(); len(values) == 0 || len(values) > maxPivotValues {
			return sql
		}
		closed = closed[:open.Start] + "(" + sql[open.Start:open.End] + ") IN (" + sqltext.Commas(values) + ")" + closed[open.End:]
	}
	return closed
}
