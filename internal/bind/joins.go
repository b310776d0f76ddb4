package bind

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/bind/bound"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/planner"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
)

// This file binds a query with joins or subqueries, and has the planner make steps of it.

// Step is what a statement knows of being one of another's steps.
type Step struct {
	*planner.Step
	// Relation is the SQL by which DuckDB reads the step's table, and Names are the scan's columns there. Both are empty
	// for a step that scans an earlier one's result.
	Relation string
	Names    []string
	// Largest says that no step has a larger table, and Minor that this one is a small part of that.
	Largest, Minor bool
}

// minorOneIn is the part of the largest table's rows below which a table is Minor.
const minorOneIn = 16

// joinsOrNests reports whether a SELECT has a join, a subquery in an expression, or a table that is made of others.
func joinsOrNests(n sqlparse.Node) bool {
	return n.Kind() == "SELECT_NODE" && n.Has(func(n sqlparse.Node) bool {
		return slices.Contains([]string{"JOIN", "SET_OPERATION_NODE", "PIVOT"}, n.Kind()) || n.Text("show_type") == "SUMMARY" || sqlparse.OfClass("SUBQUERY")(n)
	})
}

// wantsSteps reports whether a query over one table had better be cut into steps: it has no plan otherwise, its
// partial would have every combination of several DISTINCT arguments, or DuckDB would compute a key for every row.
func (statement *Statement) wantsSteps() bool {
	if q := statement.Plan; q != nil {
		return len(q.Partial().Keys) > q.Partial().Grouping+1 || q.Groups() != nil && slices.ContainsFunc(q.Groups().Keys, (*plan.Expr).CombinesOnHost)
	}
	return errors.Is(statement.Reason, plan.ErrNeedsSteps)
}

// inSteps returns a SELECT with steps. If it can have none, it returns what binding it as one plan has given, unless that is nil.
func (c *composer) inSteps(ctx context.Context, single *Statement, n sqlparse.Node, scope *sqlparse.CTE, written *query) *Statement {
	if single == nil && !joinsOrNests(n) || single != nil && c.opts.Purpose == planner.ForShards {
		return single
	}
	steps := c.attemptJoins(ctx, n, scope, written)
	if single == nil || steps != nil && steps.Plan != nil {
		return steps
	}
	if single.Plan == nil && steps != nil && !errors.Is(steps.Reason, plan.ErrNeedsSteps) {
		single.Reason = steps.Reason
	}
	return single
}

// attemptJoins binds such a SELECT by itself. Its text is given if DuckDB need not print it. It returns nil where
// the inner queries are better split one by one.
func (c *composer) attemptJoins(ctx context.Context, n sqlparse.Node, scope *sqlparse.CTE, written *query) *Statement {
	closed := !n.Has(func(n sqlparse.Node) bool { return n.Kind() == "RECURSIVE_CTE_NODE" })
	n.EachTable(nil, func(table sqlparse.Node, own *sqlparse.CTE) {
		closed = closed && (own.Named(table) != nil || scope.Named(table) == nil)
	})
	if !closed || c.opts.Open == nil || c.attempts >= maxAttempts {
		return nil
	}
	c.attempts++
	if written == nil {
		q, err := c.print(ctx, n)
		if err != nil {
			return &Statement{Reason: err}
		}
		written = &q
	}
	part := &Statement{db: c.DB, Query: true, Derived: true, text: written.sql, epoch: c.Epoch()}
	part.volatile, part.varies = n.Has(isVolatile), n.Has(dependsOnOrder)
	if part.Reason = c.bindJoins(ctx, part, *written); errors.Is(part.Reason, errNoJoinedTable) || errors.Is(part.Reason, plan.ErrNothingToMerge) {
		return nil
	}
	return part
}

var errNoJoinedTable = errors.New("no table of the query is joined")

// bindJoins gives a statement its steps, or returns why it has none. If some subquery is beyond the planner, it tries
// again with all of them marked, so that DuckDB can compute that one.
func (c *composer) bindJoins(ctx context.Context, statement *Statement, q query) error {
	refs, err := c.references(ctx, q)
	if err != nil {
		return err
	}
	if statement.safe = safeText(q.sql, refs); len(refs) == 0 {
		return errNoJoinedTable
	}
	tables, err := c.findLeaves(ctx, q, refs)
	if err != nil {
		return err
	}
	reason := c.planSteps(ctx, statement, tables)
	if reason == nil || errors.Is(reason, errUnbound) || errors.Is(reason, errNoJoinedTable) || errors.Is(reason, plan.ErrNothingToMerge) || !tables.addSubqueries() {
		return reason
	}
	if c.planSteps(ctx, statement, tables) == nil {
		return nil
	}
	return reason
}

func (c *composer) planSteps(ctx context.Context, statement *Statement, tables *leaves) error {
	sql := tables.marked(0, len(tables.query.sql))
	planned, lasting, err := c.stepsOf(ctx, sql, tables, c.opts.Purpose)
	if err != nil {
		return err
	}
	steps := each.Of(planned, tables.statementOf)
	root := tables.query.root
	nests := len(root.List("group_expressions")) > 0 && root.Has(sqlparse.OfClass("SUBQUERY")) || root.Has(func(n sqlparse.Node) bool { return n.Kind() == "PIVOT" })
	if err := cmp.Or(acceptSteps(steps, nests), c.checkContext(ctx)); err != nil {
		return err
	}
	reliance, err := c.Reliance(ctx, tables.query.sql)
	statement.Steps, statement.Plan = steps, steps[len(steps)-1].Plan
	statement.lasting = lasting && !reliance.Momentary
	if c.opts.Purpose == planner.ForShards {
		statement.Portable = Portable{SQL: sql, Leaves: tables.portable()}
	}
	return err
}

// stepsOf plans a query whose tables are marked. The steps are lasting unless they have the time in them.
func (s binder) stepsOf(ctx context.Context, sql string, tables bound.Leaves, purpose planner.Purpose) (steps []*planner.Step, lasting bool, err error) {
	root, names, err := s.namedPlan(ctx, sql)
	if err != nil {
		return nil, false, err
	}
	tree, err := root.Tree(tables)
	if err == nil {
		lasting, err = s.foldTree(ctx, tree)
	}
	if err == nil {
		steps, err = planner.Plan(tree, names, purpose)
	}
	for i := 0; i < len(steps) && err == nil; i++ {
		if _, err = s.foldConstants(ctx, steps[i].Query); err == nil {
			err = steps[i].Query.CheckForHost()
		}
	}
	return steps, lasting, err
}

// foldTree is foldConstants for all the expressions of a tree.
func (s binder) foldTree(ctx context.Context, tree *planner.Node) (lasting bool, err error) {
	lasting = true
	err = s.evaluateConstants(ctx, func(fold func(*plan.Expr) *plan.Expr) {
		tree.Walk(func(n *planner.Node) {
			n.Replace(func(e *plan.Expr) *plan.Expr {
				lasting = lasting && e.Find(readsClock) == nil
				return fold(e)
			})
		})
	})
	if err == nil {
		tree.Walk(func(n *planner.Node) { n.Replace((*plan.Expr).Simplify) })
	}
	return lasting, err
}

// acceptSteps checks each step. DuckDB may run any of them alone, but not all that scan the largest table. A query that
// only joins the results of inner ones needs no steps, unless it groups rows itself and nests one in an expression.
func acceptSteps(steps []*Statement, nests bool) error {
	var most int64
	for _, step := range steps {
		if step.Reason = cmp.Or(step.Reason, step.Plan.Check()); step.Origin != nil || step.dataset != nil {
			most = max(most, step.Step.Table.Rows)
		}
	}
	joined, refusal := nests || steps[0].Step.Essential, errNoJoinedTable
	for _, step := range steps {
		if step.Origin == nil && step.dataset == nil {
			continue
		}
		rows := step.Step.Table.Rows
		step.Step.Largest, step.Step.Minor = rows == most, rows < most/minorOneIn
		if joined = joined || len(step.Plan.Joins) > 0 || step.Plan.Unmerged() || step.Step.AnyCount; step.Step.Largest && refusal != nil {
			refusal = step.Plan.Check()
		}
	}
	if !joined {
		return errNoJoinedTable
	}
	return refusal
}

// statementOf returns a step as a statement, which cannot be run as it is written.
func (l *leaves) statementOf(step *planner.Step) *Statement {
	statement := &Statement{db: l.binder.DB, Query: true, Plan: step.Query, Step: &Step{Step: step}, epoch: l.binder.Epoch()}
	if step.Table == nil {
		statement.Reason = errors.New("it reads the result of an earlier step")
		statement.text = step.Query.DescribeWhole(strings.Join(each.Of(append([]*planner.Step{step.Input}, step.Further...), func(s *planner.Step) string { return s.Name }), " UNION ALL "))
		return statement
	}
	table := l.byTable[step.Table]
	statement.Origin, statement.dataset, statement.Reason = table.origin, table.dataset, table.unlocated
	statement.text, statement.Step.Relation = step.Query.DescribeWhole(step.Table.Name), table.relation
	statement.Step.Names = each.Of(step.Query.Scan.Columns, func(c plan.Column) string { return c.Name })
	return statement
}

// RunSQL runs a query on DuckDB in which names and paths mean what they do in the statement.
func (statement *Statement) RunSQL(ctx context.Context, sql string) (*duck.Rows, error) {
	rows, err := statement.db.Execute(ctx, sql, nil, statement.paths, "")
	return rows, duck.Unquoted(err)
}

// plans returns the statement, its parts, and all their steps.
func (statement *Statement) plans() []*Statement {
	all := []*Statement{statement}
	for _, inner := range slices.Concat(statement.Parts, statement.Steps) {
		all = append(all, inner.plans()...)
	}
	return all
}
