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

// walk is one pass over the records of a delimited file's table.
type walk struct {
	*recordReader
	filler  Note // the first record that was no row
	fillers int
}

// run visits the records between the header and the footer, but for those that cannot be rows.
func (w *walk) run(ctx context.Context, f *file, padRows bool, visit func(record) error) error {
	src, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer src.Close()
	w.recordReader = newRecordReader(f, src, f.dialect, f.skip)
	if w.unpad = f.unpad; f.header != nil {
		_, err = w.next()
	}
	for blank := false; err == nil; {
		var r record
		if r, err = w.next(); errors.Is(err, io.EOF) || f.end > 0 && r.line >= f.end {
			return nil
		} else if err != nil {
			break
		}
		r.afterBlank, blank = blank, r.extent() == 0
		switch first, lone := r.cells[0], len(r.cells) == 1; {
		case lone && f.width == 1: // a blank line is then how NULL is written
			err = visit(r)
		case lone && first == "" && r.quoted == 0: // DuckDB passes over these too
		case r.line == f.units:
			w.untidy = true
		case blank, lone && !padRows && (first[0] == '#' && strings.Contains(first, " ") || first == "```"),
			(lone || r.line == f.skip+2) && strings.HasPrefix(first, "---") && strings.Trim(strings.Join(r.cells, ""), "-+ ") == "",
			f.header != nil && strings.TrimPrefix(first, "\ufeff") == f.header[0] && slices.Equal(r.cells[1:], f.header[1:]):
			if w.untidy, w.fillers = true, w.fillers+1; w.fillers == 1 {
				w.filler = f.row(r)
			}
		default:
			err = visit(r)
		}
	}
	return err
}

// rows is a walk whose every record is a row.
func (s *survey) rows(ctx context.Context, f *file, visit func(record)) error {
	return new(walk).run(ctx, f, s.PadRows, func(r record) error { return s.admit(f, r, visit) })
}

// admit visits a record as a row of the table's width. Only empty cells may be added or lost.
func (s *survey) admit(f *file, r record, visit func(record)) error {
	if len(r.cells) != f.width {
		at := f.row(r).because("the row has %d field%s, and line %d has %d", len(r.cells), "s"[:count(len(r.cells) > 1)], f.skip+1, f.width)
		switch {
		case r.extent() > f.width:
			return at.set(OptionDelimiter, "if it is not "+strconv.QuoteRune(rune(f.delimiter))+", or put quotes around values that contain it").fail()
		case len(r.cells) < f.named() && !s.PadRows:
			return at.set(OptionPadRows, "if the missing fields are empty, and the file is not cut short").fail()
		}
		f.untidy, r.cells = true, append(r.cells, make([]string, max(0, f.width-len(r.cells)))...)[:f.width]
	}
	visit(r)
	return nil
}

// totalLabels begin a totals row.
var totalLabels = func() (labels []string) {
	for _, label := range []string{"Total", "Totals", "Total:", "Grand Total", "Grand total", "Sum", "Summe", "Gesamt", "Gesamtergebnis", "Totaal", "Totale"} {
		labels = append(labels, label, strings.ToLower(label), strings.ToUpper(label))
	}
	return labels
}()

func isTotal(r record) bool {
	lead := r.lead()
	return lead != "" && strings.IndexByte("tsg", lead[0]|0x20) >= 0 && slices.Contains(totalLabels, lead) && r.extent() > 1
}

var footnoteStart = regexp.MustCompile(`^(?i:(sources?|notes?|quelle) ?:|[*†©#] |\(\d+ rows?\b)`)

// isFootnote reports whether a record is prose in the first cell alone.
func (l layout) isFootnote(r record) bool {
	return l.width > 1 && r.extent() == 1 && (footnoteStart.MatchString(r.cells[0]) || r.afterBlank && strings.Count(trim(r.cells[0]), " ") > 1)
}

// footer returns those of a file's last records, which look like totals or footnotes, that cannot be
// data. One that may be either is an error.
func (s *survey) footer(ctx context.Context, f *file, columns []*column, last []record) ([]record, error) {
	f.end = last[0].line
	start := len(last)
	for ; start > 0; start-- {
		r := last[start-1]
		at := f.row(r).set(OptionSkipFooter, "to the number of rows after the data, or to 0 to keep them all")
		// It is unlike the rows if it has words among numbers or dates, or lacks what they all have.
		unlike := len(r.cells) < f.width && !s.PadRows
		for i, c := range columns[:min(len(columns), len(r.cells))] {
			cell := trim(r.cells[i])
			unlike = unlike || c.values > 0 && (cell == r.lead() && !c.isText() || isTotal(r) && cell == "" && !c.has(blank))
		}
		if isTotal(r) {
			some, all, err := s.addsUp(ctx, f, r)
			if err != nil {
				return nil, err
			} else if !some && !all {
				s.note(at.because("this may be a totals row, but it is not the sum of the rows above, and was kept"))
				break
			}
		}
		if !unlike {
			return nil, at.because("the row may be data, or else totals or a footnote").fail()
		}
	}
	return last[start:], nil
}

// addsUp reports whether some of a row's numbers are the sums of several above, and whether all are
// their columns' sums. Either decimal mark will do.
func (s *survey) addsUp(ctx context.Context, f *file, total record) (some, all bool, err error) {
	var v value
	number := func(cell string, mark spelling) (n float64) {
		if cell = trim(cell); cell != "" && v.parse(mark, cell) && v.traits&notFinite == 0 {
			n, _ = strconv.ParseFloat(string(v.text), 64)
		}
		return n
	}
	sums, terms := make([][2]float64, f.width), make([]int, f.width)
	err = s.rows(ctx, f, func(r record) {
		for i, cell := range r.cells {
			a, b := number(cell, point), number(cell, comma)
			sums[i], terms[i] = [2]float64{sums[i][point] + a, sums[i][comma] + b}, terms[i]+count(a != 0 || b != 0)
		}
	})
	numbers, adding := 0, 0
	for i, cell := range total.cells[:min(len(total.cells), f.width)] {
		near := func(mark spelling) bool {
			n := number(cell, mark)
			return n != 0 && math.Abs(n-sums[i][mark]) <= 0.005+1e-9*math.Abs(n)
		}
		adds := near(point) || near(comma)
		some, numbers, adding = some || adds && terms[i] > 1, numbers+count(kindOf(cell) == kindNames[point]), adding+count(adds)
	}
	return some, adding > 0 && adding == numbers, err
}
