package plan

import (
	"math/big"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
)

// Op says what an Expr computes. Operands are already cast as DuckDB's binder casts them.
type Op string

// The leaves.
const (
	ColumnRef Op = "column"   // Ref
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
	// Bucket is time_bucket of a timestamp, and of a constant width in microseconds.
	Bucket Op = "time_bucket"
	// Pile deals positions into a constant number of piles.
	Pile Op = "pile"
	// Sketch is the same for values that do the same to the state of approx_count_distinct.
	Sketch Op = "sketch"
	// Magnitude numbers a DOUBLE on a logarithmic scale, with its sign. The other operands are constants: how many of its
	// lowest bits to drop, what the rest are at number 0, and the greatest number.
	Magnitude Op = "magnitude"
)

// The operators that only Tabulate makes, and that DuckDB is never given.
const (
	// Local is the TIMESTAMP of an instant, given an offset and then each transition of a Zone with its offset.
	Local Op = "local time"
	// Steps is how many times a constant goes into a timestamp, rounded down.
	Steps Op = "steps"
)

// What a device may not be able to evaluate.
const (
	// Call is DuckDB's function Name. A device evaluates those that have a Definition.
	Call Op = "call"
	// Try is its operand, or NULL where that fails.
	Try Op = "TRY"
	// Average is the mean of an exact sum and a count, as DuckDB's own aggregate rounds it. Its third
	// operand is a NULL of the type that was added up.
	Average Op = "average"
	// Over is SQL whose value depends on other rows, such as a Window's. Its Name has {0}, {1} and on for the operands.
	Over Op = "OVER"
	// Opaque stands for something that a plan cannot express at all; Name says what.
	Opaque Op = "opaque"
)

// UnnestSQL is the Name of the one Over that makes more rows than it is given.
const UnnestSQL = "unnest({0})"

// Unnests reports whether the node is that one.
func (e *Expr) Unnests() bool { return e.Op == Over && e.Name == UnnestSQL }

// FusedMultiplyAdd is the Name of a Call that gives a × b + c with one rounding, as DuckDB interpolates a quantile. It is not to be given NULLs.
const FusedMultiplyAdd = "ducksplit_fma"

// Expr is a typed scalar expression. It is never changed once built, so trees may share nodes.
type Expr struct {
	Op    Op
	Type  Type
	Args  []*Expr
	Ref   Ref
	Value Value
	Name  string
}

// Literal returns a constant.
func Literal(t Type, v Value) *Expr { return &Expr{Op: Constant, Type: t, Value: v} }

// BigInt returns a constant BIGINT.
func BigInt(n int64) *Expr { return number(n, bigint) }

func null(t Type) *Expr            { return Literal(t, Value{Null: true}) }
func number(n int64, t Type) *Expr { return Literal(t, Value{Int: big.NewInt(n)}) }
func float(x float64) *Expr        { return Literal(double, Value{Float: x}) }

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

// Find returns the outermost node of the expression that matches, or nil.
func (e *Expr) Find(match func(*Expr) bool) (found *Expr) {
	e.Walk(func(node *Expr) bool {
		if found == nil && match(node) {
			found = node
		}
		return found == nil
	})
	return found
}

// Rewrite returns a copy in which each outermost node for which replace is not nil is replaced.
func (e *Expr) Rewrite(replace func(*Expr) *Expr) *Expr {
	if replaced := replace(e); replaced != nil {
		return replaced
	}
	rewritten := *e
	rewritten.Args = each.Of(e.Args, func(arg *Expr) *Expr { return arg.Rewrite(replace) })
	return &rewritten
}

// Same reports whether two expressions, either of which may be nil, are written alike.
func (e *Expr) Same(other *Expr) bool {
	if e == nil || other == nil || e == other {
		return e == other
	}
	return e.Op == other.Op && e.Type == other.Type && e.Ref == other.Ref &&
		e.Name == other.Name && e.Value.same(other.Value) &&
		slices.EqualFunc(e.Args, other.Args, (*Expr).Same)
}

// compares reports whether the node is a test of operands that have one type.
func (e *Expr) compares() bool {
	return slices.Contains([]Op{Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual, Distinct, In, IsNull}, e.Op)
}

// calls reports whether the node calls one of some functions with so many operands.
func (e *Expr) calls(arity int, names ...string) bool {
	return e.Op == Call && len(e.Args) == arity && slices.Contains(names, e.Name)
}

// known reports whether the node is a constant that is not NULL, and zero whether an exact one is 0.
func (e *Expr) known() bool { return e.Op == Constant && !e.Value.Null }
func (e *Expr) zero() bool  { return e.known() && e.Value.Int.Sign() == 0 }

// caseResults picks what belongs to the results out of what belongs to a CASE's operands.
func caseResults[T any](args []T) []T {
	results := []T{args[len(args)-1]}
	for i := 1; i < len(args); i += 2 {
		results = append(results, args[i])
	}
	return results
}
