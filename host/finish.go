package host

import (
	"context"
	"fmt"
	"slices"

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
	partial := q.Partial()
	// Totals of no rows are still a row.
	merged := final && (!q.Aggregated || len(partial.Distincts) == 0 && (len(q.Keys) > 0 || partials[0].Count() == 1))
	if columns := plainOutputs(q, partial); merged && columns != nil {
		rows, err := partials[0].Project(columns, each.Of(q.Outputs, func(output plan.Output) plan.Type { return output.Expr.Type }))
		return named(q, rows, err)
	}
	ranked := merged && !q.Aggregated
	from, end := arm.Expose(ranked, partials...)
	defer end()
	from += " " + sqltext.Input
	switch {
	case ranked: // one thread scans the rows, so they stay in order
		outputs := each.Of(q.Outputs, func(output plan.Output) string { return plansql.Expr(output.Expr) })
		return arm.result(ctx, q, "SELECT "+sqltext.SelectList(outputs)+" FROM "+from+limitSQL(q))
	case q.Aggregated && !merged:
		from = "(" + foldSQL(partial, from, final) + ") " + sqltext.Input
	}
	return arm.result(ctx, q, resultSQL(q, from, partial.Results))
}

// plainOutputs returns the column of a final partial that each output is, or nil if the query has
// more to do than choose among them.
func plainOutputs(q *plan.Query, partial plan.Partial) []int {
	if len(q.Having) > 0 || q.Offset > 0 || q.Aggregated && (len(q.Order) > 0 || q.Limit != plan.NoLimit) {
		return nil
	}
	var columns []int
	for _, output := range q.Outputs {
		e := output.Expr
		if q.Aggregated && e.Op == plan.ColumnRef {
			e = partial.Results[e.Index]
		}
		if e.Op != plan.ColumnRef {
			return nil
		}
		columns = append(columns, e.Index)
	}
	return columns
}

// Whole computes the query's result on DuckDB alone, with the same choices among ties as when it
// is split. The table has rows.
func (arm *Arm) Whole(ctx context.Context, q *plan.Query, files []source.File, rows split.Range) (*duck.Rows, error) {
	if q.Aggregated {
		return arm.filtered(q, files, rows, func(from string) (*duck.Rows, error) {
			groups, results := wholeSQL(q, from)
			return arm.result(ctx, q, resultSQL(q, "("+groups+") "+sqltext.Input, results))
		})
	}
	partial, err := arm.Partial(ctx, q, files, rows)
	if err != nil {
		return nil, err
	}
	defer partial.Release()
	return arm.Finish(ctx, q, []*duck.Rows{partial}, true)
}

func (arm *Arm) result(ctx context.Context, q *plan.Query, sql string) (*duck.Rows, error) {
	rows, err := arm.QueryInSession(ctx, sql)
	return named(q, rows, err)
}

func named(q *plan.Query, rows *duck.Rows, err error) (*duck.Rows, error) {
	if err == nil {
		rows.Names = each.Of(q.Outputs, func(output plan.Output) string { return output.Name })
	}
	return rows, err
}

// resultSQL applies the second half of the query to merged groups or to candidate rows. Keys break
// ties between groups, and positions between rows. results gives the keys and aggregates of a group.
func resultSQL(q *plan.Query, from string, results []*plan.Expr) string {
	finish := func(e *plan.Expr) *plan.Expr { return e }
	tieBreaks := []string{sqltext.InputName(len(q.Columns))}
	if q.Aggregated {
		finish = func(e *plan.Expr) *plan.Expr {
			return e.Rewrite(func(ref *plan.Expr) *plan.Expr {
				if ref.Op != plan.ColumnRef {
					return nil
				}
				return results[ref.Index]
			})
		}
		tieBreaks = nil
		for i := range q.Keys {
			ordersByIt := func(key plan.SortKey) bool { return key.Expr.Op == plan.ColumnRef && key.Expr.Index == i }
			if (len(q.Order) > 0 || q.Limit != plan.NoLimit || q.Offset > 0) && !slices.ContainsFunc(q.Order, ordersByIt) {
				tieBreaks = append(tieBreaks, sqltext.InputName(i))
			}
		}
	}
	outputs := each.Of(q.Outputs, func(output plan.Output) string { return plansql.Expr(finish(output.Expr)) })
	order := each.Of(q.Order, func(key plan.SortKey) plan.SortKey {
		key.Expr = finish(key.Expr)
		return key
	})
	return "SELECT " + sqltext.SelectList(outputs) + " FROM " + from + plansql.Where(each.Of(q.Having, finish)) + plansql.OrderBy(order, tieBreaks...) + limitSQL(q)
}

func limitSQL(q *plan.Query) (sql string) {
	if q.Limit != plan.NoLimit {
		sql += fmt.Sprintf(" LIMIT %d", q.Limit)
	}
	if q.Offset > 0 {
		sql += fmt.Sprintf(" OFFSET %d", q.Offset)
	}
	return sql
}
