package textfile

import (
	"context"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxFooterRows = 100

// walk is one pass over the rows of a delimited file's table.
type walk struct {
	*recordReader
	layout  layout
	options *Options
	source  *source
	filler  Note // the first row left out within the table
	fillers int
	blanks  int      // of those, how many were blank
	held    []record // the last rows read, which are a footer if no more of the table follows
}

func (s *survey) newWalk(ctx context.Context, in input, l layout) (*walk, error) {
	src, err := in.open(ctx, s.Encoding)
	if err != nil {
		return nil, err
	}
	lines := newLineReader(in, src, src.utf8)
	r := &recordReader{lineReader: lines, dialect: l.dialect, skip: l.skip, unpad: l.unpad}
	if l.header != nil {
		if _, err = r.next(); err != nil {
			src.close()
			return nil, err
		}
	}
	return &walk{recordReader: r, layout: l, options: &s.Options, source: src}, nil
}

// run visits the rows, each with as many cells as the table is wide, but for those that it leaves in
// w.held. It closes the source.
func (w *walk) run(visit func(record) error) error {
	defer w.source.close()
	for blank := false; ; {
		rec, err := w.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if rec.afterBlank, blank = blank, rec.extent() == 0; w.skips(rec, blank) {
			continue
		}
		keep := 0
		if n := w.options.SkipFooter; n != nil {
			keep = *n
		} else if rec.afterBlank = rec.afterBlank || len(w.held) > 0; w.isFootnote(rec) || isTotal(rec) {
			keep = maxFooterRows
		}
		if keep > 0 {
			w.held = append(w.held, rec.clone())
		}
		for ; err == nil && len(w.held) > keep; w.held = w.held[1:] {
			err = w.admit(w.held[0], visit)
		}
		if err == nil && keep == 0 {
			err = w.admit(rec, visit)
		}
		if err != nil {
			return err
		}
	}
}

// skips reports whether a record is no row: it is blank, a rule, a comment or the header again. In a
// table of one column a blank line is how NULL is written.
func (w *walk) skips(r record, blank bool) bool {
	first := r.cells[0]
	switch {
	case w.layout.width == 1 && len(r.cells) == 1:
		return false
	case len(r.cells) == 1 && first == "" && r.quoted == 0: // DuckDB passes over these too
		return true
	case r.line == w.layout.units:
		w.untidy = true
		return true
	case blank:
		w.blanks++
	case len(r.cells) == 1 && (strings.HasPrefix(first, "#") || strings.HasPrefix(first, "```")),
		(strings.HasPrefix(first, "---") || strings.HasPrefix(first, "===")) && strings.Trim(strings.Join(r.cells, ""), "-=+ ") == "",
		w.layout.header != nil && strings.TrimPrefix(first, "\ufeff") == w.layout.header[0] && slices.Equal(r.cells[1:], w.layout.header[1:]):
	default:
		return false
	}
	if w.fillers++; w.fillers == 1 {
		w.filler = w.in.cell(r)
	}
	w.untidy = true
	return true
}

// admit visits a record as a row. Only empty cells, or those under no name, may be added or lost.
func (w *walk) admit(r record, visit func(record) error) error {
	width := w.layout.width
	if len(r.cells) == width {
		return visit(r)
	}
	at := w.in.cell(r).because("the row has %d field%s, and line %d has %d", len(r.cells), "s"[:count(len(r.cells) > 1)], w.layout.skip+1, width)
	switch {
	case r.extent() > width:
		return at.set(OptionDelimiter, "if it is not "+strconv.QuoteRune(rune(w.delimiter))+", or put quotes around values that contain it").fail()
	case len(r.cells) < w.layout.named() && !w.options.PadRows:
		return at.set(OptionPadRows, "if the missing fields are empty, and the file is not cut short").fail()
	}
	w.untidy = true
	r.cells = append(r.cells, make([]string, max(0, width-len(r.cells)))...)[:width]
	return visit(r)
}

// totalLabels begin a totals row.
var totalLabels = []string{"total", "totals", "total:", "grand total", "sum", "summe", "gesamt", "gesamtergebnis", "totaal", "totale"}

func isTotal(r record) bool {
	for _, cell := range r.cells {
		if cell = trim(cell); cell != "" {
			return strings.IndexByte("tsg", cell[0]|0x20) >= 0 &&
				slices.ContainsFunc(totalLabels, func(label string) bool { return strings.EqualFold(label, cell) })
		}
	}
	return false
}

var footnoteStart = regexp.MustCompile(`^(?i:(sources?|notes?|quelle) ?:|[*†©#] |\(\d+ rows?\b)`)

// isFootnote reports whether a record is prose in the first cell alone, and is not a row cut short.
func (w *walk) isFootnote(r record) bool {
	return w.layout.width > 1 && r.extent() == 1 &&
		(footnoteStart.MatchString(r.cells[0]) || strings.Contains(trim(r.cells[0]), " ") && r.afterBlank ||
			len(r.cells) == 1 && (r.afterBlank || strings.Count(r.cells[0], " ") > 2))
}

// footerStart returns the index in w.held at which the footer starts. A row labelled as a total
// belongs to it only if it adds up, since Total is also a name.
func (s *survey) footerStart(ctx context.Context, w *walk) (int, error) {
	if s.SkipFooter != nil {
		return 0, nil
	}
	for i := len(w.held) - 1; i >= 0; i-- {
		if total := w.held[i]; isTotal(total) && total.extent() > 1 {
			if adds, err := s.addsUp(ctx, w, total); err != nil || !adds {
				s.note(w.in.cell(total).because("this may be a totals row, but it is not the sum of the rows above, and was kept").
					set(OptionSkipFooter, "to leave it out"))
				return i + 1, err
			}
		}
	}
	return 0, nil
}

// addsUp reports whether some cell of a row is its column's sum, with either decimal mark.
func (s *survey) addsUp(ctx context.Context, first *walk, total record) (bool, error) {
	w, err := s.newWalk(ctx, first.in, first.layout)
	if err != nil {
		return false, err
	}
	sums, rows := make([][marks]float64, w.layout.width), 0
	err = w.run(func(r record) error {
		rows++
		for i, cell := range r.cells {
			for m := range marks {
				sums[i][m] += m.value(cell)
			}
		}
		return nil
	})
	for i, cell := range total.cells[:min(len(total.cells), len(sums))] {
		for m := range marks {
			if v := m.value(cell); rows > 1 && v != 0 && math.Abs(v-sums[i][m]) <= 0.005+1e-9*math.Abs(v) {
				return true, err
			}
		}
	}
	return false, err
}

// tidyDialect is that of copies.
var tidyDialect = dialect{',', '"', '"'}

// copyRows writes a table's rows above a line as plain CSV, under a header that means nothing.
func (s *survey) copyRows(ctx context.Context, in input, l layout, end int, to io.Writer) error {
	w, err := s.newWalk(ctx, in, l)
	if err != nil {
		return err
	}
	// DuckDB takes the first line's end for that of all, so this must not lie within quotes.
	line := []byte(strings.Repeat("c,", l.width-1) + "c\n")
	if _, err := to.Write(line); err != nil {
		w.source.close()
		return err
	}
	write := func(r record) error {
		line = line[:0]
		for _, cell := range r.cells {
			if cell == "" && l.width == 1 || strings.ContainsAny(cell, ",\"\r\n") {
				cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
			}
			line = append(append(line, cell...), ',')
		}
		line[len(line)-1] = '\n'
		_, err := to.Write(line)
		return err
	}
	err = w.run(write)
	for _, r := range w.held {
		if err == nil && r.line < end {
			err = w.admit(r, write)
		}
	}
	return err
}
