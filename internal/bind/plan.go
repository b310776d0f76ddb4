package bind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/ducksplit/ducksplit/internal/bind/bound"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/plansql"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// locate gives a statement the origin of the table at a reference. Text that has none yet can still have
// a plan, so for that the error is returned as unlocated.
func (s binder) locate(ctx context.Context, statement *Statement, table reference) (unlocated, err error) {
	switch statement.dataset = table.dataset; {
	case table.dataset != nil:
		if statement.Origin, err = s.Locate(ctx, table.dataset); table.dataset.IsText() {
			return err, nil
		}
	case table.paths == nil:
		err = errors.New("the query gives read_parquet an option that only DuckDB follows, or an argument that is not a literal: remove it, or write its value")
	default:
		statement.Origin, err = s.LocateParquet(ctx, table.paths, table.options)
	}
	return nil, err
}

// hideStatistics returns a query in a form in which DuckDB cannot use the statistics of the table at the reference.
func (r reference) hideStatistics(sql string) string {
	return r.replace(sql, fmt.Sprintf("(SELECT %s FROM %s)", plansql.HideStatistics("COLUMNS(*)"), r.relation))
}

// bindTable gives a statement the plan of a query whose one table is at the reference, or returns
// why it has none. It also reports whether the query aggregates.
func (s binder) bindTable(ctx context.Context, statement *Statement, parsed query, table reference) (aggregates bool, err error) {
	unlocated, err := s.locate(ctx, statement, table)
	if err != nil {
		return false, err
	}
	sql, marked := parsed.sql, table.replace(parsed.sql, tableMark)
	texts, err := s.WithDefinitions(ctx, marked)
	if err != nil {
		return false, err
	}
	described := statement.Origin
	if files := s.prunable(statement.Origin, texts); files != nil {
		described = statement.Origin.Only(files[:1])
		defer statement.prune(files)
	}
	used := func(columns []plan.Column) []plan.Column {
		return namedColumns(parsed.root, texts, columns, usesUnnamed)
	}
	columns, err := s.columns(ctx, table, described, slices.ContainsFunc(texts, sqlparse.MayMerge), used)
	if err != nil {
		return false, err
	}
	if err := catalog.CheckVirtual(marked, columns); err != nil {
		return false, err
	}
	statement.noStatistics, statement.Portable = table.hideStatistics(sql), Portable{SQL: marked, Columns: columns}
	named := used(columns)
	q, err := s.plan(ctx, sql, table, named)
	if errors.Is(err, errUnbound) && len(named) < len(columns) { // as when a star excludes all that are named
		q, err = s.plan(ctx, sql, table, columns)
	}
	if err != nil {
		return false, err
	}
	reliance, err := s.Reliance(ctx, sql)
	if err != nil {
		return false, err
	}
	defer func() { statement.lasting = statement.lasting && !reliance.Momentary }()
	if early := filterKeysFirst(q); statement.Derived && early != nil {
		if s.accept(ctx, statement, early) == nil {
			return true, unlocated
		}
		statement.Narrowed = true
	}
	return q.Groups() != nil, cmp.Or(s.accept(ctx, statement, q), unlocated)
}

// accept folds a plan's constants, and gives it to the statement if it passes its checks.
func (s binder) accept(ctx context.Context, statement *Statement, q *plan.Query) (err error) {
	if statement.lasting, err = s.foldConstants(ctx, q); err != nil {
		return err
	}
	if err := q.Check(); err != nil {
		return err
	}
	if err := s.checkContext(ctx); err != nil {
		return err
	}
	statement.Plan = q
	return nil
}

// filterKeysFirst returns a copy of a query that applies its conditions on keys to the rows, as
// DuckDB would, or nil if it has none.
func filterKeysFirst(q *plan.Query) *plan.Query {
	if q.Groups() == nil || q.Groups().Sets != nil || !slices.ContainsFunc(q.Groups().Having, (*plan.Expr).OnKeysAlone) {
		return nil
	}
	early := q.Map(plan.Unchanged, plan.Unchanged)
	groups := early.Groups()
	for _, condition := range groups.Having {
		if condition.OnKeysAlone() {
			early.Filter = append(early.Filter, condition.Inline(plan.FromKeys, groups.Keys))
		}
	}
	groups.Having = slices.DeleteFunc(groups.Having, (*plan.Expr).OnKeysAlone)
	return early
}

// plan binds the query over a placeholder with the table's columns, because DuckDB cannot serialise
// a plan that reads Parquet. The plan is not optimised, since it would be for the placeholder's row.
func (s binder) plan(ctx context.Context, sql string, table reference, columns []plan.Column) (*plan.Query, error) {
	sql = table.replace(sql, placeholderSQL(columns))
	if condensed, marks := s.lists.condense(sql); marks != nil {
		q, err := s.translate(ctx, condensed, columns)
		if err == nil {
			q = s.lists.expand(q, marks)
		}
		if q != nil || err != nil && !errors.Is(err, errUnbound) { // a column may be named after a list
			return q, err
		}
	}
	return s.translate(ctx, sql, columns)
}

// translate returns the plan of a query that reads a placeholder with some columns.
func (s binder) translate(ctx context.Context, sql string, columns []plan.Column) (*plan.Query, error) {
	root, names, err := s.namedPlan(ctx, sql)
	if err != nil {
		return nil, err
	}
	return root.Query(columns, names)
}

// namedPlan returns a query's bound plan, and the names of its outputs. A plan lacks those, but a query of all its
// columns has them, unless it has had to tell two apart. That spares DuckDB from parsing and binding the query again.
func (s binder) namedPlan(ctx context.Context, sql string) (*bound.Operator, []string, error) {
	tree, err := s.boundPlan(ctx, "SELECT * FROM ("+sql+"\n)")
	if err != nil {
		return nil, nil, err
	}
	outer, err := bound.Parse(tree)
	if err != nil {
		return nil, nil, err
	}
	root, names := outer.Input()
	if slices.Contains(names, "") || mayBeRenumbered(names) {
		if names, err = s.Names(ctx, sql); err != nil {
			return nil, nil, errUnbound
		}
	}
	return root, each.Of(names, s.lists.restore), nil
}

func placeholderSQL(columns []plan.Column) string {
	return "(SELECT " + placeholderColumns(columns) + ")"
}

func placeholderColumns(columns []plan.Column) string {
	return sqltext.Commas(each.Of(columns, func(c plan.Column) string { return plansql.Cast("NULL", c.Type) + " AS " + sqltext.Name(c.Name) }))
}

var (
	errUnbound  = errors.New("the query does not bind to the table's columns alone")
	failsToBind = regexp.MustCompile(`^\{"error":true,"error_type":"(binder|catalog|parser)"`)
)

// boundPlan returns DuckDB's unoptimised plan of a query. Unlike preparing it, this does not abort
// the caller's transaction if the query is wrong.
func (s binder) boundPlan(ctx context.Context, sql string) ([]byte, error) {
	tree, err := s.Text(ctx, "SELECT CAST(system.main.json_serialize_plan("+sqltext.Text(sql)+", optimize := false, skip_null := true, skip_empty := true) AS VARCHAR)")
	if failsToBind.MatchString(tree) {
		return nil, errUnbound
	}
	return []byte(tree), err
}

// checkContext looks for what would make the operators mean something else to DuckDB than they do
// to the kernels.
func (s binder) checkContext(ctx context.Context) error {
	if !s.Altered() {
		return nil
	}
	changed, err := s.Text(ctx, `SELECT CASE
		WHEN NOT current_setting('ieee_floating_point_ops') THEN 'ieee_floating_point_ops'
		WHEN NOT current_setting('error_on_division_by_zero') THEN 'error_on_division_by_zero'
		WHEN current_setting('default_collation') <> '' THEN 'default_collation' END`)
	if changed != "" {
		return fmt.Errorf("the session has changed the setting %s, and a device follows only its default: RESET it", changed)
	}
	return err
}
