package plan

import (
	"slices"
	"testing"
)

// digits is a Table whose columns are from 0 to 9.
type digits struct{}

func (digits) Stored(int) bool               { return true }
func (digits) Bounds(int) Bounds             { return Between(0, 9) }
func (digits) Repetitive(int) bool           { return false }
func (digits) MostKeys() int64               { return 10 }
func (digits) Zone(string, Bounds) *Zone     { return nil }
func (digits) Choose(c, _ Computed) Computed { return c }

func TestFunctionsOfOneColumnBecomeLookups(t *testing.T) {
	f := func(e *Expr) *Expr { return &Expr{Op: Call, Name: "bit_count", Type: integer, Args: []*Expr{e}} }
	q := &Query{
		Scan:    Scan{[]Column{{"k", integer}, {"x", integer}}},
		Filter:  []*Expr{Test(Less, f(x), f(k))},
		Sink:    &TopK{Sort{[]SortKey{{Expr: f(x)}}}, 3},
		Outputs: []Output{{"out", f(x)}},
	}
	tabulated := q.Tabulate(digits{})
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

func (digits) Add(Column) bool { return false }
