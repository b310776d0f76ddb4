package plan

import (
	"sync/atomic"

	"github.com/ducksplit/ducksplit/internal/each"
)

// Sink is what the arms do with the rows that pass the filter: *Groups, *TopK or *Sort.
type Sink interface {
	// OrderBy returns the order of the result.
	OrderBy() []SortKey
	// mapped is Query.Map for the sink.
	mapped(row, result func(*Expr) *Expr) Sink
}

// Groups aggregates the rows that have equal keys. Without keys there is one group.
type Groups struct {
	Keys       []*Expr
	Aggregates []Aggregate
	// Sets, unless nil, lists the indexes of the keys in each grouping set.
	Sets [][]int
	// Having, Qualify and Order refer to the keys and the aggregates. The host applies them to merged groups. Like
	// the outputs, the last two may have windows over the groups that Having leaves.
	Having, Qualify []*Expr
	Order           []SortKey
	// Unmerged makes each row a group of its own, and goes without aggregates. So the rows of a join are put out, which
	// no position would tell apart.
	Unmerged bool

	partial atomic.Pointer[Partial]
}

// OnKeysAlone reports whether an expression over a query's groups depends on keys and on nothing
// else. A floating-point key is not the value of all its rows, which may hold either zero.
func (e *Expr) OnKeysAlone() bool {
	return Refs(e) != nil && e.Find(func(sub *Expr) bool {
		return sub.Op == ColumnRef && (sub.Ref.From != FromKeys || sub.Type.Floating())
	}) == nil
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

func (g *Groups) mapped(row, result func(*Expr) *Expr) Sink {
	return &Groups{
		Keys:       each.Of(g.Keys, row),
		Aggregates: each.Of(g.Aggregates, func(a Aggregate) Aggregate { return a.Map(row) }),
		Having:     each.Of(g.Having, result),
		Sets:       g.Sets,
		Qualify:    each.Of(g.Qualify, result),
		Order:      mapOrder(g.Order, result),
		Unmerged:   g.Unmerged,
	}
}

func (s *Sort) mapped(row, _ func(*Expr) *Expr) Sink { return &Sort{mapOrder(s.Order, row)} }
func (t *TopK) mapped(row, _ func(*Expr) *Expr) Sink { return &TopK{Sort{mapOrder(t.Order, row)}, t.K} }

func mapOrder(keys []SortKey, replace func(*Expr) *Expr) []SortKey {
	return each.Of(keys, func(key SortKey) SortKey { return SortKey{replace(key.Expr), key.Descending, key.NullsFirst} })
}
