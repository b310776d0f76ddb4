package textfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// addDelimited profiles the cells of a CSV or TSV file, and copies its table if DuckDB cannot read
// that in place.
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
	s.noteLegacy(w.in, w.legacy)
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

// match returns the column of each of a file's fields. The first file makes the columns.
func (s *survey) match(in input, l layout) ([]int, error) {
	named := l.named()
	known := make(map[string]int, len(s.columns))
	for i, c := range s.columns {
		known[sqltext.Fold(c.name)] = i
	}
	differ := func(name, has, lacks string) error {
		at := Note{File: in.name, Line: l.skip + 1, Column: name}
		return at.because("%q has this column and %q has not; files that are read together need the same columns", has, lacks).fail()
	}
	fields := make([]int, l.width)
	for i, name := range l.names() {
		at, found := known[sqltext.Fold(name)]
		if delete(known, sqltext.Fold(name)); !found {
			if len(s.files) > 0 && i < named {
				return nil, differ(name, in.name, s.files[0].name)
			}
			at, s.columns = len(s.columns), append(s.columns, &column{name: name, spare: i >= named})
		}
		fields[i] = at
	}
	for _, c := range s.columns {
		if _, left := known[sqltext.Fold(c.name)]; left && !c.spare {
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

func (s *survey) delimitedRelation(ctx context.Context) (string, error) {
	options := func(f file) string {
		types := make([]string, len(f.fields))
		for i, c := range f.fields {
			if types[i] = fmt.Sprintf("'spare%d': 'VARCHAR'", i); c >= 0 {
				types[i] = fmt.Sprintf("'c%d': %s", c, literal(s.columns[c].readType()))
			}
		}
		return fmt.Sprintf("auto_detect = false, %s, columns = {%s}", s.readerOptions(f), sqltext.Commas(types))
	}
	check, width := s.rowCheck(), len(s.columns)
	if err := s.addPartitions(ctx); err != nil {
		return "", err
	}
	return s.project(s.union(options, func(run []file, options string) string {
		items := make([]string, width)
		for i := range items {
			if items[i] = fieldName(i); s.columns[i].spare && !slices.Contains(run[0].fields, i) {
				items[i] = "NULL AS " + items[i]
			}
		}
		return fmt.Sprintf("SELECT %s%s FROM read_csv(%s, %s)", sqltext.Commas(items), run[0].constants, paths(run...), options)
	})) + check, nil
}

// defaultLineBytes is DuckDB's limit on a row. Its buffers grow with the limit.
const defaultLineBytes = 2_000_000

// readerOptions leaves out new_line: given '\r\n' and a header, DuckDB 2.0.0 returns no rows. It then
// takes the end of each file's first line, which recordReader has seen to be that of the rest.
func (s *survey) readerOptions(f file) string {
	character := func(b byte) string { return literal(strings.Trim(string(b), "\x00")) }
	options := fmt.Sprintf("delim = %s, quote = %s, escape = %s, comment = '', skip = 0, header = %t, nullstr = %s, "+
		"compression = %s, strict_mode = true, null_padding = false, hive_partitioning = false",
		character(f.delimiter), character(f.quote), character(f.escape),
		f.header, list(append([]string{""}, s.Null...)), literal(f.compression))
	if f.longest >= defaultLineBytes {
		options += fmt.Sprintf(", max_line_size = %d, buffer_size = %d", f.longest+16, 2*f.longest+32)
	}
	return options
}

// rowCheck is a filter that fails on a row outside the sample that a walk might have left out: a
// blank one, a footnote, totals, or the header again. If it can it looks at two columns only, since
// DuckDB need not convert the others.
func (s *survey) rowCheck() string {
	if !s.sampled || len(s.columns) == 1 {
		return ""
	}
	var empty []string
	for i, c := range s.columns[1:] {
		if empty = append(empty, field(i+1)+" IS NULL"); c.nulls == 0 {
			empty = empty[i:]
			break
		}
	}
	suspect := strings.Join(empty, " AND ")
	if first := s.columns[0]; first.readType() != varchar { // DuckDB's reader refuses words in it
		suspect += fmt.Sprintf(" AND %s IS NULL", field(0))
	} else {
		labels := []string{first.name, "Grand Total"}
		for _, label := range totalLabels {
			labels = append(labels, strings.ToUpper(label), strings.ToUpper(label[:1])+label[1:])
		}
		suspect += fmt.Sprintf(" AND coalesce(contains(%s, ' '), true) OR %[1]s IN (%s)", field(0), literals(labels))
	}
	message := fmt.Sprintf("read %s: a row that may be blank, a header or a footer %s those at the start", s.subject(), misfitSign)
	return fmt.Sprintf(" WHERE CASE WHEN %s THEN error(%s) ELSE true END", suspect, literal(message))
}
