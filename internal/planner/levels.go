package planner

import (
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/mergerule"
)

// This file aggregates in two levels, so that the lower can be done before a union, an unnest or a function.

func hasTwoLevels(a plan.Aggregate) bool {
	return a.Carried() && mergerule.NewSet(mergerule.Count, mergerule.Sum, mergerule.Mean, mergerule.Min, mergerule.Max).Has(a.Kind())
}

// levels holds aggregates, and for each the one that puts its results together.
type levels struct {
	whole *plan.Groups
	lower []plan.Aggregate
}

// add returns an aggregate in terms of the upper level's, as plan.FromAggregates.
func (l *levels) add(a plan.Aggregate) *plan.Expr {
	if a.Kind() == mergerule.Mean {
		sum, count := a, a
		sum.Function, sum.Type, count.Function, count.Type = "sum", plan.SumType(a.Args[0].Type), "count", bigint
		return l.whole.Mean(a, l.add(sum), l.add(count))
	}
	l.lower = append(l.lower, a)
	if a.Kind() != mergerule.Count {
		return plan.FromAggregates.Ref(len(l.lower)-1, a.Type)
	}
	return plan.Apply(plan.Coalesce, bigint, plan.FromAggregates.Ref(len(l.lower)-1, hugeint).As(bigint), plan.BigInt(0))
}

// upperOf returns the aggregate that puts another's results together.
func upperOf(lower plan.Aggregate, results *plan.Expr) plan.Aggregate {
	if lower.Kind() == mergerule.Count || lower.Kind() == mergerule.Sum {
		return aggregateOf("sum", plan.SumType(lower.Type), results)
	}
	return aggregateOf(lower.Function, lower.Type, results)
}

// group returns a node that aggregates. Its aggregates have two levels if its input is a union or an unnest.
func (r *rewriter) group(input *Node, keys []*plan.Expr, sets [][]int, aggregates ...plan.Aggregate) *Node {
	base, conditions, columns := input.flatten()
	if base.Op != Union && base.Op != Unnest || base.scanned() < 0 {
		n := input.group(keys, aggregates...)
		n.Sets = sets
		return n
	}
	below := func(e *plan.Expr) *plan.Expr { return inline(e, columns) }
	keys = each.Of(keys, below)
	return r.inTwoLevels(keys, sets, mapAggregates(aggregates, below), func(lower []plan.Aggregate) *Node {
		if base.Op == Unnest {
			return r.groupUnnested(base, conditions, keys, lower)
		}
		all := union(each.Of(base.Inputs, func(branch *Node) *Node { return r.group(branch.filter(conditions...), keys, nil, lower...) }))
		return regrouped(all, all.refs()[:len(keys)], lower)
	})
}

// regrouped puts together the results of some aggregates, which are a node's last columns.
func regrouped(n *Node, keys []*plan.Expr, lower []plan.Aggregate) *Node {
	results := n.refs()[len(n.Types)-len(lower):]
	upper := make([]plan.Aggregate, len(lower))
	for i, a := range lower {
		upper[i] = upperOf(a, results[i])
	}
	return n.group(keys, upper...)
}

// beneathFunctions groups by the columns that keys such as a || b are made of, so that DuckDB evaluates those once for each
// combination. It returns nil unless the combinations are few.
func (r *rewriter) beneathFunctions(n *Node) *Node {
	const rowsPerCombination = 64
	base, conditions, columns := n.Inputs[0].flatten()
	below := func(e *plan.Expr) *plan.Expr { return inline(e, columns) }
	keys := each.Of(n.Exprs, below)
	if base.Op == Union || base.Op == Unnest || !slices.ContainsFunc(keys, (*plan.Expr).CombinesOnHost) ||
		slices.ContainsFunc(n.Aggregates, func(a plan.Aggregate) bool { return !hasTwoLevels(a) || a.NeedsDistinct() }) {
		return nil
	}
	var lowerKeys []*plan.Expr
	upperKeys := each.Of(keys, func(key *plan.Expr) *plan.Expr {
		return key.Rewrite(func(e *plan.Expr) *plan.Expr {
			if e.Op != plan.ColumnRef && (e != key || e.CombinesOnHost()) {
				return nil
			}
			return plan.FromScan.Ref(intern(&lowerKeys, e), e.Type)
		})
	})
	input := base.filter(conditions...)
	if rows, combinations := estimate(input, lowerKeys...); combinations*rowsPerCombination > rows ||
		slices.ContainsFunc(lowerKeys, func(e *plan.Expr) bool { return e.Type.Floating() || !e.Type.Portable() }) { // -0.0 is grouped with 0
		return nil
	}
	return r.inTwoLevels(keys, n.Sets, mapAggregates(n.Aggregates, below), func(lower []plan.Aggregate) *Node {
		return regrouped(input.group(lowerKeys, lower...), upperKeys, lower)
	})
}

// inTwoLevels returns a node with some keys and then some aggregates, given how to make the upper level for the lower's aggregates.
func (r *rewriter) inTwoLevels(grouping []*plan.Expr, sets [][]int, aggregates []plan.Aggregate, above func(lower []plan.Aggregate) *Node) *Node {
	r.essential = true
	l, keys := levels{whole: &plan.Groups{Keys: grouping, Aggregates: aggregates}}, len(grouping)
	var groupings []plan.Aggregate
	results := each.Of(aggregates, func(a plan.Aggregate) *plan.Expr {
		if a.Keys == nil {
			return l.add(a)
		}
		groupings = append(groupings, a)
		return plan.FromStates.Ref(len(groupings)-1, a.Type)
	})
	upper := above(l.lower)
	upper = upper.Inputs[0].group(upper.Exprs, append(upper.Aggregates, groupings...)...)
	upper.Sets = sets
	columns := upper.refs()
	return upper.project(append(columns[:keys:keys], each.Of(results, func(e *plan.Expr) *plan.Expr {
		return e.Inline(plan.FromAggregates, columns[keys:]).Inline(plan.FromStates, columns[keys+len(l.lower):])
	})...)...)
}

// groupUnnested groups the rows by their lists, as text, and has DuckDB unnest each distinct list once. Lists of tags and the like repeat.
func (r *rewriter) groupUnnested(n *Node, conditions, keys []*plan.Expr, aggregates []plan.Aggregate) *Node {
	element, list := n.last(), n.Exprs[0]
	if t := element.Type; len(n.Exprs) > 1 || !t.Portable() || t.Kind == plan.Blob || list.Type.String() != t.String()+"[]" {
		refuse("the query unnests several lists, or one whose elements a device cannot hold")
	}
	usesElement := func(exprs ...*plan.Expr) bool { return slices.Contains(plan.Refs(exprs...), element.Ref) }
	lowerKeys := []*plan.Expr{list.As(plan.Type{Kind: plan.Varchar})}
	// lift puts an expression in terms of the lower level's keys, and of the element as plan.FromStates.
	lift := func(e *plan.Expr) *plan.Expr {
		return e.Rewrite(func(e *plan.Expr) *plan.Expr {
			switch {
			case e.Same(element):
				return plan.FromStates.Ref(0, e.Type)
			case usesElement(e) || plan.Refs(e) == nil:
				return nil
			}
			return plan.FromScan.Ref(intern(&lowerKeys, e), e.Type)
		})
	}
	early := slices.DeleteFunc(slices.Clone(conditions), func(e *plan.Expr) bool { return usesElement(e) })
	late := each.Of(slices.DeleteFunc(conditions, func(e *plan.Expr) bool { return !usesElement(e) }), lift)
	keys = each.Of(keys, lift)
	lower := []plan.Aggregate{aggregateOf("count_star", bigint)}
	upper := each.Of(aggregates, func(a plan.Aggregate) plan.Aggregate {
		if !usesElement(a.Args...) && (a.Where == nil || !usesElement(a.Where)) {
			lower = append(lower, a)
			return upperOf(a, plan.FromAggregates.Ref(len(lower)-1, a.Type))
		}
		return weighted(a.Map(lift), plan.FromAggregates.Ref(0, bigint))
	})
	lists := r.group(n.Inputs[0].filter(early...), lowerKeys, nil, lower...)
	unnested := &Node{Op: Unnest, Inputs: []*Node{lists}, Exprs: []*plan.Expr{lists.refs()[0].As(list.Type)}, Types: append(slices.Clip(lists.Types), element.Type)}
	resolve := func(e *plan.Expr) *plan.Expr {
		return e.Inline(plan.FromAggregates, lists.refs()[len(lowerKeys):]).Inline(plan.FromStates, []*plan.Expr{unnested.last()})
	}
	return unnested.filter(each.Of(late, resolve)...).group(each.Of(keys, resolve), mapAggregates(upper, resolve)...)
}

// weighted returns an aggregate over rows that each stand for several.
func weighted(a plan.Aggregate, rows *plan.Expr) plan.Aggregate {
	switch {
	case a.Kind() == mergerule.Count && len(a.Args) > 0:
		rows = only(plan.Test(plan.Not, isNull(a.Args[0])), rows)
	case a.Kind() == mergerule.Sum:
		weight := a.Type
		weight.Scale = 0
		rows = plan.Apply(plan.Multiply, a.Type, a.Args[0].As(a.Type), rows.As(weight))
	case a.Kind() != mergerule.Count:
		return a
	}
	sum := upperOf(a, rows)
	sum.Where = a.Where
	return sum
}
