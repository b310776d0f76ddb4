package textfile

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

const maxFooterRows = 100

var (
	totalLabels   = strings.Split("total,totals,total:,grand total,sum,summe,gesamt,gesamtergebnis,totaal,totale", ",")
	remark        = regexp.MustCompile("^(#.* |```$|---[-+ ]*$)")
	footnoteStart = regexp.MustCompile(`^(?i:(sources?|notes?|quelle) ?:|[*†©#] |\(\d+ rows?\b)`)
)

// mayBeFooter reports whether a record is labelled as totals, or is prose in the first cell alone.
func mayBeFooter(r record) bool {
	if lead := r.lead(); r.extent() > 1 {
		return strings.IndexByte("tsg", lead[0]|0x20) >= 0 && slices.Contains(totalLabels, strings.ToLower(lead))
	}
	return footnoteStart.MatchString(r.cells[0]) || r.afterBlank && strings.Count(trim(r.cells[0]), " ") > 1
}

// body visits the rows of a delimited file's table, each at the table's width. It returns the last records, which
// are or may be a footer, and marks the file as untidy if it has left out any others that DuckDB would not.
func (s *survey) body(ctx context.Context, f *file, visit func(record) error) (footer []record, err error) {
	admit := func(r record) error {
		if len(r.cells) != f.width { // only empty cells may be added or lost
			at := f.row(r).because("the row has %d field%s, and line %d has %d", len(r.cells), "s"[:count(len(r.cells) > 1)], f.skip+1, f.width)
			if r.extent() > f.width {
				return at.set(OptionDelimiter, fmt.Sprintf("if it is not %q, or put quotes around values that contain it", f.delimiter)).fail()
			} else if len(r.cells) < f.named && !s.PadRows {
				return at.set(OptionPadRows, "if the missing fields are empty, and the file is not cut short").fail()
			}
			f.untidy, r.cells = true, append(r.cells, make([]string, f.width)...)[:f.width]
		}
		return visit(r)
	}
	err = f.records(ctx, f.layout, func(r record) (err error) {
		f.untidy, r.afterBlank = f.untidy || r.untidy, r.afterBlank || len(footer) > 0
		switch first, lone := r.cells[0], len(r.cells) == 1 && f.width > 1; {
		case f.header != nil && r.line == f.skip+1, lone && first == "" && r.quoted == 0:
			return nil
		case f.width > 1 && (r.extent() == 0 || r.line == f.units || lone && !s.PadRows && remark.MatchString(first) ||
			r.line == f.skip+2 && strings.HasPrefix(first, "---") && strings.Trim(strings.Join(r.cells, ""), "-+ ") == "" ||
			f.header != nil && strings.TrimPrefix(first, "\ufeff") == f.header[0] && slices.Equal(r.cells[1:], f.header[1:])):
			if f.untidy = true; f.filler.Line == 0 && r.line != f.units {
				f.filler = f.row(r).because("blank rows, rules, comments or repeated headers were left out, from this one on")
			}
			return nil
		}
		keep := *cmp.Or(s.SkipFooter, new(maxFooterRows*count(f.width > 1 && r.line > f.lastRow.Line && mayBeFooter(r))))
		if keep == 0 && len(footer) == 0 {
			return admit(r)
		}
		for footer = append(footer, r.clone()); err == nil && len(footer) > keep; footer = footer[1:] {
			err = admit(footer[0])
		}
		return err
	})
	return footer, err
}

// checkFooter decides about a file's last records. One is left out only if it cannot be data: it is short, has words among
// numbers or dates, or is a total that adds up and lacks a value which every row has. A total that does not add up is data.
func (s *survey) checkFooter(ctx context.Context, f *file, columns []*column, footer []record) error {
	for _, r := range slices.Backward(footer) {
		at := f.row(r).set(OptionSkipFooter, "to the number of rows after the data, or to 0 to keep them all")
		unlike, lacks := len(r.cells) < f.named && !s.PadRows, false
		for i, c := range columns[:min(len(columns), len(r.cells))] {
			unlike, lacks = unlike || r.cells[i] == r.lead() && c.typ.name != "", lacks || r.cells[i] == "" && c.values > 0 && !c.has(blank)
		}
		switch totals := r.extent() > 1; {
		case totals && !s.addsUp(ctx, f, columns, r):
			f.lastRow, s.stale = at.because("this may be a totals row, but it is not the sum of the rows above, and was kept"), true
			return nil
		case !unlike && (!totals || !lacks):
			return at.because("the row may be data, or else totals or a footnote").fail()
		}
	}
	s.note(f.row(footer[0]).because("the rows from here on are totals or footnotes, and were left out").set(OptionSkipFooter, "to 0 to keep them"))
	return nil
}

// addsUp reports whether one of a record's numbers is the sum of its column, and not just by being its only term.
func (s *survey) addsUp(ctx context.Context, f *file, columns []*column, total record) (adds bool) {
	number := func(r record, i int) (n float64) {
		if cell := trim(r.cells[i]); cell != "" && s.value.parse(columns[i].spelling, cell) {
			n, _ = strconv.ParseFloat(string(s.value.text), 64)
		}
		return n
	}
	sums, terms := make([]float64, min(len(columns), len(total.cells))), make([]int, len(columns))
	_, _ = s.body(ctx, f, func(r record) error { // it has been read once without fault
		for i := range sums {
			n := number(r, i)
			sums[i], terms[i] = sums[i]+n, terms[i]+count(n != 0)
		}
		return nil
	})
	for i, sum := range sums {
		adds = adds || terms[i] >= min(2, max(1, columns[i].values)) && math.Abs(number(total, i)-sum) <= 0.005+1e-9*math.Abs(sum)
	}
	return adds
}

// rowCheck is a filter that fails on any row that body might have left out: one that is blank or has
// only its first cell, totals, or the header again. It looks at as few columns as it can, and the cheap tests come first.
// DuckDB would make a join of a long IN, and compute its subject for every row.
func (s *survey) rowCheck() string {
	lead := func(columns []*column) string {
		if filled := slices.IndexFunc(columns, func(c *column) bool { return !c.has(blank) }); filled >= 0 {
			columns = columns[:filled+1]
		}
		return "coalesce(" + sqltext.Commas(each.Of(columns, func(c *column) string { return c.field })) + ", '')"
	}
	name := s.columns[0].name
	return fmt.Sprintf(` WHERE CASE WHEN %[1]s >= 'A' AND (%[1]s IN (%[2]s) OR strlen(%[1]s) < 15 AND list_contains([%[3]s], lower(%[1]s))) OR %[4]s < '!' AND trim(%[4]s) = '' THEN %[5]s ELSE true END`,
		lead(s.columns), literals([]string{name, "\ufeff" + name}), literals(totalLabels), lead(s.columns[1:]), misfit)
}
