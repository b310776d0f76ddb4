package plan

import (
	"slices"
	"testing"
)

func TestFunctionsOfOneColumnBecomeLookups(t *testing.T) {
	f := func(e *Expr) *Expr { return &Expr{Op: Call, Name: "bit_count", Type: integer, Args: []*Expr{e}} }
	q := &Query{
		Scan:    Scan{[]Column{{"k", integer}, {"x", integer}}},
		Filter:  []*Expr{Test(Less, f(x), f(k))},
		Sink:    &TopK{Sort{[]SortKey{{Expr: f(x)}}}, 3},
		Outputs: []Output{{"out", f(x)}},
	}
	tabulated := q.Tabulate()
	if got, want := Refs(tabulated.RowExprs()...), []Ref{{From: FromLookups}, {From: FromLookups, Column: 1}}; !slices.Equal(got, want) {
		t.Fatalf("the rows refer to %v, want %v", got, want)
	}
	for i, key := range []*Expr{x, k} {
		if l := tabulated.Lookups[i]; l.Key.Ref != key.Ref || !l.Result.Same(f(FromScan.Ref(0, integer))) {
			t.Errorf("look-up %d is %+v", i, l)
		}
	}
	if !tabulated.Outputs[0].Expr.Same(f(x)) || tabulated.Sink.(*TopK).K != 3 {
		t.Errorf("the output or the sink has changed: %+v", tabulated)
	}
	if len(q.Lookups) > 0 || !q.Sink.OrderBy()[0].Expr.Same(f(x)) {
		t.Errorf("the original has changed: %+v", q)
	}
}
