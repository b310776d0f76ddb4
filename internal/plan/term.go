package plan

import "math/big"

// term is a part of a definition, with what is known of it. Definitions look at that to leave out
// the cases that cannot arise.
type term struct {
	expr *Expr
	Bounds
	mayFail bool
	// skipsNulls, on the term that a definer returns, says that the function is not Strict.
	skipsNulls bool
}

func build(e Expr, args ...term) term {
	t, bounds := term{expr: &e}, make([]Bounds, len(args))
	for i, arg := range args {
		e.Args, bounds[i], t.mayFail = append(e.Args, arg.expr), arg.Bounds, t.mayFail || arg.mayFail
	}
	t.Bounds, t.mayFail = e.operatorReach(bounds).Clamp(e.Type), t.mayFail || e.operatorMayFail(bounds)
	return t
}

func apply(op Op, t Type, args ...term) term { return build(Expr{Op: op, Type: t}, args...) }
func test(op Op, args ...term) term          { return apply(op, boolean, args...) }
func literal(t Type, v Value) term           { return build(*Literal(t, v)) }
func fixedBig(n *big.Int) term               { return build(Expr{Op: Fixed, Type: whole, Value: Value{Int: n}}) }
func fixed(n int64) term                     { return fixedBig(big.NewInt(n)) }

func native(name string, t Type, args ...term) term {
	return build(Expr{Op: Native, Type: t, Name: name}, args...)
}

func (x term) kind() Kind { return x.expr.Type.Kind }

// constant returns the value of a constant that is not NULL.
func (x term) constant() (Value, bool) {
	return x.expr.Value, x.expr.known()
}

func (x term) is(n int64) bool {
	return x.expr.Op == Fixed && x.Min.IsInt64() && x.Min.Int64() == n
}

func (x term) plus(y term) term {
	switch {
	case x.is(0):
		return y
	case y.is(0):
		return x
	}
	return apply(Add, whole, x, y)
}

func (x term) minus(y term) term { return apply(Subtract, whole, x, y) }
func (x term) add(n int64) term  { return x.plus(fixed(n)) }
func (x term) negated() term     { return fixed(0).minus(x) }

// by multiplies or divides by a positive Fixed.
func (x term) by(op Op, n term) term {
	if x.is(0) || n.is(1) {
		return x
	}
	return apply(op, whole, x, n)
}

func (x term) times(n term) term { return x.by(Multiply, n) }
func (x term) floor(n term) term { return x.by(FloorQuotient, n) }
func (x term) mod(n term) term   { return apply(FloorRemainder, whole, x, n) }

// over divides towards zero.
func (x term) over(n term) term {
	if x.Min.Sign() >= 0 {
		return x.floor(n)
	}
	return x.by(Quotient, n)
}

func (x term) ceiling(n term) term { return x.negated().floor(n).negated() }

// nearest divides by a power of ten, rounding halves away from zero as a decimal's cast does.
func (x term) nearest(power term) term {
	if power.is(1) {
		return x
	}
	return apply(Cast, whole, x.assume(Type{Kind: Decimal, Precision: 39, Scale: len(power.Min.String()) - 1}, x.Bounds))
}

// assume gives the term an exact type, and bounds that its operators do not show.
func (x term) assume(t Type, b Bounds) term {
	b = x.narrowed(b.Min, b.Max).Clamp(t)
	return apply(Assume, t, x, fixedBig(b.Min), fixedBig(b.Max))
}

func (x term) as(t Type) term { return x.assume(t, x.Bounds) }

func (x term) outside(b Bounds) term {
	return test(Or, test(Less, x, fixedBig(b.Min)), test(Greater, x, fixedBig(b.Max)))
}

func (x term) unless(bad term, message string) term {
	if !bad.Holds(1) {
		return x
	}
	return build(Expr{Op: Guard, Type: x.expr.Type, Name: message}, x, bad)
}

// within fails where the term is outside some bounds.
func (x term) within(b Bounds, message string) term {
	if x.Within(b.Min, b.Max) {
		return x
	}
	return x.unless(x.outside(b), message).assume(whole, b)
}

func (x term) fitting(t Type, operation string) term {
	return x.within(t.Bounds(), "Out of Range Error: overflow in "+operation+" of "+t.String())
}

// choose is a CASE for a strict function, whose condition's NULL does not matter.
func choose(condition, then, otherwise term) term {
	switch {
	case !condition.Holds(1):
		return otherwise
	case otherwise.expr.Type.Exact():
		return apply(Case, whole, condition, then, otherwise)
	}
	return apply(Case, otherwise.expr.Type, condition, then, otherwise)
}

// nullIf makes the term NULL where a condition holds.
func (x term) nullIf(condition term) term {
	return choose(condition, literal(x.expr.Type, Value{Null: true}), x)
}
