package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

var errParts = errors.New("DuckDB runs what surrounds the statement's parts")

// Surroundings is a query over the results of others: Texts, with those of Parts between them.
type Surroundings struct {
	Texts []string `json:"texts"`
	Parts []int    `json:"parts"`
}

// outerQuery is what DuckDB runs of a statement that has parts.
type outerQuery struct {
	Surroundings
	frame frame
	// volatile says that the query calls a volatile function, and varies that its rows may depend on
	// the order in which DuckDB meets them, or on the time.
	volatile, varies bool
}

// query returns the query, given a relation for each part whose columns are c0, c1 and on.
func (a *Surroundings) query(relations []string) string {
	var sql strings.Builder
	for i, part := range a.Parts {
		sql.WriteString(a.Texts[i] + relations[part])
	}
	return sql.String() + a.Texts[len(a.Parts)]
}

// inline returns a part's relation as DuckDB computes it.
func (s *Statement) inline() string {
	columns := numbered(len(s.Plan.Outputs), columnName)
	return fmt.Sprintf("(FROM (%s) %s(%s))", s.safe, input, sqltext.Commas(columns))
}

// Repeatable reports whether running a statement with parts once more would change nothing.
func (s *Statement) Repeatable() bool { return s.Query && !s.around.volatile }

// Part is one of a statement's parts as it is to be run.
type Part struct {
	*Statement
	// Rows is its result. If that is nil, DuckDB computes the part along with the rest.
	Rows *Rows
}

// lendParts returns the query around the parts, and the function that ends the loans of their rows.
func (db *DB) lendParts(statement *Statement, parts []Part) (sql string, end func()) {
	var ends []func()
	relations := each.Of(parts, func(part Part) string {
		if part.Rows == nil {
			return part.inline()
		}
		from, end := db.loans.lend(len(part.Plan.Order) > 0 || part.Plan.Limit != plan.NoLimit, part.Rows)
		ends = append(ends, end)
		return from
	})
	return statement.around.query(relations), endAll(ends)
}

// Around runs what surrounds a statement's parts.
func (db *DB) Around(ctx context.Context, statement *Statement, parts []Part) (*Rows, error) {
	sql, end := db.lendParts(statement, parts)
	defer end()
	rows, err := inSession(ctx, db, func(s *session) (*Rows, error) {
		return s.run(ctx, statement, statement.around.frame.around(sql), nil)
	})
	return rows, unquoted(err)
}

// AroundDifference describes how the rows of a statement's query differ when it reads its parts'
// rows, or is empty. It changes nothing, and so does not run a query with a volatile function. Where
// DuckDB's own rows may vary, as exact says that no part's do, only names and types count.
func (db *DB) AroundDifference(ctx context.Context, statement *Statement, parts []Part, exact bool) (string, error) {
	if statement.around.volatile {
		return "", nil
	}
	ours, end := db.lendParts(statement, parts)
	defer end()
	theirs, args := statement.safeQuery, statement.args
	if theirs == "" || slices.ContainsFunc(parts, func(part Part) bool { return part.safe == part.wary }) {
		theirs, args = statement.around.query(each.Of(parts, Part.inline)), nil
	}
	query := func(sql string, args []Arg) (*Rows, error) {
		return inSession(ctx, db, func(s *session) (*Rows, error) {
			return withPaths(ctx, s, statement, func() (*Rows, error) { return s.queryWith(ctx, sql, args) })
		})
	}
	got, err := query(ours, nil)
	if err != nil {
		return "", err
	}
	defer got.Release()
	want, err := query(theirs, args)
	if err != nil {
		return "", err
	}
	defer want.Release()
	types, err := want.sqlTypes(ctx)
	if err != nil {
		return "", err
	}
	if exact && !statement.around.varies && !slices.Contains(types, "DOUBLE") && !slices.Contains(types, "FLOAT") {
		if difference, err := HeadingDifference(ctx, got, want); difference != "" || err != nil {
			return difference, err
		}
		return RowDifference(ctx, got, want)
	}
	got.clear()
	want.clear()
	return HeadingDifference(ctx, got, want)
}
