package plan

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit/internal/each"
)

var tinyint = Type{Kind: Int8}

func call(name string, t Type, args ...*Expr) *Expr {
	return &Expr{Op: Call, Name: name, Type: t, Args: args}
}

// outcome is what SQL makes of an expression for one row.
type outcome struct {
	n            int64
	null, failed bool
}

func truth(holds bool) outcome {
	if holds {
		return outcome{n: 1}
	}
	return outcome{}
}

// evaluate is the reference for small integers. Every operand is evaluated, so it fails wherever any
// order of evaluation could.
func evaluate(e *Expr, row []outcome) outcome {
	args := each.Of(e.Args, func(arg *Expr) outcome { return evaluate(arg, row) })
	null := slices.Contains(args, outcome{null: true})
	switch {
	case slices.Contains(args, outcome{failed: true}):
		return outcome{failed: true}
	case e.Op == ColumnRef:
		return row[e.Ref.Column]
	case e.Op == Constant && e.Value.Null:
		return outcome{null: true}
	case e.Op == Constant:
		return outcome{n: e.Value.Int.Int64()}
	case e.Op == IsNull:
		return truth(null)
	case e.Op == And && slices.Contains(args, truth(false)):
		return truth(false)
	case (e.Op == Or && slices.Contains(args, truth(true))) || (e.Op == In && !args[0].null && slices.Contains(args[1:], args[0])):
		return truth(true)
	case e.Op == Case && args[0] == truth(true), e.Op == Coalesce && args[0].null:
		return args[1]
	case e.Op == Case:
		return args[2]
	case e.Op == Coalesce:
		return args[0]
	case null:
		return outcome{null: true}
	}
	return evaluateStrict(e.Op, args[0].n, args[len(args)-1].n)
}

func evaluateStrict(op Op, a, b int64) outcome {
	var n int64
	switch op {
	case Add:
		n = a + b
	case Subtract:
		n = a - b
	case Multiply:
		n = a * b
	case Negate:
		n = -a
	case Quotient, Remainder:
		if b == 0 || a == -128 && b == -1 {
			return outcome{failed: true}
		}
		if n = a / b; op == Remainder {
			n = a % b
		}
	default:
		return truth(op == Less && a < b || op == LessEqual && a <= b || op == Equal && a == b || op == NotEqual && a != b ||
			op == GreaterEqual && a >= b || op == Greater && a > b || op == Not && a == 0 || op == And)
	}
	if n < -128 || n > 127 {
		return outcome{failed: true}
	}
	return outcome{n: n}
}

type randomExprs struct{ *rand.Rand }

func (r randomExprs) op(ops ...Op) Op { return ops[r.IntN(len(ops))] }

func (r randomExprs) number(depth int) *Expr {
	switch choice := r.IntN(10); {
	case depth == 0 && choice == 0:
		return null(tinyint)
	case depth == 0 && choice < 4:
		return number(r.Int64N(11)-5, tinyint)
	case depth == 0:
		return FromScan.Ref(r.IntN(2), tinyint)
	case choice == 0:
		return Apply(Negate, tinyint, r.number(depth-1))
	case choice == 1:
		return Apply(Case, tinyint, r.condition(depth-1), r.number(depth-1), r.number(0))
	}
	return Apply(r.op(Add, Subtract, Multiply, Quotient, Remainder, Coalesce), tinyint, r.number(depth-1), r.number(r.IntN(depth)))
}

func (r randomExprs) condition(depth int) *Expr {
	switch choice := r.IntN(8); {
	case choice == 0:
		return Test(IsNull, r.number(depth))
	case choice == 1:
		return Test(In, r.number(depth), r.number(0), r.number(0))
	case depth > 0 && choice == 2:
		return Test(Not, r.condition(depth-1))
	case depth > 0 && choice < 5:
		return Test(r.op(And, Or), r.condition(depth-1), r.condition(depth-1))
	}
	return Test(r.op(Less, LessEqual, Equal, NotEqual, GreaterEqual, Greater), r.number(depth), r.number(0))
}

// column returns a few neighbouring values, near zero or at a limit of the type, with their bounds.
func (r randomExprs) column() (b Bounds, values []outcome) {
	least := []int64{-128, 123, r.Int64N(13) - 8, r.Int64N(13) - 8}[r.IntN(4)]
	greatest := least + r.Int64N(5)
	for n := least; n <= greatest; n++ {
		values = append(values, outcome{n: n})
	}
	b = Between(least, greatest)
	if b.Nullable = r.IntN(3) == 0; b.Nullable {
		values = append(values, outcome{null: true})
	}
	return b, values
}

func TestBoundsHoldForEveryRow(t *testing.T) {
	r, rejections := randomExprs{rand.New(rand.NewPCG(1, 2))}, 0
	q := Query{Scan: Scan{[]Column{{"x", tinyint}, {"y", tinyint}}}}
	for i := range 10_000 {
		e := r.number(r.IntN(4))
		if i%2 == 0 {
			e = r.condition(r.IntN(3))
		}
		xBounds, xs := r.column()
		yBounds, ys := r.column()
		inputs := []Bounds{xBounds, yBounds}
		bounds, rejects := e.Bounds(columns(inputs...)), e.Type == boolean && e.Rejects(columns(inputs...))
		if rejects {
			rejections++
		}
		for _, x := range xs {
			for _, y := range ys {
				got := evaluate(e, []outcome{x, y})
				if rejects && (got.failed || got == truth(true)) || got.null && !bounds.Nullable || !got.null && !got.failed && !bounds.Holds(got.n) {
					t.Fatalf("%s over %v has the bounds %v and rejects: %t, but for %+v and %+v it is %+v", q.describe(e), inputs, bounds, rejects, x, y, got)
				}
			}
		}
	}
	if rejections < 500 {
		t.Errorf("only %d of 5000 conditions were rejected", rejections)
	}
}

// Wider bounds would still be right, but would cost kernels wider types and more checks.
func TestBoundsOfArithmeticAreTight(t *testing.T) {
	r := randomExprs{rand.New(rand.NewPCG(3, 4))}
	for range 1000 {
		e := Apply(r.op(Add, Subtract, Multiply), tinyint, FromScan.Ref(0, tinyint), FromScan.Ref(1, tinyint))
		xBounds, xs := r.column()
		yBounds, ys := r.column()
		var values []int64
		overflows := false
		for _, x := range xs {
			for _, y := range ys {
				if got := evaluate(e, []outcome{x, y}); !got.null {
					values, overflows = append(values, got.n), overflows || got.failed
				}
			}
		}
		reach := e.Reach([]Bounds{xBounds, yBounds})
		if reach.Fits(tinyint) == overflows || !overflows && (reach.Min.Int64() != slices.Min(values) || reach.Max.Int64() != slices.Max(values)) {
			t.Fatalf("%v %s %v reaches %v, but gives %v and overflows: %t", xBounds, e.Op, yBounds, reach, values, overflows)
		}
	}
}

func TestBoundsOfDatePartsHoldForEveryDay(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for name, of := range map[string]func(time.Time) int{
		"year": time.Time.Year, "day": time.Time.Day, "dayofyear": time.Time.YearDay,
		"month":     func(day time.Time) int { return int(day.Month()) },
		"dayofweek": func(day time.Time) int { return int(day.Weekday()) },
		"week":      func(day time.Time) int { _, week := day.ISOWeek(); return week },
	} {
		for range 100 {
			first := r.Int64N(100_000) - 50_000
			last := first + r.Int64N(1<<r.IntN(10))
			bounds := call(name, bigint, FromScan.Ref(0, Type{Kind: Date})).Bounds(columns(Between(first, last)))
			if bounds.Nullable || bounds.Width().BitLen() > 9 {
				t.Fatalf("%s of days %d to %d has the loose bounds %v", name, first, last, bounds)
			}
			for day := first; day <= last; day++ {
				if n := of(time.Unix(day*secondsPerDay, 0).UTC()); !bounds.Holds(int64(n)) {
					t.Fatalf("%s of days %d to %d has the bounds %v, without %d", name, first, last, bounds, n)
				}
			}
		}
	}
}

func TestBoundsOfACastCoverEveryRounding(t *testing.T) {
	e := FromScan.Ref(0, Type{Kind: Decimal, Precision: 4, Scale: 1}).As(integer)
	for tenths := int64(-30); tenths <= 30; tenths++ {
		bounds := e.Bounds(columns(Between(tenths, tenths)))
		if least, greatest := 10*bounds.Min.Int64(), 10*bounds.Max.Int64(); least > tenths || greatest < tenths || greatest-least > 10 {
			t.Errorf("%d tenths round to within %v", tenths, bounds)
		}
	}
}

func TestBitsAreTheLeastThatHoldTheBounds(t *testing.T) {
	for n := int64(-300); n <= 300; n++ {
		want := 1
		for n < -1<<(want-1) || n >= 1<<(want-1) {
			want++
		}
		if got := Between(min(n, 0), max(n, 0)).Bits(); got != want {
			t.Errorf("%d takes %d bits, not %d", n, want, got)
		}
	}
}

func columns(bounds ...Bounds) Inputs { return func(ref Ref) Bounds { return bounds[ref.Column] } }
