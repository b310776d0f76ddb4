package host

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// tableMark stands for the table in the SQL of a Portable.
const tableMark = "ducksplit_table"

// Portable is a query over one table in a form that another process binds to the same plan, with no
// file at hand. Its SQL has views, CTEs and parameters expanded.
type Portable struct {
	SQL     string
	Columns []plan.Column
}

// Portable returns a statement that has a plan, but no parts, in that form.
func (s *Statement) Portable() Portable { return s.portable }

// BindPortable returns the plan of a query, which need not be trusted: it must be one SELECT that
// reads nothing but its table. The database is an isolated one.
func (db *DB) BindPortable(ctx context.Context, p Portable) (*plan.Query, error) {
	return inSession(ctx, db, func(s *session) (*plan.Query, error) {
		// A type is spelt out in the stand-in, and so might be more than a type.
		standIn := standInSQL(p.Columns)
		if err := cmp.Or(s.checkClosed(ctx, standIn), s.checkClosed(ctx, p.SQL, tableMark)); err != nil {
			return nil, err
		}
		sameType := func(a, b plan.Column) bool { return a.Type == b.Type }
		if columns, err := s.columns(ctx, standIn); err != nil || !slices.EqualFunc(columns, p.Columns, sameType) {
			return nil, cmp.Or(unquoted(err), errors.New("the columns' types are not as DuckDB spells them"))
		}
		marks := slices.DeleteFunc(slices.Collect(lex(p.SQL)), func(t token) bool { return t.text != tableMark })
		if len(marks) != 1 {
			return nil, fmt.Errorf("the query names %s %d times, and must do so once", tableMark, len(marks))
		}
		q, err := s.plan(ctx, p.SQL, reference{start: marks[0].start, end: marks[0].end()}, p.Columns, true)
		if err != nil {
			return nil, err
		}
		for _, slot := range q.Slots() {
			if e := (*slot).Find(func(e *plan.Expr) bool { return e.Name == "age" && len(e.Args) == 1 }); e != nil {
				return nil, errors.New("age of one argument depends on when a shard runs: write age(current_date, …)")
			}
		}
		var accepted Statement
		if early := filterKeysFirst(q); early != nil && s.accept(ctx, &accepted, early) == nil {
			return accepted.Plan, nil
		}
		err = s.accept(ctx, &accepted, q)
		return accepted.Plan, err
	})
}

// Digest covers all that a plan's partials and its result depend on.
func Digest(q *plan.Query) string {
	names := each.Of(q.Outputs, func(output plan.Output) string { return output.Name })
	text := fmt.Appendf(nil, "%q %q %q %q %q", q.Columns, names, whereSQL(q.Filter), partialSQL(q, ""), resultSQL(q, "", q.Partial().Results))
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// generators are the table functions that read nothing.
var generators = []string{"range", "generate_series", "unnest"}

// checkClosed makes sure, without binding it, that some SQL is one query that changes nothing, and
// reads only its own CTEs, generators and the named tables.
func (s *session) checkClosed(ctx context.Context, sql string, tables ...string) error {
	if _, err := boundedTokens(sql); err != nil || strings.ContainsRune(sql, 0) {
		return cmp.Or(err, errNotSelect)
	}
	q, err := s.parse(ctx, sql)
	if err != nil || q.root.has(writes) || q.root.has(func(n node) bool { return n.kind() == "SHOW_REF" }) {
		return cmp.Or(err, errNotSelect)
	}
	q.root.eachTable(nil, func(table node, scope *cte) {
		name, allowed := strings.Join(table.child("qualified_name").texts("path"), "."), tables
		if table.kind() == "TABLE_FUNCTION" {
			name, allowed = sqltext.Fold(table.child("function").text("function_name")), generators
		}
		if scope.named(table) == nil && !slices.Contains(allowed, name) {
			err = cmp.Or(err, fmt.Errorf("it also reads %s", name))
		}
	})
	return err
}

// Surroundings returns what surrounds a statement's parts, or nil if it has none.
func (s *Statement) Surroundings() *Surroundings {
	if s.around == nil {
		return nil
	}
	return &s.around.Surroundings
}

// CheckSurroundings makes sure that a query, which need not be trusted, reads nothing but the results
// of its parts.
func (db *DB) CheckSurroundings(ctx context.Context, a *Surroundings, parts []*plan.Query) error {
	sql := a.query(each.Of(parts, func(q *plan.Query) string {
		return "(SELECT " + selectList(each.Of(q.Outputs, func(output plan.Output) string { return cast("NULL", output.Expr.Type) })) + ")"
	}))
	return unquoted(db.withSession(ctx, func(s *session) error {
		if err := s.checkClosed(ctx, sql); err != nil {
			return err
		}
		_, err := s.names(ctx, sql)
		return err
	}))
}

// RunSurroundings runs a query that CheckSurroundings has passed, on the results of its parts.
func (db *DB) RunSurroundings(ctx context.Context, a *Surroundings, parts []*plan.Query, results []*Rows) (*Rows, error) {
	lent := make([]Part, len(parts))
	for i, q := range parts {
		lent[i] = Part{&Statement{Plan: q}, results[i]}
	}
	return db.Around(ctx, &Statement{Query: true, around: &outerQuery{Surroundings: *a}}, lent)
}
