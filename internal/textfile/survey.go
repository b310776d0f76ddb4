package textfile

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"strings"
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

// doubt returns err if every row has been seen, and otherwise asks for that.
func (s *survey) doubt(err error) error {
	if s.sampled {
		return errDoubt
	}
	return err
}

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
	return s.delimitedRelation(), nil
}

func (s *survey) addDelimited(ctx context.Context, in input) error {
	l, err := s.findLayout(ctx, in)
	if err != nil {
		return err
	}
	s.semicolons, s.commas = s.semicolons || l.delimiter == ';', s.commas || l.delimiter == ','
	fields, err := s.match(in, l)
	if err != nil {
		return err
	}
	w, err := s.newWalk(ctx, in, l)
	if err != nil {
		return err
	}
	w.untidy = w.untidy || w.source.foreign || l.skip > 0 || l.unpad || s.SkipFooter != nil && *s.SkipFooter > 0
	rows := 0
	observe := func(r record) error {
		for i, cell := range r.cells {
			s.observe(s.columns[fields[i]], cell, in, r.line)
		}
		if rows++; !w.untidy && w.legacy == 0 && s.enough(rows, w.bytes) {
			return errEnough
		}
		return nil
	}
	end := math.MaxInt
	if err = w.run(observe); errors.Is(err, errEnough) {
		s.sampled, err = true, nil
	} else if err == nil {
		end, err = s.finish(ctx, w, observe)
	}
	if err != nil {
		return err
	}
	f := file{input: in, dialect: l.dialect, compression: w.source.compression, header: l.header != nil, longest: w.longest, fields: fields}
	if w.untidy || w.legacy > 0 {
		f.dialect, f.compression, f.header = tidyDialect, "none", true
		f.longest = 3*f.longest + 3*l.width // decoding and quoting lengthen a row
		f.path, err = s.copyOf(in, func(to io.Writer) error { return s.copyRows(ctx, in, l, end, to) })
	}
	s.files = append(s.files, f)
	return err
}

// finish deals with the last rows of a walk and notes what it met. It returns the footer's line.
func (s *survey) finish(ctx context.Context, w *walk, observe func(record) error) (int, error) {
	start, err := s.footerStart(ctx, w)
	for _, r := range w.held[:start] {
		if err == nil || errors.Is(err, errEnough) {
			err = w.admit(r, observe)
		}
	}
	if err != nil && !errors.Is(err, errEnough) {
		return 0, err
	}
	s.noteEncoding(w.lineReader)
	if w.fillers > 0 {
		what := "blank rows"
		if w.blanks < w.fillers {
			what = "blank rows, rules, comments or repeated headers"
		}
		s.note(w.filler.because("%s were left out (%d in all)", what, w.fillers))
	}
	if start == len(w.held) {
		return math.MaxInt, nil
	}
	if w.untidy = true; s.SkipFooter == nil {
		s.note(w.in.cell(w.held[start]).because("the rows from here on were taken for totals or footnotes, and left out").
			set(OptionSkipFooter, "to 0 to keep them"))
	}
	return w.held[start].line, nil
}

func (s *survey) noteEncoding(r *lineReader) {
	if r.legacy > 0 {
		s.note(r.in.at(r.legacy).because("the text is not UTF-8, and was read as Windows-1252").set(OptionEncoding, "if it is another"))
	}
}

// match returns the column of each of a file's fields. The first file makes the columns.
func (s *survey) match(in input, l layout) ([]int, error) {
	named := l.width
	if l.header != nil {
		named = record{cells: l.header}.extent()
	}
	known := make(map[string]int, len(s.columns))
	for i, c := range s.columns {
		known[fold(c.name)] = i
	}
	differ := func(name, has, lacks string) error {
		at := Note{File: in.name, Line: l.skip + 1, Column: name}
		return at.because("%q has this column and %q has not; files that are read together need the same columns", has, lacks).fail()
	}
	fields := make([]int, l.width)
	for i, name := range l.names(l.width) {
		at, found := known[fold(name)]
		if delete(known, fold(name)); !found {
			if len(s.files) > 0 && i < named {
				return nil, differ(name, in.name, s.files[0].name)
			}
			at, s.columns = len(s.columns), append(s.columns, &column{name: name, spare: i >= named})
		}
		fields[i] = at
	}
	for _, c := range s.columns {
		if _, left := known[fold(c.name)]; left && !c.spare {
			return nil, differ(c.name, s.files[0].name, in.name)
		}
	}
	return fields, nil
}

// dropEmptyColumns leaves out the last columns, if they have neither names nor values.
func (s *survey) dropEmptyColumns() error {
	n := len(s.columns)
	for n > 1 && s.columns[n-1].spare && s.columns[n-1].cells == 0 && len(s.columns[n-1].markers) == 0 {
		n--
	}
	if n == len(s.columns) {
		return nil
	}
	s.columns = s.columns[:n]
	for _, f := range s.files {
		for i, c := range f.fields {
			if c >= n {
				f.fields[i] = -1
			}
		}
	}
	return s.doubt(nil)
}

func (s *survey) columnNamed(name string) *column {
	if i := slices.IndexFunc(s.columns, func(c *column) bool { return strings.EqualFold(c.name, name) }); i >= 0 {
		return s.columns[i]
	}
	return nil
}
