package plan

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/mergerule"
)

var (
	hugeint = Type{Kind: Int128}
	k, x, y = FromScan.Ref(0, integer), FromScan.Ref(1, integer), FromScan.Ref(2, double)
)

func grouped(aggregates ...Aggregate) *Query {
	return &Query{Scan: Scan{[]Column{{"k", integer}, {"x", integer}, {"y", double}}}, Sink: &Groups{Keys: []*Expr{k}, Aggregates: aggregates}, Limit: NoLimit}
}

func aggregate(function string, t Type, args ...*Expr) Aggregate {
	return Aggregate{Name: "out", Function: function, Args: args, Type: t}
}

func distinct(a Aggregate) Aggregate {
	a.Distinct = true
	return a
}

func TestAggregatesShareStates(t *testing.T) {
	filtered := aggregate("sum", hugeint, x)
	filtered.Where = Test(IsNull, y)
	for want, q := range map[string]*Query{
		"sum count":           grouped(aggregate("avg", double, x), aggregate("sum", hugeint, x), aggregate("count", bigint, x), aggregate("mean", double, x)),
		"sum sum":             grouped(aggregate("sum", hugeint, x), filtered),
		"count centre moment": grouped(aggregate("stddev", double, y), aggregate("var_pop", double, y)),
		"count centre moment centre moment comoment": grouped(aggregate("corr", double, y, x.As(double))),
		"min arg_min": grouped(aggregate("min_by", integer, x, y), aggregate("arg_min", integer, x, y)),
		"max":         grouped(distinct(aggregate("max", integer, x)), aggregate("max", integer, x)),
	} {
		if err := q.Check(); err != nil {
			t.Fatal(err)
		}
		p := q.Partial()
		if got := strings.Join(each.Of(p.States, func(s State) string { return string(s.Kind) }), " "); got != want || len(p.Keys) != 1 {
			t.Errorf("got the states %q and %d keys, want %q and one", got, len(p.Keys), want)
		}
	}
}

func TestDistinctValuesTravelAsKeys(t *testing.T) {
	q := grouped(distinct(aggregate("count", bigint, x)), aggregate("first", double, y), distinct(aggregate("sum", hugeint, x)), distinct(aggregate("count", bigint, k)))
	p := q.Partial()
	if want := []DistinctAggregate{{"count", 1, nil, bigint}, {"sum", 1, nil, hugeint}, {"count", 0, nil, bigint}}; !reflect.DeepEqual(p.Distincts, want) {
		t.Errorf("got %v, want %v", p.Distincts, want)
	}
	want := []Ref{{From: FromDistincts}, {From: FromStates}, {From: FromDistincts, Column: 1}, {From: FromDistincts, Column: 2}}
	if got := Refs(p.Aggregates...); !slices.Equal(got, want) {
		t.Errorf("the aggregates are %v, want %v", got, want)
	}
	// A partial is the two keys, the state and its position.
	if got := q.PartialTypes(); !slices.Equal(got, []Type{integer, integer, double, bigint}) {
		t.Errorf("the partial is %v", got)
	}
}

func TestEveryFunctionIsCarriedByKnownStates(t *testing.T) {
	used := map[mergerule.Kind]bool{}
	for name, f := range aggregateFunctions {
		for _, name := range append([]string{name}, f.aliases...) {
			q := grouped(aggregate(name, double, []*Expr{y, x.As(double)}[:f.arity]...))
			if err := q.Check(); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			p := q.Partial()
			for i, s := range p.States {
				if used[s.Kind] = true; s.SQL().Absorb == "" || s.SQL().Merge == "" || s.Accumulator().Fold == 0 {
					t.Errorf("%s uses the state %s, which stateKinds lacks", name, s.Kind)
				}
				if fold := s.Accumulator().Fold; s.Positional() != (fold == ChooseByRow || fold == ChooseBySecond) {
					t.Errorf("the state %s has a position on only one of the arms", s.Kind)
				}
				if slices.ContainsFunc(s.Uses, func(e *Expr) bool { return e.Ref.From != FromStates || e.Ref.Column >= i }) {
					t.Errorf("%s: the state %s uses a later one", name, s.Kind)
				}
			}
		}
	}
	for kind := range stateKinds {
		if !used[kind] {
			t.Errorf("no function uses the state %s", kind)
		}
	}
}

func TestOnlyFloatingSumsAndMomentsHaveATolerance(t *testing.T) {
	for kind := range stateKinds {
		for _, arg := range []*Expr{x, y} {
			want := arg == y && slices.Contains([]mergerule.Kind{mergerule.Sum, Centre, Moment, Comoment}, kind)
			got := State{Kind: kind, Args: []*Expr{arg}, Type: arg.Type}.Tolerance(func(s State) string { return string(s.Kind) })
			if (got != "") != want {
				t.Errorf("%s of %s has the tolerance %q", kind, arg.Type, got)
			}
		}
	}
}

func TestCheckRefusesWhatNoPartialCarries(t *testing.T) {
	for _, a := range []Aggregate{
		aggregate("median", double, y), aggregate("string_agg", double, y), aggregate("max", double, y, x),
		distinct(aggregate("sum", double, y)), distinct(aggregate("avg", double, x)), aggregate("avg", double, FromScan.Ref(1, Type{Kind: Date})),
	} {
		if err := grouped(a).Check(); err == nil || !strings.Contains(err.Error(), `"out"`) {
			t.Errorf("%+v: got %v, want a refusal that names the output", a, err)
		}
	}
}
