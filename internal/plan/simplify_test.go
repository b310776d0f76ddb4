package plan

import "testing"

func TestSimplify(t *testing.T) {
	timestamp, interval, text := Type{Kind: Timestamp}, Type{Kind: Interval}, Type{Kind: Varchar}
	q := Query{Scan: Scan{[]Column{{"a", timestamp}, {"b", timestamp}, {"n", integer}, {"big", bigint}, {"gap", interval}}}}
	a, b, n, big, gap := FromScan.Ref(0, timestamp), FromScan.Ref(1, timestamp), FromScan.Ref(2, integer), FromScan.Ref(3, bigint), FromScan.Ref(4, interval)
	span := func(s Span) *Expr { return Literal(interval, Value{Span: s}) }
	small, large := func(n int64) *Expr { return number(n, integer) }, func(n int64) *Expr { return number(n, bigint) }
	throughDouble := func(e *Expr, to Type) *Expr { return call("trunc", double, e.As(double)).As(to) }
	for name, test := range map[string]struct{ from, want *Expr }{ // a nil want is no change
		"a constant interval": {call("+", timestamp, span(Span{1, 2, 3}), a), Apply(Shift, timestamp, a, small(1), small(2), large(3))},
		"going backwards":     {call("-", timestamp, a, span(Span{Days: 2})), Apply(Shift, timestamp, a, small(0), Apply(Negate, integer, small(2)), large(0))},
		"a count of weeks": {
			call("+", timestamp, a, call("to_weeks", interval, throughDouble(n, integer))),
			Apply(Shift, timestamp, a, small(0), Apply(Multiply, integer, n, small(7)), large(0)),
		},
		"a column of intervals": {from: call("+", timestamp, a, gap)},
		"a month compares as 30 days": {
			Test(Less, call("-", interval, a, b), span(Span{Months: 1, Micros: 5})),
			Test(Less, Apply(Elapsed, bigint, a, b), large(30*86_400_000_000+5)),
		},
		"a length beyond BIGINT":       {from: Test(Less, call("-", interval, a, b), span(Span{Months: 1 << 30}))},
		"a DOUBLE that rounds a value": {from: throughDouble(big, bigint)},
		"a DOUBLE that rounds nothing": {throughDouble(n, bigint), n.As(bigint)},
		"names of a choice":            {from: call("dayname", text, Apply(Case, timestamp, Test(IsNull, a), b, a))},
	} {
		if test.want == nil {
			test.want = test.from
		}
		before := q.describe(test.from)
		if got := test.from.Simplify(); !got.Same(test.want) {
			t.Errorf("%s: got %s, want %s", name, q.describe(got), q.describe(test.want))
		}
		if after := q.describe(test.from); after != before {
			t.Errorf("%s: the original has become %s", name, after)
		}
	}
}

func TestSimplifyNamesEachDay(t *testing.T) {
	arms := call("dayname", Type{Kind: Varchar}, FromScan.Ref(0, Type{Kind: Date})).Simplify().Args
	if len(arms) != 15 || !arms[14].Value.Null {
		t.Fatalf("got %d operands, want seven arms and a NULL", len(arms))
	}
	for day, want := range []string{"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"} {
		test, got := arms[2*day], arms[2*day+1].Value.Text
		if test.Args[0].Name != "dayofweek" || test.Args[1].Value.Int.Int64() != int64(day) || got != want {
			t.Errorf("day %d is %q, not %q", day, got, want)
		}
	}
}
