package host

import (
	"context"
	"fmt"
	"strings"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/plan"
)

// FinishOrdered is Finish for a table that is sorted on one of the keys, and partials that each have
// a group once. Only the groups across their boundaries are folded.
//
// The order is not taken on trust. What is folded is every group whose key lies within the range of
// two partials, so a table that is out of order only takes longer.
func (db *DB) FinishOrdered(ctx context.Context, q *plan.Query, key int, partials []*Rows) (*Rows, error) {
	shared, err := db.overlaps(ctx, plan.Ref(key, q.Keys[key].Type), partials)
	if err != nil {
		return nil, err
	}
	from, end := db.loans.lend(false, partials...)
	defer end()
	from += " " + input
	partial := q.Partial()
	columns := numbered(len(partial.Keys)+len(partial.States), inputName)
	groups := fmt.Sprintf("(SELECT %s FROM %s WHERE NOT %s UNION ALL %s) %s",
		selectList(columns), from, shared, foldSQL(partial, from+" WHERE "+shared, false), input)
	return db.result(ctx, q, resultSQL(q, groups, partial.Results))
}

// overlaps returns a condition that holds for every key that two of the partials may have.
func (db *DB) overlaps(ctx context.Context, key *plan.Expr, partials []*Rows) (string, error) {
	ranges := make([]string, len(partials))
	for i, partial := range partials {
		from, end := db.loans.lend(false, partial)
		defer end()
		ranges[i] = fmt.Sprintf("SELECT min(%s) AS low, max(%[1]s) AS high FROM %s %s", exprSQL(key), from, input)
	}
	rows, err := db.onWorker(ctx, `SELECT low, least(high, reached) FROM (
		SELECT *, max(high) OVER (ORDER BY low ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS reached
		FROM (`+strings.Join(ranges, " UNION ALL ")+")) WHERE low <= reached")
	if err != nil {
		return "", err
	}
	defer rows.Release()
	terms := []*plan.Expr{plan.Test(plan.IsNull, key)}
	for _, chunk := range rows.chunks {
		for row := range int(duckdb.DataChunkGetSize(chunk)) {
			limit := func(op plan.Op, column int) *plan.Expr {
				return plan.Test(op, key, &plan.Expr{Op: plan.Constant, Type: key.Type, Value: value(chunk, column, row, key.Type)})
			}
			terms = append(terms, plan.Test(plan.And, limit(plan.GreaterEqual, 0), limit(plan.LessEqual, 1)))
		}
	}
	return exprSQL(plan.Test(plan.Or, terms...)), nil
}
