// Package plan is the typed form of a query over one table: its filter, keys, aggregates, order
// and limit, the partial that a range of rows yields, and the rule by which partials merge. It
// knows no engine.
package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/mergerule"
)

// NoLimit is the Limit of a query without LIMIT.
const NoLimit = -1

// Column is a named, typed column.
type Column struct {
	Name string
	Type Type
}

// Query is a SELECT over one table. It has two halves. The arms evaluate Filter, Keys and the
// arguments of Aggregates, whose inputs are Columns. The host then evaluates Having, Order and
// Outputs, whose inputs are the keys followed by the aggregates.
//
// A query that is not Aggregated ranks rows: the inputs of both halves are Columns, and the arms
// evaluate Order too.
type Query struct {
	Columns []Column
	// Filter holds the conjuncts of WHERE. An error in one counts only for a row that no other
	// rejects.
	Filter     []*Expr
	Aggregated bool
	Keys       []*Expr
	Aggregates []Aggregate

	Having        []*Expr
	Order         []SortKey
	Limit, Offset int64
	Outputs       []Output
}

// SortKey is one term of ORDER BY.
type SortKey struct {
	Expr                   *Expr
	Descending, NullsFirst bool
}

// Output is one column of the result.
type Output struct {
	Name string
	Expr *Expr
}

// Rule returns the name of the rule by which the query's partials merge.
func (q *Query) Rule() string {
	switch {
	case q.Sorts():
		return mergerule.SortedRunsRule
	case !q.Aggregated:
		return mergerule.TopKRule
	case len(q.Keys) == 0 && !slices.ContainsFunc(q.Aggregates, Aggregate.needsDistinct):
		return mergerule.TotalsRule
	}
	return mergerule.KeyedGroupsRule
}

// Sorts reports whether the query puts all its rows in order.
func (q *Query) Sorts() bool { return !q.Aggregated && q.Limit == NoLimit }

// Kept returns the number of leading rows that LIMIT and OFFSET together reach.
func (q *Query) Kept() int64 { return q.Limit + q.Offset }

// NewRule returns the query's merge rule for partials of type P, lacking only the functions that
// handle a P.
func NewRule[P any](q *Query) mergerule.Rule[P] {
	rule := mergerule.Rule[P]{Name: q.Rule(), Mergeable: mergeable}
	if !q.Aggregated && len(q.Order) == 0 {
		rule.Name, rule.Refusal = "", "it neither aggregates nor has ORDER BY, and only a query that does one of those is split"
	}
	return rule
}

// Check returns the reason why the query cannot be split, or nil. It reads no row.
func (q *Query) Check() error {
	rule := NewRule[struct{}](q)
	if rule.Refusal != "" {
		return errors.New("the query cannot be split: " + rule.Refusal)
	}
	outputs := each.Of(q.Aggregates, func(a Aggregate) mergerule.Output { return mergerule.Output{Name: a.Name, Kind: a.Kind()} })
	if err := rule.Check(outputs); err != nil {
		return inSQLTerms(err)
	}
	for _, aggregate := range q.Aggregates {
		if err := aggregate.check(); err != nil {
			return err
		}
	}
	for _, column := range q.Columns {
		if !column.Type.Portable() {
			return fmt.Errorf("a device cannot read column %q, of type %s: leave it out, or store it as a number, a date, a time or text", column.Name, column.Type)
		}
	}
	for _, e := range q.Tabulate().RowExprs() {
		if obstacle := e.Obstacle(); obstacle != "" {
			return fmt.Errorf("a device cannot evaluate %s: store its result as a column of the table, or leave it out", obstacle)
		}
	}
	for _, slot := range q.Slots() {
		if node := (*slot).Find(func(node *Expr) bool { return node.Op == Opaque }); node != nil {
			return fmt.Errorf("a split query cannot use %s: aggregate in a subquery, and use it in the outer query", node.Name)
		}
	}
	return nil
}

// Clone returns a copy whose columns and slots can be changed.
func (q Query) Clone() *Query {
	q.Columns, q.Filter, q.Keys, q.Having = slices.Clone(q.Columns), slices.Clone(q.Filter), slices.Clone(q.Keys), slices.Clone(q.Having)
	q.Aggregates, q.Order, q.Outputs = slices.Clone(q.Aggregates), slices.Clone(q.Order), slices.Clone(q.Outputs)
	for i := range q.Aggregates {
		q.Aggregates[i].Args = slices.Clone(q.Aggregates[i].Args)
	}
	return &q
}
