package planner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// Purpose is what steps are planned for.
type Purpose int

// The purposes. Shards gain only if the largest table is the one that is scanned last, whatever that costs on one machine.
const (
	ForOneMachine Purpose = iota
	ForShards
)

// Plan returns the steps that compute a tree, each after those that it reads. The last gives the result, whose columns get the names.
func Plan(root *Node, names []string, purpose Purpose) (steps []*Step, err error) {
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case refusal:
			steps, err = nil, thrown.error
		default:
			panic(thrown)
		}
	}()
	p, r := newPlanner(purpose), &rewriter{done: map[*Node]*Node{}}
	if root = r.rewrite(root); purpose == ForShards && (r.essential || root.has(Union) || root.has(Unnest)) {
		return nil, errors.New("shards cannot compute a window, a union or an aggregate such as a quantile, but only what is beneath one")
	}
	root.Walk(func(n *Node) {
		for _, input := range n.Inputs {
			p.readers[input]++
		}
	})
	q := p.read(root)
	switch {
	case q.ordering:
		return nil, errOrderLost
	case q.groups == nil && len(q.order) == 0 && !q.unordered && !q.joinsGroups():
		return nil, plan.ErrNothingToMerge
	}
	var queries []*query
	p.improve(q, &queries)
	last := p.step(q, q.columns, final)
	for _, q := range slices.Backward(queries) { // so all its readers have said which columns they want
		if s := q.shared; s != nil && s.step != nil {
			*s.step = *p.step(q, s.outputs, counted)
		}
	}
	steps = inOrder(nil, last)
	for i, name := range names {
		last.Query.Outputs[i].Name = name
	}
	for _, step := range steps {
		if step.Essential = r.essential; r.cost > r.alone {
			step.Drawback = "DuckDB would have to be given most of the rows, for a window or for an aggregate that needs every value"
		}
	}
	return steps, nil
}

// joinsGroups reports whether a block only joins the results of aggregations, as a HAVING with a subquery does. One with a
// top-k among its subqueries does not count, since that is faster as an inner query of its own.
func (b *block) joinsGroups() bool {
	ungrouped := func(r *relation) bool { return r.query == nil || r.query.groups == nil }
	return len(b.relations)+len(b.attached) > 1 && !slices.ContainsFunc(b.relations, ungrouped) &&
		!slices.ContainsFunc(b.attached, func(a *attachment) bool {
			return ungrouped(a.relation) && (a.multiplies() || a.query != nil && len(a.query.order) > 0)
		})
}

// inOrder appends a step to a list, after those that it reads, and names what it takes from them. It leaves
// out one whose like is there.
func inOrder(steps []*Step, s *Step) []*Step {
	if slices.Contains(steps, s) {
		return steps
	}
	add := func(source **Step) {
		if steps = inOrder(steps, *source); !slices.Contains(steps, *source) {
			*source = steps[slices.IndexFunc(steps, (*source).same)]
		}
	}
	if s.Input != nil {
		add(&s.Input)
	}
	for i := range s.Further {
		add(&s.Further[i])
	}
	for i := range s.Builds {
		add(&s.Builds[i])
	}
	if slices.ContainsFunc(steps, s.same) {
		return steps
	}
	q := s.Query
	s.Name = fmt.Sprint("step", len(steps)+1)
	for i := 0; s.Input != nil && i < len(q.Scan.Columns); i++ {
		q.Scan.Columns[i].Name = s.Input.Query.Outputs[s.ScanColumns[i]].Name
	}
	for i, build := range s.Builds {
		join := &q.Joins[i]
		join.Name = build.Name
		for k := range join.Keys {
			join.Keys[k].Build.Name = build.Query.Outputs[join.Keys[k].Build.Index].Name
		}
		for c := range join.Columns {
			join.Columns[c].Name = build.Query.Outputs[join.Columns[c].Index].Name
		}
	}
	for i, output := range q.Outputs {
		q.Outputs[i].Name = q.DescribeOutput(output.Expr)
	}
	return append(steps, s)
}

// same reports whether two steps, whose sources have been told apart, compute the same rows.
func (s *Step) same(other *Step) bool {
	if s.Table != other.Table && (s.Table == nil || other.Table == nil || s.Table.Identity == "" || s.Table.Identity != other.Table.Identity) {
		return false
	}
	sameScan := slices.Equal(s.ScanColumns, other.ScanColumns)
	if s.Table != nil {
		sameScan = slices.Equal(s.Query.Scan.Columns, other.Query.Scan.Columns)
	}
	return sameScan && s.Input == other.Input && slices.Equal(s.Further, other.Further) && s.AnyCount == other.AnyCount && slices.Equal(s.Builds, other.Builds) && s.Query.SameAfterScan(other.Query)
}

// sharing gathers what the readers of a shared query want of it.
type sharing struct {
	// step is nil until there is a reader, and is filled in after the last.
	step    *Step
	outputs []*plan.Expr
}

func (q *query) share() *query {
	q.shared = cmp.Or(q.shared, new(sharing))
	return q
}

// want returns the step of a shared query, and the number of each of some expressions among its outputs.
func (s *sharing) want(exprs []*plan.Expr) (*Step, []int) {
	s.step = cmp.Or(s.step, new(Step))
	return s.step, each.Of(exprs, func(e *plan.Expr) int { return intern(&s.outputs, e) })
}

// intern returns the index of an expression in a list, to which it adds it if need be.
func intern(list *[]*plan.Expr, e *plan.Expr) int {
	i := slices.IndexFunc(*list, e.Same)
	if i < 0 {
		i, *list = len(*list), append(*list, e)
	}
	return i
}

// use is what becomes of a step's result.
type use int

const (
	// final is the statement's result. Any other is a build side or an input, and of an uncounted one only its distinct rows matter.
	final use = iota
	counted
	uncounted
)

// source returns a step that has some expressions of a block's rows, and the number of each among its outputs.
// A block that is just a subquery needs no step of its own.
func (p *planner) source(b *block, outputs []*plan.Expr, use use) (*Step, []int) {
	b = b.needing(outputs)
	q, r := &query{block: *b, limit: plan.NoLimit}, b.relations[0]
	if len(b.relations) == 1 && len(b.attached) == 0 && r.query != nil {
		computes := func(e *plan.Expr) bool { return e.Op != plan.ColumnRef }
		switch {
		case r.query.shared == nil:
			q, outputs = r.query.with(each.Of(b.conditions, r.inside)), each.Of(outputs, r.inside)
			if q.plain() {
				return p.source(&q.block, outputs, use)
			}
		case len(b.conditions) == 0 && !slices.ContainsFunc(outputs, computes) && (use == counted || len(outputs) > 0):
			return r.query.shared.want(each.Of(outputs, r.inside))
		}
	}
	return p.step(q, outputs, use), firstNumbers(len(outputs))
}

func firstNumbers(count int) []int {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// step plans a query that puts out some expressions.
func (p *planner) step(q *query, outputs []*plan.Expr, use use) *Step {
	if len(outputs) == 0 { // a result has a column
		outputs = []*plan.Expr{always}
	}
	q = q.filteringKeysFirst()
	wanted := q.rowExprs(outputs)
	line := p.newPipeline(q.needing(wanted), wanted)
	rows := line.rows(line.all())
	result := &plan.Query{Limit: q.limit, Offset: q.offset, Expected: int64(min(rows, 1<<60)) + 1}
	if q.groups != nil {
		groups := &plan.Groups{Keys: each.Of(q.groups.Keys, line.resolve), Sets: q.groups.Sets, Qualify: q.qualify, Aggregates: mapAggregates(q.groups.Aggregates, line.resolve)}
		result.Sink, groups.Having, groups.Order, rows = groups, q.groups.Having, q.order, p.queryRows(q)
	} else {
		// Merging equal rows pays where it leaves few.
		const rowsPerGroup = 4
		groups, distinct := new(plan.Groups), p.distinct(outputs)
		if groups.Unmerged = use != uncounted || q.windowed || rows < rowsPerGroup*distinct; !groups.Unmerged {
			rows = distinct
		}
		asKey := func(e *plan.Expr) *plan.Expr { return plan.FromKeys.Ref(intern(&groups.Keys, line.resolve(e)), e.Type) }
		if use == final || q.windowed {
			asKey = afterKeys(asKey)
		}
		groups.Qualify = each.Of(q.qualify, asKey)
		result.Sink, groups.Order, outputs = groups, mapOrder(q.order, asKey), each.Of(outputs, asKey)
		if len(groups.Keys) == 0 {
			groups.Keys = []*plan.Expr{always}
		}
	}
	result.Outputs = each.Of(outputs, func(e *plan.Expr) plan.Output { return plan.Output{Expr: e} })
	step := line.finish(result)
	step.Rows, step.AnyCount = rows, use == uncounted && !result.Unmerged()
	return step
}

// afterKeys leaves to the host what a device cannot compute of the result, and has only its operands be keys.
func afterKeys(asKey func(*plan.Expr) *plan.Expr) func(*plan.Expr) *plan.Expr {
	return func(e *plan.Expr) *plan.Expr {
		return e.Rewrite(func(e *plan.Expr) *plan.Expr {
			if e.Op == plan.ColumnRef || e.Op != plan.Constant && plan.Refs(e) != nil && (e.Native() || e.Type.Portable() && !e.SpansRows() && readsCompound(e)) {
				return asKey(e)
			}
			return nil
		})
	}
}

// readsCompound reports whether an expression has an operand that no device can hold.
func readsCompound(e *plan.Expr) bool {
	return slices.ContainsFunc(e.Args, func(arg *plan.Expr) bool { return !arg.Type.Portable() && plan.Refs(arg) != nil })
}

// filteringKeysFirst returns the query with its conditions on group keys applied to the rows.
func (q query) filteringKeysFirst() *query {
	if q.groups == nil || q.groups.Sets != nil {
		return &q
	}
	groups := &plan.Groups{Keys: q.groups.Keys, Aggregates: q.groups.Aggregates}
	for _, condition := range conjuncts(q.groups.Having...) {
		if condition.OnKeysAlone() {
			q.conditions = slices.Concat(q.conditions, conjuncts(q.beforeGrouping(condition)))
		} else {
			groups.Having = append(groups.Having, condition)
		}
	}
	q.groups = groups
	return &q
}
