package planner

import (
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
	for _, a := range q.attached {
		keys, _, _ := keysInto(a.relation, a.on)
		p.reduce(q, a.relation, keys)
	}
	for _, r := range q.relations {
		if keys, _, _ := keysInto(r, q.conditions); r.query != nil {
			p.reduce(q, r, keys)
		}
	}
	for _, r := range slices.Concat(q.relations, each.Of(q.attached, func(a *attachment) *relation { return a.relation })) {
		if r.query != nil {
			p.improve(r.query, done)
		}
	}
	*done = append(*done, q)
}

// reduce has a large subquery leave out the rows whose keys the outer query cannot have, as a table of that shows
// once it has been filtered. That table is then scanned twice. So a correlated subquery is computed only where it is needed.
func (p *planner) reduce(outer *query, target *relation, keys []equality) {
	const fewShare = 0.25
	inner := target.query
	if inner.shared != nil {
		return
	}
	var best *query
	var bestKeys []equality
	bestShare, g := fewShare, p.newGraph(&outer.block)
	for i, r := range outer.relations {
		if !r.scannable() || float64(r.table.Rows) > 2*p.blockRows(&inner.block) {
			continue
		}
		source, own := &query{block: filtered(g.part(1<<i), target), limit: plan.NoLimit}, []equality(nil)
		for _, key := range keys {
			column, built := outer.equalIn(r, key.sides[0]), inner.beforeGrouping(target.inside(key.sides[1]))
			if column != nil && built != nil {
				source.columns, own = append(source.columns, column), append(own, equality{[2]*plan.Expr{built, column}, key.nullsMatch})
			}
		}
		if share := p.blockRows(&source.block) / p.pairsPerMatch(own); len(own) > 0 && share < bestShare {
			best, bestKeys, bestShare = source, own, share
		}
	}
	if best == nil {
		return
	}
	for _, a := range best.attached {
		a.query.share()
	}
	source := p.newRelation(nil, best)
	for i, column := range source.columns() {
		bestKeys[i].sides[1] = column
	}
	inner.conditions = append(slices.Clip(inner.conditions), inner.mark(source, each.Of(bestKeys, equality.condition)))
	inner.reduced = true
	clear(p.estimates)
}

// filtered returns the block of one relation without what depends on a subquery that is being reduced, or has been.
func filtered(b block, target *relation) block {
	gone := []*relation{target}
	depends := func(e *plan.Expr) bool {
		return slices.ContainsFunc(gone, func(r *relation) bool { return refersTo(r, e) })
	}
	b.attached = slices.DeleteFunc(b.attached, func(a *attachment) bool {
		leaves := a.relation == target || a.query.reduced || a.multiplies() || slices.ContainsFunc(a.on, depends)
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
	case e.OnKeysAlone():
		return e.Inline(plan.FromKeys, q.groups.Keys)
	}
	return nil
}
