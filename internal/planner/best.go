package planner

import (
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// maxBest bounds the rows for each key that are worth a threshold.
const maxBest = 1 << 12

// bestRows rewrites a filter that keeps the first ranks of a window, or returns nil.
func (r *rewriter) bestRows(n *Node) *Node {
	ranking, conditions, columns := n.flatten()
	if ranking.Op != Window {
		return nil
	}
	first := ranking.Windows[0]
	if slices.ContainsFunc(ranking.Windows, func(w plan.Window) bool {
		w.Aggregate = plan.Aggregate{Function: map[bool]string{true: first.Function}[w.Ranks()], Type: first.Type}
		return w.Function == "" || !w.Expr().Same(first.Expr())
	}) {
		return nil
	}
	for _, condition := range conditions {
		if limit := limitOf(condition, len(ranking.Inputs[0].Types)); limit > 0 {
			return r.window(ranking.above(r.rewrite(ranking.Inputs[0])), limit).filter(conditions...).project(columns...)
		}
	}
	return nil
}

// limitOf returns the greatest value that a condition allows one of the columns from some index on, or 0.
func limitOf(e *plan.Expr, from int) int64 {
	if len(e.Args) != 2 {
		return 0
	}
	column, limit, below := e.Args[0], e.Args[1], e.Op == plan.Less || e.Op == plan.LessEqual
	if column.Op == plan.Constant {
		column, limit, below = limit, column, e.Op == plan.Greater || e.Op == plan.GreaterEqual
	}
	if !below && e.Op != plan.Equal || column.Op != plan.ColumnRef || column.Ref.Column < from {
		return 0
	}
	return countOf(limit)
}

// countOf returns a constant from 1 to maxBest, or else 0.
func countOf(e *plan.Expr) int64 {
	if n := e.Value.Int; e.Op == plan.Constant && n != nil && e.Type.Scale == 0 && n.IsInt64() && n.Int64() > 0 && n.Int64() <= maxBest {
		return n.Int64()
	}
	return 0
}

// leading returns a node without most of the rows that cannot be among the first few of their keys in an order. Only the
// rows for which a condition holds compete, unless that is nil.
//
// A first pass deals each key's rows into piles, and finds the best value of each. The n-th distinct one of those is a
// threshold that at least n distinct values reach. A second pass keeps the rows that reach it.
func (r *rewriter) leading(n *Node, keys []*plan.Expr, order plan.SortKey, where *plan.Expr, count int64) *Node {
	const pilesPerRow = 4
	rows, groups := estimate(n, keys...)
	value, numbered := order.Expr, n.numbered()
	if !value.Type.Portable() || numbered == nil && count > 1 || slices.ContainsFunc(keys, func(key *plan.Expr) bool { return !key.Type.Portable() }) {
		r.account(n, 1, rows, 0)
		return n
	}
	function, reaches := "min", plan.LessEqual
	if order.Descending {
		function, reaches = "max", plan.GreaterEqual
	}
	best := aggregateOf(function, value.Type, value)
	best.Where = where
	thresholds := n.again().group(keys, best)
	if count > 1 {
		piles := numbered.again().group(append(slices.Clip(keys), plan.Apply(plan.Pile, bigint, numbered.last(), plan.BigInt(pilesPerRow*count))), best)
		own := piles.refs()[:len(keys)]
		ranked := piles.window(plan.Window{Aggregate: aggregateOf("dense_rank", bigint), Partition: own, Sequence: []plan.SortKey{{Expr: piles.last(), Descending: order.Descending}}})
		nth := aggregateOf("max", value.Type, piles.last())
		nth.Where = plan.Test(plan.Equal, ranked.last(), plan.BigInt(count))
		thresholds = ranked.group(own, nth)
		r.account(n, 0, min(rows, groups*pilesPerRow*float64(count)), sortCost)
	}
	r.account(n, 2, min(rows, groups*float64(count)), regroupCost)
	joined := n.lookUp(keys, thresholds)
	passes := []*plan.Expr{isNull(joined.last()), plan.Test(reaches, value, joined.last())}
	if order.NullsFirst {
		passes = append(passes, isNull(value))
	}
	return joined.filter(plan.Test(plan.Or, passes...)).project(n.refs()...)
}

// bestOf returns the order by which an aggregate takes the first few of its rows, and their number, or 0.
func bestOf(a plan.Aggregate) (order plan.SortKey, where *plan.Expr, count int64) {
	greatest := slices.Contains([]string{"max", "arg_max", "argmax", "max_by"}, a.Function)
	picks := slices.Contains([]string{"arg_max", "argmax", "max_by", "arg_min", "argmin", "min_by"}, a.Function)
	switch {
	case a.Function == "first" && len(a.Order) > 0:
		return a.Order[0], a.Where, 1
	case a.Function == "last" && len(a.Order) > 0:
		return plan.SortKey{Expr: a.Order[0].Expr, Descending: !a.Order[0].Descending, NullsFirst: !a.Order[0].NullsFirst}, a.Where, 1
	case len(a.Args) == 2 && (a.Function == "max" || a.Function == "min"):
		return plan.SortKey{Expr: a.Args[0], Descending: greatest}, a.Where, countOf(a.Args[1])
	case len(a.Args) == 3 && picks:
		present := each.Of(a.Args[:1], func(e *plan.Expr) *plan.Expr { return plan.Test(plan.Not, isNull(e)) })
		if a.Where != nil {
			present = append(present, a.Where)
		}
		return plan.SortKey{Expr: a.Args[1], Descending: greatest}, plan.Test(plan.And, present...), countOf(a.Args[2])
	}
	return order, nil, 0
}
