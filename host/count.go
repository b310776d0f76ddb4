package host

import (
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/split"
)

// countSQL returns the statement that finishes a query which only counts all of some rows, or nothing for any
// other query. The footers have given that count, so DuckDB need not read them again.
func countSQL(q *plan.Query, files []source.File, rows split.Range) string {
	groups := q.Groups()
	if groups == nil || len(groups.Aggregates) == 0 || len(groups.Keys)+len(groups.Sets)+len(q.Filter)+len(q.Joins) > 0 ||
		slices.ContainsFunc(groups.Aggregates, func(a plan.Aggregate) bool { return a.Function != "count_star" || a.Where != nil }) ||
		slices.ContainsFunc(files, func(f source.File) bool { return f.Deleted != nil }) {
		return ""
	}
	from := fmt.Sprintf("(SELECT CAST(%d AS BIGINT) AS %s) %s", rows.Rows, sqltext.ColumnName(0), sqltext.Input)
	return resultSQL(q, from, slices.Repeat([]*plan.Expr{plan.FromScan.Ref(0, plan.Type{Kind: plan.Int64})}, len(groups.Aggregates)))
}
