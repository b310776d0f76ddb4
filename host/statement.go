package host

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/textfile"
)

// Statement is a statement as the host has bound it.
type Statement struct {
	// Query is false for statements such as SET and CREATE, and for text that does not parse.
	Query bool
	// Plan is the query over Origin, which has passed its check. Unless it has both, Reason says why.
	Plan   *plan.Query
	Origin *Origin
	Reason error
	// Parts are the inner queries with plans of a statement that has none. See DB.Around.
	Parts []*Statement
	// Derived says that the plans are of SELECTs that were taken out of their place or put together.
	// They may evaluate what DuckDB would not, so their errors need not be the statement's.
	Derived bool
	// Narrowed says that DuckDB alone may group far fewer rows than the plan, by applying an outer
	// condition on a key first.
	Narrowed bool

	// shown is text with URLs in the place of their stand-ins.
	text, shown string
	args        []Arg
	// safe is text as DuckDB alone must run it to give the right answer, and safeQuery the query
	// within that, if the text holds one.
	safe, safeQuery string
	// wary is the same for a table whose statistics may be false, or empty.
	wary   string
	around *outerQuery
	// paths are those that DuckDB would meet in running the statement, and read in its own way.
	paths []pathView
	// portable has the SQL and the columns that gave the plan.
	portable Portable
	// The plan is lasting if it holds for as long as the epoch and the origin's files do.
	lasting bool
	epoch   int
	// dataset is what the plan reads, and texts all the text that the statement does.
	dataset *dataset
	texts   []*dataset
	notes   []textfile.Note
}

// Text returns the statement's SQL. That of a part is as DuckDB prints it.
func (s *Statement) Text() string { return cmp.Or(s.shown, s.text) }

// Notes returns what was assumed in reading a statement's text files.
func (s *Statement) Notes() []textfile.Note { return s.notes }

// Wary returns the statement as it must run if its table's statistics may be false.
func (s Statement) Wary() *Statement {
	if s.wary != "" {
		s.safe, s.args = s.wary, nil
	}
	return &s
}

// Stock reports whether a guest's statement is a query that DuckDB alone would give the same inputs. It
// reads object stores in its own way.
func (s *Statement) Stock() bool {
	remote := func(s *Statement) bool {
		return s.Origin != nil && slices.ContainsFunc(s.Origin.Files, func(file string) bool { return strings.Contains(file, "://") })
	}
	return s.Query && !remote(s) && !slices.ContainsFunc(s.Parts, remote)
}
