// Package textfile settles how CSV, TSV and JSON text is to be read, and writes the SQL that makes
// DuckDB read it so, with nothing left to detect and no row or value dropped for not fitting.
//
// A file passes through four steps. Its bytes are unpacked and decoded (source.go). Its first lines
// give the delimiter, the quotes and the header (layout.go, header.go). A walk over its rows
// (rows.go) or objects (objects.go) shows each cell to its column's profile (profile.go). The profiles
// of all the files then give each column a type and a conversion (types.go), from which the relation
// is written. A survey takes these steps, in delimited.go or in json.go.
//
// The profiles follow DuckDB's sniffer where it is right, which the tests check, and it is asked
// about spellings that they do not know. JSON takes its types from DuckDB (jsontypes.go).
//
// A tidy file is read where it lies, and a large one is only sampled. DuckDB's reader would round a
// later 1.5 into a column of integers, so the relation over a sample checks what it converts and
// fails instead; Table.Resettle then looks at every row. A file that DuckDB cannot parse as it
// stands (UTF-16, a title, a totals row) is read in full and copied as plain CSV.
package textfile

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
)

// Limits, which bound memory whatever the size of the input.
const (
	maxRowBytes = 32 << 20
	maxColumns  = 16384
)

// Query runs a statement on DuckDB and returns its rows. Every value is a VARCHAR and none is NULL.
type Query func(ctx context.Context, sql string) ([][]string, error)

// Column is a column of a Table, with its type as DuckDB spells it.
type Column struct{ Name, Type string }

// Table is text whose reading has been settled. It is not safe for concurrent use.
type Table struct {
	// SQL is a SELECT statement, which holds until Resettle or Close.
	SQL     string
	Columns []Column
	// Notes say what was assumed or left out, and which columns were nearly of another type.
	Notes []Note
	// Sampled is set if some rows were not looked at, so that SQL may fail on one of them.
	Sampled bool

	options Options
	inputs  []input
	dir     string // holds the temporary files; empty until there is one
}

// Open settles how to read files as one table. The paths are not patterns. The files must have the
// same columns, in any order. A fault in the input or the options is an *Error.
func Open(ctx context.Context, query Query, paths []string, options Options) (*Table, error) {
	t := &Table{options: options}
	for _, path := range paths {
		if err := t.addFile(ctx, path); err != nil {
			return t.opened(err)
		}
	}
	return t.opened(t.settle(ctx, query, options.Whole))
}

// Read is Open for a stream, which it saves to a temporary file. Messages call it name.
func Read(ctx context.Context, query Query, name string, r io.Reader, options Options) (*Table, error) {
	t := &Table{options: options}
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

// Misfit reports whether a statement over t.SQL may have failed on a row outside the sample. If so,
// Resettle either mends the relation or says what is wrong with the row.
func (t *Table) Misfit(err error) bool {
	signs := []string{misfitSign, "CSV", "GZIP", "ZSTD", "Conversion Error", "according to format specifier"}
	return t.Sampled && err != nil && slices.ContainsFunc(signs, func(s string) bool { return strings.Contains(err.Error(), s) })
}

// Resettle looks at every row, and replaces SQL, Columns and Notes. If it fails they stay as they were.
func (t *Table) Resettle(ctx context.Context, query Query) error { return t.settle(ctx, query, true) }

// Close removes the temporary files.
func (t *Table) Close() error {
	dir := t.dir
	t.dir = ""
	return os.RemoveAll(dir)
}

// errDoubt means that a sample left open what the remaining rows may decide.
var errDoubt = errors.New("the sample leaves doubt")

func (t *Table) settle(ctx context.Context, query Query, whole bool) error {
	if len(t.inputs) == 0 {
		return errors.New("read text: no files")
	}
	if err := t.options.check(); err != nil {
		return err
	}
	s := &survey{Options: t.options, query: query, create: t.create, whole: whole, shapes: map[string]*shape{}}
	sql, err := s.run(ctx, t.inputs)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errDoubt):
		s.discard()
		return t.settle(ctx, query, true)
	case err != nil:
		return err
	}
	t.SQL, t.Notes, t.Sampled, t.Columns = sql, s.notes, s.sampled, nil
	for _, c := range s.columns {
		t.Columns = append(t.Columns, Column{c.name, c.typ})
	}
	return nil
}
