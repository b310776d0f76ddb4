package planner

import (
	"math"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// improve rewrites a query and those within it, and lists each after all that it reads.
func (p *planner) improve(q *query, done *[]*query) {
	if slices.Contains(*done, q) {
		return
	}
	q.block = *q.needing(q.rowExprs(q.columns))
	q.conditions = slices.Concat(q.conditions, q.implied())
	for i, a := range q.attached {
		if slices.ContainsFunc(q.attached[:i], func(other *attachment) bool { return other.query == a.query }) {
			a.query.share()
		}
	}
	p.aggregateEarly(q)
	p.aggregateOnHost(q)
	for _, a := range q.attached {
		keys, _, _ := keysInto(a.relation, a.on)
		p.reduceSubquery(q, a.relation, keys)
	}
	for _, r := range q.relations {
		if keys, _, _ := keysInto(r, q.conditions); r.query != nil {
			p.reduceSubquery(q, r, keys)
		} else if len(keys) > 1 && r.scannable() {
			p.reduceTable(q, r, keys)
		}
	}
	for _, r := range slices.Concat(q.relations, each.Of(q.attached, func(a *attachment) *relation { return a.relation })) {
		if r.query != nil {
			p.improve(r.query, done)
			continue
		}
		for _, branch := range r.table.branches {
			p.improve(branch.query, done)
		}
	}
	*done = append(*done, q)
}

// reduceSubquery has a large subquery leave out the rows whose keys the outer query cannot have. So a correlated
// subquery is computed only where it is needed.
func (p *planner) reduceSubquery(outer *query, target *relation, keys []equality) {
	inner := target.query
	if inner.shared != nil {
		return
	}
	var usable []equality
	for _, key := range keys {
		if key.sides[1] = inner.beforeGrouping(target.inside(key.sides[1])); key.sides[1] != nil {
			usable = append(usable, key)
		}
	}
	if r := p.findReducer(outer, target, usable, p.blockRows(&inner.block), math.Inf(1)); r != nil {
		p.apply(r, &inner.block)
		inner.reduced = true
	}
}

// reduceTable filters a table with several keys by a smaller one that is joined to just one of them, by way of a third.
func (p *planner) reduceTable(q *query, target *relation, keys []equality) {
	g := p.newGraph(&q.block)
	own := g.needs[target.number]
	if g.bySize(g.all())[0] == own {
		return
	}
	r := p.findReducer(q, target, keys, g.rows(own), float64(target.table.Rows))
	if r != nil && g.reach(own, own|g.needs[r.from.number]) == own {
		p.apply(r, &q.block).repeats = r.from
	}
}

// reducer is the keys that some of a block's tables have once they are filtered. Those are scanned again for it.
type reducer struct {
	from  *relation
	query *query
	// keys have an expression of the rows to reduce, and then the query's column.
	keys []equality
}

// findReducer returns the one that saves most on some rows, which the block looks up by keys, or nil. It tries each table
// of less than a size, with the smaller ones that filter it.
func (p *planner) findReducer(outer *query, target *relation, keys []equality, rows, size float64) (best *reducer) {
	const (
		// rowCost is that of a row that is grouped, or is put into a build side.
		rowCost = 3 * buildCost
		// A reducer's own step may be misjudged, so it must be expected to save half.
		margin = 0.5
	)
	g, least := p.newGraph(&outer.block), margin*rows*rowCost
	for i, from := range outer.relations {
		if !from.scannable() || from == target || float64(from.table.Rows) >= size {
			continue
		}
		tables := g.filtering(1<<i, g.all())
		if slices.Contains(g.relationsOf(tables), target) {
			continue
		}
		r := &reducer{from: from, query: &query{block: p.filtered(g.part(tables), target, rows), limit: plan.NoLimit}}
		for _, key := range keys {
			if column := outer.equalIn(from, key.sides[0]); column != nil {
				r.query.columns, r.keys = append(r.query.columns, column), append(r.keys, equality{[2]*plan.Expr{key.sides[1], column}, key.nullsMatch})
			}
		}
		found := p.blockRows(&r.query.block)
		cost := (found + rows*min(1, found/p.pairsPerMatch(r.keys))) * rowCost
		for _, table := range r.query.relations {
			cost += float64(table.table.Rows) * probeCost
		}
		cost += p.textTests(r.query.conditions) * textTestCost
		if len(r.keys) > 0 && cost < least {
			best, least = r, cost
		}
	}
	return best
}

// textTests estimates how many texts some conditions have to look at. Each test looks at each distinct one.
func (p *planner) textTests(conditions []*plan.Expr) (tests float64) {
	for _, condition := range conditions {
		condition.Walk(func(e *plan.Expr) bool {
			if e.Op == plan.Call && len(e.Args) > 0 && e.Args[0].Type.Textual() {
				tests += p.distinct(e.Args[:1])
			}
			return true
		})
	}
	return tests
}

// filtering returns a table with those of its smaller neighbours, and of theirs, that leave out many of its rows.
func (g *graph) filtering(root, within set) set {
	const mostKept = 0.6
	tables := root
	for _, b := range g.branches(root, within) {
		next := g.relation(b.ends[1])
		if !next.scannable() || len(b.keys) == 0 || next.table.Rows >= g.relation(root).table.Rows {
			continue
		}
		if further := g.filtering(b.ends[1], b.relations); g.rows(further)/b.pairs <= mostKept {
			tables |= further
		}
	}
	return tables
}

// apply gives a block the semi join with a reducer.
func (p *planner) apply(r *reducer, to *block) *attachment {
	for _, a := range r.query.attached {
		a.query.share()
	}
	source := p.newRelation(nil, r.query)
	for i, column := range source.columns() {
		r.keys[i].sides[1] = column
	}
	to.conditions = append(slices.Clip(to.conditions), to.mark(source, each.Of(r.keys, equality.condition)))
	clear(p.estimates)
	return to.attached[len(to.attached)-1]
}

// filtered returns a block without what depends on a subquery that is being reduced, or has been. It also
// leaves out those that read as many rows as there are to reduce, which are better reduced in their turn.
func (p *planner) filtered(b block, target *relation, rows float64) block {
	gone := []*relation{target}
	depends := func(e *plan.Expr) bool {
		return slices.ContainsFunc(gone, func(r *relation) bool { return refersTo(r, e) })
	}
	b.attached = slices.DeleteFunc(b.attached, func(a *attachment) bool {
		leaves := a.relation == target || a.query.reduced || a.multiplies() || p.blockRows(&a.query.block) > rows/4 || slices.ContainsFunc(a.on, depends)
		if leaves {
			gone = append(gone, a.relation)
		}
		return leaves
	})
	b.conditions = slices.DeleteFunc(b.conditions, depends)
	return *b.needing(nil)
}

// equalIn returns an expression of one relation that has the value of another in each of the block's rows, or nil.
func (b *block) equalIn(r *relation, e *plan.Expr) *plan.Expr {
	for same, i := []*plan.Expr{e}, 0; i < len(same); i++ {
		if onlyOf(r, same[i]) {
			return same[i]
		}
		for _, condition := range b.conditions {
			key, equates := asEquality(condition)
			for side := 0; equates && side < 2; side++ {
				if other := key.sides[1-side]; key.sides[side].Same(same[i]) && !slices.ContainsFunc(same, other.Same) {
					same = append(same, other)
				}
			}
		}
	}
	return nil
}

// beforeGrouping returns an expression of a query's result as one of its block's rows, or nil if it has none.
func (q *query) beforeGrouping(e *plan.Expr) *plan.Expr {
	switch {
	case q.groups == nil:
		return e
	case e.OnKeysAlone() && q.groups.Sets == nil:
		return e.Inline(plan.FromKeys, q.groups.Keys)
	}
	return nil
}
