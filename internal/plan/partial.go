package plan

import (
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/mergerule"
)

// DistinctAggregate is an aggregate over the distinct values of one of a partial's keys, or else GROUPING of some Keys.
type DistinctAggregate struct {
	Function string
	Key      int
	Keys     []int
	Type     Type
}

// Partial describes what a range of rows yields for Groups: a row for each combination of its keys.
// Merging gives a row for each of the query's groups, of the query's keys, the states and the DISTINCT
// aggregates.
type Partial struct {
	// Keys are the query's, which number Grouping, and then the arguments of DISTINCT aggregates.
	Keys      []*Expr
	Grouping  int
	States    []State
	Distincts []DistinctAggregate
	// Aggregates computes each of the query's from the merged states and the DISTINCT aggregates.
	Aggregates []*Expr
	// Sets and Unmerged are those of the groups. Only the last merge goes by Sets.
	Sets     [][]int
	Unmerged bool

	groups *Groups
}

// Partial derives the partial of a query that has passed its check. It is zero unless the sink is Groups.
func (q *Query) Partial() Partial {
	groups := q.Groups()
	if groups == nil {
		return Partial{}
	}
	partial := groups.Partial()
	for i, state := range partial.States {
		if state.Kind == mergerule.Count && len(state.Args) == 1 && q.isPresent(state.Args[0]) {
			partial.States[i].Args = nil
		}
	}
	return partial
}

func (q *Query) isPresent(e *Expr) bool {
	return e.Op == ColumnRef && e.Ref.From == FromScan && slices.Contains(q.Present, e.Ref.Column)
}

// Partial derives the groups' partial. Aggregates share the states that they have in common. It is
// derived once, so neither it nor the groups may be changed afterwards.
func (g *Groups) Partial() Partial {
	if known := g.partial.Load(); known != nil {
		return *known
	}
	p := Partial{Keys: slices.Clone(g.Keys), Grouping: len(g.Keys), Sets: g.Sets, Unmerged: g.Unmerged, groups: g}
	for _, a := range g.Aggregates {
		carry := a.function().carry
		if a.NeedsDistinct() {
			carry = asDistinct
		}
		p.Aggregates = append(p.Aggregates, carry(&p, a))
	}
	p.Keys, p.States, p.Distincts, p.Aggregates = slices.Clip(p.Keys), slices.Clip(p.States), slices.Clip(p.Distincts), slices.Clip(p.Aggregates)
	g.partial.Store(&p)
	return p
}

// state adds a state, unless the partial has its like, and returns a reference to it.
func (p *Partial) state(s State) *Expr {
	i := slices.IndexFunc(p.States, func(t State) bool {
		return t.Kind == s.Kind && t.Type == s.Type && t.Where.Same(s.Where) && slices.EqualFunc(t.Args, s.Args, (*Expr).Same)
	})
	if i < 0 {
		i, p.States = len(p.States), append(p.States, s)
	}
	return FromStates.Ref(i, s.Type)
}

// asDistinct carries a DISTINCT aggregate by making its argument a key.
func asDistinct(p *Partial, a Aggregate) *Expr {
	value := a.Args[0]
	if a.Where != nil {
		p.state(State{Kind: mergerule.Count, Args: a.Args, Type: bigint}) // for the errors that CASE would hide
		value = Apply(Case, value.Type, a.Where, value, null(value.Type))
	}
	key := slices.IndexFunc(p.Keys, value.Same)
	if key < 0 {
		key, p.Keys = len(p.Keys), append(p.Keys, value)
	}
	p.Distincts = append(p.Distincts, DistinctAggregate{Function: a.Function, Key: key, Type: a.Type})
	return FromDistincts.Ref(len(p.Distincts)-1, a.Type)
}

// PartialTypes returns the types of a partial's columns. For an aggregated query they are the
// keys, the states, and the position of each positional state. For ranked rows they are the
// scan's columns and the row's position.
func (q *Query) PartialTypes() []Type {
	if q.Groups() == nil {
		return append(each.Of(q.Scan.Columns, func(c Column) Type { return c.Type }), bigint)
	}
	partial := q.Partial()
	types := each.Of(partial.Keys, func(key *Expr) Type { return key.Type })
	var positions []Type
	for _, state := range partial.States {
		types = append(types, state.Type)
		if state.Positional() {
			positions = append(positions, bigint)
		}
	}
	return append(types, positions...)
}
