package textfile

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

const maxTitleRows = 64

// layout is where a delimited file's table lies, and how it is written.
type layout struct {
	dialect
	skip   int      // lines above it
	header []string // nil if there is none
	units  int      // the line of a row of units under it, or 0
	width  int
	named  int  // the columns but for the last, if a header leaves those without names
	unpad  bool // spaces around cells are layout, since the first rows all have them
}

var unitsOnly = regexp.MustCompile(`^([(\[].+[)\]]|[%$€£¥]|°[CF]?|([kcmµnhMG]?(m[²³23]?|g|s|l|W|Wh|Pa|V|Hz)|min|h|ft|lb|mph|ppm|USD|EUR|GBP)(/\w{1,3})?)$`)

func (s *survey) findLayout(ctx context.Context, f *file) error {
	f.skip = *cmp.Or(s.SkipRows, new(0))
	t, err := s.findDialect(ctx, f)
	if err != nil || len(t.records) == 0 {
		return cmp.Or(err, f.at(0).because("it is empty: there is not even a header").fail())
	}
	rows := t.records
	if title, sure := s.titleRows(t); title > 0 && s.SkipRows == nil {
		at := f.row(rows[0]).set(OptionSkipRows, "to the number of lines above the header")
		if rows = rows[title:]; !sure {
			return at.because("the lines above line %d may be a title, or a part of the table", rows[0].line).fail()
		}
		s.note(at.because("the lines above line %d were taken for a title, and left out", rows[0].line))
	}
	tight := func(r record) bool {
		return r.quoted == len(r.cells) || !slices.ContainsFunc(r.cells, func(cell string) bool { return trim(cell) != cell })
	}
	first := rows[0]
	f.layout = layout{dialect: t.dialect, skip: first.line - 1, width: len(first.cells), named: len(first.cells), unpad: !slices.ContainsFunc(rows[:min(len(rows), 3)], tight)}
	// As in DuckDB, the first row is a header unless some columns have types and it fits them all.
	fits, misfits := s.fit(rows)
	isName := func(c string) bool {
		return s.target.typeOf(trim(c)) != "" || len(rows) == 1 && trim(c) != "" && kindOf(c) == ""
	}
	if *cmp.Or(s.Header, new(misfits > 0 || fits == 0 && len(rows) > 1 || slices.ContainsFunc(first.cells, isName))) {
		f.header, f.named = first.cells, first.extent()
	} else if s.Header == nil {
		s.note(f.row(first).because("the first row looks like the rest, and was read as data").set(OptionHeader, "if it names the columns"))
	}
	if f.header != nil && s.Header == nil && len(rows) > 3 && f.width > 1 {
		words := slices.DeleteFunc(slices.Clone(rows[1].cells), s.missing)
		if _, misfits := s.fit(rows[1:]); misfits > 0 && misfits == len(words) && !slices.ContainsFunc(words, func(w string) bool { return !unitsOnly.MatchString(trim(w)) }) {
			f.units = rows[1].line
			s.note(f.row(rows[1]).because("the row was taken for the columns' units, and left out").set(OptionHeader, "to keep it"))
		}
	}
	return nil
}

// titleRows counts the records above the first that is as wide as the table, unless that holds values. It is sure
// if they cannot be the table's first rows: they are lone fields, or narrow and set apart, or above what names typed columns.
func (s *survey) titleRows(t trial) (n int, sure bool) {
	rows, extent := t.records, 0
	for _, r := range rows {
		extent = max(extent, r.extent()*count(len(r.cells) == t.width))
	}
	comment := func(r record) bool { return len(r.cells) != t.width && strings.HasPrefix(r.cells[0], "#") }
	n = slices.IndexFunc(rows, func(r record) bool { return r.extent() >= extent && !comment(r) })
	switch {
	case n <= 0 || n > maxTitleRows:
		return 0, true
	case !slices.ContainsFunc(rows[:n], func(r record) bool { return len(r.cells) > 1 && !comment(r) }):
		return n, true
	}
	_, misfits := s.fit(rows[n:])
	narrow := !slices.ContainsFunc(rows[:n], func(r record) bool { return !comment(r) && r.extent() > max(1, extent/2) })
	groups := n == 1 && misfits > 0 && slices.Contains(rows[0].cells[:rows[0].extent()], "") && !slices.ContainsFunc(rows[n].cells, missing)
	if !narrow && !groups && !rows[n].afterBlank || slices.ContainsFunc(rows[n].cells, func(c string) bool { return kindOf(c) != "" }) {
		return 0, true
	}
	return n, misfits > 0 || narrow && (rows[n].afterBlank || strings.Contains(rows[0].lead(), " "))
}

func (s *survey) missing(cell string) bool {
	return missing(trim(cell)) || slices.Contains(s.Null, trim(cell))
}

// fit counts the cells of the first row that are of the kind of most below them, and those that are not.
// Columns of text and missing values count as neither.
func (s *survey) fit(rows []record) (fits, misfits int) {
	for i, first := range rows[0].cells {
		below, values := map[string]int{}, 0
		for _, r := range rows[1:min(len(rows), 100)] {
			if i < len(r.cells) && !s.missing(r.cells[i]) {
				below[kindOf(r.cells[i])]++
				values++
			}
		}
		if kind := kindOf(first); 2*below[""] < values && !s.missing(first) {
			fit := kind != "" && below[kind] > 0
			fits, misfits = fits+count(fit), misfits+count(!fit)
		}
	}
	return fits, misfits
}

// names names the columns as DuckDB does: distinctly, whatever their case.
func (l layout) names() []string {
	names, uses := make([]string, l.width), map[string]int{}
	for i := range names {
		name := fmt.Sprintf("column%0*d", len(strconv.Itoa(l.width-1)), i)
		if l.header != nil {
			name = cmp.Or(trim(strings.ReplaceAll(l.header[i], "\x00", "")), name)
		}
		for key := sqltext.Fold(name); uses[key] > 0; key = sqltext.Fold(name) {
			name += "_" + strconv.Itoa(uses[key])
			uses[key]++
		}
		names[i], uses[sqltext.Fold(name)] = name, 1
	}
	return names
}
