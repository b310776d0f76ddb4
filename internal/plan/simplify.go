package plan

import (
	"math/big"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/ducksplit/ducksplit/internal/each"
)

// Simplify returns an expression of the same values and errors that does without what no device
// holds, where it can: intervals become their integer fields, and the names of days and months a
// CASE. Constants must have been folded.
func (e *Expr) Simplify() *Expr {
	node := *e
	node.Args = each.Of(e.Args, (*Expr).Simplify)
	for _, rule := range []func(*Expr) *Expr{asShift, asElapsedTest, asElapsedSeconds, asWholeCast, asNames, asPrefixTest, asBucket} {
		if simpler := rule(&node); simpler != nil {
			return simpler
		}
	}
	return &node
}

// intervalFields holds an interval's months and days as INTEGER, and its microseconds as BIGINT.
type intervalFields [3]*Expr

func fieldsOf(s Span) *intervalFields {
	return &intervalFields{number(s.Months, integer), number(s.Days, integer), number(s.Micros, bigint)}
}

// intervalsOf holds the functions that make an interval of a count, with the interval for 1.
var intervalsOf = map[string]Span{
	"to_years": {Months: 12}, "to_quarters": {Months: 3}, "to_months": {Months: 1}, "to_weeks": {Days: 7}, "to_days": {Days: 1},
	"to_hours": {Micros: microsPerHour}, "to_minutes": {Micros: microsPerMinute}, "to_seconds": {Micros: microsPerSecond},
	"to_milliseconds": {Micros: 1000}, "to_microseconds": {Micros: 1},
}

// split returns the fields of an interval that is a constant or a multiple of one, or nil.
func (e *Expr) split() *intervalFields {
	switch {
	case e.known():
		return fieldsOf(e.Value.Span)
	case e.Op == Call && len(e.Args) == 1 && intervalsOf[e.Name] != Span{}:
		return multiple(intervalsOf[e.Name], e.Args[0])
	case e.calls(2, "*", "multiply"):
		for i, interval := range e.Args {
			if count := e.Args[1-i]; interval.known() && interval.Value.Span != (Span{}) && count.Type == bigint {
				return multiple(interval.Value.Span, count.As(integer))
			}
		}
	}
	return nil
}

func multiple(s Span, count *Expr) *intervalFields {
	p := fieldsOf(s)
	for i, field := range p {
		switch {
		case field.zero():
		case count.Type == double:
			p[i] = Apply(Multiply, double, count, float(float64(field.Value.Int.Int64()))).As(field.Type)
		default:
			p[i] = Apply(Multiply, field.Type, count.As(field.Type), field)
		}
	}
	return p
}

// asShift turns the sum or the difference of a time and an interval into a Shift.
func asShift(e *Expr) *Expr {
	backwards := e.calls(2, "-", "subtract")
	if !backwards && !e.calls(2, "+", "add") {
		return nil
	}
	from, interval := e.Args[0], e.Args[1]
	if from.Type.Kind == Interval {
		from, interval = interval, from
	}
	if !from.Type.temporal() || interval.Type.Kind != Interval {
		return nil
	}
	p := interval.split()
	if p == nil {
		return nil
	}
	for i, field := range p {
		if backwards && !field.zero() {
			p[i] = Apply(Negate, field.Type, field)
		}
	}
	return Apply(Shift, e.Type, from, p[0], p[1], p[2])
}

// length returns the microseconds by which an interval compares, if it is a difference of
// timestamps or a constant, or else nil.
func (e *Expr) length() *Expr {
	switch s := e.Value.Span; {
	case e.Type.Kind != Interval:
	case e.calls(1, "normalized_interval"):
		return e.Args[0].length()
	case e.calls(2, "-", "subtract") && e.Args[0].Type.Kind == Timestamp:
		return Apply(Elapsed, bigint, e.Args...)
	case e.known():
		n := big.NewInt(30*s.Months + s.Days)
		if n.Add(n.Mul(n, big.NewInt(microsPerDay)), big.NewInt(s.Micros)).IsInt64() {
			return number(n.Int64(), bigint)
		}
	}
	return nil
}

// asElapsedTest compares intervals by their lengths.
func asElapsedTest(e *Expr) *Expr {
	if !e.compares() {
		return nil
	}
	lengths := each.Of(e.Args, (*Expr).length)
	if slices.Contains(lengths, nil) {
		return nil
	}
	return Test(e.Op, lengths...)
}

// asElapsedSeconds rounds the epoch of a difference as DuckDB does, which takes the days apart.
func asElapsedSeconds(e *Expr) *Expr {
	if !e.calls(1, "epoch") || !e.Args[0].calls(2, "-", "subtract") || e.Args[0].length() == nil {
		return nil
	}
	micros, day := e.Args[0].length(), number(microsPerDay, bigint)
	days := Apply(Multiply, bigint, Apply(Quotient, bigint, micros, day), number(secondsPerDay, bigint))
	return Apply(Add, double, days.As(double), Apply(Divide, double, Apply(Remainder, bigint, micros, day).As(double), float(microsPerSecond)))
}

// asWholeCast undoes the trip through DOUBLE on which INTERVAL (n) DAY sends an integer, and with
// it the loss of its bounds.
func asWholeCast(e *Expr) *Expr {
	if e.Op != Cast || e.Type != integer && e.Type != bigint || !e.Args[0].calls(1, "trunc") {
		return nil
	}
	if inner := e.Args[0].Args[0]; inner.Op == Cast && inner.Type == double {
		if n := inner.Args[0]; n.Type.Numeric() && n.Type.Exact() && n.Type.Scale == 0 && min(n.Type.Size(), e.Type.Size()) <= 4 {
			return n.As(e.Type)
		}
	}
	return nil
}

// asNames turns dayname and monthname into a CASE of constants.
func asNames(e *Expr) *Expr {
	// The operand is repeated, so one with names of its own in it would grow exponentially.
	if !e.calls(1, "dayname", "monthname") || !e.Args[0].Type.temporal() || e.Args[0].Find(func(node *Expr) bool { return node.Op == Case }) != nil {
		return nil
	}
	function, first, last, name := "dayofweek", 0, 6, func(n int) string { return time.Weekday(n).String() }
	if e.Name == "monthname" {
		function, first, last, name = "month", 1, 12, func(n int) string { return time.Month(n).String() }
	}
	var arms []*Expr
	for n := first; n <= last; n++ {
		arms = append(arms, Test(Equal, &Expr{Op: Call, Type: bigint, Name: function, Args: e.Args}, number(int64(n), bigint)),
			Literal(e.Type, Value{Text: name(n)}))
	}
	return Apply(Case, e.Type, append(arms, null(e.Type))...)
}

// asPrefixTest turns a comparison of a text's first characters with a few constants into tests of how it starts.
func asPrefixTest(e *Expr) *Expr {
	const mostItems = 16
	if e.Op != Equal && e.Op != In || len(e.Args) > 1+mostItems {
		return nil
	}
	start := e.Args[0]
	fromFirst := start.calls(3, "substring", "substr") && start.Args[1].known() && start.Args[1].Value.Int.Cmp(big.NewInt(1)) == 0
	if !fromFirst && !start.calls(2, "left") || start.Args[0].Op != ColumnRef || start.Args[0].Type.Kind != Varchar {
		return nil
	}
	text, length := start.Args[0], start.Args[len(start.Args)-1]
	var tests []*Expr
	for _, item := range e.Args[1:] {
		if !item.known() || !length.known() || length.Value.Int.Cmp(big.NewInt(int64(utf8.RuneCountInString(item.Value.Text)))) != 0 {
			return nil
		}
		tests = append(tests, &Expr{Op: Call, Type: boolean, Name: "starts_with", Args: []*Expr{text, item}})
	}
	return Test(Or, tests...)
}
