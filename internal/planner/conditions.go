package planner

import (
	"math/big"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// This file rewrites conditions, for which NULL is as good as false.

var (
	always = truth(true)
	never  = truth(false)
)

func truth(value bool) *plan.Expr {
	return plan.Literal(plan.Type{Kind: plan.Boolean}, plan.Value{Int: big.NewInt(map[bool]int64{true: 1}[value])})
}

// conjuncts returns conditions that all hold where some others all do, each as small as can be.
func conjuncts(conditions ...*plan.Expr) []*plan.Expr {
	return operands(plan.And, holds(plan.Test(plan.And, conditions...), true))
}

// operands returns those of an AND or an OR, which any other condition is the only one of.
func operands(op plan.Op, e *plan.Expr) []*plan.Expr {
	switch {
	case e.Op == op:
		return e.Args
	case e == always && op == plan.And, e == never && op == plan.Or:
		return nil
	}
	return []*plan.Expr{e}
}

// junction returns the AND or the OR of conditions that holds has made.
func junction(op plan.Op, conditions []*plan.Expr) *plan.Expr {
	neutral, decisive := always, never
	if op == plan.Or {
		neutral, decisive = never, always
	}
	var all []*plan.Expr
	for _, condition := range conditions {
		all = append(all, operands(op, condition)...)
	}
	switch {
	case slices.Contains(all, decisive):
		return decisive
	case len(all) == 0:
		return neutral
	case len(all) == 1:
		return all[0]
	}
	return plan.Test(op, all...)
}

// holds returns a condition that holds where an expression has a value. Its NOTs are below its ANDs and ORs.
func holds(e *plan.Expr, value bool) *plan.Expr {
	switch {
	case e.Op == plan.Constant && !e.Value.Null && (e.Value.Int.Sign() != 0) == value:
		return always
	case e.Op == plan.Constant:
		return never
	case e.Op == plan.Not:
		return holds(e.Args[0], !value)
	case e.Op == plan.And || e.Op == plan.Or:
		parts := each.Of(e.Args, func(arg *plan.Expr) *plan.Expr { return holds(arg, value) })
		if (e.Op == plan.And) == value {
			return junction(plan.And, parts)
		}
		return factored(junction(plan.Or, parts))
	case !value:
		return plan.Test(plan.Not, e)
	}
	return e
}

// factored takes out of an OR what all its alternatives have, such as the equality of a join.
func factored(or *plan.Expr) *plan.Expr {
	if or.Op != plan.Or {
		return or
	}
	alternatives := each.Of(or.Args, func(e *plan.Expr) []*plan.Expr { return operands(plan.And, e) })
	common := slices.DeleteFunc(slices.Clone(alternatives[0]), func(e *plan.Expr) bool {
		return slices.ContainsFunc(alternatives, func(other []*plan.Expr) bool { return !slices.ContainsFunc(other, e.Same) })
	})
	if len(common) == 0 {
		return or
	}
	rest := each.Of(alternatives, func(terms []*plan.Expr) *plan.Expr {
		return junction(plan.And, slices.DeleteFunc(slices.Clone(terms), func(e *plan.Expr) bool { return slices.ContainsFunc(common, e.Same) }))
	})
	return junction(plan.And, append(common, junction(plan.Or, rest)))
}

// onlyOf reports whether an expression refers to a relation, and to no other.
func onlyOf(r *relation, e *plan.Expr) bool {
	refs := plan.Refs(e)
	return len(refs) > 0 && !slices.ContainsFunc(refs, func(ref plan.Ref) bool { return ref.From != plan.FromJoins || ref.Join != r.number })
}

func refersTo(r *relation, e *plan.Expr) bool {
	return slices.ContainsFunc(plan.Refs(e), func(ref plan.Ref) bool { return ref.Joined() && ref.Join == r.number })
}

// implied returns what follows for single relations from the block's ORs over several.
func (b *block) implied() (conditions []*plan.Expr) {
	for _, or := range b.conditions {
		for _, r := range b.relations {
			if or.Op != plan.Or || onlyOf(r, or) {
				continue
			}
			own := junction(plan.Or, each.Of(or.Args, func(alternative *plan.Expr) *plan.Expr {
				return junction(plan.And, slices.DeleteFunc(slices.Clone(operands(plan.And, alternative)), func(e *plan.Expr) bool { return !onlyOf(r, e) }))
			}))
			conditions = append(conditions, operands(plan.And, own)...)
		}
	}
	return conditions
}

// equality is a condition by which one side can be looked up, given the other.
type equality struct {
	sides      [2]*plan.Expr
	nullsMatch bool
}

func asEquality(e *plan.Expr) (equality, bool) {
	nullsMatch := e.Op == plan.Not && e.Args[0].Op == plan.Distinct
	if nullsMatch {
		e = e.Args[0]
	} else if e.Op != plan.Equal {
		return equality{}, false
	}
	return equality{[2]*plan.Expr(e.Args), nullsMatch}, e.Args[0].Type == e.Args[1].Type && e.Args[0].Type.Portable()
}

func (e equality) condition() *plan.Expr {
	if e.nullsMatch {
		return plan.Test(plan.Not, plan.Test(plan.Distinct, e.sides[:]...))
	}
	return plan.Test(plan.Equal, e.sides[:]...)
}

// keysInto parts a join's conditions into the equalities whose second side is the relation's, and whose first is not, those
// on the relation alone, and the rest.
func keysInto(r *relation, on []*plan.Expr) (keys []equality, own, rest []*plan.Expr) {
	for _, condition := range on {
		key, equates := asEquality(condition)
		if equates && refersTo(r, key.sides[0]) {
			slices.Reverse(key.sides[:])
		}
		switch {
		case onlyOf(r, condition):
			own = append(own, condition)
		case equates && onlyOf(r, key.sides[1]) && !refersTo(r, key.sides[0]):
			keys = append(keys, key)
		default:
			rest = append(rest, condition)
		}
	}
	return keys, own, rest
}
