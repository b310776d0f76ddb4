package planner

import (
	"math/big"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/mergerule"
)

// aggregateEarly groups the large side of a left join by its keys before the join, if only aggregates use its columns. Otherwise
// each of its rows would go into a build side, as when customers are listed with the number of their orders.
func (p *planner) aggregateEarly(q *query) {
	const rowsPerKey = 2
	for i, a := range q.attached {
		keys, own, rest := keysInto(a.relation, a.on)
		built := each.Of(keys, func(key equality) *plan.Expr { return a.inside(key.sides[1]) })
		if q.groups == nil || q.groups.Sets != nil || q.windowed || !a.multiplies() || !a.query.plain() || a.query.shared != nil || len(rest) > 0 || !q.onlyAggregates(a) ||
			len(keys) == 0 || p.queryRows(a.query) < rowsPerKey*p.distinct(built) {
			continue
		}
		early := a.query.with(each.Of(own, a.inside))
		early.groups, early.columns = &plan.Groups{Keys: built}, nil
		grouped := &attachment{relation: p.newRelation(nil, early), kind: plan.Left}
		for k, key := range keys {
			early.columns = append(early.columns, plan.FromKeys.Ref(k, built[k].Type))
			key.sides[1] = plan.JoinRef(grouped.number, k, built[k].Type)
			grouped.on = append(grouped.on, key.condition())
		}
		q.attached[i] = grouped
		q.aggregateAgain(a, grouped.relation)
	}
}

// onlyAggregates reports whether a query needs nothing of an attachment's rows but aggregates that can be aggregated again.
func (q *query) onlyAggregates(a *attachment) bool {
	uses := func(e *plan.Expr) bool { return refersTo(a.relation, e) }
	return !slices.ContainsFunc(q.groups.Keys, uses) && !slices.ContainsFunc(q.conditions, uses) &&
		!slices.ContainsFunc(q.attached, func(other *attachment) bool { return other != a && slices.ContainsFunc(other.on, uses) }) &&
		!slices.ContainsFunc(q.groups.Aggregates, func(f plan.Aggregate) bool {
			switch {
			case f.Where != nil || !f.Carried():
				return true
			case f.Function == "count_star":
				return false
			case !slices.ContainsFunc(f.Args, uses): // which must not mind that a row no longer stands once for each partner
				return !f.Distinct && f.Function != "min" && f.Function != "max"
			}
			return f.Distinct || len(f.Args) > 1 || !slices.Contains([]string{"count", "sum", "min", "max"}, f.Function) || !onlyOf(a.relation, f.Args[0]) || !isStrict(f.Args[0])
		})
}

// isStrict reports whether an expression is NULL if its columns are.
func isStrict(e *plan.Expr) bool {
	strict := []plan.Op{plan.ColumnRef, plan.Constant, plan.Add, plan.Subtract, plan.Multiply, plan.Divide, plan.Negate, plan.Cast}
	return e.Find(func(node *plan.Expr) bool { return !slices.Contains(strict, node.Op) }) == nil
}

// aggregateAgain gives a grouped relation the query's aggregates of an attachment, and has the query combine those.
func (q *query) aggregateAgain(a *attachment, grouped *relation) {
	early, aggregates := grouped.query, slices.Clone(q.groups.Aggregates)
	results := make([]*plan.Expr, len(aggregates))
	for i, f := range aggregates {
		if results[i] = plan.FromAggregates.Ref(i, f.Type); len(f.Args) > 0 && !refersTo(a.relation, f.Args[0]) {
			continue
		}
		partial := plan.JoinRef(grouped.number, len(early.columns), f.Type)
		early.columns = append(early.columns, plan.FromAggregates.Ref(len(early.groups.Aggregates), f.Type))
		early.groups.Aggregates = append(early.groups.Aggregates, f.Map(a.inside))
		aggregates[i].Args = []*plan.Expr{partial}
		if f.Function != "count" && f.Function != "count_star" {
			continue
		}
		orElse := func(e *plan.Expr, n int64) *plan.Expr {
			return plan.Apply(plan.Coalesce, f.Type, e.As(f.Type), plan.Literal(f.Type, plan.Value{Int: big.NewInt(n)}))
		}
		if f.Function == "count_star" { // a row without a partner counts once
			aggregates[i].Args[0] = orElse(partial, 1)
		}
		aggregates[i].Function, aggregates[i].Type = "sum", plan.Type{Kind: plan.Int128}
		results[i] = orElse(plan.FromAggregates.Ref(i, aggregates[i].Type), 0)
	}
	again := func(e *plan.Expr) *plan.Expr { return e.Inline(plan.FromAggregates, results) }
	q.groups = &plan.Groups{Keys: q.groups.Keys, Aggregates: aggregates, Having: each.Of(q.groups.Having, again)}
	q.columns, q.order = each.Of(q.columns, again), mapOrder(q.order, again)
}

// aggregateOnHost makes a subquery of the rows that a query groups, if a device can join and filter them but not group them,
// and they are few. DuckDB then has only those.
func (p *planner) aggregateOnHost(q *query) {
	const fewOneIn = 4
	if q.groups == nil || len(q.relations)+len(q.attached) < 2 {
		return
	}
	// DuckDB keeps as much of the order as it would alone only if it has all of the query.
	if slices.ContainsFunc(q.groups.Aggregates, func(a plan.Aggregate) bool { return a.Kind() == mergerule.First || a.Kind() == mergerule.Last }) {
		refuse("first and last go by the order of rows, which those of a join do not have: use min or max, or choose the row before the join")
	}
	if p.suitsDevice(q) || p.blockRows(&q.block) > p.largestInput(&q.block)/fewOneIn {
		return
	}
	rows := p.newRelation(nil, (&query{block: q.block, limit: plan.NoLimit}).share())
	outside := func(e *plan.Expr) *plan.Expr {
		return e.Rewrite(func(e *plan.Expr) *plan.Expr {
			if e.Op != plan.ColumnRef {
				return nil
			}
			return plan.JoinRef(rows.number, intern(&rows.query.columns, e), e.Type)
		})
	}
	q.block = block{relations: []*relation{rows}}
	q.groups = &plan.Groups{Keys: each.Of(q.groups.Keys, outside), Sets: q.groups.Sets, Aggregates: mapAggregates(q.groups.Aggregates, outside), Having: q.groups.Having}
}

// suitsDevice reports whether kernels are likely to be able to group a query's rows.
func (p *planner) suitsDevice(q *query) bool {
	const lookedUpValues = 1 << 16
	return !slices.ContainsFunc(q.groups.Aggregates, plan.Aggregate.ChoosesRow) && !slices.ContainsFunc(q.rowExprs(nil), func(e *plan.Expr) bool {
		return e.Find(func(e *plan.Expr) bool {
			return !e.Native() && !slices.ContainsFunc(e.Args, func(arg *plan.Expr) bool { return !arg.Native() }) && p.distinct(e.Args) > lookedUpValues
		}) != nil
	})
}
