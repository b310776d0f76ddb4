package plan

import (
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
)

// RowExprs returns the expressions that the arms evaluate for each row.
func (q *Query) RowExprs() []*Expr {
	return each.Of(q.rowSlots(), func(slot **Expr) *Expr { return *slot })
}

func (q *Query) rowSlots() []**Expr {
	slots := append(places(q.Filter), places(q.Keys)...)
	for i, aggregate := range q.Aggregates {
		if slots = append(slots, places(aggregate.Args)...); aggregate.Where != nil {
			slots = append(slots, &q.Aggregates[i].Where)
		}
	}
	if !q.Aggregated {
		slots = append(slots, q.orderSlots()...)
	}
	return slots
}

// Slots returns the place of every expression in the query, for rewriting them.
func (q *Query) Slots() []**Expr {
	if !q.Aggregated {
		return q.ColumnSlots()
	}
	return slices.Concat(q.rowSlots(), places(q.Having), q.orderSlots(), q.outputSlots())
}

// ColumnSlots returns the place of every expression whose inputs are Columns.
func (q *Query) ColumnSlots() []**Expr {
	if q.Aggregated {
		return q.rowSlots()
	}
	return append(q.rowSlots(), q.outputSlots()...)
}

func (q *Query) orderSlots() (slots []**Expr) {
	for i := range q.Order {
		slots = append(slots, &q.Order[i].Expr)
	}
	return slots
}

func (q *Query) outputSlots() (slots []**Expr) {
	for i := range q.Outputs {
		slots = append(slots, &q.Outputs[i].Expr)
	}
	return slots
}

func places(exprs []*Expr) []**Expr {
	slots := make([]**Expr, len(exprs))
	for i := range exprs {
		slots[i] = &exprs[i]
	}
	return slots
}
