package plan

import "slices"

// Relation is a set of columns that an expression can refer to.
type Relation uint8

// What the arms evaluate for a row refers to the first four. What the host evaluates for a group refers
// to the next two, and a Partial computes the aggregates from the last two.
const (
	FromScan       Relation = iota + 1 // Scan.Columns
	FromLookups                        // the result of each of Query.Lookups
	FromJoins                          // the Columns of one of Query.Joins
	FromMarks                          // whether one of Query.Joins has found a partner
	FromKeys                           // Groups.Keys
	FromAggregates                     // Groups.Aggregates
	FromStates                         // Partial.States
	FromDistincts                      // Partial.Distincts
)

// Ref names a column of a relation. It is zero in an expression that is no ColumnRef.
type Ref struct {
	From   Relation
	Column int
	// Join is the index of the join, for FromJoins and FromMarks.
	Join int
	// Coded stands for the column's codes: BIGINTs that take the place of its values, such as their
	// numbers in a dictionary. Whoever evaluates the expression assigns them.
	Coded bool
}

// Ref returns a reference to one of the relation's columns, which has type t.
func (r Relation) Ref(column int, t Type) *Expr {
	return &Expr{Op: ColumnRef, Type: t, Ref: Ref{From: r, Column: column}}
}

// Codes returns a reference to the column's codes.
func (r Ref) Codes() *Expr {
	r.Coded = true
	return &Expr{Op: ColumnRef, Type: bigint, Ref: r}
}

// Refs returns the columns that some expressions refer to, each once, in the order of their first use.
func Refs(exprs ...*Expr) (refs []Ref) {
	for _, e := range exprs {
		e.Walk(func(node *Expr) bool {
			if node.Op == ColumnRef && !slices.Contains(refs, node.Ref) {
				refs = append(refs, node.Ref)
			}
			return true
		})
	}
	return refs
}

// Substitute returns a copy in which each reference to a relation is replaced.
func (e *Expr) Substitute(from Relation, by func(column int, t Type) *Expr) *Expr {
	return e.Rewrite(func(node *Expr) *Expr {
		if node.Ref.From != from {
			return nil
		}
		return by(node.Ref.Column, node.Type)
	})
}

// Inline is Substitute, given an expression for each of the relation's columns.
func (e *Expr) Inline(from Relation, columns []*Expr) *Expr {
	return e.Substitute(from, func(column int, _ Type) *Expr { return columns[column] })
}
