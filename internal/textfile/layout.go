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
	end    int      // the line of its footer, or 0
	width  int
	unpad  bool // spaces around cells are layout, since the first row has them too
}

var sepLine = regexp.MustCompile(`^"?(?i:sep)=([^\r\n"])"?[,;\t]*[\r\n]`)

func (s *survey) findLayout(ctx context.Context, f *file) error {
	h, err := f.readHead(ctx, *cmp.Or(s.SkipRows, new(0)))
	if err != nil {
		return err
	}
	delimiter := s.Delimiter
	if match := sepLine.FindStringSubmatch(h.text); match != nil { // as Excel has it
		delimiter, h.skip = cmp.Or(delimiter, match[1]), *cmp.Or(s.SkipRows, new(1))
	}
	t, err := s.findDialect(ctx, h, delimiter)
	if err != nil {
		return err
	}
	rows := t.records
	if len(rows) == 0 {
		return f.at(0).because("it is empty: there is not even a header").fail()
	}
	if title, sure := s.titleRows(t); title > 0 && s.SkipRows == nil {
		at := f.row(rows[0]).set(OptionSkipRows, "to the number of lines above the header")
		if !sure {
			return at.because("the lines above line %d may be a title, or a part of the table", rows[title].line).fail()
		}
		s.note(at.because("the lines above line %d were taken for a title, and left out", rows[title].line))
		rows = rows[title:]
	}
	spaced := func(r record) bool {
		return r.quoted < len(r.cells) && slices.ContainsFunc(r.cells, func(cell string) bool { return trim(cell) != cell })
	}
	f.layout = layout{dialect: t.dialect, skip: rows[0].line - 1, width: len(rows[0].cells)}
	if s.Header != nil && *s.Header || s.Header == nil && s.isHeader(rows) {
		f.header = rows[0].cells
	} else if s.Header == nil {
		s.note(f.row(rows[0]).because("the first row looks like the rest, and was read as data").set(OptionHeader, "if it names the columns"))
	}
	// A name that ends in a space is more often a slip than a sign of padded columns.
	f.unpad = spaced(rows[0]) && !slices.ContainsFunc(rows[1:min(len(rows), 3)], func(r record) bool { return !spaced(r) })
	if f.header != nil && s.Header == nil && s.isUnits(rows[1:]) {
		f.units = rows[1].line
		s.note(f.row(rows[1]).because("the row was taken for the columns' units, and left out").set(OptionHeader, "to keep it"))
	}
	return nil
}

// titleRows counts the records above the header: those that are much narrower than the table, are set
// apart by a blank row, or name groups of columns. It is sure if they cannot be the table's first rows.
func (s *survey) titleRows(t trial) (n int, sure bool) {
	rows, extent := t.records, 0
	for _, r := range rows {
		extent = max(extent, r.extent()*count(len(r.cells) == t.width))
	}
	comment := func(r record) bool { return len(r.cells) != t.width && strings.HasPrefix(r.cells[0], "#") }
	n = slices.IndexFunc(rows, func(r record) bool { return r.extent() >= extent && !comment(r) })
	if n <= 0 || n > maxTitleRows {
		return 0, true
	}
	if !slices.ContainsFunc(rows[:n], func(r record) bool { return len(r.cells) > 1 && !comment(r) }) {
		return n, true
	}
	if slices.ContainsFunc(rows[n].cells, func(c string) bool { return kindOf(c) != "" }) {
		return 0, true
	}
	_, misfits := s.fit(rows[n:])
	narrow := !slices.ContainsFunc(rows[:n], func(r record) bool { return !comment(r) && r.extent() > max(1, extent/2) })
	groups := n == 1 && misfits > 0 && slices.Contains(rows[0].cells[:rows[0].extent()], "") && !slices.ContainsFunc(rows[n].cells, missing)
	if !narrow && !groups && !rows[n].afterBlank {
		return 0, true
	}
	return n, misfits > 0 || narrow && (rows[n].afterBlank || strings.Contains(rows[0].lead(), " "))
}

// kindOf returns the kind of a cell's value, or "" for text.
func kindOf(cell string) string {
	var v value
	for sp := point; sp < spellings && trim(cell) != ""; sp++ {
		if v.parse(sp, trim(cell)) && v.traits&terse == 0 {
			return kindNames[sp]
		}
	}
	return ""
}

func (s *survey) missing(cell string) bool { return missing(cell) || slices.Contains(s.Null, cell) }

// fit counts the cells of the first row that are of the kind of most below them, and those that are not.
// Columns of text and missing values count as neither.
func (s *survey) fit(rows []record) (fits, misfits int) {
	for i, first := range rows[0].cells {
		below, values := map[string]int{}, 0
		for _, r := range rows[1:] {
			if i < len(r.cells) && !s.missing(trim(r.cells[i])) {
				below[kindOf(r.cells[i])]++
				values++
			}
		}
		if kind := kindOf(first); 2*below[""] < values && !s.missing(trim(first)) {
			fit := kind != "" && below[kind] > 0
			fits, misfits = fits+count(fit), misfits+count(!fit)
		}
	}
	return fits, misfits
}

// isHeader follows DuckDB: the first row is a header unless some columns have types and it fits them all.
// It is one too if it names a column of the table that the rows are for.
func (s *survey) isHeader(rows []record) bool {
	fits, misfits := s.fit(rows)
	return misfits > 0 || fits == 0 && len(rows) > 1 || slices.ContainsFunc(rows[0].cells, func(c string) bool {
		return s.target.typeOf(trim(c)) != "" || len(rows) == 1 && trim(c) != "" && kindOf(c) == ""
	})
}

var unit = regexp.MustCompile(`^([(\[].+[)\]]|[%$€£¥]|°[CF]?|([kcmµnhMG]?(m[²³23]?|g|s|l|W|Wh|Pa|V|Hz)|min|h|ft|lb|mph|ppm|USD|EUR|GBP)(/\w{1,3})?)$`)

// isUnits reports whether the first of some rows has only units of measurement, above numbers.
func (s *survey) isUnits(rows []record) bool {
	if len(rows) < 3 || len(rows[0].cells) == 1 {
		return false
	}
	units := 0
	for _, cell := range rows[0].cells {
		if cell = trim(cell); !s.missing(cell) {
			if units++; !unit.MatchString(cell) {
				return false
			}
		}
	}
	_, misfits := s.fit(rows)
	return units > 0 && misfits == units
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
