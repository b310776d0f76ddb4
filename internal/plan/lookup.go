package plan

import "slices"

// Lookup is a function of one column that the kernels cannot evaluate. The host evaluates it for
// each of the column's distinct values, and the kernels look the result up.
type Lookup struct {
	// Source indexes the query's Columns.
	Source int
	// Expr has one input, number 0, which is that column.
	Expr *Expr
}

// Tabulated is a query as the kernels see it. Its Columns are the original's, and then one for
// each of the Lookups.
type Tabulated struct {
	*Query
	Lookups []Lookup
}

// Lookup returns the look-up that gives one of the Columns, or false if that is the table's own.
func (t Tabulated) Lookup(column int) (int, bool) {
	i := column - (len(t.Columns) - len(t.Lookups))
	return i, i >= 0
}

// Tabulate replaces the largest subtrees of the row expressions that can and must be looked up. It
// does the same for any test of the text in some columns, whose values repeat so much that looking
// it up is the faster.
func (q *Query) Tabulate(repetitive ...int) Tabulated {
	rows := q.Clone()
	t := Tabulated{Query: rows}
	for _, slot := range rows.rowSlots() {
		*slot = (*slot).Rewrite(func(e *Expr) *Expr {
			source := e.soleColumn()
			if source == nil || !e.Type.Portable() || e.Native() && (!slices.Contains(repetitive, source.Index) || !e.testsText()) {
				return nil
			}
			lookup := Lookup{source.Index, e.Rewrite(func(node *Expr) *Expr {
				if node.Op != ColumnRef {
					return nil
				}
				return Ref(0, node.Type)
			})}
			i := slices.IndexFunc(t.Lookups, func(l Lookup) bool { return l.Source == lookup.Source && l.Expr.Same(lookup.Expr) })
			if i < 0 {
				i, t.Lookups = len(t.Lookups), append(t.Lookups, lookup)
				rows.Columns = append(rows.Columns, Column{Name: q.describe(e), Type: e.Type})
			}
			return Ref(len(q.Columns)+i, e.Type)
		})
	}
	return t
}

func (e *Expr) testsText() bool {
	return e.Type.Kind == Boolean && e.Find(func(node *Expr) bool {
		return node.Op != IsNull && slices.ContainsFunc(node.Args, func(arg *Expr) bool { return arg.Type.Textual() })
	}) != nil
}

// soleColumn returns a reference to the expression's column, if it has just one and can be printed.
func (e *Expr) soleColumn() *Expr {
	ref := e.Find(func(node *Expr) bool { return node.Op == ColumnRef })
	if ref == nil || e.Find(func(node *Expr) bool { return node.Op == Opaque || node.Op == ColumnRef && node.Index != ref.Index }) != nil {
		return nil
	}
	return ref
}
