package bind

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/bind/bound"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// partFunction marks, in a statement's text, the place of a part's rows.
const partFunction = "ducksplit_part"

// maxAttempts bounds the views that are expanded, and the inner queries that are bound.
const maxAttempts = 128

// composer finds what can be split in a statement that is more than one SELECT over one table.
//
// It works on DuckDB's parse, with views and parameters expanded. From the outside in, it takes each
// SELECT together with the derived tables and CTEs below it, and if those lead to one table it has
// DuckDB print them and bind them by themselves. What binds by itself is not correlated. If it has a
// plan, it is a part, and a mark takes its place. A CTE is searched only once something reads it.
type composer struct {
	binder
	parts []*Statement
	// refusal is why the first inner query that aggregates has no plan.
	refusal error

	// shadows holds the names of all CTEs, and narrowed those of the columns that a condition
	// compares with constants.
	shadows, narrowed map[string]bool
	// readers counts the names that read each CTE, and searched holds those that have been.
	readers         map[uintptr]int
	searched        map[uintptr]bool
	views, attempts int
	// splicing is of the last view that has been expanded, unless that names its columns.
	splicing *splicing
}

func (s binder) newComposer() *composer {
	return &composer{binder: s, shadows: map[string]bool{}, narrowed: map[string]bool{}, readers: map[uintptr]int{}, searched: map[uintptr]bool{}}
}

// compose gives a statement the plan of its whole query, or else its parts, or returns why it has
// neither. It changes the query's root.
func (s binder) compose(ctx context.Context, statement *Statement, f sqlparse.Frame, q query, values map[string]sqlparse.Node) error {
	root, readsName := q.root, q.root.Child("from_table").Kind() == "BASE_TABLE"
	c := s.newComposer()
	reason := obstacleOf(root)
	if _, err := s.keepNames(ctx, root); err != nil {
		return err
	}
	if err := graft(root, values); err != nil {
		return err
	}
	c.noteShadows(root)
	if reads, _, err := c.expandViews(ctx, root, nil); err != nil {
		return err
	} else if !reads {
		return errNoTable
	}
	root.EachTable(nil, func(table sqlparse.Node, scope *sqlparse.CTE) {
		if read := scope.Named(table); read != nil {
			c.readers[read.Identity()]++
		}
	})
	var whole *Statement
	respelt := s.selectUnnests(ctx, root)
	if readsName && !respelt && c.splicing != nil && c.views == 1 && len(values)+len(c.shadows) == 0 && !root.Has(sqlparse.OfClass("SUBQUERY")) {
		if spliced, ref, ok := s.splice(ctx, q, *c.splicing); ok {
			whole = c.bindPart(ctx, spliced, ref)
		}
	}
	if whole == nil {
		whole = c.attempt(ctx, root, nil)
	}
	if written := &q; whole == nil || whole.wantsSteps() {
		if len(values)+c.views > 0 || respelt || root.Has(outputsSubquery) { // then the text is no longer the tree's
			written = nil
		}
		whole = c.inSteps(ctx, whole, root, nil, written)
	}
	switch {
	case whole != nil && whole.Plan != nil && f.Bare() && !respelt && len(values) == 0 && (len(c.shadows) == 0 || whole.Steps != nil):
		// DuckDB binds a view as the derived table that has taken its place, so all of the statement has been bound.
		return statement.adopt(whole, nil)
	case whole != nil && whole.Plan != nil && f.Bare():
		return statement.adopt(whole, s.validate(ctx, statement))
	case whole != nil && whole.Plan != nil && c.mark(ctx, root, whole):
	default:
		if whole != nil && whole.Plan == nil {
			statement.Origin, reason, c.refusal = whole.Origin, whole.Reason, nil
		}
		c.noteNarrowed(root)
		c.searchWithin(ctx, root, nil)
	}
	switch {
	case len(c.parts) > 0:
		statement.Origin = nil
		return c.surround(ctx, statement, f, root)
	case c.refusal != nil && c.refusal.Error() != reason.Error():
		return fmt.Errorf("%w, and in an inner query: %w", reason, c.refusal)
	}
	return reason
}

func outputsSubquery(n sqlparse.Node) bool {
	return slices.ContainsFunc(n.List("select_list"), func(output sqlparse.Node) bool { return output.Has(sqlparse.OfClass("SUBQUERY")) })
}

// obstacleOf names what keeps a query from being one plan, going by its outermost SELECT.
func obstacleOf(root sqlparse.Node) error {
	switch {
	case root.Kind() != "SELECT_NODE":
		return errors.New("the query combines several SELECTs: each is split only if it aggregates, or has ORDER BY with LIMIT")
	case root.Has(func(n sqlparse.Node) bool { return n.Kind() == "JOIN" }):
		return errors.New("the query has a join, which is split only below an aggregate or an ORDER BY")
	case len(root.Child("cte_map").List("map")) > 0:
		return errors.New("the query has a WITH clause: a query in it is split only if it aggregates, or has ORDER BY with LIMIT")
	case root.Has(func(n sqlparse.Node) bool { return n.Kind() == "SUBQUERY" }):
		return bound.ErrSubquery
	}
	return errors.New("the query reads something that cannot be split: read a table, or Parquet, Arrow or text files, directly")
}

// search makes a part of the node, or else of what it holds.
func (c *composer) search(ctx context.Context, n sqlparse.Node, scope *sqlparse.CTE) {
	if read := scope.Named(n); read != nil {
		c.searchCTE(ctx, read)
	}
	// The order of an inner query's rows is rarely of use, and DuckDB would filter before it sorts.
	part := c.attempt(ctx, n, scope)
	if part == nil && aggregatesItself(n) || part != nil && part.wantsSteps() {
		part = c.inSteps(ctx, part, n, scope, nil)
	}
	if part != nil && part.Plan != nil && !part.Plan.Sorts() && (!part.Plan.Unmerged() || part.Plan.Limit != plan.NoLimit || part.Steps != nil && part.Steps[0].Step.Essential) {
		part.Narrowed = part.Narrowed || c.narrows(part.Plan)
		if c.mark(ctx, n, part) {
			return
		}
	}
	c.searchWithin(ctx, n, scope)
}

// aggregatesItself is a quick test of whether a SELECT's own clauses may group or order its rows.
func aggregatesItself(n sqlparse.Node) bool {
	calls := func(n sqlparse.Node) bool { return sqlparse.MayMerge(sqltext.Name(n.Text("function_name")) + "(") }
	return len(n.List("modifiers"))+len(n.List("group_expressions")) > 0 || slices.ContainsFunc(n.List("select_list"), func(e sqlparse.Node) bool { return e.Has(calls) })
}

func (c *composer) searchWithin(ctx context.Context, n sqlparse.Node, scope *sqlparse.CTE) {
	if n.Kind() == "SHOW_REF" && n.Text("show_type") != "SUMMARY" {
		return
	}
	inner := scope.Within(n)
	for _, child := range n.Children("cte_map") {
		c.search(ctx, child, inner)
	}
}

func (c *composer) searchCTE(ctx context.Context, read *sqlparse.CTE) {
	if read.Definition != nil && !c.searched[read.Identity()] {
		c.searched[read.Identity()] = true
		c.search(ctx, read.Body(), read.Outer)
	}
}

// attempt binds a SELECT by itself. It returns nil unless that leads to one table.
func (c *composer) attempt(ctx context.Context, n sqlparse.Node, scope *sqlparse.CTE) *Statement {
	if c.attempts >= maxAttempts {
		return nil
	}
	alone := c.chain(ctx, n, scope, 0)
	if alone == nil {
		return nil
	}
	c.attempts++
	q, err := c.print(ctx, alone)
	if err != nil {
		return &Statement{Reason: err}
	}
	refs, err := c.references(ctx, q)
	if _, failed := errors.AsType[catalog.InputError](err); failed {
		return &Statement{Reason: err}
	} else if err != nil || len(refs) != 1 {
		return nil
	}
	return c.bindPart(ctx, q, refs[0])
}

// bindPart binds a chain of SELECTs whose one table is at the reference.
func (c *composer) bindPart(ctx context.Context, q query, table reference) *Statement {
	part := &Statement{db: c.DB, Query: true, Derived: true, text: q.sql, safe: safeText(q.sql, []reference{table}), epoch: c.Epoch()}
	aggregates := false
	if aggregates, part.Reason = c.bindTable(ctx, part, q, table); aggregates && part.Plan == nil && c.refusal == nil {
		c.refusal = part.Reason
	}
	return part
}

// chain returns a SELECT with the CTEs below it as derived tables, or nil unless each reads just the
// next, and the last a table. It shares their clauses.
func (c *composer) chain(ctx context.Context, n sqlparse.Node, scope *sqlparse.CTE, depth int) sqlparse.Node {
	if n.Kind() != "SELECT_NODE" || depth > sqlparse.MaxNesting ||
		slices.ContainsFunc(n.Children("cte_map", "from_table"), func(clause sqlparse.Node) bool { return clause.Has(sqlparse.OfClass("SUBQUERY")) }) {
		return nil
	}
	scope = scope.Within(n)
	from := n.Child("from_table")
	var below sqlparse.Node
	switch read := scope.Named(from); {
	case read != nil:
		// What several read is computed once, so that all see the same sums and the same ties.
		if c.readers[read.Identity()] > 1 {
			c.searchCTE(ctx, read)
		}
		below = c.chain(ctx, read.Body(), read.Outer, depth+1)
		from = derived(from, below, read.Definition.Texts("aliases"))
	case from.Kind() == "SUBQUERY":
		below = c.chain(ctx, from.Child("subquery").Child("node"), scope, depth+1)
		from = derived(from, below, nil)
	case from.Kind() == "BASE_TABLE" || readsParquet(from):
		below = from
	}
	if below == nil {
		return nil
	}
	alone := maps.Clone(n)
	alone.Set("cte_map", sqlparse.Node{"map": []any{}})
	alone.Set("from_table", from)
	return alone
}

// mark puts a query of the part's rows in the node's place, unless that would change a type. Parts
// that are written alike are one.
func (c *composer) mark(ctx context.Context, n sqlparse.Node, part *Statement) bool {
	if slices.ContainsFunc(part.Plan.Outputs, func(output plan.Output) bool { return output.Expr.Type.Kind == plan.Null }) {
		return false
	}
	number := slices.IndexFunc(c.parts, func(other *Statement) bool { return other.text == part.text })
	if number < 0 {
		number = len(c.parts)
	}
	columns := make([]string, len(part.Plan.Outputs))
	for i, output := range part.Plan.Outputs {
		columns[i] = sqltext.Input + "." + sqltext.ColumnName(i) + " AS " + sqltext.Name(output.Name)
	}
	q, err := c.parse(ctx, fmt.Sprintf("SELECT %s FROM %s(%d) AS %s", sqltext.Commas(columns), partFunction, number, sqltext.Input))
	if err != nil {
		return false
	}
	if n.Become(q.root); number == len(c.parts) {
		c.parts = append(c.parts, part)
	}
	return true
}

// surround gives the statement its parts, and the text around them.
func (c *composer) surround(ctx context.Context, statement *Statement, f sqlparse.Frame, root sqlparse.Node) error {
	q, err := c.print(ctx, root)
	if err != nil {
		return err
	}
	refs, err := c.references(ctx, q)
	if err != nil {
		return err
	}
	sql := safeText(q.sql, refs)
	around := &outerQuery{frame: f}
	tokens, done := slices.Collect(sqlparse.Lex(sql)), 0
	for i, t := range tokens {
		if t.Text != partFunction || i+3 >= len(tokens) || !tokens[i+1].Is("(") {
			continue
		}
		number, err := strconv.Atoi(tokens[i+2].Text)
		if err != nil || number >= len(c.parts) {
			return errNotSelect
		}
		around.Texts, around.Parts = append(around.Texts, sql[done:t.Start]), append(around.Parts, number)
		done = tokens[i+3].End()
	}
	around.Texts = append(around.Texts, sql[done:])
	if err := c.validate(ctx, statement); err != nil {
		return err
	}
	if _, err := c.boundPlan(ctx, around.query(each.Of(c.parts, (*Statement).inline))); err != nil {
		return errors.New("the query refers to more of an inner query than its rows")
	}
	statement.Parts, statement.around, statement.Derived = c.parts, around, true
	statement.volatile = root.Has(isVolatile) || slices.ContainsFunc(c.parts, func(part *Statement) bool { return part.volatile })
	statement.varies = root.Has(dependsOnOrder) || slices.ContainsFunc(c.parts, func(part *Statement) bool { return part.varies })
	statement.lasting = !slices.ContainsFunc(c.parts, func(part *Statement) bool { return !part.lasting })
	return errParts
}

// noteNarrowed finds the columns that a condition compares with constants, other than within an
// aggregating query over a table, whose conditions are its own.
func (c *composer) noteNarrowed(root sqlparse.Node) {
	var note func(condition sqlparse.Node)
	note = func(condition sqlparse.Node) {
		switch kind := condition.Kind(); {
		case kind == "CONJUNCTION_AND" || kind == "CONJUNCTION_OR":
			for _, child := range condition.List("children") {
				note(child)
			}
		case kind == "COMPARE_NOTEQUAL" || kind == "OPERATOR_IS_NOT_NULL" || condition.Has(sqlparse.OfClass("SUBQUERY")):
		default:
			if columns := condition.Find(sqlparse.OfClass("COLUMN_REF")); len(columns) == 1 {
				path := columns[0].Texts("column_names")
				c.narrowed[sqltext.Fold(path[len(path)-1])] = true
			}
		}
	}
	root.Find(func(n sqlparse.Node) bool {
		if from := n.Child("from_table"); from.Kind() != "BASE_TABLE" && !readsParquet(from) || c.shadows[sqltext.Fold(from.Text("table_name"))] {
			note(n.Child("where_clause"))
			note(n.Child("condition"))
		}
		return false
	})
}

// narrows reports whether DuckDB might move an outer condition on a key below the query's grouping.
func (c *composer) narrows(q *plan.Query) bool {
	return q.Limit == plan.NoLimit && q.Groups() != nil && q.Groups().Sets == nil && slices.ContainsFunc(q.Outputs, func(output plan.Output) bool {
		return c.narrowed[sqltext.Fold(output.Name)] && output.Expr.OnKeysAlone()
	})
}

func isVolatile(n sqlparse.Node) bool {
	return slices.Contains(bound.Volatile, sqltext.Fold(n.Text("function_name")))
}

// ordinal lists DuckDB's aggregates whose value may depend on the order of rows by more than rounding.
var ordinal = []string{
	"any_value", "arbitrary", "first", "last", "list", "array_agg", "string_agg", "listagg", "group_concat", "mode",
	"arg_min", "arg_max", "argmin", "argmax", "min_by", "max_by", "arg_min_null", "arg_max_null",
	"approx_quantile", "approx_top_k", "reservoir_quantile", "json_group_array", "json_group_object",
}

// dependsOnOrder reports whether a node lets two runs of a query on DuckDB give different rows.
func dependsOnOrder(n sqlparse.Node) bool {
	name := sqltext.Fold(n.Text("function_name"))
	return strings.HasPrefix(n.Kind(), "LIMIT_") || n["sample"] != nil || sqlparse.OfClass("WINDOW")(n) || len(n.List("distinct_on_targets")) > 0 ||
		slices.Contains(ordinal, name) || slices.Contains(catalog.Momentary, name) ||
		sqlparse.OfClass("COLUMN_REF")(n) && strings.HasPrefix(sqltext.Fold(n.Texts("column_names")[0]), "current_")
}
