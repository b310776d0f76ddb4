// Package bound reads DuckDB's bound plan of a query, in the JSON of json_serialize_plan. It makes a plan.Query of
// one over one table, and a tree for the planner of any other. It runs nothing.
package bound

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/goccy/go-json" // the standard decoder takes as long for a plan as DuckDB does to make it

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// ErrSubquery refuses a query with a subquery.
var ErrSubquery = errors.New("the query has a subquery, which is split only if it aggregates by itself, or is below an aggregate or an ORDER BY")

// Operator is a node of DuckDB's bound plan, as json_serialize_plan writes it.
type Operator struct {
	Type              string
	Children          []Operator
	Expressions       []boundExpr
	Groups            []boundExpr
	GroupingSets      [][]int `json:"grouping_sets"`
	GroupingFunctions [][]int `json:"grouping_functions"`
	ProjectionMap     []int   `json:"projection_map"`
	Projections       []int
	DistinctType      string      `json:"distinct_type"`
	Targets           []boundExpr `json:"distinct_targets"`
	Orders            []boundOrder
	// OrderBy is that of DISTINCT ON.
	OrderBy struct{ Orders []boundOrder } `json:"order_by"`
	Pivot   boundPivot                    `json:"bound_pivot"`
	All     bool                          `json:"setop_all"`
	Limit   limitValue                    `json:"limit_val"`
	Offset  limitValue                    `json:"offset_val"`

	// These are of joins. A condition without Right is over both inputs.
	JoinType   string `json:"join_type"`
	Conditions []struct {
		Left       boundExpr
		Right      *boundExpr
		Comparison string
	}
	Condition *boundExpr
	LeftMap   []int `json:"left_projection_map"`
	RightMap  []int `json:"right_projection_map"`

	TableIndex  int         `json:"table_index"`
	CTEIndex    int         `json:"cte_index"`
	CTEName     string      `json:"ctename"`
	ReturnTypes []boundType `json:"return_types"`
}

type limitValue struct {
	Type    string
	Integer uint64 `json:"constant_integer"`
}

// translation builds a query from the operators of a plan, the scan first.
type translation struct {
	query plan.Query
	// current holds the columns that the operators so far put out.
	current []*plan.Expr
	// groups is nil until an operator aggregates, and ordered is set by ORDER BY or LIMIT.
	groups  *plan.Groups
	order   []plan.SortKey
	ordered bool
}

// Anticipate has the decoder of plans built on another core, before the first is needed.
var Anticipate = sync.OnceFunc(func() { go func() { _, _ = Parse([]byte("{}")) }() })

// Parse reads a plan, and returns its root.
func Parse(tree []byte) (*Operator, error) {
	var bound struct{ Plans []Operator }
	tree = bytes.ReplaceAll(tree, []byte(`"expressions":[[`), []byte(`"rows":[[`)) // of VALUES
	if json.Unmarshal(tree, &bound) != nil || len(bound.Plans) != 1 {
		return nil, errors.New("DuckDB cannot describe the query's plan")
	}
	return &bound.Plans[0], nil
}

// Input takes the plan of SELECT * FROM (query), and returns that of the query and the names of its columns.
func (op *Operator) Input() (*Operator, []string) {
	return &op.Children[0], each.Of(op.Expressions, func(e boundExpr) string { return e.Alias })
}

// chain is the operators above a plan's leaf, from the lowest up, by way of each one's first child.
type chain []Operator

func (op Operator) chain() (c chain) {
	for ; len(op.Children) > 0; op = op.Children[0] {
		c = append(c, op)
	}
	slices.Reverse(c)
	return c
}

// Query translates the plan of a query over one row that stands in for a table with some columns.
// The names are those of its outputs.
func (op *Operator) Query(columns []plan.Column, names []string) (*plan.Query, error) {
	p := op.chain()
	if err := p.checkExtent(); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(p, func(op Operator) bool { return len(op.Children) > 1 }) {
		return nil, ErrSubquery
	}
	if len(p) == 0 || len(p[0].Expressions) != len(columns) {
		return nil, errors.New("the query does not scan its table")
	}
	t := translation{query: plan.Query{Limit: plan.NoLimit}}
	for i, column := range columns {
		t.current = append(t.current, plan.FromScan.Ref(i, column.Type))
	}
	for _, op := range p[1:] {
		if err := t.apply(op); err != nil {
			return nil, err
		}
	}
	if len(t.current) != len(names) {
		return nil, errors.New("the query's plan and its result differ in their columns")
	}
	for i, e := range t.current {
		t.query.Outputs = append(t.query.Outputs, plan.Output{Name: names[i], Expr: e})
	}
	switch q := &t.query; {
	case t.groups != nil:
		q.Sink, t.groups.Order = t.groups, t.order
		t.nameAggregates()
	case q.Limit == plan.NoLimit:
		q.Sink = &plan.Sort{Order: t.order}
	default:
		q.Sink = &plan.TopK{Sort: plan.Sort{Order: t.order}, K: q.Limit + q.Offset}
	}
	return keepUsed(&t.query, columns), nil
}

func (t *translation) exprs(bound []boundExpr) []*plan.Expr {
	return each.Of(bound, func(b boundExpr) *plan.Expr { return b.translate(t.current) })
}

func (t *translation) apply(op Operator) error {
	q := &t.query
	switch {
	case len(op.ProjectionMap)+len(op.Projections) > 0:
	case op.Type == "LOGICAL_PROJECTION":
		t.current = t.exprs(op.Expressions)
		return nil
	case op.Type == "LOGICAL_LIMIT" && q.Limit == plan.NoLimit && q.Offset == 0:
		t.ordered = true
		return t.limit(op)
	case t.ordered:
	case op.Type == "LOGICAL_FILTER" && t.groups != nil:
		t.groups.Having = append(t.groups.Having, t.exprs(op.Expressions)...)
		return nil
	case op.Type == "LOGICAL_FILTER":
		q.Filter = append(q.Filter, t.exprs(op.Expressions)...)
		return nil
	case op.Type == "LOGICAL_AGGREGATE_AND_GROUP_BY" && t.groups == nil:
		t.aggregate(op)
		return nil
	case op.Type == "LOGICAL_DISTINCT" && t.groups == nil:
		return t.distinct(op)
	case op.Type == "LOGICAL_ORDER_BY":
		t.order, t.ordered = sortKeys(op.Orders, t.current), true
		return nil
	}
	return errStep(&op)
}

func errStep(op *Operator) error {
	step := strings.ReplaceAll(strings.TrimPrefix(op.Type, "LOGICAL_"), "_", " ")
	return fmt.Errorf("the query has a %s step, which only DuckDB runs: an aggregate can still be split in a subquery beneath that step%.0w", step, plan.ErrNeedsSteps)
}

func (t *translation) limit(op Operator) error {
	for _, term := range []struct {
		from limitValue
		to   *int64
	}{{op.Limit, &t.query.Limit}, {op.Offset, &t.query.Offset}} {
		switch {
		case term.from.Type == "UNSET":
		case term.from.Type == "CONSTANT_VALUE" && term.from.Integer < math.MaxInt64/4:
			*term.to = int64(term.from.Integer)
		default:
			return errors.New("the query's LIMIT or OFFSET is not a plain number of rows: write it as an integer")
		}
	}
	return nil
}

// distinct makes SELECT DISTINCT a grouping by all its columns.
func (t *translation) distinct(op Operator) error {
	t.groups = &plan.Groups{Keys: t.exprs(op.Targets)}
	for i, column := range t.current {
		key := slices.IndexFunc(t.groups.Keys, column.Same)
		if key < 0 || op.DistinctType != "DISTINCT" {
			return fmt.Errorf("the query has DISTINCT ON, or orders DISTINCT rows by a value that it does not select: use GROUP BY, with arg_min or arg_max to pick a row%.0w", plan.ErrNeedsSteps)
		}
		t.current[i] = plan.FromKeys.Ref(key, column.Type)
	}
	return nil
}

func (t *translation) aggregate(op Operator) {
	t.groups = &plan.Groups{Keys: t.exprs(op.Groups)}
	if len(op.GroupingSets) > 1 || len(op.GroupingFunctions) > 0 || len(op.GroupingSets) == 1 && len(op.GroupingSets[0]) != len(op.Groups) {
		t.groups.Sets = op.GroupingSets
	}
	var outputs []*plan.Expr
	for i, key := range t.groups.Keys {
		outputs = append(outputs, plan.FromKeys.Ref(i, key.Type))
	}
	t.groups.Aggregates = each.Of(op.Expressions, func(b boundExpr) plan.Aggregate { return b.aggregate(t.current) })
	for _, keys := range op.GroupingFunctions {
		t.groups.Aggregates = append(t.groups.Aggregates, plan.Aggregate{Name: "grouping", Function: "grouping", Keys: keys, Type: plan.Type{Kind: plan.Int64}})
	}
	for i, a := range t.groups.Aggregates {
		outputs = append(outputs, plan.FromAggregates.Ref(i, a.Type))
	}
	t.current = outputs
}

// nameAggregates gives each aggregate the name of the first output that uses it, if one does.
func (t *translation) nameAggregates() {
	for _, output := range slices.Backward(t.query.Outputs) {
		for _, ref := range plan.Refs(output.Expr) {
			if ref.From == plan.FromAggregates {
				t.groups.Aggregates[ref.Column].Name = output.Name
			}
		}
	}
}

// keepUsed has the query scan just the columns that it uses.
func keepUsed(q *plan.Query, columns []plan.Column) *plan.Query {
	var used []plan.Column
	renumber := func(e *plan.Expr) *plan.Expr {
		return e.Substitute(plan.FromScan, func(i int, t plan.Type) *plan.Expr {
			if !slices.Contains(used, columns[i]) {
				used = append(used, columns[i])
			}
			return plan.FromScan.Ref(slices.Index(used, columns[i]), t)
		})
	}
	q = q.Map(renumber, renumber)
	q.Scan.Columns = used
	return q
}
