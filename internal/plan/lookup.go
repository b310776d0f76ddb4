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
// expressions that can and must be looked up.
func (q *Query) Tabulate() *Query {
	var lookups []Lookup
	t := q.Map(func(e *Expr) *Expr {
		return e.Rewrite(func(e *Expr) *Expr {
			key := e.soleColumn()
			if key == nil || !e.Type.Portable() || e.Native() {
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

// soleColumn returns a reference to the expression's column, if it has just one, of the scan, and can be printed.
func (e *Expr) soleColumn() *Expr {
	ref := e.Find(func(node *Expr) bool { return node.Op == ColumnRef })
	if ref == nil || ref.Ref.From != FromScan || e.Find(func(node *Expr) bool { return node.Op == Opaque || node.Op == ColumnRef && node.Ref != ref.Ref }) != nil {
		return nil
	}
	return ref
}
