package textfile

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// A sample is as many rows as DuckDB's, and the whole of a file so small that this costs little.
// Files after the first add less.
const (
	sampleRows     = 20480
	minSampleBytes = 1 << 20
	maxSampleBytes = 32 << 20
	laterShare     = 16
	maxNotes       = 100
)

// survey is one attempt at settling a table.
type survey struct {
	Options
	query  Query
	create func() (*os.File, error)
	whole  bool

	files      []file
	columns    []*column
	notes      []Note
	sampled    bool
	semicolons bool // some file is delimited by them, as where the comma is the decimal mark
	commas     bool // some file is delimited by them
	shapes     map[string]*shape
	copies     []string
}

// file is what DuckDB is to read for an input: the file itself, or a tidy copy.
type file struct {
	input
	dialect
	compression  string
	header       bool
	longest      int    // bytes in a row
	constants    string // select items, each after a comma
	array, lines bool   // JSON is one array; it has one object a line
	fields       []int  // the column of each; -1 for one that is left out
}

func (s *survey) note(n Note) {
	switch {
	case len(s.notes) < maxNotes:
		s.notes = append(s.notes, n)
	case len(s.notes) == maxNotes:
		s.notes = append(s.notes, Note{Cause: "further notes are left out"})
	}
}

// noteLegacy notes that an input is read as Windows-1252 from a line on, unless that is 0.
func (s *survey) noteLegacy(in input, line int) {
	if line > 0 {
		s.note(in.at(line).because("the text is not UTF-8, and was read as Windows-1252").set(OptionEncoding, "if it is another"))
	}
}

// doubt returns err if every row has been seen, and otherwise asks for that.
func (s *survey) doubt(err error) error {
	if s.sampled {
		return errDoubt
	}
	return err
}

// errEnough ends the reading of a file at its sample.
var errEnough = errors.New("enough rows")

// enough reports whether so much of the next file is its sample.
func (s *survey) enough(rows, bytes int) bool {
	if len(s.files) > 0 {
		rows, bytes = rows*laterShare, bytes*laterShare
	}
	return !s.whole && (rows >= sampleRows && bytes >= minSampleBytes || bytes >= maxSampleBytes)
}

// copyOf makes a tidy copy of an input.
func (s *survey) copyOf(in input, fill func(io.Writer) error) (string, error) {
	path, err := save(s.create, fill)
	if _, described := errors.AsType[*Error](err); err != nil && !described {
		err = in.failed("cannot copy it to a temporary file", err)
	}
	s.copies = append(s.copies, path)
	return path, err
}

func (s *survey) discard() {
	for _, path := range s.copies {
		_ = os.Remove(path) // Table.Close tries again
	}
}

// run returns the relation.
func (s *survey) run(ctx context.Context, inputs []input) (string, error) {
	var isJSON bool
	for i, in := range inputs {
		src, err := in.open(ctx, s.Encoding)
		if err != nil {
			return "", err
		}
		format, err := src.format(in, s.Format)
		if src.close(); err != nil {
			return "", err
		}
		if i > 0 && isJSON != (format == JSON) {
			return "", in.at(0).because("only one of this file and %q is JSON; read them as two tables", inputs[0].name).fail()
		}
		if isJSON = format == JSON; isJSON {
			err = s.addJSON(ctx, in)
		} else {
			err = s.addDelimited(ctx, in)
		}
		if err != nil {
			return "", err
		}
	}
	if isJSON {
		return s.jsonRelation(ctx)
	}
	if err := s.dropEmptyColumns(); err != nil {
		return "", err
	}
	if err := s.chooseTypes(ctx); err != nil {
		return "", err
	}
	return s.delimitedRelation(ctx)
}

func (s *survey) columnNamed(name string) *column {
	if i := slices.IndexFunc(s.columns, func(c *column) bool { return sqltext.SameName(c.name, name) }); i >= 0 {
		return s.columns[i]
	}
	return nil
}
