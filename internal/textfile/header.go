package textfile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// titleRows counts the records above the table: those that are much narrower than it, or are set
// apart by a blank row. Any other narrow row is left to be found ragged.
func (s *survey) titleRows(t trial) int {
	extent := 0
	for _, r := range t.records {
		if len(r.cells) == t.width {
			extent = max(extent, r.extent())
		}
	}
	comment := func(r record) bool { return len(r.cells) != t.width && strings.HasPrefix(r.cells[0], "#") }
	top := slices.IndexFunc(t.records, func(r record) bool { return r.extent() >= extent && !comment(r) })
	if top <= 0 || top > maxTitleRows {
		return 0
	}
	short := true
	for _, r := range t.records[:top] {
		if !comment(r) && !t.records[top].afterBlank && r.extent() > max(1, extent/2) {
			return 0
		}
		short = short && (len(r.cells) == 1 || comment(r))
	}
	labels := !slices.ContainsFunc(t.records[top].cells, func(c string) bool { return s.kindOf(c) != other })
	if short || labels {
		return top
	}
	return 0
}

// withGroupRow adds to a title the upper row of a header in two rows, which names groups of columns.
func (s *survey) withGroupRow(rows []record, title int) int {
	rows = rows[title:]
	if len(rows) < 3 || len(rows[0].cells) != len(rows[1].cells) || !slices.Contains(rows[0].cells[1:], "") {
		return title
	}
	_, misfits := s.fit(rows[1:])
	unnamed := slices.ContainsFunc(rows[1].cells, func(c string) bool { return s.missing(trim(c)) || s.kindOf(c) != other })
	return title + count(misfits > 0 && !unnamed)
}

// fit counts the cells of the first row that are of the kind of those below, and those that are not.
// Columns of text and missing values count as neither.
func (s *survey) fit(rows []record) (fits, misfits int) {
	for i, first := range rows[0].cells {
		if below := s.kindsIn(rows[1:], i); below != nil && !s.missing(trim(first)) {
			kind := s.kindOf(first)
			fit := kind != other && below[kind] > 0
			fits, misfits = fits+count(fit), misfits+count(!fit)
		}
	}
	return fits, misfits
}

// kindsIn counts a column's values by kind. It returns nil unless most are other than text.
func (s *survey) kindsIn(rows []record, column int) []int {
	counts, values := make([]int, kinds), 0
	for _, r := range rows {
		if column < len(r.cells) && !s.missing(trim(r.cells[column])) {
			counts[s.kindOf(r.cells[column])]++
			values++
		}
	}
	if 2*counts[other] >= values {
		return nil
	}
	return counts
}

// isHeader follows DuckDB: the first row is a header unless some columns have types and it fits them all.
func (s *survey) isHeader(rows []record) bool {
	if len(rows) == 1 {
		return slices.ContainsFunc(rows[0].cells, func(c string) bool { return trim(c) != "" && s.kindOf(c) == other })
	}
	fits, misfits := s.fit(rows)
	return misfits > 0 || fits == 0
}

// isUnits reports whether the first of some rows has words above numbers, and nothing else.
func (s *survey) isUnits(rows []record) bool {
	if len(rows) < 3 || len(rows[0].cells) == 1 {
		return false
	}
	for i, cell := range rows[0].cells {
		if cell = trim(cell); !s.missing(cell) && (s.kindOf(cell) != other || cell[0] >= '0' && cell[0] <= '9' || s.kindsIn(rows[1:], i) == nil) {
			return false
		}
	}
	_, misfits := s.fit(rows)
	return misfits > 0
}

// padded reports whether spaces around cells are layout rather than data: they are around the first
// row's cells and others too, or around every cell of a column.
func padded(rows []record) bool {
	spaced := func(cell string) bool { return trim(cell) != cell }
	anySpaced := func(r record) bool { return r.quoted < len(r.cells) && slices.ContainsFunc(r.cells, spaced) }
	if anySpaced(rows[0]) && slices.ContainsFunc(rows[1:], anySpaced) {
		return true
	}
	for i := range rows[0].cells {
		if len(rows) > 2 && !slices.ContainsFunc(rows[1:], func(r record) bool { return i >= len(r.cells) || !spaced(r.cells[i]) }) {
			return true
		}
	}
	return false
}

// named counts the columns but for the last, if a header leaves those without names.
func (l layout) named() int {
	if l.header == nil {
		return l.width
	}
	return record{cells: l.header}.extent()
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
