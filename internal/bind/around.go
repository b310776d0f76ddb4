package bind

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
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
	frame sqlparse.Frame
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
func (statement *Statement) inline() string {
	columns := sqltext.Numbered(len(statement.Plan.Outputs), sqltext.ColumnName)
	return fmt.Sprintf("(FROM (%s) %s(%s))", statement.safe, sqltext.Input, sqltext.Commas(columns))
}

// Repeatable reports whether running a statement with parts once more would change nothing.
func (statement *Statement) Repeatable() bool { return statement.Query && !statement.volatile }

// Part is one of a statement's parts as it is to be run.
type Part struct {
	*Statement
	// Rows is its result. If that is nil, DuckDB computes the part along with the rest.
	Rows *duck.Rows
}

// exposeParts returns the query around the parts, and the function that withdraws their rows.
func (statement *Statement) exposeParts(parts []Part) (sql string, end func()) {
	var ends []func()
	relations := each.Of(parts, func(part Part) string {
		if part.Rows == nil {
			return part.inline()
		}
		from, end := statement.db.Expose(len(part.Plan.Sink.OrderBy()) > 0 || part.Plan.Limit != plan.NoLimit, part.Rows)
		ends = append(ends, end)
		return from
	})
	return statement.around.query(relations), duck.EndAll(ends)
}

// Around runs what surrounds a statement's parts.
func (statement *Statement) Around(ctx context.Context, parts []Part) (*duck.Rows, error) {
	sql, end := statement.exposeParts(parts)
	defer end()
	rows, err := statement.run(ctx, statement.around.frame.Around(sql), nil)
	return rows, duck.Unquoted(err)
}

// AroundDifference describes how the rows of a statement's query differ when it reads its parts'
// rows, or is empty. It changes nothing, and so does not run a query with a volatile function. Where
// DuckDB's own rows may vary, as exact says that no part's do, only names and types count.
func (statement *Statement) AroundDifference(ctx context.Context, parts []Part, exact bool) (string, error) {
	if statement.volatile {
		return "", nil
	}
	ours, end := statement.exposeParts(parts)
	defer end()
	theirs, args := statement.safeQuery, statement.args
	if theirs == "" || slices.ContainsFunc(parts, func(part Part) bool { return part.safe == part.noStatistics }) {
		theirs, args = statement.around.query(each.Of(parts, Part.inline)), nil
	}
	query := func(sql string, args []duck.Arg) (*duck.Rows, error) {
		return statement.db.Execute(ctx, sql, args, statement.paths, "")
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
	return difference(ctx, got, want, exact && !statement.varies)
}

// StepsDifference is AroundDifference for the rows that a query's steps have given.
func (statement *Statement) StepsDifference(ctx context.Context, got *duck.Rows, exact bool) (string, error) {
	if statement.volatile {
		return "", nil
	}
	want, err := statement.Run(ctx)
	if err != nil {
		return "", err
	}
	defer want.Release()
	return difference(ctx, got, want, exact && !statement.varies)
}

func difference(ctx context.Context, got, want *duck.Rows, exact bool) (string, error) {
	types, err := want.SQLTypes(ctx)
	if err != nil {
		return "", err
	}
	if !exact || slices.Contains(types, "DOUBLE") || slices.Contains(types, "FLOAT") {
		return duck.ColumnDifference(ctx, got, want)
	}
	if difference, err := duck.HeadingDifference(ctx, got, want); difference != "" || err != nil {
		return difference, err
	}
	return duck.RowDifference(ctx, got, want)
}
