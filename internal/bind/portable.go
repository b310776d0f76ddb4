package bind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/plansql"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// tableMark stands for the table in the SQL of a Portable.
const tableMark = "ducksplit_table"

// Portable is a query in a form that another process binds to the same plan, with no
// file at hand. Its SQL has views, CTEs and parameters expanded.
type Portable struct {
	SQL string
	// A query over one table has Columns, and one with joins has Leaves.
	Columns []plan.Column
	Leaves  []Leaf
}

// Plan returns the plan of a query, which need not be trusted: it must be one SELECT that
// reads nothing but its table. The database is an isolated one.
func Plan(ctx context.Context, db *catalog.DB, p Portable) (*plan.Query, error) {
	return withBinder(ctx, db, func(s binder) (*plan.Query, error) {
		// A type is spelt out in the placeholder, and so might be more than a type.
		placeholder := placeholderSQL(p.Columns)
		if err := cmp.Or(s.checkClosed(ctx, placeholder), s.checkClosed(ctx, p.SQL, tableMark)); err != nil {
			return nil, err
		}
		sameType := func(a, b plan.Column) bool { return a.Type == b.Type }
		if columns, err := s.Columns(ctx, placeholder); err != nil || !slices.EqualFunc(columns, p.Columns, sameType) {
			return nil, cmp.Or(duck.Unquoted(err), errors.New("the columns' types are not as DuckDB spells them"))
		}
		marks := slices.DeleteFunc(slices.Collect(sqlparse.Lex(p.SQL)), func(t sqlparse.Token) bool { return t.Text != tableMark })
		if len(marks) != 1 {
			return nil, fmt.Errorf("the query names %s %d times, and must do so once", tableMark, len(marks))
		}
		q, err := s.plan(ctx, p.SQL, reference{start: marks[0].Start, end: marks[0].End()}, p.Columns)
		if err != nil {
			return nil, err
		}
		if err := checkAge(q); err != nil {
			return nil, err
		}
		var accepted Statement
		if early := filterKeysFirst(q); early != nil && s.accept(ctx, &accepted, early) == nil {
			return accepted.Plan, nil
		}
		err = s.accept(ctx, &accepted, q)
		return accepted.Plan, err
	})
}

func checkAge(q *plan.Query) error {
	if q.Find(func(e *plan.Expr) bool { return e.Name == "age" && len(e.Args) == 1 }) != nil {
		return errors.New("age of one argument depends on when a shard runs: write age(current_date, …)")
	}
	return nil
}

// generators are the table functions that read nothing.
var generators = []string{"range", "generate_series", "unnest"}

// checkClosed makes sure, without binding it, that some SQL is one query that changes nothing, and
// reads only its own CTEs, generators and the named tables.
func (s binder) checkClosed(ctx context.Context, sql string, tables ...string) error {
	if _, err := sqlparse.BoundedTokens(sql); err != nil || strings.ContainsRune(sql, 0) {
		return cmp.Or(err, errNotSelect)
	}
	q, err := s.parse(ctx, sql)
	if err != nil || q.root.Has(writes) || q.root.Has(func(n sqlparse.Node) bool { return n.Kind() == "SHOW_REF" }) {
		return cmp.Or(err, errNotSelect)
	}
	q.root.EachTable(nil, func(table sqlparse.Node, scope *sqlparse.CTE) {
		name, allowed := strings.Join(table.Child("qualified_name").Texts("path"), "."), tables
		if table.Kind() == "TABLE_FUNCTION" {
			name, allowed = sqltext.Fold(table.Child("function").Text("function_name")), generators
		}
		if scope.Named(table) == nil && !slices.Contains(allowed, name) {
			err = cmp.Or(err, fmt.Errorf("it also reads %s", name))
		}
	})
	return err
}

// Surroundings returns what surrounds a statement's parts, or nil if it has none.
func (statement *Statement) Surroundings() *Surroundings {
	if statement.around == nil {
		return nil
	}
	return &statement.around.Surroundings
}

// CheckSurroundings makes sure that a query, which need not be trusted, reads nothing but the results
// of its parts.
func CheckSurroundings(ctx context.Context, db *catalog.DB, a *Surroundings, parts []*plan.Query) error {
	sql := a.query(each.Of(parts, func(q *plan.Query) string {
		return "(SELECT " + sqltext.SelectList(each.Of(q.Outputs, func(output plan.Output) string { return plansql.Cast("NULL", output.Expr.Type) })) + ")"
	}))
	return duck.Unquoted(db.WithSession(ctx, func(s *catalog.Session) error {
		if err := newBinder(s).checkClosed(ctx, sql); err != nil {
			return err
		}
		_, err := s.Names(ctx, sql)
		return err
	}))
}

// RunSurroundings runs a query that CheckSurroundings has passed, on the results of its parts.
func RunSurroundings(ctx context.Context, db *catalog.DB, a *Surroundings, parts []*plan.Query, results []*duck.Rows) (*duck.Rows, error) {
	computed := make([]Part, len(parts))
	for i, q := range parts {
		computed[i] = Part{&Statement{Plan: q}, results[i]}
	}
	return (&Statement{db: db, Query: true, around: &outerQuery{Surroundings: *a}}).Around(ctx, computed)
}
