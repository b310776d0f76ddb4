package plan

import (
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/mergerule"
)

// Aggregate is one aggregate function of a query.
type Aggregate struct {
	// Name is that of the first output that uses it.
	Name string
	Kind mergerule.Kind
	// Arg is nil for count(*).
	Arg  *Expr
	Type Type
}

func (a Aggregate) check() error {
	if (a.Kind == mergerule.Mean || a.Kind == mergerule.Sum) && !a.Arg.Type.Numeric() {
		return fmt.Errorf("output %q: the kernels cannot add up values of type %s", a.Name, a.Arg.Type)
	}
	return nil
}

// State is what a partial carries towards one or more aggregates. Its Kind is never a mean.
type State struct {
	Kind mergerule.Kind
	Arg  *Expr
	Type Type
}

// Positional reports whether the state is the value of one row, chosen by its position. A partial
// carries that position beside it, so partials merge rightly in any order.
func (s State) Positional() bool {
	return s.Kind == mergerule.First || s.Kind == mergerule.Last || s.Kind == mergerule.AnyValue
}

// Partial describes what a range of rows yields for an aggregated query: a row for each group.
type Partial struct {
	Keys   []*Expr
	States []State
	// Results computes the keys and then each aggregate from the keys and then the merged states.
	Results []*Expr
}

// Partial derives the partial of an aggregated query. Aggregates share the states that they have
// in common.
func (q *Query) Partial() Partial {
	p := Partial{Keys: q.Keys}
	for i, key := range q.Keys {
		p.Results = append(p.Results, Ref(i, key.Type))
	}
	for _, a := range q.Aggregates {
		p.Results = append(p.Results, p.carry(a))
	}
	return p
}

func (p *Partial) carry(a Aggregate) *Expr {
	if a.Kind != mergerule.Mean {
		return p.state(State{a.Kind, a.Arg, a.Type})
	}
	// DuckDB's optimiser computes avg in just this way, so an exact sum gives the same bits.
	sum := p.state(State{mergerule.Sum, a.Arg, sumType(a.Arg.Type)})
	count := p.state(State{mergerule.Count, a.Arg, Type{Kind: Int64}})
	return Apply(Divide, a.Type, sum.As(a.Type), count.As(a.Type))
}

func (p *Partial) state(s State) *Expr {
	i := slices.IndexFunc(p.States, func(t State) bool { return t.Kind == s.Kind && t.Arg.Same(s.Arg) })
	if i < 0 {
		i, p.States = len(p.States), append(p.States, s)
	}
	return Ref(len(p.Keys)+i, s.Type)
}

func sumType(of Type) Type {
	switch {
	case of.Floating():
		return Type{Kind: Double}
	case of.Kind == Decimal:
		return Type{Kind: Decimal, Precision: 38, Scale: of.Scale}
	}
	return Type{Kind: Int128}
}

// PartialTypes returns the types of a partial's columns. For an aggregated query they are the
// keys, the states, and the position of each positional state. For ranked rows they are the
// query's Columns and the row's position.
func (q *Query) PartialTypes() []Type {
	var types, positions []Type
	position := Type{Kind: Int64}
	if !q.Aggregated {
		for _, column := range q.Columns {
			types = append(types, column.Type)
		}
		return append(types, position)
	}
	for _, key := range q.Keys {
		types = append(types, key.Type)
	}
	for _, state := range q.Partial().States {
		types = append(types, state.Type)
		if state.Positional() {
			positions = append(positions, position)
		}
	}
	return append(types, positions...)
}
