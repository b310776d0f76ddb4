package bind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/textfile"
)

// Statement is a statement that has been bound in a session.
type Statement struct {
	// Query is false for statements such as SET and CREATE, and for text that does not parse.
	Query bool
	// Plan is the query over Origin, which has passed its check. Unless it has both, Reason says why.
	Plan   *plan.Query
	Origin *catalog.Origin
	Reason error
	// Parts are the inner queries with plans of a statement that has none. See Statement.Around.
	Parts []*Statement
	// Steps compute a query with joins, which then has the Plan of the last and no Origin. Step is set in each of them.
	Steps []*Statement
	Step  *Step
	// Derived says that the plans are of SELECTs that were taken out of their place or put together.
	// They may evaluate what DuckDB would not, so their errors need not be the statement's.
	Derived bool
	// Narrowed says that DuckDB alone may group far fewer rows than the plan, by applying an outer
	// condition on a key first.
	Narrowed bool
	// Provisional says that binding the statement again may give it more plans, although nothing has changed.
	Provisional bool
	// Portable has the SQL and the columns that gave the plan.
	Portable Portable
	// Notes says what was assumed in reading the statement's text files.
	Notes []textfile.Note

	db *catalog.DB
	// shown is text with URLs in the place of their local files.
	text, shown string
	args        []duck.Arg
	// safe is text as DuckDB alone must run it to give the right answer, and safeQuery the query
	// within that, if the text holds one.
	safe, safeQuery string
	// noStatistics is the same for a table whose statistics may be false, or empty.
	noStatistics string
	around       *outerQuery
	// paths are those that DuckDB would meet in running the statement, and read in its own way.
	paths []catalog.PathView
	// The plan is lasting if it holds for as long as the epoch and the origin's files do.
	lasting  bool
	epoch    int
	settings string
	// dataset is what the plan reads, and texts all the text that the statement does.
	dataset *catalog.Dataset
	texts   []*catalog.Dataset
	// volatile says that what DuckDB runs around the parts, or anything in a query with steps, calls a volatile function.
	// varies says that its rows may depend on the order in which DuckDB meets them, or on the time.
	volatile, varies bool
	// peeks says that the statement only returns a table's first few rows as they are.
	peeks bool
}

// Text returns the statement's SQL. That of a part is as DuckDB prints it.
func (statement *Statement) Text() string { return cmp.Or(statement.shown, statement.text) }

// Epoch changes whenever the session that has bound the statement does.
func (statement *Statement) Epoch() int { return statement.epoch }

// Settings differs between statements in which a function may give different values, apart from their time zones.
func (statement *Statement) Settings() string { return statement.settings }

// WithoutStatistics returns the statement as it must run if its table's statistics may be false.
func (statement Statement) WithoutStatistics() *Statement {
	if statement.noStatistics != "" {
		statement.safe, statement.args = statement.noStatistics, nil
	}
	return &statement
}

// Stock reports whether a statement in an external database is a query that DuckDB alone would give the same inputs. It
// reads object stores in its own way.
func (statement *Statement) Stock() bool {
	remote := func(statement *Statement) bool {
		return statement.Origin != nil && slices.ContainsFunc(statement.Origin.Files, func(file string) bool { return strings.Contains(file, "://") })
	}
	return statement.Query && !slices.ContainsFunc(statement.plans(), remote)
}
