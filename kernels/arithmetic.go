package kernels

import (
	"fmt"
	"math"
	"math/big"
	"strings"

	"github.com/ducksplit/ducksplit/internal/plan"
)

// Exact arithmetic is done in the least C++ type that holds every result the operands' bounds
// allow. It is checked only against those limits of its SQL type that the bounds reach.

// exact computes v with the function of numbers.h that has this name, or with its checked form.
func (g *generator) exact(e *plan.Expr, v value, function, message string, a, b value) value {
	v.ctype = integerType(v.bounds, a.bounds, b.bounds)
	if v.bounds.Bits() > 128 {
		g.checked(e, &v, fmt.Sprintf("checked_%s(%s, %s)", function, a.code, b.code), message)
		v.bounds = v.bounds.Clamp(plan.Type{Kind: plan.Int128})
	} else {
		v.code = g.let(v.ctype, fmt.Sprintf("%s<%s>(%s, %s)", function, v.ctype, a.code, b.code))
		if by := b.bounds.Min; function == "multiply" && by.Sign() > 0 && b.code == integerText(by) {
			g.multiples[v.code] = multiple{a, by}
		}
	}
	return g.fit(e, v, message)
}

// checked computes v from a call that returns a Checked.
func (g *generator) checked(e *plan.Expr, v *value, call, message string) {
	result := g.let("auto", call)
	v.code = g.let(v.ctype, result+".value")
	g.check(e, v, result+".bad", message)
}

// fit checks an integer against the limits of the expression's type.
func (g *generator) fit(e *plan.Expr, v value, message string) value {
	least, greatest := e.Type.Limits()
	var outside []string
	if v.bounds.Min.Cmp(least) < 0 {
		outside = append(outside, fmt.Sprintf("(%s < %s)", v.code, integerText(least)))
	}
	if v.bounds.Max.Cmp(greatest) > 0 {
		outside = append(outside, fmt.Sprintf("(%s > %s)", v.code, integerText(greatest)))
	}
	if len(outside) > 0 {
		g.check(e, &v, strings.Join(outside, " | "), message)
	}
	v.bounds = v.bounds.Clamp(e.Type)
	if ctype := cType(e.Type, v.bounds); ctype != v.ctype {
		v.code, v.ctype = g.let(ctype, v.as(ctype)), ctype
	}
	return v
}

// computed completes v with code that cannot fail.
func (g *generator) computed(e *plan.Expr, v value, code string) value {
	v.ctype = cType(e.Type, v.bounds)
	v.code = g.let(v.ctype, code)
	return v
}

func overflow(operation string, t plan.Type) string {
	return fmt.Sprintf("Out of Range Error: overflow in %s of %s", operation, t)
}

func integer(n *big.Int) value {
	bounds := plan.Bounds{Min: n, Max: n}
	return value{code: integerText(n), ctype: integerType(bounds), bounds: bounds}
}

func arithmetic(function, operation string) func(*generator, *plan.Expr, []value) value {
	return func(g *generator, e *plan.Expr, args []value) value {
		v, a, b := g.strict(e, args), args[0], args[1]
		switch {
		case e.Type.Floating():
			return g.computed(e, v, a.code+" "+string(e.Op)+" "+b.code)
		case e.Type.Kind == plan.Date && !v.bounds.Finite(e.Type):
			if e.Args[0].Type.Kind != plan.Date {
				a, b = b, a
			}
			v.ctype = "i32"
			v.bounds.Min, v.bounds.Max = e.Type.Limits()
			g.checked(e, &v, fmt.Sprintf("add_days(%s, %si64(%s))", a.code, e.Op, b.code), "Out of Range Error: date out of range")
			return v
		}
		return g.exact(e, v, function, overflow(operation, e.Type), a, b)
	}
}

func negation(g *generator, e *plan.Expr, args []value) value {
	v := g.strict(e, args)
	if e.Type.Floating() {
		return g.computed(e, v, "-"+args[0].code)
	}
	return g.exact(e, v, "subtract", overflow("negation", e.Type), integer(new(big.Int)), args[0])
}

func division(function string) func(*generator, *plan.Expr, []value) value {
	return func(g *generator, e *plan.Expr, args []value) value {
		v, a, b := g.strict(e, args), args[0], args[1]
		if e.Op == plan.Quotient && e.Type.Floating() || e.Type.Exact() && b.bounds.Holds(0) {
			g.check(e, &v, b.code+" == 0", "Invalid Input Error: division by zero")
		}
		switch {
		case e.Type.Floating() && e.Op == plan.Remainder:
			return g.computed(e, v, fmt.Sprintf("float_remainder(%s, %s)", a.code, b.code))
		case e.Type.Floating():
			return g.computed(e, v, a.code+" / "+b.code)
		}
		if least, _ := e.Type.Limits(); e.Type.Kind != plan.Decimal && a.bounds.Min.Cmp(least) == 0 && b.bounds.Holds(-1) {
			g.check(e, &v, fmt.Sprintf("(%s == %s) & (%s == -1)", a.code, integerText(least), b.code), overflow("division", e.Type))
		}
		v.bounds = v.bounds.Clamp(e.Type)
		return g.exact(e, v, function, "", a, b)
	}
}

func conversion(g *generator, e *plan.Expr, args []value) value {
	v, x, from, to := g.strict(e, args), args[0], e.Args[0].Type, e.Type
	message := fmt.Sprintf("Conversion Error: a value of type %s is out of range for %s", from, to)
	switch {
	case to.Kind == plan.Boolean:
		return g.computed(e, v, x.code+" != 0")
	case from.Kind == plan.Double && to.Kind == plan.Float:
		v.ctype = "f32"
		g.checked(e, &v, "narrow_float("+x.code+")", message)
	case to.Floating():
		return g.computed(e, v, toFloat(x, from, cType(to, v.bounds)))
	case from.Floating():
		v.ctype = cType(to, v.bounds)
		g.checked(e, &v, fromFloat(x, to, v.ctype), message)
	case to.Scale > from.Scale:
		return g.exact(e, v, "multiply", message, x, integer(plan.Pow10(to.Scale-from.Scale)))
	case to.Scale < from.Scale:
		// Rounding adds one to the magnitude.
		roomy := plan.Bounds{Min: new(big.Int).Sub(x.bounds.Min, big.NewInt(1)), Max: new(big.Int).Add(x.bounds.Max, big.NewInt(1))}
		return g.exact(e, v, "drop_digits", message, value{code: x.code, bounds: roomy}, integer(plan.Pow10(from.Scale-to.Scale)))
	default:
		v.code, v.ctype = x.code, x.ctype
		return g.fit(e, v, message)
	}
	return v
}

func toFloat(x value, from plan.Type, ctype string) string {
	exactBits, exactDigits := 53, 22 // of the integers and the powers of ten that the type holds
	if ctype == "f32" {
		exactBits, exactDigits = 24, 10
	}
	small := from.Floating() || x.bounds.Bits() <= exactBits+1
	switch {
	case from.Scale > exactDigits:
		return fmt.Sprintf("nearest_ratio<%s>(%s, %s)", ctype, x.code, integerText(plan.Pow10(from.Scale)))
	case from.Scale > 0 && small:
		return fmt.Sprintf("%s / %s(1e%d)", x.as(ctype), ctype, from.Scale)
	case from.Scale > 0:
		return fmt.Sprintf("decimal_to_float<%s>(%s, %s, 1e%d)", ctype, x.code, integerText(plan.Pow10(from.Scale)), from.Scale)
	case from.Size() == 16 && (!small || x.ctype == "i128"):
		return "hugeint_to_double(" + x.code + ")"
	case x.ctype == "i128":
		return ctype + "(" + x.as("u64") + ")"
	}
	return x.as(ctype)
}

// fromFloat rounds halves away from zero for a decimal, and to even for an integer.
func fromFloat(x value, to plan.Type, ctype string) string {
	if to.Kind == plan.Decimal {
		return fmt.Sprintf("whole_between<%s>(round_away(f64(%s) * 1e%d), -1e%d, 1e%[4]d)", ctype, x.code, to.Scale, to.Precision)
	}
	least, greatest := to.Limits()
	above, _ := least.Float64()
	below, _ := new(big.Int).Add(greatest, big.NewInt(1)).Float64()
	if to.Kind != plan.Int128 { // DuckDB converts no float to the least HUGEINT
		above = min(above-1, math.Nextafter(above, math.Inf(-1)))
	}
	return fmt.Sprintf("whole_between<%s>(round_to_even(%s), %x, %x)", ctype, x.code, above, below)
}
