package planner

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/ducksplit/ducksplit/internal/plan"
)

// set has a bit for each of a block's inner relations.
type set uint64

func (s set) has(other set) bool { return s&other == other }
func (s set) single() bool       { return bits.OnesCount64(uint64(s)) == 1 }

// graph joins a block's inner relations in a tree. The conditions that are not its edges are filters.
type graph struct {
	*planner
	*block
	// needs holds, by the number of a relation or an attachment, the inner relations that it takes to have its columns.
	needs map[int]set
	edges []edge
	// filters are the other conditions, and filterNeeds what each of them needs.
	filters     []*plan.Expr
	filterNeeds []set

	estimated map[set]float64
	choices   map[set]choice
}

// edge is all the equalities between two relations. Their first sides are of the first end.
type edge struct {
	ends [2]set
	keys []equality
	// pairs is the number of pairs of rows for each that matches.
	pairs float64
}

// from returns the edge with one of some relations as its first end.
func (e edge) from(s set) edge {
	if s.has(e.ends[0]) {
		return e
	}
	turned := edge{ends: [2]set{e.ends[1], e.ends[0]}, pairs: e.pairs}
	for _, key := range e.keys {
		turned.keys = append(turned.keys, equality{[2]*plan.Expr{key.sides[1], key.sides[0]}, key.nullsMatch})
	}
	return turned
}

func (p *planner) newGraph(b *block) *graph {
	if len(b.relations) > 64 {
		refuse("the query joins more than 64 tables")
	}
	g := &graph{planner: p, block: b, needs: map[int]set{}, estimated: map[set]float64{}, choices: map[set]choice{}}
	for i, r := range b.relations {
		g.needs[r.number] = 1 << i
	}
	for _, a := range b.attached {
		if g.needs[a.number] = g.needsOf(a.on...); a.anchor != nil {
			g.needs[a.number] = g.needs[a.anchor.number]
		} else if g.needs[a.number] == 0 && a.multiplies() {
			refuse("the query has an outer join on nothing but a subquery's value")
		} else if g.needs[a.number] == 0 {
			a.query.share()
		}
	}
	var candidates []edge
	for _, condition := range b.conditions {
		key, equates := asEquality(condition)
		var e edge
		if equates {
			e = edge{ends: [2]set{g.needsOf(key.sides[0]), g.needsOf(key.sides[1])}, keys: []equality{key}}
		}
		if !e.ends[0].single() || !e.ends[1].single() || e.ends[0] == e.ends[1] {
			g.addFilter(condition)
		} else if i := slices.IndexFunc(candidates, func(other edge) bool { return other.ends == e.from(other.ends[0]).ends }); i >= 0 {
			candidates[i].keys = append(candidates[i].keys, e.from(candidates[i].ends[0]).keys...)
		} else {
			candidates = append(candidates, e)
		}
	}
	g.span(candidates)
	return g
}

func (g *graph) addFilter(condition *plan.Expr) {
	g.filters, g.filterNeeds = append(g.filters, condition), append(g.filterNeeds, g.needsOf(condition))
}

// span keeps the most selective edges that make no cycle, since one between two columns of few values would multiply the rows.
// What stays apart is joined to the largest relation without a key.
func (g *graph) span(candidates []edge) {
	for i := range candidates {
		candidates[i].pairs = g.pairsPerMatch(candidates[i].keys)
	}
	slices.SortStableFunc(candidates, func(a, b edge) int { return cmp.Compare(b.pairs, a.pairs) })
	largest := g.bySize(g.all())
	for _, other := range largest[1:] {
		candidates = append(candidates, edge{ends: [2]set{largest[0], other}, pairs: 1})
	}
	for _, e := range candidates {
		if !g.reach(e.ends[0], g.all()).has(e.ends[1]) {
			g.edges = append(g.edges, e)
			continue
		}
		for _, key := range e.keys {
			g.addFilter(key.condition())
		}
	}
}

func (g *graph) all() set { return 1<<len(g.block.relations) - 1 }

func (g *graph) relation(one set) *relation {
	return g.block.relations[bits.TrailingZeros64(uint64(one))]
}

func (g *graph) relationsOf(s set) (relations []*relation) {
	for ; s != 0; s &= s - 1 {
		relations = append(relations, g.relation(s))
	}
	return relations
}

func (g *graph) needsOf(exprs ...*plan.Expr) (needs set) {
	for _, ref := range plan.Refs(exprs...) {
		needs |= g.needs[ref.Join]
	}
	return needs
}

// bySize returns each of some relations, the largest first.
func (g *graph) bySize(s set) (each []set) {
	for ; s != 0; s &= s - 1 {
		each = append(each, s&-s)
	}
	slices.SortStableFunc(each, func(a, b set) int { return cmp.Compare(g.relationRows(g.relation(b)), g.relationRows(g.relation(a))) })
	return each
}

// reach returns the relations that edges within a set lead to from some.
func (g *graph) reach(from, within set) set {
	for before := set(0); before != from; {
		before = from
		for _, e := range g.edges {
			if both := e.ends[0] | e.ends[1]; within.has(both) && from&both != 0 {
				from |= both
			}
		}
	}
	return from
}

// branch is the relations that one edge leads to from the relation that is scanned.
type branch struct {
	edge
	relations set
}

func (g *graph) branches(root, within set) (branches []branch) {
	for _, e := range g.edges {
		if e = e.from(root); e.ends[0] == root && within.has(e.ends[1]) {
			branches = append(branches, branch{e, g.reach(e.ends[1], within&^root)})
		}
	}
	return branches
}

// filtersWithin returns those that some relations can be given, and that need one of them.
func (g *graph) filtersWithin(s set) (filters []*plan.Expr) {
	for i, needs := range g.filterNeeds {
		if needs != 0 && s.has(needs) {
			filters = append(filters, g.filters[i])
		}
	}
	return filters
}

// part returns the block of some relations, which edges connect.
func (g *graph) part(s set) block {
	b := block{relations: g.relationsOf(s), conditions: g.filtersWithin(s)}
	b.attached = slices.DeleteFunc(slices.Clone(g.attached), func(a *attachment) bool { return !s.has(g.needs[a.number]) })
	for _, e := range g.edges {
		for _, key := range e.keys {
			if s.has(e.ends[0] | e.ends[1]) {
				b.conditions = append(b.conditions, key.condition())
			}
		}
	}
	return b
}

// rows estimates those of a part.
func (g *graph) rows(s set) float64 {
	rows, known := g.estimated[s]
	if known {
		return rows
	}
	rows = g.share(&block{relations: g.relationsOf(s), attached: g.attached}, g.filtersWithin(s))
	for rest := s; rest != 0; rest &= rest - 1 {
		rows *= g.relationRows(g.relation(rest))
	}
	for _, e := range g.edges {
		if s.has(e.ends[0] | e.ends[1]) {
			rows /= e.pairs
		}
	}
	for _, a := range g.attached {
		if a.multiplies() && s.has(g.needs[a.number]) {
			rows *= max(1, g.partners(a))
		}
	}
	g.estimated[s] = rows
	return rows
}

// What a row costs, in nanoseconds of one core, as measured on TPC-H.
const (
	// A kernel probes with it, or it goes into a build side, with so much for each column and for each distinct text.
	probeCost, buildCost, columnCost, textCost = 1.5, 8, 3, 100
	// It goes into a hashed index, or has its text tested.
	hashCost, textTestCost = 60, 20
	// DuckDB scans it, or has it in a hash table.
	hostScanCost, hostBuildCost = 10, 30
)

// choice is the best relation of a part to scan, and the cost of that with all the steps before it.
type choice struct {
	root set
	cost float64
}

// choose tries each of a part's largest relations. The block's rows are to give some expressions.
func (g *graph) choose(s set, wanted []*plan.Expr) choice {
	const tried = 3
	best, known := g.choices[s]
	if known || s.single() {
		return cmp.Or(best, choice{root: s})
	}
	candidates := g.bySize(s)
	if g.purpose == ForShards {
		candidates = candidates[:1]
	}
	for _, root := range candidates[:min(len(candidates), tried, 1+32/len(g.block.relations))] {
		cost, probes, branches := 0.0, g.rows(root), g.branches(root, s)
		// The join that leaves the fewest rows comes first, and the others probe only with those.
		slices.SortStableFunc(branches, func(a, b branch) int { return cmp.Compare(g.rows(root|a.relations), g.rows(root|b.relations)) })
		for _, b := range branches {
			cost += g.choose(b.relations, wanted).cost + g.joinCost(root, probes, b, wanted)
			probes *= min(g.rows(root|b.relations)/max(g.rows(root), 1), 1)
		}
		if best.root == 0 || cost < best.cost {
			best = choice{root, cost}
		}
	}
	g.choices[s] = best
	return best
}

func (g *graph) joinCost(root set, probes float64, b branch, wanted []*plan.Expr) float64 {
	rows := g.rows(b.relations)
	if len(b.keys) == 0 && !g.mayBeFew(b.relations) {
		return math.Inf(1)
	}
	cost := rows*buildCost + probes*probeCost
	if len(b.keys) > 1 {
		cost += rows * hashCost
	}
	if !g.relation(root).scannable() {
		cost += rows*hostBuildCost + probes*hostScanCost
	}
	outside := slices.DeleteFunc(slices.Clone(g.conditions), func(e *plan.Expr) bool { return b.relations.has(g.needsOf(e)) })
	for _, ref := range plan.Refs(append(outside, wanted...)...) {
		if needs := g.needs[ref.Join]; needs == 0 || !b.relations.has(needs) || ref.From != plan.FromJoins {
			continue
		}
		column := g.planner.relations[ref.Join].columns()[ref.Column]
		if cost += rows * columnCost; column.Type.Textual() {
			cost += min(rows, g.domainOf(column).values) * textCost
		}
	}
	return cost
}

// mayBeFew reports whether a part may have few enough rows to be joined without a key.
func (g *graph) mayBeFew(s set) bool {
	r := g.relation(s)
	return g.rows(s) <= MaxKeylessRows || s.single() && !r.scannable()
}
