// Package textfile decides how CSV, TSV and JSON text is to be read, as SQL for DuckDB. A guess may decide
// how to parse, but never alters or drops data: where two readings are plausible, the error names the line
// and the option that chooses.
//
// DuckDB scans the files. Its sniffers find unusual quoting, the structure of nested JSON and the columns that
// folders name. They do not type the cells, because they round long numbers and guess at the order of dates. A survey
// instead gives each column the first spelling (spelling.go) and the first type (types.go) that suit all its cells.
//
// A file that DuckDB cannot parse as it stands, such as one with a title, is read in full and copied. A large,
// tidy CSV file is only sampled. Its SQL then fails on any row or value that is unlike the sample. That of a large
// JSON file fails on any row beyond the sample, since nothing shows that there are no more keys.
package textfile

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"github.com/ducksplit/ducksplit/internal/each"
)

// Limits, which bound memory whatever the size of the input.
const (
	maxRowBytes = 32 << 20
	maxColumns  = 16384
	maxNotes    = 100
)

// largeBytes is the size from which looking at every row takes a noticeable time.
const largeBytes = 8 << 20

// Query runs a statement on DuckDB and returns its rows. Every value is a VARCHAR and none is NULL.
type Query func(ctx context.Context, sql string) ([][]string, error)

// Column is a column of a table, with its type as DuckDB spells it.
type Column struct{ Name, Type string }

// Table is text that has been surveyed. It is not safe for concurrent use.
type Table struct {
	// SQL is a SELECT statement, which holds until Confirm or Close. WithFilename is the same with a
	// last column called filename, and is empty if the text has its own.
	SQL, WithFilename string
	Columns           []Column
	// Notes say what was assumed or left out, and which columns were nearly of another type.
	Notes []Note
	// Sampled is set if some rows were not looked at, so that SQL may fail on one of them.
	Sampled bool
	// Large says that the files are, and JSON that they are not delimited.
	Large, JSON bool
	// SignedZeros is set if a DOUBLE is -0.0, which a dictionary would not keep apart from 0.0.
	SignedZeros bool

	options Options
	query   Query
	inputs  []input
	dir     string // holds the copies, once there is one
}

// Open surveys files as one table. The paths are not patterns. A fault in the input or the options is an *Error.
func Open(ctx context.Context, query Query, paths []string, options Options) (*Table, error) {
	t, err := &Table{options: options, query: query}, options.check()
	if options.DuckDB && err == nil {
		return t.leaveToDuckDB(ctx, paths, nil)
	}
	for i := 0; i < len(paths) && err == nil; i++ {
		err = t.addFile(ctx, paths[i])
	}
	return t.open(ctx, err)
}

// Read is Open for a stream, which it saves to a temporary file. Messages call it name.
func Read(ctx context.Context, query Query, name string, r io.Reader, options Options) (*Table, error) {
	t, err := &Table{options: options, query: query}, options.check()
	if options.DuckDB && err == nil {
		return t.leaveToDuckDB(ctx, []string{name}, r)
	} else if err == nil {
		err = t.add(ctx, input{name: name}, r)
	}
	return t.open(ctx, err)
}

func (t *Table) open(ctx context.Context, err error) (*Table, error) {
	var size int64
	for _, in := range t.inputs {
		if info, err := os.Stat(in.path); err == nil {
			size, t.JSON = size+info.Size(), in.json
		}
	}
	if t.Large = size >= largeBytes; err == nil {
		err = t.survey(ctx, t.options.Whole)
	}
	if err != nil {
		_ = t.Close() // the first failure is the one to report
		return nil, err
	}
	return t, nil
}

// Confirm has DuckDB's threads check every row against the sample, and surveys them all if one is unlike it.
func (t *Table) Confirm(ctx context.Context) error {
	if t.JSON {
		return t.SurveyAll(ctx)
	}
	if _, err := t.query(ctx, "SELECT CAST(count(COLUMNS(*)) AS VARCHAR) FROM ("+t.SQL+")"); err != nil {
		return t.SurveyAll(ctx)
	}
	t.Sampled = false
	return nil
}

// SurveyAll mends the SQL for a row outside the sample, or says what is wrong with that row and leaves the table as it was.
func (t *Table) SurveyAll(ctx context.Context) error { return t.survey(ctx, true) }

// Close removes the temporary files.
func (t *Table) Close() error { return os.RemoveAll(t.dir) }

// survey is one look at a table's text.
type survey struct {
	Options
	table   *Table
	files   []*file
	columns []*column
	byName  map[string]*column
	given   Target // Options.ColumnTypes
	value   value
	notes   []Note
	sampled bool
	objects int    // of JSON, that have been looked at
	stale   bool   // a column has changed since some of its cells were looked at
	commas  bool   // they separate the fields, or would if there were several
	from    string // DuckDB's reader of the files
	where   string // and its check of their rows
}

// errDoubt means that a sample leaves open what the remaining rows may decide.
var errDoubt = errors.New("the sample leaves doubt")

func (t *Table) survey(ctx context.Context, whole bool) error {
	s := &survey{Options: t.options, table: t, byName: map[string]*column{}, files: each.Of(t.inputs, func(in input) *file { return &file{input: in} })}
	s.Whole = whole
	read, write := s.surveyDelimited, s.readDelimited
	if t.inputs[0].json {
		read, write = s.surveyJSON, s.readJSON
	}
	err := s.spellGivenTypes(ctx)
	for s.stale = true; s.stale && err == nil; {
		s.stale, s.notes, s.objects = false, nil, 0
		for i := 0; i < len(s.files) && err == nil; i++ {
			err = read(ctx, s.files[i])
		}
		for _, c := range s.columns {
			if err == nil && !s.stale {
				err = s.followOthers(c)
			}
		}
	}
	for _, step := range []func(context.Context) error{write, s.convertAll, s.addPartitions} {
		if err == nil {
			err = step(ctx)
		}
	}
	if errors.Is(err, errDoubt) {
		return t.SurveyAll(ctx)
	} else if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	t.SQL, t.WithFilename, t.Notes, t.Sampled, t.Columns = s.relation(""), "", s.notes, s.sampled, nil
	if s.columnNamed("filename") == nil {
		t.WithFilename = s.relation(", " + s.filename() + " AS filename")
	}
	for _, c := range s.columns {
		t.Columns = append(t.Columns, Column{c.name, c.sqlType})
		t.SignedZeros = t.SignedZeros || c.has(negativeZero) && c.sqlType == "DOUBLE"
	}
	return nil
}

func (s *survey) note(n Note) {
	if len(s.notes) == maxNotes && n.Cause != "" {
		n = Note{Cause: "further notes are left out"}
	}
	if len(s.notes) <= maxNotes && n.Cause != "" {
		s.notes = append(s.notes, n)
	}
}
