package plan

import (
	"math/big"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
)

// Inputs gives the bounds of each column that an expression refers to.
type Inputs func(Ref) Bounds

// Bounds returns the bounds of the expression's values, given those of its inputs.
func (e *Expr) Bounds(inputs Inputs) Bounds {
	if e.Op == ColumnRef {
		return inputs(e.Ref)
	}
	return e.Reach(e.operandBounds(inputs)).Clamp(e.Type)
}

func (e *Expr) operandBounds(inputs Inputs) []Bounds {
	return each.Of(e.Args, func(arg *Expr) Bounds { return arg.Bounds(inputs) })
}

// Rejects reports whether the bounds of the inputs show that a condition is true of no row, and
// fails for none.
func (e *Expr) Rejects(inputs Inputs) bool {
	return !e.Bounds(inputs).Holds(1) && e.Find(func(node *Expr) bool { return node.mayFail(node.operandBounds(inputs)) }) == nil
}

// mayFail reports whether this node may fail for operands that do not.
func (e *Expr) mayFail(args []Bounds) bool {
	if d := e.Define(args); d != nil {
		return d.mayFail
	}
	return e.operatorMayFail(args)
}

func (e *Expr) operatorMayFail(args []Bounds) bool {
	switch e.Op {
	case Add, Subtract, Multiply, Negate, Cast:
		if !e.Type.Exact() {
			return e.Op == Cast && e.Type.Kind == Float
		}
		// Reach gives the type's own limits where it knows nothing.
		least, greatest := e.Type.Limits()
		reach := e.operatorReach(args)
		return reach.Min.Cmp(least) < 0 || reach.Max.Cmp(greatest) >= 0
	case Quotient, Remainder:
		return !e.Type.Exact() || args[1].Holds(0) || args[1].Holds(-1)
	}
	return e.Op == Guard || e.Op == Call
}

// Reach returns the bounds that this node's result would have, given its operands', if its type
// had no limits. Where they fit the type, the operation needs no overflow check.
func (e *Expr) Reach(args []Bounds) Bounds {
	if d := e.Define(args); d != nil {
		return d.bounds
	}
	return e.operatorReach(args)
}

func (e *Expr) operatorReach(args []Bounds) Bounds {
	var b Bounds
	if e.Type.Exact() {
		if reach := reaches[e.Op]; reach != nil {
			b = reach(e, args)
		}
		if b.Min == nil {
			b = e.Type.Bounds()
		}
	}
	b.Nullable = e.nullable(args)
	return b
}

func (e *Expr) nullable(args []Bounds) bool {
	nullable := func(b Bounds) bool { return b.Nullable }
	switch e.Op {
	case Constant:
		return e.Value.Null
	case IsNull, Distinct:
		return false
	case TryCast, Try, Call:
		return true
	case Case:
		return slices.ContainsFunc(caseResults(args), nullable)
	case Coalesce:
		return !slices.ContainsFunc(args, func(b Bounds) bool { return !b.Nullable })
	}
	return slices.ContainsFunc(args, nullable)
}

// reaches holds the interval arithmetic of the operators with an exact result. A missing entry,
// or a result without Min, stands for the limits of the type.
var reaches = map[Op]func(e *Expr, args []Bounds) Bounds{
	Constant: func(e *Expr, _ []Bounds) Bounds {
		if e.Value.Null {
			return Between(0, 0)
		}
		return Bounds{Min: e.Value.Int, Max: e.Value.Int}
	},
	Add:      corners((*big.Int).Add),
	Subtract: corners((*big.Int).Sub),
	Multiply: corners((*big.Int).Mul),
	Negate: func(_ *Expr, args []Bounds) Bounds {
		return Bounds{Min: new(big.Int).Neg(args[0].Max), Max: new(big.Int).Neg(args[0].Min)}
	},
	Quotient: func(e *Expr, args []Bounds) Bounds {
		if args[1].Min.Sign() > 0 {
			return corners((*big.Int).Quo)(e, args)
		}
		if args[0].Min.Sign() >= 0 && args[1].Min.Sign() == 0 {
			return Bounds{Min: new(big.Int), Max: args[0].Max}
		}
		return around(args[0].magnitude())
	},
	Remainder: func(_ *Expr, args []Bounds) Bounds {
		below := greater(new(big.Int).Sub(args[1].magnitude(), big.NewInt(1)), new(big.Int))
		b := around(lesser(args[0].magnitude(), below))
		if args[0].Min.Sign() >= 0 {
			b.Min = new(big.Int)
		}
		return b
	},
	Cast:     castReach,
	TryCast:  castReach,
	Case:     func(e *Expr, args []Bounds) Bounds { return anyOf(caseResults(e.Args), caseResults(args)) },
	Coalesce: func(e *Expr, args []Bounds) Bounds { return anyOf(e.Args, args) },

	Fixed:         func(e *Expr, _ []Bounds) Bounds { return Bounds{Min: e.Value.Int, Max: e.Value.Int} },
	FloorQuotient: corners((*big.Int).Div),
	FloorRemainder: func(e *Expr, args []Bounds) Bounds {
		if q := corners((*big.Int).Div)(e, args); q.Min.Cmp(q.Max) == 0 {
			return corners((*big.Int).Mod)(e, args)
		}
		return Bounds{Min: new(big.Int), Max: new(big.Int).Sub(args[1].Max, big.NewInt(1))}
	},
	Assume: func(_ *Expr, args []Bounds) Bounds { return args[0].narrowed(args[1].Min, args[2].Max) },
	Guard:  func(_ *Expr, args []Bounds) Bounds { return args[0] },

	Less:         comparison(true, false, false),
	LessEqual:    comparison(true, true, false),
	Equal:        comparison(false, true, false),
	NotEqual:     comparison(true, false, true),
	GreaterEqual: comparison(false, true, true),
	Greater:      comparison(false, false, true),
	In: func(e *Expr, args []Bounds) Bounds {
		equal := comparison(false, true, false)
		return outcomes(true, slices.ContainsFunc(args[1:], func(item Bounds) bool {
			return equal(e, []Bounds{args[0], item}).Holds(1)
		}))
	},
	IsNull: func(_ *Expr, args []Bounds) Bounds { return outcomes(true, args[0].Nullable) },
	Not:    func(_ *Expr, args []Bounds) Bounds { return outcomes(args[0].Holds(1), args[0].Holds(0)) },
	And: func(_ *Expr, args []Bounds) Bounds {
		return outcomes(true, !slices.ContainsFunc(args, func(b Bounds) bool { return !b.Holds(1) }))
	},
	Or: func(_ *Expr, args []Bounds) Bounds {
		return outcomes(true, slices.ContainsFunc(args, func(b Bounds) bool { return b.Holds(1) }))
	},
}

// corners suits an operation that is monotonic in each operand.
func corners(op func(z, x, y *big.Int) *big.Int) func(*Expr, []Bounds) Bounds {
	return func(e *Expr, args []Bounds) Bounds {
		if e.Type.Kind == Date && (!args[0].Finite(e.Type) || !args[1].Finite(e.Type)) {
			return Bounds{} // an infinite date stays as it is
		}
		var results []*big.Int
		for _, x := range []*big.Int{args[0].Min, args[0].Max} {
			results = append(results, op(new(big.Int), x, args[1].Min), op(new(big.Int), x, args[1].Max))
		}
		return Bounds{Min: slices.MinFunc(results, (*big.Int).Cmp), Max: slices.MaxFunc(results, (*big.Int).Cmp)}
	}
}

func comparison(ifLess, ifEqual, ifGreater bool) func(*Expr, []Bounds) Bounds {
	return func(_ *Expr, args []Bounds) Bounds {
		a, b := args[0], args[1]
		if a.Min == nil {
			return outcomes(true, true)
		}
		less, greater := a.Min.Cmp(b.Max) < 0, a.Max.Cmp(b.Min) > 0
		equal := a.Min.Cmp(b.Max) <= 0 && a.Max.Cmp(b.Min) >= 0
		return outcomes(less && !ifLess || equal && !ifEqual || greater && !ifGreater,
			less && ifLess || equal && ifEqual || greater && ifGreater)
	}
}

func outcomes(mayBeFalse, mayBeTrue bool) Bounds {
	switch {
	case !mayBeTrue:
		return Between(0, 0)
	case !mayBeFalse:
		return Between(1, 1)
	}
	return Between(0, 1)
}

func castReach(e *Expr, args []Bounds) Bounds {
	from, b := e.Args[0].Type, args[0]
	switch {
	case !from.Exact() || !from.Numeric() || e.Type.Kind == Boolean:
		return Bounds{}
	case e.Type.Scale < from.Scale: // rounded outwards, which covers every way of rounding
		by := Pow10(from.Scale - e.Type.Scale)
		least, greatest := new(big.Int).Div(b.Min, by), new(big.Int).Neg(b.Max)
		return Bounds{Min: least, Max: greatest.Neg(greatest.Div(greatest, by))}
	}
	return b.Scaled(Pow10(e.Type.Scale - from.Scale))
}

// anyOf returns the bounds of a choice among results, to which a NULL adds nothing.
func anyOf(results []*Expr, all []Bounds) (some Bounds) {
	for i, result := range results {
		if !result.Value.Null {
			some = some.Union(all[i])
		}
	}
	if some.Min == nil {
		return all[0]
	}
	return some
}
