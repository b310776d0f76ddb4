package host

import (
	"context"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/plan"
	"github.com/ducksplit/ducksplit/source"
	"github.com/ducksplit/ducksplit/split"
)

// Finish folds partials, in any order, and computes the query's result from them. There is at
// least one. With final there is just one, which has each group once, or a top-k's rows in order.
func (db *DB) Finish(ctx context.Context, q *plan.Query, partials []*Rows, final bool) (*Rows, error) {
	// Totals of no rows are still a row.
	final = final && (!q.Aggregated || len(q.Keys) > 0 || partials[0].count == 1)
	if columns := plainOutputs(q); final && columns != nil {
		rows, err := partials[0].project(columns, each(q.Outputs, func(output plan.Output) plan.Type { return output.Expr.Type }))
		return named(q, rows, err)
	}
	from, end := db.loans.lend(false, partials...)
	defer end()
	from += " " + input
	if q.Aggregated && !final {
		from = "(" + foldSQL(q.Partial(), from) + ") " + input
	}
	return db.result(ctx, q, resultSQL(q, from))
}

// plainOutputs returns the column of a final partial that each output is, or nil if the query has
// more to do than choose among them.
func plainOutputs(q *plan.Query) []int {
	if len(q.Having) > 0 || q.Offset > 0 || q.Aggregated && (len(q.Order) > 0 || q.Limit != plan.NoLimit) {
		return nil
	}
	var columns []int
	results := q.Partial().Results
	for _, output := range q.Outputs {
		e := output.Expr
		if q.Aggregated && e.Op == plan.ColumnRef {
			e = results[e.Index]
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
func (db *DB) Whole(ctx context.Context, q *plan.Query, files []source.File, rows split.Range) (*Rows, error) {
	if q.Aggregated {
		from, end := db.scan(q, files, rows)
		defer end()
		return guarded(q, func(filter string) (*Rows, error) {
			return db.result(ctx, q, resultSQL(q, "("+partialSQL(q, from+filter)+") "+input))
		})
	}
	partial, err := db.Partial(ctx, q, files, rows)
	if err != nil {
		return nil, err
	}
	defer partial.Release()
	return db.Finish(ctx, q, []*Rows{partial}, true)
}

func (db *DB) result(ctx context.Context, q *plan.Query, sql string) (*Rows, error) {
	rows, err := inSession(ctx, db, false, func(s *session) (*Rows, error) { return s.query(ctx, sql) })
	return named(q, rows, err)
}

func named(q *plan.Query, rows *Rows, err error) (*Rows, error) {
	if err == nil {
		rows.names = each(q.Outputs, func(output plan.Output) string { return output.Name })
	}
	return rows, err
}

// foldSQL merges partials into one row for each group: its keys and its states.
func foldSQL(partial plan.Partial, from string) string {
	var columns []string
	for i := range partial.Keys {
		columns = append(columns, inputName(i))
	}
	position := len(partial.Keys) + len(partial.States)
	for _, state := range partial.States {
		folded := fmt.Sprintf(stateSQL[state.Kind].fold, stateArg(state, inputName(len(columns))), inputName(position))
		if state.Positional() {
			folded += " FILTER (" + inputName(position) + " IS NOT NULL)"
			position++
		}
		columns = append(columns, cast(folded, state.Type))
	}
	return fmt.Sprintf("SELECT %s FROM %s%s", selectList(columns), from, groupBySQL(len(partial.Keys)))
}

// resultSQL applies the second half of the query to merged groups or to candidate rows. Keys break
// ties between groups, and positions between rows.
func resultSQL(q *plan.Query, from string) string {
	finish := func(e *plan.Expr) *plan.Expr { return e }
	tieBreaks := []string{inputName(len(q.Columns))}
	if q.Aggregated {
		results := q.Partial().Results
		finish = func(e *plan.Expr) *plan.Expr {
			return e.Rewrite(func(part *plan.Expr) *plan.Expr {
				if part.Op != plan.ColumnRef {
					return nil
				}
				return results[part.Index]
			})
		}
		tieBreaks = nil
		for i := range q.Keys {
			ordersByIt := func(key plan.SortKey) bool { return key.Expr.Op == plan.ColumnRef && key.Expr.Index == i }
			if (len(q.Order) > 0 || q.Limit != plan.NoLimit || q.Offset > 0) && !slices.ContainsFunc(q.Order, ordersByIt) {
				tieBreaks = append(tieBreaks, inputName(i))
			}
		}
	}
	outputs := each(q.Outputs, func(output plan.Output) string { return exprSQL(finish(output.Expr)) })
	order := each(q.Order, func(key plan.SortKey) plan.SortKey {
		key.Expr = finish(key.Expr)
		return key
	})
	sql := "SELECT " + selectList(outputs) + " FROM " + from + whereSQL(each(q.Having, finish)) + orderSQL(order, tieBreaks...)
	if q.Limit != plan.NoLimit {
		sql += fmt.Sprintf(" LIMIT %d", q.Limit)
	}
	if q.Offset > 0 {
		sql += fmt.Sprintf(" OFFSET %d", q.Offset)
	}
	return sql
}
