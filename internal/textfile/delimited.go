package textfile

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// A sample is as many rows as DuckDB's, and the whole of a file so small that this costs little.
// Files after the first add less.
const (
	sampleRows     = 20480
	minSampleBytes = 1 << 20
	maxSampleBytes = 32 << 20
	laterShare     = 16
)

// errEnough ends the reading of a file at its sample.
var errEnough = errors.New("enough rows")

// profileDelimited shows the cells of a CSV or TSV file to their columns, and copies its table if
// DuckDB cannot read that in place.
func (s *survey) profileDelimited(ctx context.Context, f *file) error {
	if err := s.findLayout(ctx, f); err != nil {
		return err
	}
	columns, err := s.match(f)
	if err != nil {
		return err
	}
	share := laterShare
	if f == s.files[0] {
		share, s.dialect, s.headed = 1, dialect{f.delimiter, '"', '"'}, f.header != nil
	}
	f.untidy = f.untidy || f.skip > 0 || f.unpad || f.dialect != s.dialect && len(s.inputs) > 1 ||
		!slices.Equal(columns, s.columns) || (f.header != nil) != s.headed || s.SkipFooter != nil && *s.SkipFooter > 0
	rows := 0
	observe := func(r record) {
		rows, f.commas = rows+1, f.delimiter == ',' || f.delimiter == noDelimiter && r.quoted > 0
		for i, cell := range r.cells {
			s.observe(columns[i], cell, f, r.line)
		}
	}
	var w walk
	var held []record // the last records, which may be a footer if no row follows
	release := func(keep int) (err error) {
		for ; err == nil && len(held) > keep; held = held[1:] {
			err = s.admit(f, held[0], observe)
		}
		return err
	}
	err = w.run(ctx, f, s.PadRows, func(r record) error {
		if r.afterBlank = r.afterBlank || len(held) > 0; s.SkipFooter != nil && *s.SkipFooter > 0 || s.SkipFooter == nil && (f.isFootnote(r) || isTotal(r)) {
			held = append(held, r.clone())
			return release(*cmp.Or(s.SkipFooter, new(maxFooterRows)))
		}
		if err := cmp.Or(release(0), s.admit(f, r, observe)); err != nil {
			return err
		}
		// DuckDB drops a backslash that escapes nothing, and no check can tell.
		if !s.whole && !f.untidy && !w.untidy && f.escape == f.quote &&
			(rows*share >= sampleRows && w.bytes*share >= minSampleBytes || w.bytes*share >= maxSampleBytes) {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		s.sampled, err = true, nil
	}
	footer := held
	if err == nil && len(held) > 0 && s.SkipFooter == nil {
		if footer, err = s.footer(ctx, f, columns, held); len(footer) > 0 {
			s.note(f.row(footer[0]).because("the rows from here on are totals or footnotes, and were left out").set(OptionSkipFooter, "to 0 to keep them"))
		}
	}
	if f.end = 0; len(footer) > 0 {
		f.end, f.untidy = footer[0].line, true
	}
	if err = cmp.Or(err, release(len(footer))); err != nil {
		return err
	}
	if w.fillers > 0 {
		s.note(w.filler.because("blank rows, rules, comments or repeated headers were left out (%d in all)", w.fillers))
	}
	if !f.untidy && !w.untidy {
		s.dialect = f.dialect
		return nil
	}
	// DuckDB takes the first line's end for that of all, so a copy starts with a header that has no quoted one.
	s.headed = s.headed || f == s.files[0]
	return s.copyFile(f, func(to *bufio.Writer) error { return s.copyRows(ctx, f, columns, to) })
}

// match returns the column of each of a file's fields. The first file makes the columns.
func (s *survey) match(f *file) ([]*column, error) {
	names, known := f.names(), map[string]*column{}
	for i, name := range names {
		if f == s.files[0] {
			s.newColumn(name, "t."+fieldName(i)).spare = i >= f.named()
		}
	}
	for _, c := range s.columns {
		known[sqltext.Fold(c.name)] = c
	}
	differ := func(name string, has, lacks *file) error {
		at := Note{File: f.name, Line: f.skip + 1, Column: name}
		return at.because("%q has this column and %q has not; files that are read together need the same columns", has.name, lacks.name).fail()
	}
	var columns []*column
	for i, name := range names {
		c := known[sqltext.Fold(name)]
		if c == nil && i < f.named() {
			return nil, differ(name, f, s.files[0])
		} else if c == nil { // a last field without a name, which must then be empty
			f.width = i
			break
		}
		columns = append(columns, c)
		delete(known, sqltext.Fold(name))
	}
	for _, c := range s.columns {
		if known[sqltext.Fold(c.name)] != nil && !c.spare {
			return nil, differ(c.name, s.files[0], f)
		}
	}
	return columns, nil
}

// copyRows writes a file's rows in the survey's dialect and order of columns, with every value quoted.
func (s *survey) copyRows(ctx context.Context, f *file, columns []*column, to *bufio.Writer) error {
	write := func(cell string, last bool) {
		if cell != "" || len(s.columns) == 1 {
			_, _ = to.WriteString(`"` + strings.ReplaceAll(cell, `"`, `""`) + `"`)
		}
		_ = to.WriteByte([]byte{s.delimiter, '\n'}[count(last)])
	}
	places := each.Of(s.columns, func(c *column) int { return slices.Index(columns, c) })
	for i := 0; i < len(places) && s.headed; i++ {
		write("c", i == len(places)-1)
	}
	return s.rows(ctx, f, func(r record) {
		for i, at := range places {
			if at < 0 {
				write("", i == len(places)-1)
			} else {
				write(r.cells[at], i == len(places)-1)
			}
		}
	})
}

// defaultLineBytes is DuckDB's limit on a row. Its buffers grow with the limit.
const defaultLineBytes = 2_000_000

// prepareDelimited writes the reader, and leaves out the last columns if they have neither names nor values.
// The reader is given no new_line: with '\r\n' and a header, DuckDB 2.0.0 returns no rows.
func (s *survey) prepareDelimited(context.Context) error {
	character := func(b byte) string { return literal(strings.Trim(string(b), "\x00")) }
	s.from = fmt.Sprintf("read_csv(%s, auto_detect = false, delim = %s, quote = %s, escape = %s, comment = '', skip = 0, header = %t, "+
		"strict_mode = true, null_padding = false, nullstr = [%s], columns = {%s}", s.paths(), character(s.delimiter), character(s.quote), character(s.escape),
		s.headed, literals(append([]string{""}, s.Null...)),
		sqltext.Commas(each.Of(s.columns, func(c *column) string { return strings.TrimPrefix(c.field, "t.") + ": 'VARCHAR'" })))
	if longest := 3*s.longest() + 3*len(s.columns); longest >= defaultLineBytes { // quoting lengthens a row
		s.from += fmt.Sprintf(", max_line_size = %d, buffer_size = %d", longest, 2*longest)
	}
	s.from += ") AS t"
	for n := len(s.columns) - 1; n > 0 && s.columns[n].spare && s.columns[n].values == 0 && !s.columns[n].has(marker); n-- {
		if s.columns = s.columns[:n]; s.sampled {
			return errDoubt
		}
	}
	return nil
}

// rowCheck is a filter that fails on any row that a walk might have left out: one that is blank or has
// only its first cell, totals, or the header again. It looks at as few columns as it can.
func (s *survey) rowCheck() string {
	if !s.sampled || len(s.columns) == 1 {
		return ""
	}
	lead := func(columns []*column) string {
		filled := slices.IndexFunc(columns, func(c *column) bool { return !c.has(blank) })
		if filled >= 0 {
			columns = columns[:filled+1]
		}
		return "coalesce(" + sqltext.Commas(each.Of(columns, func(c *column) string { return c.field })) + ", '')"
	}
	first, second, labels := lead(s.columns), lead(s.columns[1:]), slices.Clone(totalLabels)
	for _, f := range s.files {
		if f.header != nil && !slices.Contains(labels, f.header[0]) {
			labels = append(labels, f.header[0], "\ufeff"+f.header[0])
		}
	}
	// The cheap tests come first.
	return fmt.Sprintf(` WHERE CASE WHEN %[1]s >= 'A' AND %[1]s IN (%[2]s) OR %[3]s < '!' AND trim(%[3]s) = '' THEN %[4]s ELSE true END`,
		first, literals(labels), second, misfit)
}
