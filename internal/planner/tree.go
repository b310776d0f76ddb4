// Package planner turns a tree of relational operators into steps, each of which is a plan.Query over one table.
//
// DuckDB has bound the tree and has made joins of its subqueries, but has not optimised it. [Plan] gathers its inner joins and
// filters into blocks (block.go), and shrinks the large subqueries (reduce.go, eager.go). It then chooses which relation of each
// block is scanned (graph.go), going by estimates from the footers (estimate.go). The others become build sides, which earlier
// steps compute (step.go). It reads no row.
package planner

import (
	"errors"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// Table is a leaf of a tree.
type Table struct {
	// Name is for people. Tables with the same Identity, unless that is empty, have the same rows.
	Name, Identity string
	Columns        []plan.Column
	// Rows is a guess unless there are Statistics, which are there if a device may be able to scan the table.
	Rows       int64
	Statistics Statistics
	// branches are the subqueries whose rows it has, if it is a union.
	branches []*relation
}

// Statistics is what a table's footers say. It only guides the plan, so it may be false.
type Statistics interface {
	// Bounds returns those of a column, which lack Min if it is not exact or they are not known.
	Bounds(column string) plan.Bounds
	// Repetitive reports whether a column has few distinct values for its rows.
	Repetitive(column string) bool
	// Distinct returns their number, or 0 if that is not known.
	Distinct(column string) int64
}

// Op is a kind of operator.
type Op int

// The operators.
const (
	Scan      Op = iota + 1 // Table
	Filter                  // keeps the rows in which all Exprs hold
	Project                 // computes Exprs
	Aggregate               // groups by Exprs, and puts out those and then Aggregates
	Sort                    // by Order
	Limit                   // Limit and Offset
	Join                    // of a Kind, on Exprs
	Window                  // adds a column for each of Windows
	Unnest                  // adds a column for each of Exprs, which are lists, and has a row for each element
	Union                   // of all the inputs' rows
	HandOver                // gives the rows to DuckDB
)

// Node is an operator. Its expressions refer to its inputs' columns, one input's after the other's, as plan.FromScan.
// A node that is the input of several is computed once, as far as anyone can tell.
type Node struct {
	Op     Op
	Inputs []*Node
	// Types are those of the columns that it puts out. A plan.Mark puts out its mark after its first input's.
	Types []plan.Type

	Table         *Table
	Exprs         []*plan.Expr
	Aggregates    []plan.Aggregate
	Sets          [][]int
	Windows       []plan.Window
	Order         []plan.SortKey
	Limit, Offset int64
	Kind          plan.JoinKind
	// Single says that a row of a plan.Left must not have two partners.
	Single bool
	// Share, unless 0, estimates the part of the rows that a Filter of windows keeps.
	Share float64
}

// Walk visits the node and those below it, each once.
func (n *Node) Walk(visit func(*Node)) {
	seen := map[*Node]bool{}
	var walk func(n *Node)
	walk = func(n *Node) {
		if !seen[n] {
			seen[n] = true
			visit(n)
			for _, input := range n.Inputs {
				walk(input)
			}
		}
	}
	walk(n)
}

func (n *Node) has(op Op) (found bool) {
	n.Walk(func(n *Node) { found = found || n.Op == op })
	return found
}

// Replace puts another expression in the place of each of the node's own.
func (n *Node) Replace(by func(*plan.Expr) *plan.Expr) {
	n.Exprs, n.Aggregates, n.Order = each.Of(n.Exprs, by), mapAggregates(n.Aggregates, by), mapOrder(n.Order, by)
	n.Windows = each.Of(n.Windows, func(w plan.Window) plan.Window { return w.Map(by) })
}

// Check returns the reason why no plan can express the node itself, or nil. It passes the columns that are only handed on.
func (n *Node) Check() error {
	computed := slices.DeleteFunc(slices.Clone(n.Exprs), func(e *plan.Expr) bool { return n.Op == Project && e.Op == plan.Opaque && !e.Type.Portable() })
	computed = append(computed, each.Of(n.Windows, plan.Window.Expr)...)
	if n.Op == Limit && n.Inputs[0].Op != Sort && (n.Inputs[0].Op != Project || n.Inputs[0].Inputs[0].Op != Sort) {
		return errLimitAlone
	}
	return (&plan.Query{Sink: &plan.Groups{Keys: computed, Aggregates: n.Aggregates, Order: n.Order}}).CheckForHost()
}

var errLimitAlone = errors.New("the query has a LIMIT without an ORDER BY of its own")

func mapAggregates(aggregates []plan.Aggregate, by func(*plan.Expr) *plan.Expr) []plan.Aggregate {
	return each.Of(aggregates, func(a plan.Aggregate) plan.Aggregate { return a.Map(by) })
}

func mapOrder(order []plan.SortKey, by func(*plan.Expr) *plan.Expr) []plan.SortKey {
	return each.Of(order, func(key plan.SortKey) plan.SortKey {
		key.Expr = by(key.Expr)
		return key
	})
}

// Step is a query over a table, or over the result of an earlier step. Its sink is plan.Groups.
type Step struct {
	// Name is for people.
	Name  string
	Query *plan.Query
	// Table is nil if the step scans Input. ScanColumns holds the number there of each of the scan's columns.
	Table       *Table
	Input       *Step
	ScanColumns []int
	// Further holds the steps whose rows follow Input's, if it scans a union. They have the scan's columns, in order.
	Further []*Step
	// Builds holds the step that computes each join's build side.
	Builds []*Step
	// Rows is an estimate of the result's.
	Rows float64
	// KeySpans holds, for each join, an estimate of the range that its keys are packed into.
	KeySpans []float64
	// AnyCount says that whoever reads the result does not mind how often a row stands in it.
	AnyCount bool
	// Essential says that the query could not be split without steps, even if it has no join. Drawback is why DuckDB alone is
	// expected to be faster at it, or is empty.
	Essential bool
	Drawback  string
}

// MaxKeylessRows bounds a build side that is joined without an equality, since each row meets all of it.
const MaxKeylessRows = 64
