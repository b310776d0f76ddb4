package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/ducksplit/ducksplit/host/internal/bound"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// bindTable gives a statement the plan of a query whose one table is at the reference, or returns
// why it has none. It also reports whether the query aggregates.
func (s *session) bindTable(ctx context.Context, statement *Statement, sql string, table reference) (aggregates bool, err error) {
	var unlocated error
	switch statement.dataset = table.dataset; {
	case table.dataset != nil:
		if statement.Origin, unlocated = s.locate(ctx, table.dataset); unlocated != nil && table.dataset.text == nil {
			return false, unlocated
		}
	case table.paths == nil:
		return false, errors.New("the query gives read_parquet options other than hive_partitioning")
	default:
		files, err := s.files(ctx, table.paths)
		if err != nil {
			return false, err
		}
		statement.Origin = &Origin{Files: files, paths: table.paths, flat: table.flat}
	}
	columns, err := s.columns(ctx, table.relation)
	if err != nil {
		return false, err
	}
	if err := checkVirtual(sql, columns); err != nil {
		return false, err
	}
	statement.wary = table.replace(sql, fmt.Sprintf("(SELECT %s FROM %s)", unknowable("COLUMNS(*)"), table.relation))
	statement.portable = Portable{SQL: table.replace(sql, tableMark), Columns: columns}
	q, err := s.plan(ctx, sql, table, columns, statement.Derived)
	if err != nil {
		return false, err
	}
	reliance, err := s.reliance(ctx, sql)
	if err != nil {
		return false, err
	}
	defer func() { statement.lasting = statement.lasting && reliance == Reliance{} }()
	if early := filterKeysFirst(q); statement.Derived && early != nil {
		if s.accept(ctx, statement, early) == nil {
			return true, unlocated
		}
		statement.Narrowed = true
	}
	return q.Aggregated, cmp.Or(s.accept(ctx, statement, q), unlocated)
}

// accept folds a plan's constants, and gives it to the statement if it passes its checks.
func (s *session) accept(ctx context.Context, statement *Statement, q *plan.Query) (err error) {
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
func onKeysAlone(q *plan.Query, e *plan.Expr) bool {
	isInput := func(part *plan.Expr) bool { return part.Op == plan.ColumnRef }
	return e.Find(isInput) != nil && e.Find(func(part *plan.Expr) bool {
		return isInput(part) && (part.Index >= len(q.Keys) || part.Type.Floating())
	}) == nil
}

// filterKeysFirst returns a copy of a query that applies its conditions on keys to the rows, as
// DuckDB would, or nil if it has none.
func filterKeysFirst(q *plan.Query) *plan.Query {
	early := q.Clone()
	early.Having = nil
	for _, condition := range q.Having {
		if !onKeysAlone(q, condition) {
			early.Having = append(early.Having, condition)
			continue
		}
		early.Filter = append(early.Filter, condition.Rewrite(func(e *plan.Expr) *plan.Expr {
			if e.Op != plan.ColumnRef {
				return nil
			}
			return q.Keys[e.Index]
		}))
	}
	if len(early.Having) == len(q.Having) {
		return nil
	}
	return early
}

// checkVirtual refuses a query that may mean a column which only DuckDB's Parquet reader has.
func checkVirtual(sql string, columns []plan.Column) error {
	for t := range lex(sql) {
		if name := sqltext.Fold(t.unquoted()); t.text[0] != '\'' && among(name, "filename", "file_row_number", "file_index") &&
			!slices.ContainsFunc(columns, func(c plan.Column) bool { return sqltext.SameName(c.Name, name) }) {
			return fmt.Errorf("the query names the virtual column %s", name)
		}
	}
	return nil
}

// plan binds the query over a stand-in with the table's columns, because DuckDB cannot serialise
// a plan that reads Parquet. The plan is not optimised, since it would be for the stand-in's row.
func (s *session) plan(ctx context.Context, sql string, table reference, columns []plan.Column, derived bool) (*plan.Query, error) {
	// One SELECT whose plan is shorter than this is within the limits.
	const shortPlan = 48 << 10
	sql = table.replace(sql, standInSQL(columns))
	tree, err := s.boundPlan(ctx, sql)
	if err == nil && (derived || len(tree) > shortPlan) {
		err = bound.CheckExtent(tree)
	}
	if err != nil {
		return nil, err
	}
	names, err := s.names(ctx, sql)
	if err != nil {
		return nil, errUnbound
	}
	return bound.Query(tree, columns, names)
}

func standInSQL(columns []plan.Column) string {
	return "(SELECT " + sqltext.Commas(each.Of(columns, func(c plan.Column) string { return cast("NULL", c.Type) + " AS " + sqltext.Name(c.Name) })) + ")"
}

var (
	errUnbound  = errors.New("the query does not bind to the table's columns alone")
	failsToBind = regexp.MustCompile(`^\{"error":true,"error_type":"(binder|catalog|parser)"`)
)

// boundPlan returns DuckDB's unoptimised plan of a query. Unlike preparing it, this does not abort
// the caller's transaction if the query is wrong.
func (s *session) boundPlan(ctx context.Context, sql string) ([]byte, error) {
	tree, err := s.serialize(ctx, "json_serialize_plan", sql, "optimize := false", "skip_null := true", "skip_empty := true")
	if failsToBind.Match(tree) {
		return nil, errUnbound
	}
	return tree, err
}

// checkContext looks for what would make the operators mean something else to DuckDB than they do
// to the kernels.
func (s *session) checkContext(ctx context.Context) error {
	if !s.altered {
		return nil
	}
	changed, err := s.text(ctx, `SELECT CASE
		WHEN NOT current_setting('ieee_floating_point_ops') THEN 'ieee_floating_point_ops'
		WHEN NOT current_setting('error_on_division_by_zero') THEN 'error_on_division_by_zero'
		WHEN current_setting('default_collation') <> '' THEN 'default_collation' END`)
	if changed != "" {
		return fmt.Errorf("the kernels need the default of the setting %s", changed)
	}
	return err
}
