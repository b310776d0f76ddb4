package plan

import (
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/mergerule"
)

// DistinctAggregate is an aggregate over the distinct values of one of a partial's keys.
type DistinctAggregate struct {
	Function string
	Key      int
	Type     Type
}

// Partial describes what a range of rows yields for an aggregated query: a row for each
// combination of its keys. Merging gives a row for each of the query's groups, of the query's keys,
// the states and the DISTINCT aggregates.
type Partial struct {
	// Keys are the query's, which number Grouping, and then the arguments of DISTINCT aggregates.
	Keys      []*Expr
	Grouping  int
	States    []State
	Distincts []DistinctAggregate
	// Results computes the query's keys and then each aggregate from a merged row.
	Results []*Expr

	query *Query
}

// Partial derives the partial of an aggregated query that has passed its check. Aggregates share
// the states that they have in common.
func (q *Query) Partial() Partial {
	p := Partial{Keys: slices.Clone(q.Keys), Grouping: len(q.Keys), query: q}
	for i, key := range q.Keys {
		p.Results = append(p.Results, Ref(i, key.Type))
	}
	var distincts []*Expr
	for _, a := range q.Aggregates {
		if a.needsDistinct() {
			distincts = append(distincts, p.addDistinct(a))
			p.Results = append(p.Results, distincts[len(distincts)-1])
		} else {
			p.Results = append(p.Results, a.function().carry(&p, a))
		}
	}
	for _, aggregate := range distincts {
		aggregate.Index += p.Grouping + len(p.States)
	}
	return p
}

// state adds a state, unless the partial has its like, and returns a reference to it in a merged row.
func (p *Partial) state(s State) *Expr {
	i := slices.IndexFunc(p.States, func(t State) bool {
		return t.Kind == s.Kind && t.Type == s.Type && t.Where.Same(s.Where) && slices.EqualFunc(t.Args, s.Args, (*Expr).Same)
	})
	if i < 0 {
		i, p.States = len(p.States), append(p.States, s)
	}
	return Ref(p.Grouping+i, s.Type)
}

// addDistinct makes a DISTINCT aggregate's argument a key. It returns a reference among the DISTINCT aggregates.
func (p *Partial) addDistinct(a Aggregate) *Expr {
	value := a.Args[0]
	if a.Where != nil {
		p.state(State{Kind: mergerule.Count, Args: a.Args, Type: bigint}) // for the errors that CASE would hide
		value = Apply(Case, value.Type, a.Where, value, null(value.Type))
	}
	key := slices.IndexFunc(p.Keys, value.Same)
	if key < 0 {
		key, p.Keys = len(p.Keys), append(p.Keys, value)
	}
	p.Distincts = append(p.Distincts, DistinctAggregate{a.Function, key, a.Type})
	return Ref(len(p.Distincts)-1, a.Type)
}

// Column returns where a partial has the state to which a merged row's reference refers.
func (p Partial) Column(state *Expr) int { return state.Index - p.Grouping + len(p.Keys) }

// PartialTypes returns the types of a partial's columns. For an aggregated query they are the
// keys, the states, and the position of each positional state. For ranked rows they are the
// query's Columns and the row's position.
func (q *Query) PartialTypes() []Type {
	if !q.Aggregated {
		return append(each.Of(q.Columns, func(c Column) Type { return c.Type }), bigint)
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
