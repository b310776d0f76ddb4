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
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// bindTable gives a statement the plan of a query whose one table is at the reference, or returns
// why it has none. It also reports whether the query aggregates.
func (s binder) bindTable(ctx context.Context, statement *Statement, sql string, table reference) (aggregates bool, err error) {
	var unlocated error
	switch statement.dataset = table.dataset; {
	case table.dataset != nil:
		if statement.Origin, unlocated = s.Locate(ctx, table.dataset); unlocated != nil && !table.dataset.IsText() {
			return false, unlocated
		}
	case table.paths == nil:
		return false, errors.New("the query gives read_parquet an option that only DuckDB follows, or an argument that is not a literal: remove it, or write its value")
	default:
		if statement.Origin, err = s.LocateParquet(ctx, table.paths, table.options); err != nil {
			return false, err
		}
	}
	columns, err := s.Columns(ctx, table.relation)
	if err != nil {
		return false, err
	}
	if err := catalog.CheckVirtual(table.replace(sql, tableMark), columns); err != nil {
		return false, err
	}
	statement.noStatistics = table.replace(sql, fmt.Sprintf("(SELECT %s FROM %s)", plansql.HideStatistics("COLUMNS(*)"), table.relation))
	statement.Portable = Portable{SQL: table.replace(sql, tableMark), Columns: columns}
	q, err := s.plan(ctx, sql, table, columns)
	if err != nil {
		return false, err
	}
	reliance, err := s.Reliance(ctx, sql)
	if err != nil {
		return false, err
	}
	defer func() { statement.lasting = statement.lasting && reliance == catalog.Reliance{} }()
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

// onKeysAlone reports whether an expression over a query's groups depends on keys and on nothing
// else. A floating-point key is not the value of all its rows, which may hold either zero.
func onKeysAlone(e *plan.Expr) bool {
	return plan.Refs(e) != nil && e.Find(func(sub *plan.Expr) bool {
		return sub.Op == plan.ColumnRef && (sub.Ref.From != plan.FromKeys || sub.Type.Floating())
	}) == nil
}

// filterKeysFirst returns a copy of a query that applies its conditions on keys to the rows, as
// DuckDB would, or nil if it has none.
func filterKeysFirst(q *plan.Query) *plan.Query {
	if q.Groups() == nil || !slices.ContainsFunc(q.Groups().Having, onKeysAlone) {
		return nil
	}
	early := q.Map(plan.Unchanged, plan.Unchanged)
	groups := early.Groups()
	for _, condition := range groups.Having {
		if onKeysAlone(condition) {
			early.Filter = append(early.Filter, condition.Inline(plan.FromKeys, groups.Keys))
		}
	}
	groups.Having = slices.DeleteFunc(groups.Having, onKeysAlone)
	return early
}

// plan binds the query over a placeholder with the table's columns, because DuckDB cannot serialise
// a plan that reads Parquet. The plan is not optimised, since it would be for the placeholder's row.
func (s binder) plan(ctx context.Context, sql string, table reference, columns []plan.Column) (*plan.Query, error) {
	sql = table.replace(sql, placeholderSQL(columns))
	tree, err := s.boundPlan(ctx, sql)
	if err != nil {
		return nil, err
	}
	operators, err := bound.Parse(tree)
	if err != nil {
		return nil, err
	}
	names, err := s.Names(ctx, sql)
	if err != nil {
		return nil, errUnbound
	}
	return operators.Query(columns, names)
}

func placeholderSQL(columns []plan.Column) string {
	return "(SELECT " + sqltext.Commas(each.Of(columns, func(c plan.Column) string { return plansql.Cast("NULL", c.Type) + " AS " + sqltext.Name(c.Name) })) + ")"
}

var (
	errUnbound  = errors.New("the query does not bind to the table's columns alone")
	failsToBind = regexp.MustCompile(`^\{"error":true,"error_type":"(binder|catalog|parser)"`)
)

// boundPlan returns DuckDB's unoptimised plan of a query. Unlike preparing it, this does not abort
// the caller's transaction if the query is wrong.
func (s binder) boundPlan(ctx context.Context, sql string) ([]byte, error) {
	tree, err := s.serialize(ctx, "json_serialize_plan", sql, "optimize := false", "skip_null := true", "skip_empty := true")
	if failsToBind.Match(tree) {
		return nil, errUnbound
	}
	return tree, err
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
