package bound

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/planner"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// This file reads the plan of a query over any number of tables.

// Leaves knows the relations that a query's text has marked.
type Leaves interface {
	// Table returns the one that has a number, whose columns have some types. A subquery has none, unless
	// it cannot be read any further and DuckDB can compute it by itself.
	Table(number int, types []plan.Type, unreadable bool) *planner.Table
	// Empty returns a table without rows.
	Empty(types []plan.Type) *planner.Table
}

const markPrefix = "ducksplit relation "

// Mark returns a query for some columns of a relation, in whose plan that has a number.
func Mark(columns, relation string, number int) string {
	return fmt.Sprintf("(SELECT %s FROM %s WHERE %s IS NULL)", columns, relation, sqltext.Text(markPrefix+strconv.Itoa(number)))
}

// mark returns the number that Mark has given the operator.
func (op *Operator) mark() (number int, marked bool) {
	if op.Type != "LOGICAL_PROJECTION" || op.Children[0].Type != "LOGICAL_FILTER" {
		return 0, false
	}
	for _, e := range op.Children[0].Expressions {
		for len(e.Children) == 1 {
			e = e.Children[0]
		}
		if text, found := strings.CutPrefix(string(e.Value.Value), `"`+markPrefix); found {
			number, err := strconv.Atoi(strings.TrimSuffix(text, `"`))
			return number, err == nil
		}
	}
	return 0, false
}

type treeReader struct {
	leaves Leaves
	// ctes are by DuckDB's number. Those in keySets hold the distinct keys that DuckDB hands to a correlated subquery.
	ctes    map[int]func() (*planner.Node, error)
	keySets map[int]bool
}

// Tree translates the plan of a query whose tables are marked.
func (op *Operator) Tree(leaves Leaves) (*planner.Node, error) {
	r := treeReader{leaves, map[int]func() (*planner.Node, error){}, map[int]bool{}}
	return r.read(op)
}

func refsTo(types []plan.Type) []*plan.Expr {
	refs := make([]*plan.Expr, len(types))
	for i, t := range types {
		refs[i] = plan.FromScan.Ref(i, t)
	}
	return refs
}

func typesOf(exprs []*plan.Expr) []plan.Type {
	return each.Of(exprs, func(e *plan.Expr) plan.Type { return e.Type })
}

func project(input *planner.Node, exprs []*plan.Expr) *planner.Node {
	return &planner.Node{Op: planner.Project, Inputs: []*planner.Node{input}, Exprs: exprs, Types: typesOf(exprs)}
}

// keep returns some of a node's columns, or with none all.
func keep(n *planner.Node, columns []int) *planner.Node {
	if refs := refsTo(n.Types); len(columns) > 0 {
		return project(n, each.Of(columns, func(i int) *plan.Expr { return refs[i] }))
	}
	return n
}

func scan(table *planner.Table) *planner.Node {
	return &planner.Node{Op: planner.Scan, Table: table, Types: each.Of(table.Columns, func(c plan.Column) plan.Type { return c.Type })}
}

func (r treeReader) read(op *Operator) (*planner.Node, error) {
	if number, marked := op.mark(); marked {
		return r.readMarked(op, number)
	}
	switch op.Type {
	case "LOGICAL_EMPTY_RESULT":
		return scan(r.leaves.Empty(each.Of(op.ReturnTypes, boundType.translate))), nil
	case "LOGICAL_MATERIALIZED_CTE":
		var n *planner.Node
		var err error
		r.keySets[op.TableIndex] = strings.HasPrefix(op.CTEName, "__duckdb_delim_dedup")
		r.ctes[op.TableIndex] = func() (*planner.Node, error) {
			if n == nil && err == nil {
				n, err = r.read(&op.Children[0])
			}
			return n, err
		}
		return r.read(&op.Children[1])
	case "LOGICAL_CTE_REF":
		if read := r.ctes[op.CTEIndex]; read != nil {
			return read()
		}
	case "LOGICAL_CROSS_PRODUCT", "LOGICAL_COMPARISON_JOIN", "LOGICAL_ANY_JOIN":
		return r.readJoin(op)
	case "LOGICAL_UNION":
		return r.readUnion(op)
	case "LOGICAL_PIVOT":
		return r.readPivot(op)
	case "LOGICAL_WINDOW", "LOGICAL_UNNEST", "LOGICAL_PROJECTION", "LOGICAL_FILTER", "LOGICAL_AGGREGATE_AND_GROUP_BY", "LOGICAL_DISTINCT", "LOGICAL_ORDER_BY", "LOGICAL_LIMIT":
		input, err := r.read(&op.Children[0])
		if err != nil {
			return nil, err
		}
		return op.over(input)
	}
	return nil, errStep(op)
}

func (r treeReader) readUnion(op *Operator) (*planner.Node, error) {
	n := &planner.Node{Op: planner.Union}
	for i := range op.Children {
		input, err := r.read(&op.Children[i])
		if err != nil {
			return nil, err
		} else if !op.All || i > 0 && !slices.Equal(input.Types, n.Types) {
			return nil, errStep(op)
		}
		n.Inputs, n.Types = append(n.Inputs, input), input.Types
	}
	return n, nil
}

// firstRows translates DISTINCT ON.
func (op *Operator) firstRows(input *planner.Node) *planner.Node {
	columns, bigint := refsTo(input.Types), plan.Type{Kind: plan.Int64}
	number := plan.Window{Aggregate: plan.Aggregate{Function: "row_number", Type: bigint}, Partition: each.Of(op.Targets, func(e boundExpr) *plan.Expr { return e.translate(columns) })}
	number.Sequence = slices.DeleteFunc(sortKeys(op.OrderBy.Orders, columns), func(key plan.SortKey) bool { return slices.ContainsFunc(number.Partition, key.Expr.Same) })
	n := &planner.Node{Op: planner.Window, Inputs: []*planner.Node{input}, Windows: []plan.Window{number}, Types: append(slices.Clip(input.Types), bigint)}
	isFirst := plan.Test(plan.Equal, plan.FromScan.Ref(len(columns), bigint), plan.BigInt(1))
	return project(&planner.Node{Op: planner.Filter, Inputs: []*planner.Node{n}, Exprs: []*plan.Expr{isFirst}, Types: n.Types}, columns)
}

func (r treeReader) readMarked(op *Operator, number int) (*planner.Node, error) {
	filter := &op.Children[0]
	types := each.Of(op.Expressions, func(e boundExpr) plan.Type { return e.ReturnType.translate() })
	var err error
	table := r.leaves.Table(number, types, false)
	if table == nil {
		var n *planner.Node
		if n, err = r.readSubquery(op); err == nil {
			return n, nil
		}
		table = r.leaves.Table(number, types, true)
	}
	if table == nil || len(filter.Expressions) > 1 || len(table.Columns) != len(types) || filter.readsOuterCTE(r.ctes) {
		return nil, errors.Join(err, errors.New("a table in the query depends on the rows of another"))
	}
	return scan(table), nil
}

// readSubquery reads what has been marked, and fails for all in it that no plan can express.
func (r treeReader) readSubquery(marked *Operator) (*planner.Node, error) {
	filter := marked.Children[0]
	filter.Expressions = slices.DeleteFunc(slices.Clone(filter.Expressions), func(e boundExpr) bool {
		_, isMark := (&Operator{Type: marked.Type, Children: []Operator{{Type: filter.Type, Expressions: []boundExpr{e}}}}).mark()
		return isMark
	})
	unmarked := *marked
	unmarked.Children = []Operator{filter}
	n, err := r.read(&unmarked)
	if err != nil {
		return nil, err
	}
	n.Walk(func(n *planner.Node) {
		if err == nil {
			err = n.Check()
		}
	})
	return n, err
}

func (op *Operator) readsOuterCTE(outer map[int]func() (*planner.Node, error)) bool {
	if op.Type == "LOGICAL_MATERIALIZED_CTE" {
		delete(outer, op.TableIndex) // it is the operator's own
	}
	return op.Type == "LOGICAL_CTE_REF" && outer[op.CTEIndex] != nil ||
		slices.ContainsFunc(op.Children, func(child Operator) bool { return child.readsOuterCTE(outer) })
}

// over translates an operator that has one input.
func (op *Operator) over(input *planner.Node) (*planner.Node, error) {
	t := translation{query: plan.Query{Limit: plan.NoLimit}, current: refsTo(input.Types)}
	n := &planner.Node{Inputs: []*planner.Node{input}, Types: input.Types}
	var err error
	switch op.Type {
	case "LOGICAL_PROJECTION":
		return project(input, t.exprs(op.Expressions)), nil
	case "LOGICAL_FILTER":
		n.Op, n.Exprs = planner.Filter, t.exprs(op.Expressions)
	case "LOGICAL_ORDER_BY":
		n.Op, n.Order = planner.Sort, sortKeys(op.Orders, t.current)
	case "LOGICAL_LIMIT":
		err = t.limit(*op)
		n.Op, n.Limit, n.Offset = planner.Limit, t.query.Limit, t.query.Offset
	case "LOGICAL_WINDOW":
		n.Op, n.Windows = planner.Window, each.Of(op.Expressions, func(b boundExpr) plan.Window { return b.window(t.current) })
		n.Types = slices.Concat(n.Types, each.Of(n.Windows, func(w plan.Window) plan.Type { return w.Type }))
	case "LOGICAL_UNNEST":
		n.Op, n.Exprs = planner.Unnest, each.Of(op.Expressions, func(b boundExpr) *plan.Expr { return b.Child.translate(t.current) })
		n.Types = slices.Concat(n.Types, each.Of(op.Expressions, func(b boundExpr) plan.Type { return b.ReturnType.translate() }))
	case "LOGICAL_DISTINCT":
		if op.DistinctType != "DISTINCT" {
			return op.firstRows(input), nil
		}
		err = t.distinct(*op)
		n.Op, n.Exprs, n.Types = planner.Aggregate, t.groups.Keys, typesOf(t.groups.Keys)
		return project(n, each.Of(t.current, func(e *plan.Expr) *plan.Expr { return e.Substitute(plan.FromKeys, plan.FromScan.Ref) })), err
	default:
		t.aggregate(*op)
		n.Op, n.Exprs, n.Aggregates, n.Sets, n.Types = planner.Aggregate, t.groups.Keys, t.groups.Aggregates, t.groups.Sets, typesOf(t.current)
	}
	return keep(n, append(op.ProjectionMap, op.Projections...)), err
}

var joinKinds = map[string]plan.JoinKind{
	"": plan.Inner, "INNER": plan.Inner, "LEFT": plan.Left, "SINGLE": plan.Left, "SEMI": plan.Semi, "ANTI": plan.Anti, "MARK": plan.Mark,
}

func (r treeReader) readJoin(op *Operator) (*planner.Node, error) {
	n := &planner.Node{Op: planner.Join, Kind: joinKinds[op.JoinType], Single: op.JoinType == "SINGLE"}
	if n.Kind == "" {
		return nil, fmt.Errorf("the query has a %s join, which only DuckDB runs", strings.ReplaceAll(op.JoinType, "OUTER", "FULL"))
	}
	left, err := r.read(&op.Children[0])
	if err != nil {
		return nil, err
	}
	if keys := r.narrowingKeys(op, left); keys != nil {
		return keep(&planner.Node{Op: planner.Filter, Inputs: []*planner.Node{left}, Exprs: keys, Types: left.Types}, op.LeftMap), nil
	}
	build := &op.Children[1]
	if rows := build.scalarRows(); rows != nil && op.Type == "LOGICAL_CROSS_PRODUCT" {
		build, n.Kind, n.Single = rows, plan.Left, true
	}
	right, err := r.read(build)
	if err != nil {
		return nil, err
	}
	both := refsTo(slices.Concat(left.Types, right.Types))
	n.Inputs, n.Exprs = []*planner.Node{left, right}, op.conditions(both, len(left.Types))
	columns := func(first int, types []plan.Type, kept []int) []int {
		if len(kept) == 0 {
			kept = make([]int, len(types))
			for i := range kept {
				kept[i] = i
			}
		}
		return each.Of(kept, func(i int) int { return first + i })
	}
	kept := columns(0, left.Types, op.LeftMap)
	switch n.Types = left.Types; {
	case n.Kind.Pairs():
		n.Types, kept = typesOf(both), append(kept, columns(len(left.Types), right.Types, op.RightMap)...)
	case n.Kind == plan.Mark:
		n.Types, kept = append(slices.Clip(n.Types), plan.Type{Kind: plan.Boolean}), append(kept, len(n.Types))
	}
	return keep(n, kept), nil
}

// conditions translates those of a join, whose second input's columns start at some index.
func (op *Operator) conditions(both []*plan.Expr, second int) (conditions []*plan.Expr) {
	for _, c := range op.Conditions {
		if c.Right == nil {
			conditions = append(conditions, c.Left.translate(both))
			continue
		}
		sides := []*plan.Expr{c.Left.translate(both[:second]), c.Right.translate(both[second:])}
		if negated := negations[c.Comparison]; negated != "" {
			conditions = append(conditions, plan.Test(plan.Not, plan.Test(negated, sides...)))
		} else {
			conditions = append(conditions, plan.Test(operators[c.Comparison], sides...))
		}
	}
	if op.Condition != nil {
		conditions = append(conditions, op.Condition.translate(both))
	}
	return conditions
}

// narrowingKeys returns nil unless a join only narrows a correlated subquery's rows to the keys that the outer query has. The
// planner has cheaper ways to do that, so all that is left of it is that keys are not NULL, which the conditions then say.
func (r treeReader) narrowingKeys(op *Operator, left *planner.Node) []*plan.Expr {
	keys := &op.Children[1]
	if op.JoinType != "SEMI" || op.Type != "LOGICAL_COMPARISON_JOIN" || keys.Type != "LOGICAL_CTE_REF" || !r.keySets[keys.CTEIndex] {
		return nil
	}
	conditions, used := []*plan.Expr{}, map[int]bool{}
	for _, c := range op.Conditions {
		if c.Right == nil || c.Right.Type != "BOUND_REF" || used[c.Right.Index] {
			return nil
		}
		switch used[c.Right.Index] = true; c.Comparison {
		case "COMPARE_EQUAL":
			conditions = append(conditions, plan.Test(plan.Not, plan.Test(plan.IsNull, c.Left.translate(refsTo(left.Types)))))
		case "COMPARE_NOT_DISTINCT_FROM":
		default:
			return nil
		}
	}
	return conditions
}

// scalarRows returns the rows of a scalar subquery, if the operator is what makes one value of those: it takes the first,
// and fails if it counts more.
func (op *Operator) scalarRows() *Operator {
	if op.Type != "LOGICAL_PROJECTION" || len(op.Expressions) != 1 || len(op.Expressions[0].Cases) != 1 || op.Expressions[0].Cases[0].Then.function() != "error" {
		return nil
	}
	aggregate, failure := &op.Children[0], op.Expressions[0].Cases[0].Then
	for len(failure.Children) > 0 {
		failure = &failure.Children[0]
	}
	if !strings.HasPrefix(string(failure.Value.Value), `"More than one row returned by a subquery`) || len(aggregate.Groups) > 0 ||
		!slices.Equal(each.Of(aggregate.Expressions, boundExpr.function), []string{"first", "count_star"}) {
		return nil
	}
	return &Operator{Type: op.Type, Expressions: aggregate.Expressions[0].Children, Children: aggregate.Children}
}
