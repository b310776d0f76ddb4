package plan

import "slices"

// Lookup finds each row's key in another table, and gives the result that it finds there. That table
// tabulates a function: it has a row for each value of a column, and the host fills in the results.
type Lookup struct {
	// Name spells the function for people.
	Name string
	// Key refers to a column of the scan, or to its codes. The table has a row for each key from the least.
	Key *Expr
	// Result is the function. It scans one column, which holds the values that the keys stand for.
	Result *Expr
}

// Tabulate returns the query as the kernels see it, with look-ups for the largest subtrees of the row
// expressions that can and must be looked up. It does the same for any test of the text in some columns,
// whose values repeat so much that looking it up is the faster.
func (q *Query) Tabulate(repetitive ...int) *Query {
	var lookups []Lookup
	t := q.Map(func(e *Expr) *Expr {
		return e.Rewrite(func(e *Expr) *Expr {
			key := e.soleColumn()
			if key == nil || !e.Type.Portable() || e.Native() && (!slices.Contains(repetitive, key.Ref.Column) || !e.testsText()) {
				return nil
			}
			result := e.Substitute(FromScan, func(_ int, t Type) *Expr { return FromScan.Ref(0, t) })
			i := slices.IndexFunc(lookups, func(l Lookup) bool { return l.Key.Ref == key.Ref && l.Result.Same(result) })
			if i < 0 {
				i, lookups = len(lookups), append(lookups, Lookup{q.describe(e), key, result})
			}
			return FromLookups.Ref(i, e.Type)
		})
	}, Unchanged)
	t.Lookups = lookups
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
	if ref == nil || e.Find(func(node *Expr) bool { return node.Op == Opaque || node.Op == ColumnRef && node.Ref != ref.Ref }) != nil {
		return nil
	}
	return ref
}
