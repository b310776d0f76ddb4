package plan

import (
	"slices"

	"github.com/ducksplit/ducksplit/mergerule"
)

// Leaders says which merged groups decide a result: the first Count in an order. Its terms are in the
// keys, the states and the DISTINCT aggregates of the partial.
type Leaders struct {
	Order []SortKey
	Count int64
}

// Leaders returns false unless the query has a LIMIT, and the groups beyond it can neither change the
// result nor make it an error.
func (q *Query) Leaders() (Leaders, bool) {
	groups, partial := q.Groups(), q.Partial()
	if groups == nil || len(groups.Keys) == 0 || len(groups.Having)+len(groups.Qualify)+len(groups.Sets) > 0 ||
		q.Limit <= 0 || q.Limit+q.Offset < 0 || slices.ContainsFunc(partial.States, State.mayFail) {
		return Leaders{}, false
	}
	computed := func(e *Expr) bool { return e.Op != ColumnRef && e.Op != Constant }
	if slices.ContainsFunc(q.Outputs, func(output Output) bool { return computed(output.Expr) }) ||
		slices.ContainsFunc(groups.Order, func(key SortKey) bool { return computed(key.Expr) }) {
		return Leaders{}, false
	}
	order := mapOrder(groups.Order, func(e *Expr) *Expr { return e.Inline(FromAggregates, partial.Aggregates) })
	for i, key := range groups.Keys { // which break ties
		ref := FromKeys.Ref(i, key.Type)
		if !slices.ContainsFunc(order, func(key SortKey) bool { return key.Expr.Same(ref) }) {
			order = append(order, SortKey{Expr: ref})
		}
	}
	return Leaders{order, q.Limit + q.Offset}, true
}

// mayFail reports whether a group's state, or an aggregate of it, may be out of range.
func (s State) mayFail() bool {
	return s.Kind == mergerule.Sum && s.Args[0].Type.Size() > 8 || s.Kind == Centre
}
