package planner

import (
	"cmp"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// pipeline scans one relation of a block, and joins the rest to it. It gathers the columns that are wanted
// of each side, and only then plans the steps that compute those.
type pipeline struct {
	*graph
	scan  *side
	sides []*side
	joins []plan.Join
	// filter holds the conditions that are no side's own.
	filter []*plan.Expr
	// known holds the marks that the filter decides, by their relations' numbers.
	known map[int]bool
}

// side is the scan's rows, or a build side's.
type side struct {
	block
	// relations are the block's inner ones that it stands for. It stands for an attachment if there are none.
	relations  set
	attachment *attachment

	kind plan.JoinKind
	keys []equality
	rest []*plan.Expr
	// yield estimates the tuples that come out of the join for each that goes in.
	yield float64
	// columns are what the pipeline refers to.
	columns []*plan.Expr
}

func (p *planner) newPipeline(b *block, wanted []*plan.Expr) *pipeline {
	l := &pipeline{graph: p.newGraph(b), known: map[int]bool{}}
	root := l.choose(l.all(), wanted).root
	l.scan = &side{block: block{relations: []*relation{l.relation(root)}}, relations: root}
	var sides []*side
	for _, branch := range l.branches(root, l.all()) {
		if len(branch.keys) == 0 && !l.mayBeFew(branch.relations) {
			refuse("the query joins large tables without an equality between them")
		}
		sides = append(sides, &side{block: l.part(branch.relations), relations: branch.relations, kind: plan.Inner, keys: branch.keys, yield: l.rows(branch.relations) / branch.pairs})
	}
	isBuilt := func(needs set) bool {
		return needs != 0 && slices.ContainsFunc(sides, func(s *side) bool { return s.relations.has(needs) })
	}
	var filter []*plan.Expr
	for i, condition := range l.filters {
		switch r := l.relation(root); {
		case isBuilt(l.filterNeeds[i]):
		case r.query != nil && r.query.shared == nil && onlyOf(r, condition):
			l.scan.conditions = append(l.scan.conditions, condition)
		default:
			filter = append(filter, condition)
		}
	}
	here := block{conditions: filter, attached: slices.DeleteFunc(slices.Clone(l.attached), func(a *attachment) bool { return isBuilt(l.needs[a.number]) })}
	for _, s := range sides {
		wanted = slices.Concat(wanted, each.Of(s.keys, func(key equality) *plan.Expr { return key.sides[0] }))
	}
	for _, a := range here.needing(wanted).attached {
		sides = append(sides, l.attachedSide(a, &filter))
	}
	l.order(sides)
	for _, s := range l.sides {
		join := plan.Join{Kind: s.kind, Single: s.attachment != nil && s.attachment.single, Condition: each.Of(s.rest, l.resolve)}
		join.Keys = each.Of(s.keys, func(key equality) plan.JoinKey {
			return plan.JoinKey{Probe: l.resolve(key.sides[0]), NullsMatch: key.nullsMatch}
		})
		l.joins = append(l.joins, join)
	}
	l.filter = conjuncts(each.Of(filter, l.resolve)...)
	return l
}

// attachedSide makes a semi or an anti join of a mark that a filter has as one of its conditions, and takes that out.
func (l *pipeline) attachedSide(a *attachment, filter *[]*plan.Expr) *side {
	s := &side{block: block{relations: []*relation{a.relation}}, attachment: a, kind: a.kind, yield: 1}
	s.keys, s.conditions, s.rest = keysInto(a.relation, a.on)
	if len(s.keys) == 0 && (len(s.rest) > 0 || a.multiplies()) && a.query.readsFiles() && l.queryRows(a.query) > MaxKeylessRows {
		refuse("the query joins large tables without an equality between them")
	}
	mark := plan.MarkRef(a.number)
	for _, found := range []bool{true, false} {
		condition := holds(mark, found)
		if at := slices.IndexFunc(*filter, condition.Same); at >= 0 && s.kind == plan.Mark {
			s.kind, s.yield = map[bool]plan.JoinKind{true: plan.Semi, false: plan.Anti}[found], l.shareOf(l.block, condition)
			*filter, l.known[a.number] = slices.Delete(*filter, at, at+1), found
		}
	}
	if a.multiplies() {
		s.yield = max(1, l.partners(a))
	}
	return s
}

func (q *query) readsFiles() bool { return slices.ContainsFunc(q.relations, (*relation).scannable) }

// rank is the tuples that a join adds for the cost of a probe. That is higher in a hash table, and with a condition.
func (s *side) rank() float64 {
	const dearer, doubt = 3, 0.01
	added := s.yield - 1
	if s.kind != plan.Left && s.kind != plan.Mark { // so it may drop some, whatever the estimate
		added -= doubt
	}
	if len(s.keys) > 1 || len(s.rest) > 0 {
		return added / dearer
	}
	return added
}

// order puts the join of least rank first, of those whose probes have their columns.
func (l *pipeline) order(sides []*side) {
	slices.SortStableFunc(sides, func(a, b *side) int { return cmp.Compare(a.rank(), b.rank()) })
	for len(sides) > 0 {
		next := slices.IndexFunc(sides, func(s *side) bool {
			needed := plan.Refs(append(each.Of(s.keys, func(key equality) *plan.Expr { return key.sides[0] }), s.rest...)...)
			return !slices.ContainsFunc(sides, func(other *side) bool {
				return other != s && slices.ContainsFunc(needed, func(ref plan.Ref) bool { return l.gives(other, ref) })
			})
		})
		if next < 0 {
			refuse("the query's joins depend on each other")
		}
		l.sides, sides = append(l.sides, sides[next]), slices.Delete(sides, next, next+1)
	}
}

// gives reports whether a column comes of a build side.
func (l *pipeline) gives(s *side, ref plan.Ref) bool {
	if s.attachment != nil {
		return ref.Join == s.attachment.number
	}
	return l.needs[ref.Join] != 0 && s.relations.has(l.needs[ref.Join])
}

// resolve returns an expression of the block's rows as one of the scan and the joins.
func (l *pipeline) resolve(e *plan.Expr) *plan.Expr {
	return e.Rewrite(func(e *plan.Expr) *plan.Expr {
		refs := plan.Refs(e)
		if len(refs) == 0 {
			return e
		}
		join := slices.IndexFunc(l.sides, func(s *side) bool {
			return !slices.ContainsFunc(refs, func(ref plan.Ref) bool { return !l.gives(s, ref) })
		})
		found, decided := l.known[e.Ref.Join]
		switch {
		case e.Op != plan.ColumnRef && (join < 0 || l.sides[join].kind != plan.Inner || !isWorthMoving(e)):
			return nil
		case join < 0:
			return plan.FromScan.Ref(intern(&l.scan.columns, e), e.Type)
		case e.Ref.From == plan.FromMarks && decided:
			return truth(found)
		case e.Ref.From == plan.FromMarks && l.sides[join].attachment != nil:
			return plan.MarkRef(join)
		}
		return plan.JoinRef(join, intern(&l.sides[join].columns, e), e.Type)
	})
}

// isWorthMoving reports whether a build side had better compute an expression of its columns, once for each of its rows.
// It may then fail for a row that no other has for a partner, so arithmetic stays where it is.
func isWorthMoving(e *plan.Expr) bool {
	readsText := slices.ContainsFunc(e.Args, func(arg *plan.Expr) bool { return arg.Type.Textual() }) && !e.Type.Textual()
	return e.Type.Portable() && (readsText || !e.Native())
}

// branch returns the step that has just some of a union's columns, in one of its subqueries.
func (p *planner) branch(r *relation, columns []*plan.Expr) *Step {
	outputs := each.Of(columns, func(e *plan.Expr) *plan.Expr { return r.columns()[e.Ref.Column] })
	if r.query.shared != nil {
		return p.step(over(r), outputs, counted)
	}
	return p.step(r.query, each.Of(outputs, r.inside), counted)
}

// finish gives a query the pipeline's scan, joins and filter, once all else has been resolved.
func (l *pipeline) finish(q *plan.Query) *Step {
	step := &Step{Query: q}
	q.Joins, q.Filter = l.joins, l.filter
	q.Scan.Columns = each.Of(l.scan.columns, func(e *plan.Expr) plan.Column { return plan.Column{Type: e.Type} })
	if step.Table = l.scan.block.relations[0].table; step.Table == nil {
		step.Input, step.ScanColumns = l.source(&l.scan.block, l.scan.columns, counted)
	} else if branches := step.Table.branches; branches != nil {
		steps := each.Of(branches, func(r *relation) *Step { return l.branch(r, l.scan.columns) })
		step.Table, step.Input, step.Further, step.ScanColumns = nil, steps[0], steps[1:], firstNumbers(len(l.scan.columns))
	}
	for i := 0; step.Table != nil && i < len(l.scan.columns); i++ {
		column := l.scan.columns[i].Ref.Column
		step.ScanColumns, q.Scan.Columns[i] = append(step.ScanColumns, column), step.Table.Columns[column]
	}
	for i, s := range l.sides {
		join, use, outputs := &q.Joins[i], uncounted, slices.Clone(s.columns)
		if s.kind.Pairs() {
			use = counted
		}
		keys := each.Of(s.keys, func(key equality) int { return intern(&outputs, key.sides[1]) })
		build, numbers := l.source(&s.block, outputs, use)
		column := func(i int) plan.BuildColumn {
			return plan.BuildColumn{Column: plan.Column{Type: outputs[i].Type}, Index: numbers[i]}
		}
		for c := range s.columns {
			join.Columns = append(join.Columns, column(c))
		}
		span := 1.0
		for k, output := range keys {
			d := l.domainOf(outputs[output])
			if join.Keys[k].Build = column(output); d.bounds.Min != nil {
				d.values = toFloat(d.bounds.Width()) + 1
			}
			span *= d.values
		}
		step.Builds, step.KeySpans = append(step.Builds, build), append(step.KeySpans, span)
	}
	return step
}
