package kernels

import (
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// operator computes one node of an expression.
func (g *generator) operator(e *plan.Expr) value {
	switch e.Op {
	case plan.ColumnRef:
		return g.column(e)
	case plan.Constant:
		return g.constant(e)
	case plan.Fixed:
		return integer(e.Value.Int)
	case plan.In:
		return g.in(e)
	case plan.Case:
		return g.choose(e)
	case plan.Coalesce:
		return g.coalesce(e)
	case plan.And, plan.Or:
		return g.junction(e.Op, each.Of(e.Args, g.eval))
	}
	args := each.Of(e.Args, g.eval)
	if d := e.Define(each.Of(args, func(v value) plan.Bounds { return v.bounds })); d != nil {
		return g.defined(d, args)
	}
	return operators[e.Op](g, e, args)
}

// operators holds the operators that evaluate all their operands as values.
var operators = map[plan.Op]func(g *generator, e *plan.Expr, args []value) value{
	plan.Add:          arithmetic("add", "addition"),
	plan.Subtract:     arithmetic("subtract", "subtraction"),
	plan.Multiply:     arithmetic("multiply", "multiplication"),
	plan.Negate:       negation,
	plan.Divide:       division("quotient"),
	plan.Quotient:     division("quotient"),
	plan.Remainder:    division("modulo"),
	plan.Cast:         conversion,
	plan.TryCast:      conversion,
	plan.Equal:        equality(""),
	plan.NotEqual:     equality("!"),
	plan.Less:         ordering("", 0, 1),
	plan.GreaterEqual: ordering("!", 0, 1),
	plan.Greater:      ordering("", 1, 0),
	plan.LessEqual:    ordering("!", 1, 0),
	plan.Distinct:     distinction,
	plan.Not: func(g *generator, _ *plan.Expr, args []value) value {
		return g.boolean("!"+args[0].code, args[0].null, args[0].fault)
	},
	plan.IsNull: func(g *generator, _ *plan.Expr, args []value) value {
		return g.boolean(args[0].isNull(), "", args[0].fault)
	},

	plan.FloorQuotient:  floorDivision,
	plan.FloorRemainder: floorDivision,
	plan.Assume:         assume,
	plan.Guard:          guard,
	plan.Native:         native,
}
