// Package textfile settles how CSV, TSV and JSON text is to be read, and writes the SQL that makes
// DuckDB read it so. A guess may decide how to parse, but never alters or drops data: where two
// readings are plausible, the error names the line and the option that settles it.
//
// DuckDB splits the files into cells. Its sniffers find unusual quoting and the structure of nested JSON.
// They do not choose the types of cells, because they round long numbers and guess at the order of dates.
// A survey instead tries each cell in each spelling of numbers and dates (cell.go, profile.go). A column
// gets the type that holds all its values (types.go), or must fit its table's (wanted.go).
//
// A file that DuckDB cannot parse as it stands, such as one in UTF-16 or with a title, is read in full
// and copied. A large, tidy CSV file is only sampled. Its SQL then fails on any row or value that is
// unlike the sample, and Table.Resettle looks at every row.
package textfile

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Limits, which bound memory whatever the size of the input.
const (
	maxRowBytes = 32 << 20
	maxColumns  = 16384
	maxNotes    = 100
)

// Query runs a statement on DuckDB and returns its rows. Every value is a VARCHAR and none is NULL.
type Query func(ctx context.Context, sql string) ([][]string, error)

// Column is a column of a table, with its type as DuckDB spells it.
type Column struct{ Name, Type string }

// Table is text whose reading has been settled. It is not safe for concurrent use.
type Table struct {
	// SQL is a SELECT statement, which holds until Resettle or Close. WithFilename is the same with a
	// last column called filename, and is empty if the text has its own.
	SQL, WithFilename string
	Columns           []Column
	// Notes say what was assumed or left out, and which columns were nearly of another type.
	Notes []Note
	// Sampled is set if some rows were not looked at, so that SQL may fail on one of them.
	Sampled bool
	// SignedZeros is set if a DOUBLE is -0.0, which a dictionary would not keep apart from 0.0.
	SignedZeros bool

	options Options
	inputs  []input
	scratch
}

// Open settles how to read files as one table. The paths are not patterns. The files must have the
// same columns, in any order. A fault in the input or the options is an *Error.
func Open(ctx context.Context, query Query, paths []string, options Options) (*Table, error) {
	t := &Table{options: options, scratch: scratch{parent: options.TempDir}}
	for _, path := range paths {
		if err := t.addFile(ctx, path); err != nil {
			return t.opened(err)
		}
	}
	return t.opened(t.settle(ctx, query, options.Whole))
}

// Read is Open for a stream, which it saves to a temporary file. Messages call it name.
func Read(ctx context.Context, query Query, name string, r io.Reader, options Options) (*Table, error) {
	t := &Table{options: options, scratch: scratch{parent: options.TempDir}}
	if err := t.addStream(ctx, name, r); err != nil {
		return t.opened(err)
	}
	return t.opened(t.settle(ctx, query, options.Whole))
}

func (t *Table) opened(err error) (*Table, error) {
	if err != nil {
		_ = t.Close() // the first failure is the one to report
		return nil, err
	}
	return t, nil
}

// Resettle looks at every row. It either mends the SQL for a row outside the sample, or says what is
// wrong with that row and leaves the table as it was.
func (t *Table) Resettle(ctx context.Context, query Query) error { return t.settle(ctx, query, true) }

// Close removes the temporary files.
func (t *Table) Close() error { return os.RemoveAll(t.dir) }

func (t *Table) settle(ctx context.Context, query Query, whole bool) error {
	if err := t.options.check(); err != nil {
		return err
	}
	s := &survey{Options: t.options, scratch: &t.scratch, query: query, inputs: t.inputs, whole: whole,
		inner: map[innerKey]*sightings{}}
	switch err := s.run(ctx); {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errDoubt):
		return t.settle(ctx, query, true)
	case err != nil:
		return err
	}
	t.SQL, t.WithFilename, t.Notes, t.Sampled, t.Columns = s.relation(""), "", s.notes, s.sampled, nil
	if s.columnNamed("filename") == nil {
		t.WithFilename = s.relation(", " + s.filename() + " AS filename")
	}
	for _, c := range s.columns {
		t.Columns = append(t.Columns, Column{c.name, c.typ})
		t.SignedZeros = t.SignedZeros || c.typ == "DOUBLE" && (c.profiles[point].has(negativeZero) || c.profiles[comma].has(negativeZero))
	}
	return nil
}

// survey is one attempt at settling a table.
type survey struct {
	Options
	*scratch
	query  Query
	inputs []input
	whole  bool

	files   []*file
	columns []*column
	inner   map[innerKey]*sightings // profiles of the numbers nested in JSON
	given   []Column                // Options.ColumnTypes
	value   value
	notes   []Note
	sampled bool
	dialect        // in which DuckDB reads every delimited file
	headed  bool   // and with a header
	from    string // DuckDB's reader of the files
}

// errDoubt means that a sample leaves open what the remaining rows may decide.
var errDoubt = errors.New("the sample leaves doubt")

// doubtIf asks for a look at every row, if a condition holds of a sample.
func (s *survey) doubtIf(condition bool) error {
	if condition && s.sampled {
		return errDoubt
	}
	return nil
}

func (s *survey) run(ctx context.Context) error {
	if err := s.spellGivenTypes(ctx); err != nil {
		return err
	}
	for _, in := range s.inputs {
		f, err := s.identify(ctx, in)
		switch s.files = append(s.files, f); {
		case err != nil:
		case f.json != s.files[0].json:
			err = in.at(0).because("only one of this file and %q is JSON; read them as two tables", s.inputs[0].name).fail()
		case f.json:
			err = s.profileJSON(ctx, f)
		default:
			err = s.profileDelimited(ctx, f)
		}
		if err != nil {
			return err
		}
	}
	prepare := s.prepareDelimited
	if s.files[0].json {
		prepare = s.prepareJSON
	}
	for _, step := range []func(context.Context) error{prepare, s.chooseTypes, s.addPartitions} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) note(n Note) {
	switch {
	case len(s.notes) < maxNotes:
		s.notes = append(s.notes, n)
	case len(s.notes) == maxNotes:
		s.notes = append(s.notes, Note{Cause: "further notes are left out"})
	}
}

func (s *survey) columnNamed(name string) *column {
	if i := slices.IndexFunc(s.columns, func(c *column) bool { return sqltext.SameName(c.name, name) }); i >= 0 {
		return s.columns[i]
	}
	return nil
}
