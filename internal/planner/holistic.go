package planner

import (
	"cmp"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// method is a way to compute aggregates.
type method int

const (
	byStates   method = iota // which a partial carries
	byValues                 // from the distinct values
	byCounts                 // mode, from a count for each value
	byRanks                  // quantiles
	byBestRows               // from the rows that reach a threshold
	byRows                   // from all the rows
)

// strand is the aggregates of a node that are computed together. Each has passes of its own over the rows.
type strand struct {
	method method
	// of and where are the same for all of them, unless the method is byStates or byRows.
	of, where  *plan.Expr
	aggregates []plan.Aggregate
	// places are theirs among the node's.
	places []int
}

// insensitive lists the aggregates to which a repeated value makes no difference.
var insensitive = []string{"approx_count_distinct", "bit_and", "bit_or"}

// strandOf returns the strand that an aggregate belongs to. Only aggregates in two levels can be pushed beneath a union or an unnest.
func strandOf(a plan.Aggregate, inTwoLevels bool) strand {
	order, _, count := bestOf(a)
	varying := slices.DeleteFunc(append(slices.Clone(a.Args), each.Of(a.Order, func(key plan.SortKey) *plan.Expr { return key.Expr })...),
		func(e *plan.Expr) bool { return plan.Refs(e) == nil })
	ofOne := len(varying) > 0 && a.Args[0].Type.Portable() && !slices.ContainsFunc(varying, func(e *plan.Expr) bool { return !e.Same(a.Args[0]) })
	switch {
	case a.Carried() && !a.NeedsDistinct() && (!inTwoLevels || hasTwoLevels(a)):
		return strand{method: byStates}
	case ofOne && (a.Distinct || slices.Contains(insensitive, a.Function)):
		return strand{method: byValues, of: a.Args[0], where: a.Where}
	case ofOne && a.Function == "mode" && len(a.Order) == 0:
		return strand{method: byCounts, of: a.Args[0], where: a.Where}
	case ofOne && fractionsOf(a) != nil:
		return strand{method: byRanks, of: a.Args[0], where: a.Where}
	case count > 0:
		return strand{method: byBestRows, of: order.Expr}
	}
	return strand{method: byRows}
}

// hostCost is what DuckDB's own aggregate takes for a row, in nanoseconds.
func hostCost(a plan.Aggregate) float64 {
	switch {
	case a.Function == "approx_quantile":
		return 100
	case a.Function == "approx_count_distinct":
		return 5
	case a.Carried() && !a.NeedsDistinct():
		return 2
	}
	return 30
}

// aggregate computes each strand of a node apart, and puts their rows together.
func (r *rewriter) aggregate(n *Node) *Node {
	input, keys := n.Inputs[0], n.Exprs
	if input.scanned() < 0 {
		return n
	}
	if opaque := (&plan.Query{Sink: &plan.Groups{Aggregates: n.Aggregates}}).Find(func(e *plan.Expr) bool { return e.Op == plan.Opaque }); opaque != nil {
		return n // which the step's check refuses
	}
	if lowered := r.beneathFunctions(n); lowered != nil {
		return lowered
	}
	base, _, _ := input.flatten()
	inTwoLevels := base.Op == Union || base.Op == Unnest
	var strands []*strand
	for place, a := range n.Aggregates {
		own := strandOf(a, inTwoLevels)
		i := slices.IndexFunc(strands, func(s *strand) bool {
			return s.method == own.method && s.method != byBestRows && s.of.Same(own.of) && s.where.Same(own.where)
		})
		if i < 0 {
			i, strands = len(strands), append(strands, &own)
		}
		strands[i].aggregates, strands[i].places = append(strands[i].aggregates, a), append(strands[i].places, place)
	}
	others := slices.DeleteFunc(slices.Clone(strands), func(s *strand) bool { return s.method == byStates })
	carried := !slices.ContainsFunc(n.Aggregates, func(a plan.Aggregate) bool { return !a.Carried() })
	if len(others) == 0 || carried && !inTwoLevels && (len(others) == 1 || n.Sets != nil || fewCombinations(input, keys, others)) {
		return r.group(input, keys, n.Sets, n.Aggregates...)
	}
	rows, _ := estimate(input)
	r.essential, r.alone = true, r.alone+input.scanned()*hostPassCost
	for _, a := range n.Aggregates {
		r.alone += rows * hostCost(a)
	}
	if n.Sets != nil || len(strands) > maxStrands {
		all := r.byRows(input, keys, n.Aggregates)
		all.Sets = n.Sets
		return all
	}
	return together(n, strands, each.Of(strands, func(s *strand) *Node { return r.compute(input.again(), keys, s, inTwoLevels) }))
}

// fewCombinations reports whether one partial may as well have every combination of some strands' values.
func fewCombinations(input *Node, keys []*plan.Expr, strands []*strand) bool {
	const few = 1 << 16
	_, combinations := estimate(input, append(each.Of(strands, func(s *strand) *plan.Expr { return cmp.Or(s.of, always) }), keys...)...)
	return combinations <= few
}

// maxStrands keeps a query's relations within maxRelations.
const maxStrands = 128

// together returns a node's columns, given a node for each strand with the keys and then its aggregates. Each has a row for every group.
func together(n *Node, strands []*strand, computed []*Node) *Node {
	if len(strands) == 1 {
		return computed[0]
	}
	keys := len(n.Exprs)
	for i, s := range strands {
		own := computed[i].refs()
		columns := append(own[:keys:keys], each.Of(n.Types[keys:], null)...)
		for j, place := range s.places {
			columns[keys+place] = own[keys+j]
		}
		computed[i] = computed[i].project(columns...)
	}
	all := union(computed)
	return all.group(all.refs()[:keys], each.Of(all.refs()[keys:], func(e *plan.Expr) plan.Aggregate { return aggregateOf("max", e.Type, e) })...)
}

func (r *rewriter) compute(input *Node, keys []*plan.Expr, s *strand, inTwoLevels bool) *Node {
	switch s.method {
	case byStates:
		r.account(input, 1, 0, 0)
		return r.group(input, keys, nil, s.aggregates...)
	case byValues:
		return r.byValues(input, keys, s, inTwoLevels)
	case byCounts:
		return r.modes(input, keys, s)
	case byRanks:
		return r.quantiles(input, keys, s, inTwoLevels)
	case byBestRows:
		order, where, count := bestOf(s.aggregates[0])
		if numbered := input.numbered(); numbered != nil {
			input, s.aggregates = numbered, inOrderOf(numbered.last(), s.aggregates)
		}
		return r.leading(input, keys, order, where, count).handedOver().group(keys, s.aggregates...)
	}
	return r.byRows(input, keys, s.aggregates)
}

// handedOver returns a node whose rows DuckDB is given, so that a device need not do what follows.
func (n *Node) handedOver() *Node { return &Node{Op: HandOver, Inputs: []*Node{n}, Types: n.Types} }

// inOrderOf gives aggregates that go by the order of rows a last term for that.
func inOrderOf(position *plan.Expr, aggregates []plan.Aggregate) []plan.Aggregate {
	return each.Of(aggregates, func(a plan.Aggregate) plan.Aggregate {
		if !a.Distinct && (a.NeedsOrder() || len(a.Order) > 0) {
			a.Order = append(slices.Clip(a.Order), plan.SortKey{Expr: position})
		}
		return a
	})
}

func (r *rewriter) byRows(input *Node, keys []*plan.Expr, aggregates []plan.Aggregate) *Node {
	rows, _ := estimate(input)
	for _, a := range aggregates {
		r.cost += rows * hostCost(a)
	}
	r.account(input, 1, rows, 0)
	if numbered := input.numbered(); numbered != nil {
		input, aggregates = numbered, inOrderOf(numbered.last(), aggregates)
	}
	return input.handedOver().group(keys, aggregates...)
}

// byValues has DuckDB aggregate each distinct value once. For approx_count_distinct it gets one of those that do
// the same to its sketch, and so comes to its own estimate.
func (r *rewriter) byValues(input *Node, keys []*plan.Expr, s *strand, inTwoLevels bool) *Node {
	const cells = 1 << 13 // that are used, of a sketch's 65,536
	value := only(s.where, s.of)
	_, groups := estimate(input, keys...)
	_, pairs := estimate(input, append(slices.Clip(keys), s.of)...)
	if !inTwoLevels && !slices.ContainsFunc(s.aggregates, func(a plan.Aggregate) bool { return !a.Carried() }) {
		r.account(input, 1, 0, 0)
		r.cost += pairs * regroupCost / 2
		return input.group(keys, s.aggregates...)
	}
	values := r.group(input.again(), append(slices.Clip(keys), value), nil)
	if value.Type.Sketchable() && groups*cells < pairs &&
		!slices.ContainsFunc(s.aggregates, func(a plan.Aggregate) bool { return a.Function != "approx_count_distinct" }) {
		values, pairs = r.group(input, append(slices.Clip(keys), plan.Apply(plan.Sketch, bigint, value)), nil, aggregateOf("min", value.Type, value)), groups*cells
	}
	r.account(input, 1, pairs, 0)
	return values.group(values.refs()[:len(keys)], each.Of(s.aggregates, func(a plan.Aggregate) plan.Aggregate {
		a.Where = nil
		if a = a.Map(func(e *plan.Expr) *plan.Expr { return map[bool]*plan.Expr{false: e, true: values.last()}[e.Same(s.of)] }); s.where != nil {
			a.Where = plan.Test(plan.Not, isNull(values.last()))
			if a.NeedsOrder() && a.Type.Kind != plan.Varchar {
				refuse("%s with DISTINCT and FILTER keeps NULLs, which cannot be told from the rows that are filtered out", a.Function)
			}
		}
		return a
	})...)
}

// modes counts each value. As in DuckDB, the one that comes first wins a tie.
func (r *rewriter) modes(input *Node, keys []*plan.Expr, s *strand) *Node {
	value := only(s.where, s.of)
	_, pairs := estimate(input, append(slices.Clip(keys), s.of)...)
	r.account(input, 1, pairs, regroupCost)
	states := []plan.Aggregate{aggregateOf("count", bigint, value)}
	if numbered := input.numbered(); numbered != nil {
		input, states = numbered, append(states, aggregateOf("min", bigint, numbered.last()))
	}
	counts := r.group(input, append(slices.Clip(keys), value), nil, states...)
	columns := counts.refs()[len(keys):]
	mode := aggregateOf("first", value.Type, columns[0])
	mode.Order = []plan.SortKey{{Expr: columns[1], Descending: true}, {Expr: columns[2%len(columns)]}}
	return counts.group(counts.refs()[:len(keys)], slices.Repeat([]plan.Aggregate{mode}, len(s.aggregates))...)
}
