// Package plan is the typed form of a query: a scan, look-ups, joins, a filter and a sink. From those follow
// the partial that a range of rows yields, and the rule by which partials merge. It knows no engine.
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/mergerule"
)

// NoLimit is the Limit of a query without LIMIT.
const NoLimit = -1

// Column is a named, typed column.
type Column struct {
	Name string
	Type Type
}

// Query is a SELECT as a pipeline. The arms take each row of the scan through the look-ups, the joins and the
// filter into the sink. The host then merges their partials, and computes the outputs.
type Query struct {
	Scan Scan
	// Lookups and Computed are empty in a query as it is bound, since DuckDB evaluates any function. See Tabulate.
	Lookups  []Lookup
	Computed []Computed
	// Present has the scan's columns that are known to have no NULL, so that counting them needs no values. See Tabulate.
	Present []int
	Joins   []Join
	// Filter holds the conjuncts of WHERE. An error in one counts only for a row that no other
	// rejects.
	Filter []*Expr
	Sink   Sink
	// Expected is an estimate of the rows that reach the sink, or 0 if there is none.
	Expected int64

	// Limit and Offset choose among the merged groups or rows.
	Limit, Offset int64
	// Outputs refer to the keys and the aggregates of Groups, or with another sink to the scan.
	Outputs []Output
}

// Scan reads the table whose rows the arms share. It names no table: the same plan runs on each
// version of one, and on any shard's files.
type Scan struct{ Columns []Column }

// Position returns the column that follows the others, in which the arms give each row's position.
func (s Scan) Position() int { return len(s.Columns) }

// Output is one column of the result.
type Output struct {
	Name string
	Expr *Expr
}

// Groups returns the query's sink if it aggregates, or else nil.
func (q *Query) Groups() *Groups {
	groups, _ := q.Sink.(*Groups)
	return groups
}

// Sorts reports whether the query's sink puts all its rows in order.
func (q *Query) Sorts() bool { return q.Rule() == mergerule.SortedRunsRule }

// RowsRule is the rule of Unmerged groups, whose partials are only put side by side.
const RowsRule = "rows"

// Unmerged reports whether the query's sink is Groups, and those are Unmerged.
func (q *Query) Unmerged() bool { return q.Groups() != nil && q.Groups().Unmerged }

// Rule returns the name of the rule by which the query's partials merge.
func (q *Query) Rule() string {
	switch sink := q.Sink.(type) {
	case *Sort:
		return mergerule.SortedRunsRule
	case *TopK:
		return mergerule.TopKRule
	case *Groups:
		if sink.Unmerged {
			return RowsRule
		}
		if len(sink.Keys) == 0 && !slices.ContainsFunc(sink.Aggregates, Aggregate.NeedsDistinct) {
			return mergerule.TotalsRule
		}
	}
	return mergerule.KeyedGroupsRule
}

// NewRule returns the query's merge rule for partials of type P, lacking only the functions that
// handle a P.
func NewRule[P any](q *Query) mergerule.Rule[P] {
	return mergerule.Rule[P]{Name: q.Rule(), Mergeable: mergeable}
}

// ErrNothingToMerge refuses a query that only filters and computes rows.
var ErrNothingToMerge = errors.New("the query cannot be split: it neither aggregates nor has ORDER BY, and only a query that does one of those is split")

// Check returns the reason why the query cannot be split, or nil. It reads no row.
func (q *Query) Check() error { return cmp.Or(q.checkSink(), q.checkRows(), q.checkOpaque()) }

// CheckForHost returns the reason why not even DuckDB alone can run a plan that groups, or nil.
func (q *Query) CheckForHost() error { return cmp.Or(q.Groups().checkForHost(), q.checkOpaque()) }

func (q *Query) checkSink() error {
	if groups := q.Groups(); groups != nil {
		return groups.check(NewRule[struct{}](q))
	} else if len(q.Sink.OrderBy()) == 0 {
		return ErrNothingToMerge
	}
	return nil
}

func (q *Query) checkRows() error {
	for _, column := range q.Scan.Columns {
		if q.Groups() == nil && !column.Type.Portable() {
			return fmt.Errorf("a device cannot read column %q, of type %s: leave it out, or store it as a number, a date, a time or text", column.Name, column.Type)
		}
	}
	for _, e := range q.RowExprs() {
		if obstacle := e.DeviceObstacle(); obstacle != "" {
			return fmt.Errorf("a device cannot evaluate %s: store its result as a column of the table, or leave it out", obstacle)
		}
	}
	if groups := q.Groups(); len(q.Joins) > 0 && slices.ContainsFunc(groups.Aggregates, Aggregate.ChoosesRow) {
		return errors.New("a device cannot choose a row of a join, as first, any_value and arg_max do: use min or max, or choose it before the join")
	}
	return nil
}

func (q *Query) checkOpaque() error {
	if node := q.Find(func(node *Expr) bool { return node.Op == Opaque }); node != nil {
		return fmt.Errorf("a split query cannot use %s: aggregate in a subquery, and use it in the outer query", node.Name)
	}
	return nil
}

// Map returns a copy of the query with each expression replaced, in order: by row if the arms evaluate it
// for each row, and otherwise by result.
func (q Query) Map(row, result func(*Expr) *Expr) *Query {
	q.Joins = each.Of(q.Joins, func(j Join) Join { return j.mapped(row) })
	q.Filter = each.Of(q.Filter, row)
	q.Sink = q.Sink.mapped(row, result)
	q.Outputs = each.Of(q.Outputs, func(output Output) Output { return Output{output.Name, result(output.Expr)} })
	return &q
}

// Unchanged has Map leave expressions as they are.
func Unchanged(e *Expr) *Expr { return e }

// RowExprs returns the expressions that the arms evaluate for each row.
func (q *Query) RowExprs() (exprs []*Expr) {
	q.Map(func(e *Expr) *Expr {
		exprs = append(exprs, e)
		return e
	}, Unchanged)
	return exprs
}

// Find returns the first node of the query's expressions that matches, or nil.
func (q *Query) Find(match func(*Expr) bool) (found *Expr) {
	search := func(e *Expr) *Expr {
		found = cmp.Or(found, e.Find(match))
		return e
	}
	q.Map(search, search)
	return found
}
