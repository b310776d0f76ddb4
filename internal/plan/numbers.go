package plan

import (
	"math"
	"math/big"
)

func absolute(e *Expr, args []term) term {
	x := args[0]
	switch {
	case e.Type.Floating():
		return native("without_sign", e.Type, x)
	case !e.Type.Numeric():
		return term{}
	}
	least := greater(new(big.Int), greater(x.Min, new(big.Int).Neg(x.Max)))
	size := choose(test(Less, x, fixed(0)), x.negated(), x)
	return size.assume(whole, Bounds{Min: least, Max: x.magnitude()}).fitting(e.Type, "abs")
}

func sign(e *Expr, args []term) term {
	if x := args[0]; x.expr.Type.Exact() {
		return test(Greater, x, fixed(0)).minus(test(Less, x, fixed(0)))
	}
	return native("sign_of", e.Type, args[0]).assume(e.Type, Between(-1, 1))
}

func pile(_ *Expr, args []term) term { return args[0].mod(fixedBig(args[1].expr.Value.Int)) }

// Sketchable reports whether Sketch takes the type.
func (t Type) Sketchable() bool {
	return t.Kind == Double || t.Exact() && (t.Size() == 4 || t.Size() == 8)
}

// sketch defines Sketch. DuckDB hashes the bits that it stores.
func sketch(e *Expr, args []term) term {
	x, function := args[0], "sketch_cell"
	if x.kind() == Double {
		function = "sketch_cell_of_float"
	} else if x.expr.Type.Size() == 4 {
		x = x.mod(fixed(1 << 32))
	}
	return native(function, e.Type, x).assume(e.Type, Between(0, 1<<16-1))
}

func magnitude(e *Expr, args []term) term {
	most := args[3].expr.Value.Int.Int64()
	return native("magnitude", e.Type, args...).assume(e.Type, Between(-most, most))
}

func squareRoot(e *Expr, args []term) term { return native("square_root", e.Type, args[0]) }

// exactPowers is the greatest power of ten that a DOUBLE holds, so that no library's pow differs.
const exactPowers = 22

// rounding defines a function that keeps a constant number of digits after the point, or none. It
// takes the way to divide an exact number, and the kernels' function for a DOUBLE.
func rounding(divide func(x, power term) term, floating string) definer {
	return func(e *Expr, args []term) term {
		x, digits := args[0], 0
		if len(args) > 1 {
			given, ok := args[1].constant()
			if !ok || given.Int.CmpAbs(big.NewInt(exactPowers)) > 0 {
				return term{}
			}
			digits = int(given.Int.Int64())
		}
		switch dropped := x.expr.Type.Scale - digits; {
		case e.Type.Floating() && len(args) == 1:
			return native(floating, e.Type, x)
		case e.Type.Floating():
			unit := map[bool]string{false: "_fraction", true: "_tens"}[digits < 0]
			return native(floating+unit, e.Type, x, literal(double, Value{Float: math.Pow10(max(digits, -digits))}))
		case dropped <= 0:
			return x
		case dropped > 18 && e.Type.Kind != Decimal, digits < 0 && e.Type.Kind == Decimal && dropped >= x.expr.Type.Precision:
			return term{} // DuckDB gives 0 without a look at the number, for a decimal even if it is NULL
		default:
			return divide(x, fixedBig(Pow10(dropped))).times(fixedBig(Pow10(max(0, -digits)))).fitting(e.Type, e.Name)
		}
	}
}

// classify defines a test of a FLOAT or a DOUBLE, and perhaps of a date or a timestamp.
func classify(floating string, temporal func(term) term) definer {
	return func(_ *Expr, args []term) term {
		switch t := args[0].expr.Type; {
		case t.Floating():
			return native(floating, boolean, args[0])
		case t.Infinity() != 0 && temporal != nil:
			return temporal(args[0])
		}
		return term{}
	}
}

// extreme defines least or greatest, which pass over NULLs and prefer the first of equals.
func extreme(beats Op) definer {
	return func(e *Expr, args []term) term {
		if e.Type.Textual() { // a key of text must show which column it comes from
			return term{}
		}
		winner := best(beats, e.Type, args)
		winner.skipsNulls = true
		return winner
	}
}

func best(beats Op, t Type, args []term) term {
	if len(args) == 1 {
		return args[0]
	}
	a, b := best(beats, t, args[:len(args)/2]), best(beats, t, args[len(args)/2:])
	winner := apply(Case, t, test(beats, b, a), b, a)
	if a.Nullable {
		winner = apply(Coalesce, t, winner, b)
	}
	for _, x := range []term{a, b} {
		switch {
		case !t.Exact() || x.Nullable:
		case beats == Less:
			winner = winner.assume(t, Bounds{Min: winner.Min, Max: x.Max})
		default:
			winner = winner.assume(t, Bounds{Min: x.Min, Max: winner.Max})
		}
	}
	return winner
}
