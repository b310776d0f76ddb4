package plan

import (
	"fmt"
	"math"
	"math/big"
	"slices"
)

// Op says what an Expr computes. Operands are already cast as DuckDB's binder casts them.
type Op string

// The leaves.
const (
	ColumnRef Op = "column"   // input number Index
	Constant  Op = "constant" // Value
)

// The operators that a device evaluates. The text of each is its name in SQL.
const (
	Add          Op = "+"
	Subtract     Op = "-"
	Multiply     Op = "*"
	Divide       Op = "/"
	Quotient     Op = "//"
	Remainder    Op = "%"
	Negate       Op = "negation"
	Equal        Op = "="
	NotEqual     Op = "<>"
	Less         Op = "<"
	LessEqual    Op = "<="
	Greater      Op = ">"
	GreaterEqual Op = ">="
	Distinct     Op = "IS DISTINCT FROM"
	And          Op = "AND"
	Or           Op = "OR"
	Not          Op = "NOT"
	IsNull       Op = "IS NULL"
	In           Op = "IN"   // the value, then the list
	Case         Op = "CASE" // pairs of condition and result, then the ELSE result
	Coalesce     Op = "COALESCE"
	Cast         Op = "CAST"
	TryCast      Op = "TRY_CAST"
	// Shift adds an interval, given as months, days and microseconds, to a DATE or a TIMESTAMP.
	Shift Op = "+ INTERVAL"
	// Elapsed is the microseconds by which one TIMESTAMP is later than another.
	Elapsed Op = "microseconds since"
)

// What a device may not be able to evaluate.
const (
	// Call is DuckDB's function Name. A device evaluates those that have a Definition.
	Call Op = "call"
	// Try is its operand, or NULL where that fails.
	Try Op = "TRY"
	// Opaque stands for something that a plan cannot express at all; Name says what.
	Opaque Op = "opaque"
)

// Expr is a typed scalar expression. It is never changed once built, so trees may share parts.
type Expr struct {
	Op    Op
	Type  Type
	Args  []*Expr
	Index int
	Value Value
	Name  string
}

// Value is a constant. Its type says which field holds it.
type Value struct {
	Null  bool
	Int   *big.Int // exact types
	Float float64  // FLOAT and DOUBLE
	Text  string   // VARCHAR and BLOB
	Span  Span     // INTERVAL
}

// Span is an INTERVAL, whose three parts are added to a time in this order.
type Span struct{ Months, Days, Micros int64 }

// Ref returns a reference to input number index.
func Ref(index int, t Type) *Expr { return &Expr{Op: ColumnRef, Type: t, Index: index} }

// Apply returns an operator's expression.
func Apply(op Op, t Type, args ...*Expr) *Expr { return &Expr{Op: op, Type: t, Args: args} }

// Test returns an operator's expression of type BOOLEAN.
func Test(op Op, args ...*Expr) *Expr { return Apply(op, Type{Kind: Boolean}, args...) }

// As returns the expression cast to t, or itself if it has that type.
func (e *Expr) As(t Type) *Expr {
	if e.Type == t {
		return e
	}
	return Apply(Cast, t, e)
}

// Walk visits the expression and, wherever visit returns true, its operands.
func (e *Expr) Walk(visit func(*Expr) bool) {
	if visit(e) {
		for _, arg := range e.Args {
			arg.Walk(visit)
		}
	}
}

// Find returns the outermost part of the expression that matches, or nil.
func (e *Expr) Find(match func(*Expr) bool) (found *Expr) {
	e.Walk(func(part *Expr) bool {
		if found == nil && match(part) {
			found = part
		}
		return found == nil
	})
	return found
}

// Rewrite returns a copy in which each outermost part for which replace is not nil is replaced.
func (e *Expr) Rewrite(replace func(*Expr) *Expr) *Expr {
	if replaced := replace(e); replaced != nil {
		return replaced
	}
	rewritten := *e
	rewritten.Args = make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		rewritten.Args[i] = arg.Rewrite(replace)
	}
	return &rewritten
}

// Same reports whether two expressions, either of which may be nil, are written alike.
func (e *Expr) Same(other *Expr) bool {
	if e == nil || other == nil || e == other {
		return e == other
	}
	return e.Op == other.Op && e.Type == other.Type && e.Index == other.Index &&
		e.Name == other.Name && e.Value.same(other.Value) &&
		slices.EqualFunc(e.Args, other.Args, (*Expr).Same)
}

func (v Value) same(other Value) bool {
	if (v.Int == nil) != (other.Int == nil) || v.Int != nil && v.Int.Cmp(other.Int) != 0 {
		return false
	}
	return v.Null == other.Null && v.Text == other.Text && v.Span == other.Span &&
		math.Float64bits(v.Float) == math.Float64bits(other.Float)
}

// obstacle names what keeps a device from evaluating this node, or is empty.
func (e *Expr) obstacle() string {
	switch {
	case e.Op == Opaque:
		return e.Name
	case e.defined():
	case e.Op == Call:
		return fmt.Sprintf("the function %s", e.Name)
	case e.Op == Try:
		return "TRY"
	case !e.Type.Portable():
		return fmt.Sprintf("a value of type %s", e.Type)
	case e.Op == Cast || e.Op == TryCast:
		if from := e.Args[0].Type; !from.Numeric() || !e.Type.Numeric() {
			return fmt.Sprintf("a cast from %s to %s", from, e.Type)
		}
	case !e.aligned():
		return fmt.Sprintf("%s on values of unlike types", e.Op)
	}
	return ""
}

// compares reports whether the node is a test of operands that have one type.
func (e *Expr) compares() bool {
	return slices.Contains([]Op{Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual, Distinct, In, IsNull}, e.Op)
}

// aligned reports whether the operands are in the units that the operator takes for granted, as
// DuckDB's binder leaves them.
func (e *Expr) aligned() bool {
	operands, unit := e.Args, e.Type
	switch {
	case e.Op == Multiply:
		unit.Scale -= e.Args[0].Type.Scale
		operands = e.Args[1:]
	case e.Op == Case:
		operands = caseResults(e.Args)
	case e.compares():
		unit = e.Args[0].Type
	}
	counts := func(t Type) bool { return t.Exact() && t.Numeric() || t.Kind == Date }
	return !slices.ContainsFunc(operands, func(arg *Expr) bool {
		t := arg.Type
		return t.Scale != unit.Scale || t.Kind != unit.Kind && (!counts(t) || !counts(unit))
	})
}
