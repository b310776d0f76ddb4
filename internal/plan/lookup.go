package plan

import (
	"math/big"
	"slices"
)

// Lookup finds each row's key in another table, and gives the result that it finds there. That table
// tabulates a function: it has a row for each value of a column, and the host fills in the results.
type Lookup struct {
	// Name spells the function for people.
	Name string
	// Column is the scan's. Step is more than 1 if the function is the same from each multiple of that to the next.
	Column int
	Step   int64
	// Key is the column, its codes, or the number of its Step. The table has a row for each key from the least.
	Key *Expr
	// Result is the function. It scans one column, which holds the values that the keys stand for.
	Result *Expr
}

// Table is what Tabulate must know of the scan's columns.
type Table interface {
	// Stored reports whether a device can read a column by itself. Bounds and Repetitive are only asked of such.
	Stored(column int) bool
	Bounds(column int) Bounds
	// Add makes a Part the scan's next column, unless a device cannot read it.
	Add(part Column) bool
	// Repetitive reports whether a column has so few values that each can be looked up.
	Repetitive(column int) bool
	// MostKeys is the size of the largest range that is worth looking up whole.
	MostKeys() int64
	// Zone returns a time zone's offsets within some bounds, or nil. The session's zone has no name.
	Zone(name string, within Bounds) *Zone
	// Choose names two forms of a computed column, and picks one. The second is NULL in the rows that the filter rejects.
	Choose(whole, filtered Computed) Computed
}

// Tabulate returns the query as the kernels see it. What they cannot evaluate becomes a part of a column or a look-up where
// that is possible, and otherwise a computed column. Parts follow the scan's own columns, and computed ones come last.
func (q *Query) Tabulate(table Table) *Query {
	t := &tabulation{query: q, table: table, own: q.Scan}
	q = q.Map(t.takeParts, Unchanged)
	q.Scan.Columns = slices.Concat(q.Scan.Columns, t.partColumns)
	for i := range q.Scan.Columns {
		if table.Stored(i) && !table.Bounds(i).Nullable {
			q.Present = append(q.Present, i)
		}
	}
	q.Filter = slices.DeleteFunc(q.Filter, func(e *Expr) bool { return e.Op == Not && e.Args[0].Op == IsNull && q.isPresent(e.Args[0].Args[0]) })
	t.query = q
	for _, condition := range q.FilterAfter(0) {
		if t.native(condition) {
			t.guard = append(t.guard, condition)
		}
	}
	tabulated := q.Map(t.rewrite, Unchanged)
	tabulated.Lookups, tabulated.Computed = t.lookups, t.computed
	for _, c := range t.computed {
		tabulated.Scan.Columns = append(slices.Clip(tabulated.Scan.Columns), Column{c.Name, c.Expr.Type})
	}
	return tabulated
}

type tabulation struct {
	query *Query
	table Table
	// own has the query's own columns, and parts the expression of those that each of partColumns stands for.
	own         Scan
	parts       []*Expr
	partColumns []Column
	// guard holds the conditions that rule rows out before any column is computed for them.
	guard    []*Expr
	lookups  []Lookup
	computed []Computed
}

// takeParts leaves text with few values to look-ups, which keep the column itself resident.
func (t *tabulation) takeParts(e *Expr) *Expr {
	return e.Rewrite(func(e *Expr) *Expr {
		if e.Op == ColumnRef {
			return e
		}
		part, from, is := t.own.partOf(e)
		if !is || !e.Type.Portable() || t.table.Stored(from) && t.table.Repetitive(from) {
			return nil
		}
		column := Column{part.Name(), e.Type}
		if !slices.Contains(t.partColumns, column) {
			if !t.table.Add(column) {
				return nil
			}
			t.parts, t.partColumns = append(t.parts, e), append(t.partColumns, column)
		}
		return FromScan.Ref(len(t.own.Columns)+slices.Index(t.partColumns, column), e.Type)
	})
}

// forHost returns an expression as a computed column, in which DuckDB takes any parts itself.
func (t *tabulation) forHost(e *Expr) Computed {
	return t.own.computed(e.Substitute(FromScan, func(column int, of Type) *Expr {
		if part := column - len(t.own.Columns); part >= 0 {
			return t.parts[part]
		}
		return FromScan.Ref(column, of)
	}))
}

func (t *tabulation) lacks(e *Expr) bool {
	return e.Ref.From == FromScan && !t.table.Stored(e.Ref.Column)
}

func (t *tabulation) native(e *Expr) bool { return e.Native() && e.Find(t.lacks) == nil }

func (t *tabulation) rewrite(e *Expr) *Expr {
	return e.Rewrite(func(e *Expr) *Expr {
		if t.native(e) {
			return e
		}
		if column := e.soleColumn(); column != nil && !t.lacks(column) && e.Type.Portable() {
			if replaced := t.ofOneColumn(e, column); replaced != nil {
				return replaced
			}
		}
		if e.computable() && (e.needsHost() || t.lacks(e)) {
			return t.compute(e)
		}
		if (e.Op == Case || e.Op == Coalesce) && e.computable() { // DuckDB must not evaluate a branch for rows that take another
			trial := *t
			if trial.lookups, trial.computed = nil, nil; slices.ContainsFunc(e.Args[1:], func(arg *Expr) bool {
				trial.rewrite(arg)
				return slices.ContainsFunc(trial.computed, func(c Computed) bool { return c.Expr.Op != ColumnRef })
			}) {
				return t.compute(e)
			}
		}
		return nil
	})
}

// ofOneColumn returns a look-up, or a native form, for a function of one column. It returns nil if there is neither.
func (t *tabulation) ofOneColumn(e, column *Expr) *Expr {
	index := column.Ref.Column
	bounds := t.table.Bounds(index)
	zone := func(name string) *Zone { return t.table.Zone(name, bounds) }
	enumerable := func(step int64) bool {
		return column.Type.Exact() && bounds.Min.IsInt64() && bounds.Max.IsInt64() && new(big.Int).Div(bounds.Width(), big.NewInt(step)).Cmp(big.NewInt(t.table.MostKeys())) < 0
	}
	if column.Type.Kind == TimestampTZ {
		if local := e.inLocalTime(zone); local.Native() {
			return local
		}
	}
	if enumerable(1) {
		return t.lookUp(e, Lookup{Column: index, Step: 1, Key: column})
	}
	if kind := column.Type.Kind; (kind == Timestamp || kind == TimestampTZ) && bounds.Within(finiteMicros.Min, finiteMicros.Max) {
		if step := e.step(zone); step > 1 && enumerable(step) {
			return t.lookUp(e, Lookup{Column: index, Step: step, Key: Apply(Steps, bigint, column, number(step, bigint))})
		}
	}
	if t.table.Repetitive(index) {
		return t.lookUp(e, Lookup{Column: index, Step: 1, Key: column.Ref.Codes()})
	}
	return nil
}

func (t *tabulation) lookUp(e *Expr, l Lookup) *Expr {
	l.Name, l.Result = t.query.describe(e), e.Substitute(FromScan, func(_ int, t Type) *Expr { return FromScan.Ref(0, t) })
	i := slices.IndexFunc(t.lookups, func(other Lookup) bool { return other.Column == l.Column && other.Result.Same(l.Result) })
	if i < 0 {
		i, t.lookups = len(t.lookups), append(t.lookups, l)
	}
	return FromLookups.Ref(i, e.Type)
}

func (t *tabulation) compute(e *Expr) *Expr {
	filtered := e
	if len(t.guard) > 0 && e.Op != ColumnRef {
		filtered = Apply(Case, e.Type, Test(And, t.guard...), e, null(e.Type))
	}
	c := t.table.Choose(t.forHost(e), t.forHost(filtered))
	c.Description = t.query.describe(e)
	i := slices.IndexFunc(t.computed, func(other Computed) bool { return other.Name == c.Name })
	if i < 0 {
		i, t.computed = len(t.computed), append(t.computed, c)
	}
	return FromScan.Ref(len(t.query.Scan.Columns)+i, e.Type)
}

// soleColumn returns a reference to the expression's column, if it has just one, of the scan, and can be printed.
func (e *Expr) soleColumn() *Expr {
	ref := e.Find(func(node *Expr) bool { return node.Op == ColumnRef })
	if ref == nil || ref.Ref.From != FromScan || e.Find(func(node *Expr) bool { return node.Op == Opaque || node.Op == ColumnRef && node.Ref != ref.Ref }) != nil {
		return nil
	}
	return ref
}
