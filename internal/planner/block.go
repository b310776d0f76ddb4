package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// In a block, plan.Ref.Join is the number of a relation.

// maxRelations keeps planning quick, and a block's relations within a set.
const maxRelations = 1024

// relation is a table or a subquery as one block reads it.
type relation struct {
	number int
	table  *Table
	query  *query
}

// block is the rows that inner joins, outer joins and filters leave. Those may be applied in any order in
// which each has its columns.
type block struct {
	relations []*relation
	// attached are in an order in which each refers only to those before it.
	attached   []*attachment
	conditions []*plan.Expr
}

// attachment is a join that keeps every row: a plan.Left or a plan.Mark. Its relation is a subquery.
type attachment struct {
	*relation
	kind   plan.JoinKind
	on     []*plan.Expr
	single bool
	// anchor is the relation whose rows it multiplies, if it refers to none.
	anchor *relation
	// repeats is the relation whose filter it applies to another, which is of no effect once the two are joined.
	repeats *relation
}

// query is a block, which may be grouped, ordered and limited.
type query struct {
	block
	// groups is nil unless the query aggregates. columns and order then refer to its keys and aggregates.
	groups        *plan.Groups
	columns       []*plan.Expr
	order         []plan.SortKey
	limit, offset int64
	// qualify holds conditions that are applied after the windows in it, in columns and in order. windowed says that there may be any.
	qualify  []*plan.Expr
	windowed bool
	// qualifying, unless 0, estimates the part of the rows for which qualify holds.
	qualifying float64
	// unordered says that DuckDB would give the rows in no order, or that they are few and stay in theirs.
	unordered bool
	// ordering says that the rows come of an ordered subquery, and that nothing says how to put them in order again.
	ordering bool
	// shared is set if the result is computed once for all who read it, and so must not be changed for one of them.
	shared *sharing
	// reduced says that the rows which one reader cannot need are left out.
	reduced bool
}

func (q *query) limited() bool { return q.limit != plan.NoLimit || q.offset > 0 }
func (q *query) plain() bool   { return q.groups == nil && !q.limited() && !q.windowed }

// oneRow reports whether the query has exactly one row.
func (q *query) oneRow() bool {
	return q.groups != nil && len(q.groups.Keys)+len(q.groups.Sets)+len(q.groups.Having) == 0 && !q.limited() && !q.windowed
}

// with returns the query with further conditions on its rows, or on its groups.
func (q query) with(conditions []*plan.Expr) *query {
	if q.windowed {
		q.qualify = slices.Concat(q.qualify, conditions)
	} else if q.groups == nil {
		q.conditions = slices.Concat(q.conditions, conjuncts(conditions...))
	} else {
		q.groups = &plan.Groups{Keys: q.groups.Keys, Sets: q.groups.Sets, Aggregates: q.groups.Aggregates, Having: slices.Concat(q.groups.Having, conditions)}
	}
	return &q
}

// planner holds what is known while one tree is planned.
type planner struct {
	purpose Purpose
	// relations are by number.
	relations []*relation
	// readers counts the nodes that read each, and common holds the query of those that several do.
	readers   map[*Node]int
	common    map[*Node]*query
	estimates map[*query]float64
}

func newPlanner(purpose Purpose) *planner {
	return &planner{purpose: purpose, readers: map[*Node]int{}, common: map[*Node]*query{}, estimates: map[*query]float64{}}
}

// refusal ends the planning.
type refusal struct{ error }

func refuse(format string, args ...any) { panic(refusal{fmt.Errorf(format, args...)}) }

func (p *planner) newRelation(table *Table, q *query) *relation {
	if len(p.relations) == maxRelations {
		refuse("the query has more than %d tables and subqueries", maxRelations)
	}
	p.relations = append(p.relations, &relation{len(p.relations), table, q})
	return p.relations[len(p.relations)-1]
}

// columns returns references to all of the relation's.
func (r *relation) columns() (refs []*plan.Expr) {
	if r.table != nil {
		for i, c := range r.table.Columns {
			refs = append(refs, plan.JoinRef(r.number, i, c.Type))
		}
		return refs
	}
	for i, e := range r.query.columns {
		refs = append(refs, plan.JoinRef(r.number, i, e.Type))
	}
	return refs
}

// inside returns an expression of a subquery's columns as one of what those are made of.
func (r *relation) inside(e *plan.Expr) *plan.Expr { return e.Inline(plan.FromJoins, r.query.columns) }

func over(r *relation) *query {
	return &query{block: block{relations: []*relation{r}}, columns: r.columns(), limit: plan.NoLimit}
}

// seal makes a relation of a query, whose order is then lost.
func (p *planner) seal(q *query) *relation {
	if !q.limited() {
		q.order = nil
	}
	if q.limited() || q.windowed || q.oneRow() { // which of some tied rows it has must not differ, and one row is cheap to share
		q.share()
	}
	return p.newRelation(nil, q)
}

// flat returns a query's rows as a block that more can be added to, in no order.
func (p *planner) flat(q *query) *query {
	if !q.plain() {
		return over(p.seal(q))
	}
	q.order = nil
	return q
}

var errOrderLost = errors.New("the query relies on the order of a subquery's rows: repeat its ORDER BY outside")

// read returns a node's rows as a query that the caller may change.
func (p *planner) read(n *Node) *query {
	if p.readers[n] < 2 {
		return p.translate(n)
	}
	if p.common[n] == nil {
		if p.common[n] = p.translate(n); len(p.common[n].order) > 0 && !p.common[n].limited() {
			panic(refusal{errOrderLost})
		}
	}
	q := p.common[n]
	if q.shared == nil && p.isWorthRepeating(q) {
		return p.translate(n)
	}
	rows := over(p.seal(q.share()))
	rows.ordering = len(q.order) > 0
	return rows
}

// isWorthRepeating reports whether each reader had better scan a query's tables, which are files, than share its many rows.
func (p *planner) isWorthRepeating(q *query) bool {
	const fewOneIn = 8
	return q.plain() && len(q.attached) == 0 && !slices.ContainsFunc(q.relations, func(r *relation) bool { return !r.scannable() }) &&
		p.blockRows(&q.block) > p.largestInput(&q.block)/fewOneIn
}

func (r *relation) scannable() bool { return r.table != nil && r.table.Statistics != nil }

func (p *planner) translate(n *Node) *query {
	switch n.Op {
	case Scan:
		q := over(p.newRelation(n.Table, nil))
		q.columns = q.columns[:len(n.Types)] // the table may have gained a column for positions
		return q
	case Union:
		return p.union(n)
	}
	q := p.read(n.Inputs[0])
	ordered := len(q.order) > 0 || q.ordering
	switch n.Op {
	case Join:
		return p.join(n, q, p.read(n.Inputs[1]))
	case Window, Unnest, HandOver:
		return p.onHost(n, q, ordered)
	case Aggregate:
		if ordered && slices.ContainsFunc(n.Aggregates, func(a plan.Aggregate) bool { return a.ChoosesRow() || a.NeedsOrder() }) {
			panic(refusal{errOrderLost})
		}
		q = p.flat(q)
		q.groups = &plan.Groups{Keys: each.Of(n.Exprs, q.inline), Sets: n.Sets, Aggregates: mapAggregates(n.Aggregates, q.inline)}
		q.columns, q.ordering = nil, false
		for i, t := range n.Types {
			if keys := len(n.Exprs); i < keys {
				q.columns = append(q.columns, plan.FromKeys.Ref(i, t))
			} else {
				q.columns = append(q.columns, plan.FromAggregates.Ref(i-keys, t))
			}
		}
		return q
	case Project:
		q.columns = each.Of(n.Exprs, q.inline)
		return q
	}
	if q.limited() {
		q = p.flat(q)
		q.ordering = ordered
	}
	switch n.Op {
	case Filter:
		q.qualifying = n.Share
		return q.with(each.Of(n.Exprs, q.inline))
	case Sort:
		q.order, q.ordering = mapOrder(n.Order, q.inline), false
	case Limit:
		if q.limit, q.offset = n.Limit, n.Offset; len(q.order) == 0 && (q.groups == nil || q.ordering || q.windowed) {
			panic(refusal{errLimitAlone})
		}
	}
	return q
}

// inline returns an expression of a query's columns as one of what those are made of.
func (q *query) inline(e *plan.Expr) *plan.Expr { return inline(e, q.columns) }

func inline(e *plan.Expr, columns []*plan.Expr) *plan.Expr {
	e = e.Inline(plan.FromScan, columns)
	if err := e.CheckExtent(); err != nil {
		panic(refusal{err})
	}
	return e
}

func (p *planner) union(n *Node) *query {
	table := &Table{Name: "a union", Columns: each.Of(n.Types, func(t plan.Type) plan.Column { return plan.Column{Type: t} })}
	ordering := false
	for _, input := range n.Inputs {
		q := p.read(input)
		ordering = ordering || q.ordering || len(q.order) > 0
		table.branches = append(table.branches, p.seal(q))
		table.Rows += int64(min(p.queryRows(q), 1<<40))
	}
	rows := over(p.newRelation(table, nil))
	rows.ordering = ordering
	return rows
}

// onHost applies an operator that only DuckDB has. It does so as it finishes the query's step.
func (p *planner) onHost(n *Node, q *query, ordered bool) *query {
	streams := slices.ContainsFunc(n.Windows, func(w plan.Window) bool {
		return len(w.Sequence) == 0 && (len(w.Partition) == 0 || w.NeedsOrder() || goesByRows(w))
	})
	if ordered && (n.Op != Window || streams) {
		panic(refusal{errOrderLost})
	}
	unordered := q.oneRow() || n.Op == Window && (q.groups != nil || q.unordered || !streams)
	if q.limited() || q.windowed {
		q = p.flat(q)
	}
	added := each.Of(n.Windows, func(w plan.Window) *plan.Expr { return q.inline(w.Expr()) })
	for i, list := range n.Exprs {
		added = append(added, &plan.Expr{Op: plan.Over, Name: plan.UnnestSQL, Type: n.Types[len(q.columns)+i], Args: []*plan.Expr{q.inline(list)}})
	}
	q.columns, q.order, q.ordering, q.windowed = slices.Concat(q.columns, added), nil, false, true
	if n.Op != Window { // whose rows do not depend on which columns are wanted
		r := p.seal(q)
		q.shared.want(added)
		q = over(r)
	}
	q.unordered = unordered
	return q
}

func (p *planner) join(n *Node, left, right *query) *query {
	isScalar := n.Kind == plan.Inner && right.oneRow()
	left = p.flat(left)
	left.ordering = false
	if n.Kind == plan.Inner && !isScalar {
		right = p.flat(right)
		left.relations, left.attached = append(left.relations, right.relations...), append(left.attached, right.attached...)
		left.conditions, left.columns = append(left.conditions, right.conditions...), slices.Concat(left.columns, right.columns)
		return left.with(each.Of(n.Exprs, left.inline))
	}
	r := p.seal(right)
	all := slices.Concat(left.columns, r.columns())
	on := each.Of(n.Exprs, func(e *plan.Expr) *plan.Expr { return inline(e, all) })
	switch n.Kind {
	case plan.Inner:
		left.attach(&attachment{relation: r, kind: plan.Left})
		left.columns = all
		return left.with(on)
	case plan.Left:
		left.attach(&attachment{relation: r, kind: plan.Left, on: conjuncts(on...), single: n.Single})
		left.columns = all
	case plan.Semi:
		return left.with([]*plan.Expr{left.mark(r, on)})
	case plan.Anti:
		return left.with([]*plan.Expr{plan.Test(plan.Not, left.mark(r, on))})
	case plan.Mark:
		left.columns = append(slices.Clip(left.columns), p.exists(left, r, on))
	}
	return left
}

func (b *block) attach(a *attachment) {
	if b.attached = append(slices.Clip(b.attached), a); slices.ContainsFunc(plan.Refs(a.on...), func(ref plan.Ref) bool { return ref.Join != a.number }) {
		return
	}
	// Every step that needs it joins it, unless that would multiply the rows again.
	if a.query.share(); a.multiplies() {
		a.anchor = b.relations[0]
	}
}

func (a *attachment) multiplies() bool { return a.kind == plan.Left && !a.single && !a.query.oneRow() }

// mark returns whether a row has a partner in a relation.
func (b *block) mark(r *relation, on []*plan.Expr) *plan.Expr {
	b.attach(&attachment{relation: r, kind: plan.Mark, on: conjuncts(on...)})
	return plan.MarkRef(r.number)
}

// exists returns DuckDB's mark, which is NULL if no row of the relation meets the conditions but some leave them in doubt.
// That takes two more marks for IN, which are dropped again where NULL is as good as false.
func (p *planner) exists(left *query, r *relation, on []*plan.Expr) *plan.Expr {
	found := left.mark(r, on)
	certain := slices.DeleteFunc(slices.Clone(on), func(e *plan.Expr) bool { return !neverNull(e) })
	if len(certain) == len(on) {
		return found
	}
	doubt := &plan.Expr{Op: plan.Opaque, Type: found.Type, Name: "the NULLs of a comparison of several values with a subquery"}
	if last := on[len(on)-1]; len(certain) == len(on)-1 && last.Op == plan.Equal {
		another := func(conditions ...*plan.Expr) *plan.Expr {
			other := p.newRelation(nil, r.query)
			return left.mark(other, each.Of(append(conditions, certain...), func(e *plan.Expr) *plan.Expr {
				return e.Rewrite(func(e *plan.Expr) *plan.Expr {
					if e.Ref.From == plan.FromJoins && e.Ref.Join == r.number {
						return plan.JoinRef(other.number, e.Ref.Column, e.Type)
					}
					return nil
				})
			}))
		}
		doubt = plan.Test(plan.Or, another(plan.Test(plan.IsNull, last.Args[1])), plan.Test(plan.And, plan.Test(plan.IsNull, last.Args[0]), another()))
	}
	return plan.Test(plan.Or, found, plan.Test(plan.And, doubt, plan.Literal(found.Type, plan.Value{Null: true})))
}

func neverNull(e *plan.Expr) bool {
	return e.Op == plan.Distinct || e.Op == plan.IsNull || e.Op == plan.Not && neverNull(e.Args[0])
}

// needing returns the block without the attachments that change nothing of its rows, or of some expressions over them.
func (b block) needing(exprs []*plan.Expr) *block {
	used := map[int]bool{}
	use := func(exprs []*plan.Expr) {
		for _, ref := range plan.Refs(exprs...) {
			used[ref.Join] = used[ref.Join] || ref.Joined()
		}
	}
	use(slices.Concat(exprs, b.conditions))
	var kept []*attachment
	for _, a := range slices.Backward(b.attached) {
		if used[a.number] || a.multiplies() {
			use(a.on)
			kept = append(kept, a)
		}
	}
	slices.Reverse(kept)
	b.attached = kept
	return &b
}

// rowExprs returns what a query evaluates for each row of its block, if it puts out some expressions.
func (q *query) rowExprs(outputs []*plan.Expr) []*plan.Expr {
	if q.groups == nil {
		return slices.Concat(each.Of(q.order, func(key plan.SortKey) *plan.Expr { return key.Expr }), q.qualify, outputs)
	}
	return (&plan.Query{Sink: q.groups}).RowExprs()
}
