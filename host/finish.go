package host

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/plansql"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/split"
)

// Finish folds partials, in any order, and computes the query's result from them. There is at
// least one. With final there is just one, which has each group once, or ranked rows in their order.
func (arm *Arm) Finish(ctx context.Context, q *plan.Query, partials []*duck.Rows, final bool) (*duck.Rows, error) {
	partial, grouped := q.Partial(), q.Groups() != nil
	// Totals of no rows are still a row.
	merged := partial.Unmerged || final && (!grouped || len(partial.Distincts)+len(partial.Sets) == 0 && (partial.Grouping > 0 || partials[0].Count() == 1))
	if merged && !choosesRows(q) && Projects(q) && len(partials) == 1 && !partials[0].Spilled() {
		return project(q, partials[0])
	}
	ranked := merged && !grouped
	from, end := arm.Expose(ranked, partials...)
	defer end()
	from += " " + sqltext.Input
	switch {
	case ranked: // one thread scans the rows, so they stay in order
		return arm.result(ctx, q, selectOutputs(q, from), countOf(partials))
	case grouped && !merged:
		from = "(" + foldSQL(partial, from, final) + ") " + sqltext.Input
	}
	return arm.result(ctx, q, resultSQL(q, from, aggregatesOf(partial)), countOf(partials))
}

func countOf(partials []*duck.Rows) (rows int64) {
	for _, partial := range partials {
		rows += partial.Count()
	}
	return rows
}

// choosesRows reports whether a final partial has other rows than the query's result, or another order.
func choosesRows(q *plan.Query) bool {
	groups := q.Groups()
	return q.Offset > 0 || groups != nil && (len(groups.Having)+len(groups.Qualify) > 0 || len(groups.Order) > 0 || q.Limit != plan.NoLimit)
}

// Projects reports whether each output is a column of the merged groups or rows.
func Projects(q *plan.Query) bool { return plainOutputs(q) != nil }

// FinishRanked returns the result of such a query, given just its merged rows in their order.
func (arm *Arm) FinishRanked(ctx context.Context, q *plan.Query, merged *duck.Rows) (*duck.Rows, error) {
	if !merged.Spilled() {
		return project(q, merged)
	}
	from, end := arm.Expose(true, merged)
	defer end()
	return arm.result(ctx, q, "SELECT "+sqltext.SelectList(each.Of(plainOutputs(q), sqltext.ColumnName))+" FROM "+from, merged.Count())
}

func project(q *plan.Query, merged *duck.Rows) (*duck.Rows, error) {
	rows, err := merged.Project(plainOutputs(q), each.Of(q.Outputs, func(output plan.Output) plan.Type { return output.Expr.Type }))
	return named(q, rows, err)
}

// plainOutputs returns the column that each output is, or nil if one is computed.
func plainOutputs(q *plan.Query) []int {
	aggregates := aggregatesOf(q.Partial())
	var columns []int
	for _, output := range q.Outputs {
		e := overMerged(output.Expr, aggregates)
		if e.Op != plan.ColumnRef {
			return nil
		}
		columns = append(columns, e.Ref.Column)
	}
	return columns
}

// Whole computes the query's result on DuckDB alone, with the same choices among ties as when it
// is split.
func (arm *Arm) Whole(ctx context.Context, q *plan.Query, files []source.File, rows split.Range) (*duck.Rows, error) {
	if sql := countSQL(q, files, rows); sql != "" {
		return arm.result(ctx, q, sql, 1)
	}
	// DuckDB 2.0 fails internally if it ranks a file's rows by their numbers, so those are a partial first.
	if groups := q.Groups(); groups != nil && (!groups.Unmerged || len(groups.Qualify) == 0) {
		return arm.filtered(ctx, q, files, rows, func(from string) (*duck.Rows, error) {
			sql, aggregates := wholeSQL(groups, from, positionOf(q))
			return arm.result(ctx, q, resultSQL(q, "("+sql+") "+sqltext.Input, aggregates), mostJoinedRows(q, rows.Rows))
		})
	}
	if q.Sorts() && q.Limit == plan.NoLimit && q.Offset == 0 && rows.Rows > duck.FewRows { // a partial might spill too
		return arm.filtered(ctx, q, files, rows, func(from string) (*duck.Rows, error) {
			return arm.result(ctx, q, resultSQL(q, from, nil), rows.Rows)
		})
	}
	if _, ranks := q.Sink.(*plan.TopK); ranks && readsPlainly(files, rows) {
		return arm.filtered(ctx, q, files, rows, func(from string) (*duck.Rows, error) {
			return arm.result(ctx, q, resultSQL(q, "("+partialSQL(q, from)+") "+sqltext.Input, nil), rows.Rows)
		})
	}
	partial, err := arm.Partial(ctx, q, files, rows)
	if err != nil {
		return nil, err
	}
	defer partial.Release()
	return arm.Finish(ctx, q, []*duck.Rows{partial}, true)
}

// readsPlainly reports whether a scan has no condition on positions or files. DuckDB can then fetch a top-k's other
// columns last, which it fails to do under such a condition, and which workers therefore never try.
func readsPlainly(files []source.File, rows split.Range) bool {
	last := files[len(files)-1]
	return rows == split.Range{Rows: last.First + last.Rows} &&
		!slices.ContainsFunc(files, func(f source.File) bool { return f.Deleted != nil || len(f.Constants) > 0 || f.Relation != nil })
}

// result runs the statement that makes the query's result of at most so many rows.
func (arm *Arm) result(ctx context.Context, q *plan.Query, sql string, most int64) (rows *duck.Rows, err error) {
	if groups := q.Groups(); q.Find((*plan.Expr).Unnests) != nil || groups != nil && groups.Sets != nil {
		most = math.MaxInt64 // an unnest or a grouping set makes more
	} else if groups != nil && len(groups.Keys) == 0 {
		most = 1
	} else if q.Limit != plan.NoLimit {
		most = min(most, q.Limit)
	}
	err = arm.WithSessionsLike(ctx, func(c *duck.Conn) error {
		rows, err = query(ctx, c, sql, most)
		return err
	})
	return named(q, rows, err)
}

func named(q *plan.Query, rows *duck.Rows, err error) (*duck.Rows, error) {
	if err == nil {
		rows.Names = each.Of(q.Outputs, func(output plan.Output) string { return output.Name })
	}
	return rows, err
}

// aggregatesOf returns the query's aggregates over a scan of merged groups, which have their keys, their
// states and their DISTINCT aggregates.
func aggregatesOf(partial plan.Partial) []*plan.Expr {
	from := func(first int) func(int, plan.Type) *plan.Expr {
		return func(column int, t plan.Type) *plan.Expr { return plan.FromScan.Ref(first+column, t) }
	}
	return each.Of(partial.Aggregates, func(e *plan.Expr) *plan.Expr {
		return e.Substitute(plan.FromStates, from(partial.Grouping)).Substitute(plan.FromDistincts, from(partial.Grouping+len(partial.States)))
	})
}

// overMerged returns an expression of keys and aggregates as one over that scan.
func overMerged(e *plan.Expr, aggregates []*plan.Expr) *plan.Expr {
	return e.Substitute(plan.FromKeys, plan.FromScan.Ref).Inline(plan.FromAggregates, aggregates)
}

// resultSQL computes the query's result from merged groups or from candidate rows. Keys break ties
// between groups, and positions between rows.
func resultSQL(q *plan.Query, from string, aggregates []*plan.Expr) string {
	finished, tieBreaks := q.Map(plan.Unchanged, func(e *plan.Expr) *plan.Expr { return overMerged(e, aggregates) }), []string{positionOf(q)}
	if groups := q.Groups(); groups != nil {
		from, tieBreaks = from+plansql.Where(finished.Groups().Having), nil
		from += strings.Replace(plansql.Where(finished.Groups().Qualify), "WHERE", "QUALIFY", 1)
		for i := range groups.Keys {
			ordersByIt := func(key plan.SortKey) bool { return key.Expr.Ref == plan.Ref{From: plan.FromKeys, Column: i} }
			if (len(groups.Order) > 0 || q.Limit != plan.NoLimit || q.Offset > 0) && !slices.ContainsFunc(groups.Order, ordersByIt) {
				tieBreaks = append(tieBreaks, sqltext.InputName(i))
			}
		}
	}
	return selectOutputs(finished, from+plansql.OrderBy(finished.Sink.OrderBy(), tieBreaks...))
}

func selectOutputs(q *plan.Query, from string) string {
	sql := "SELECT " + sqltext.SelectList(each.Of(q.Outputs, func(output plan.Output) string { return plansql.Expr(output.Expr) })) + " FROM " + from
	if q.Limit != plan.NoLimit {
		sql += fmt.Sprintf(" LIMIT %d", q.Limit)
	}
	if q.Offset > 0 {
		sql += fmt.Sprintf(" OFFSET %d", q.Offset)
	}
	return sql
}

// FinishOrdered is Finish for a table that is sorted on one of the keys, and partials that each have
// a group once. Only the groups across their boundaries are folded.
//
// The order is not taken on trust. What is folded is every group whose key lies within the range of
// two partials, so a table that is out of order only takes longer.
func (arm *Arm) FinishOrdered(ctx context.Context, q *plan.Query, key int, partials []*duck.Rows) (*duck.Rows, error) {
	partial := q.Partial()
	shared, err := arm.overlaps(ctx, plan.FromScan.Ref(key, partial.Keys[key].Type), partials)
	if err != nil {
		return nil, err
	}
	from, end := arm.Expose(false, partials...)
	defer end()
	from += " " + sqltext.Input
	columns := sqltext.Numbered(len(partial.Keys)+len(partial.States), sqltext.InputName)
	groups := fmt.Sprintf("(SELECT %s FROM %s WHERE NOT %s UNION ALL %s) %s",
		sqltext.SelectList(columns), from, shared, foldSQL(partial, from+" WHERE "+shared, false), sqltext.Input)
	return arm.result(ctx, q, resultSQL(q, groups, aggregatesOf(partial)), countOf(partials))
}

// overlaps returns a condition that holds for every key that two of the partials may have.
func (arm *Arm) overlaps(ctx context.Context, key *plan.Expr, partials []*duck.Rows) (string, error) {
	ranges := make([]string, len(partials))
	for i, partial := range partials {
		from, end := arm.Expose(false, partial)
		defer end()
		ranges[i] = fmt.Sprintf("SELECT min(%s) AS low, max(%[1]s) AS high FROM %s %s", plansql.Expr(key), from, sqltext.Input)
	}
	rows, err := arm.Query(ctx, `SELECT low, least(high, reached) FROM (
		SELECT *, max(high) OVER (ORDER BY low ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS reached
		FROM (`+strings.Join(ranges, " UNION ALL ")+")) WHERE low <= reached")
	if err != nil {
		return "", err
	}
	defer rows.Release()
	terms := []*plan.Expr{plan.Test(plan.IsNull, key)}
	for limits := range rows.Values(key.Type, key.Type) {
		limit := func(op plan.Op, column int) *plan.Expr {
			return plan.Test(op, key, &plan.Expr{Op: plan.Constant, Type: key.Type, Value: limits[column]})
		}
		terms = append(terms, plan.Test(plan.And, limit(plan.GreaterEqual, 0), limit(plan.LessEqual, 1)))
	}
	return plansql.Expr(plan.Test(plan.Or, terms...)), nil
}
