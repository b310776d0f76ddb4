package host

import (
	"context"
	"fmt"
	"strings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/plansql"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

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
	return arm.result(ctx, q, resultSQL(q, groups, aggregatesOf(partial)))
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
