package plan

import "slices"

// Sink is what the arms do with the rows that pass the filter: *Groups, *TopK or *Sort.
type Sink interface {
	// OrderBy returns the order of the result.
	OrderBy() []SortKey
	// slots returns the places of the expressions that are evaluated for each row, and for each group.
	slots() (row, group []**Expr)
	clone() Sink
}

// Groups aggregates the rows that have equal keys. Without keys there is one group.
type Groups struct {
	Keys       []*Expr
	Aggregates []Aggregate
	// Having and Order refer to the keys and the aggregates. The host applies them to merged groups.
	Having []*Expr
	Order  []SortKey
}

// Sort puts all the rows in order. Their positions break ties.
type Sort struct{ Order []SortKey }

// TopK keeps the first K rows of a Sort, which are those that LIMIT and OFFSET together reach.
type TopK struct {
	Sort
	K int64
}

// SortKey is one term of ORDER BY.
type SortKey struct {
	Expr                   *Expr
	Descending, NullsFirst bool
}

// OrderBy returns the order of the groups.
func (g *Groups) OrderBy() []SortKey { return g.Order }

// OrderBy returns the order of the rows.
func (s *Sort) OrderBy() []SortKey { return s.Order }

func (g *Groups) slots() (row, group []**Expr) {
	row = places(g.Keys)
	for i, aggregate := range g.Aggregates {
		if row = append(row, places(aggregate.Args)...); aggregate.Where != nil {
			row = append(row, &g.Aggregates[i].Where)
		}
	}
	return row, append(places(g.Having), orderSlots(g.Order)...)
}

func (s *Sort) slots() (row, group []**Expr) { return orderSlots(s.Order), nil }

func (g *Groups) clone() Sink {
	aggregates := slices.Clone(g.Aggregates)
	for i := range aggregates {
		aggregates[i].Args = slices.Clone(aggregates[i].Args)
	}
	return &Groups{slices.Clone(g.Keys), aggregates, slices.Clone(g.Having), slices.Clone(g.Order)}
}

func (s *Sort) clone() Sink { return &Sort{slices.Clone(s.Order)} }
func (t *TopK) clone() Sink { return &TopK{Sort{slices.Clone(t.Order)}, t.K} }

func orderSlots(keys []SortKey) (slots []**Expr) {
	for i := range keys {
		slots = append(slots, &keys[i].Expr)
	}
	return slots
}

func places(exprs []*Expr) (slots []**Expr) {
	for i := range exprs {
		slots = append(slots, &exprs[i])
	}
	return slots
}
