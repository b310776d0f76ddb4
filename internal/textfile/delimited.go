package textfile

import (
	"bufio"
	"context"
	"encoding/csv"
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

// defaultLineBytes is DuckDB's limit on a row, and a buffer holds bufferLines such rows. With DuckDB's own
// sixteen, filling the first buffer is most of the time that a few rows take.
const (
	defaultLineBytes = 2_000_000
	bufferLines      = 4
)

// readDelimited writes the reader of CSV or TSV files. It is given no new_line: with '\r\n' and a
// header, DuckDB 2.0.0 returns no rows.
func (s *survey) readDelimited(context.Context) error {
	first, character := s.files[0], func(b byte) string { return literal(strings.Trim(string(b), "\x00")) }
	if first.copied != "" {
		first.quote, first.escape = '"', '"'
	}
	longest := max(defaultLineBytes, 3*s.longest()+3*len(s.columns)) // quoting lengthens a row
	s.from = fmt.Sprintf("read_csv(%s, auto_detect = false, delim = %s, quote = %s, escape = %s, comment = '', skip = 0, header = %t, "+
		"strict_mode = true, null_padding = false, nullstr = [%s], max_line_size = %d, buffer_size = %d, columns = {%s}) AS t",
		s.paths(), character(first.delimiter), character(first.quote), character(first.escape), first.headed(), literals(append([]string{""}, s.Null...)), longest, bufferLines*longest,
		sqltext.Commas(each.Of(s.columns, func(c *column) string { return strings.TrimPrefix(c.field, "t.") + ": 'VARCHAR'" })))
	// The last columns are left out if they have neither names nor values.
	for n := len(s.columns) - 1; n >= max(1, first.named) && s.columns[n].values == 0 && !s.columns[n].has(marker); n-- {
		if s.columns = s.columns[:n]; s.sampled {
			return errDoubt
		}
	}
	if s.sampled && len(s.columns) > 1 {
		s.where = s.rowCheck()
	}
	return nil
}

// headed reports whether DuckDB is to skip a header. It takes the first line's end for that of all, so a copy
// starts with a header that has no quoted one.
func (f *file) headed() bool { return f.header != nil || f.untidy }

// surveyDelimited shows a file's cells to their columns, and copies its table if DuckDB cannot read that in place.
func (s *survey) surveyDelimited(ctx context.Context, f *file) error {
	*f = file{input: f.input, lastRow: f.lastRow}
	if err := s.findLayout(ctx, f); err != nil {
		return err
	}
	columns, err := s.match(f)
	if err != nil {
		return err
	}
	first, rows, bytes, share := s.files[0], 0, 0, 1+(laterShare-1)*count(f != s.files[0])
	f.untidy = f.skip > 0 || f.unpad || s.SkipFooter != nil && *s.SkipFooter > 0 || !slices.Equal(columns, s.columns) ||
		len(s.files) > 1 && f.dialect != dialect{first.delimiter, '"', '"'} || f.headed() != first.headed()
	footer, err := s.body(ctx, f, func(r record) error {
		rows, bytes, s.commas = rows+share, bytes+share*r.bytes, f.delimiter == ',' || f.delimiter == noDelimiter && r.quoted > 0
		for i, cell := range r.cells {
			s.observe(columns[i], cell, f, r.line)
		}
		// DuckDB drops a backslash that escapes nothing, and no check can tell.
		if !s.Whole && !f.untidy && f.escape == f.quote && (rows >= sampleRows && bytes >= minSampleBytes || bytes >= maxSampleBytes) {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		s.sampled = true
		return nil
	}
	if err == nil && len(footer) > 0 && s.SkipFooter == nil {
		err = s.checkFooter(ctx, f, columns, footer)
	}
	s.note(f.lastRow)
	s.note(f.filler)
	if f.untidy = f.untidy || len(footer) > 0; err == nil && f.untidy && !s.stale {
		f.copied, err = s.table.save(f.input, func(to *bufio.Writer) error { return s.copyRows(ctx, f, columns, to) })
	}
	return err
}

// match returns the column of each of a file's fields. The first file makes the columns.
func (s *survey) match(f *file) ([]*column, error) {
	first := s.files[0]
	differ := func(name string, has, lacks *file) error {
		at := Note{File: f.name, Line: f.skip + 1, Column: name}
		return at.because("%q has this column and %q has not; files that are read together need the same columns", has.name, lacks.name).fail()
	}
	var columns []*column
	for i, name := range f.names() {
		if f == first && s.columnNamed(name) == nil {
			s.newColumn(name, fmt.Sprintf(`t."/%d"`, i)) // no folder's key can be named so
		}
		if c := s.columnNamed(name); c != nil {
			columns = append(columns, c)
		} else if f.width = i; i < f.named {
			return nil, differ(name, f, first)
		} else { // a last field without a name, which must then be empty
			break
		}
	}
	for i, c := range s.columns[:first.named] {
		if (i >= len(columns) || columns[i] != c) && !slices.Contains(columns, c) {
			return nil, differ(c.name, first, f)
		}
	}
	return columns, nil
}

// copyRows writes a file's rows with the first file's delimiter and order of columns.
func (s *survey) copyRows(ctx context.Context, f *file, columns []*column, to *bufio.Writer) error {
	w, row := csv.NewWriter(to), slices.Repeat([]string{"c"}, len(s.columns))
	if w.Comma = rune(s.files[0].delimiter); s.files[0].headed() {
		_ = w.Write(row) // to keeps its failure
	}
	clear(row)
	places := each.Of(columns, func(c *column) int { return slices.Index(s.columns, c) })
	_, err := s.body(ctx, f, func(r record) error {
		for i, cell := range r.cells {
			row[places[i]] = cell
		}
		return w.Write(row)
	})
	return err
}
