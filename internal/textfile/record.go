package textfile

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// dialect is how fields are separated and quoted. A zero quote means that none are quoted.
type dialect struct{ delimiter, quote, escape byte }

// record is a row of fields, which may span lines.
type record struct {
	line, bytes int
	cells       []string // unquoted
	quoted      int      // how many cells were
	afterBlank  bool
	untidy      bool   // DuckDB would not read the same
	fault       string // of a quote
	end         string // of the last line
}

func (r record) clone() record {
	r.cells = slices.Clone(r.cells)
	return r
}

// extent counts the cells up to the last that is not blank.
func (r record) extent() int {
	n := len(r.cells)
	for n > 0 && trim(r.cells[n-1]) == "" {
		n--
	}
	return n
}

// lead returns the first cell that is not blank.
func (r record) lead() string {
	return r.cells[max(0, slices.IndexFunc(r.cells, func(c string) bool { return trim(c) != "" }))]
}

// errEnough ends a reading of records early.
var errEnough = errors.New("enough rows")

// records visits those below the lines that a layout skips. Each slice of cells is valid during its visit. DuckDB's
// reader cannot serve here, since it tells no lines and either refuses an untidy file or loses cells.
func (f *file) records(ctx context.Context, l layout, visit func(record) error) error {
	var r record
	skip, blank, firstEnd := l.skip, false, ""
	return f.rows(ctx, nil, func(text string) int {
		if r = (record{cells: r.cells[:0]}); skip > 0 {
			return r.parse(text, layout{})
		}
		return r.parse(text, l)
	}, func(row string, line int) error {
		r.line, r.bytes, r.afterBlank, blank = line, len(row), blank, r.extent() == 0
		if firstEnd == "" { // DuckDB takes it for that of all lines, even if it is within quotes
			firstEnd = lineEnd(row[max(0, strings.IndexAny(row, "\r\n")):])
		}
		switch skip--; {
		case skip >= 0:
			return nil
		case r.fault != "":
			return f.row(r).because("%s", r.fault).set(OptionQuote, "to none if quotes are ordinary characters").fail()
		case len(r.cells) > maxColumns:
			return f.at(line).because("the row has more than the limit of %d fields", maxColumns).fail()
		}
		r.untidy = r.untidy || r.end != "" && r.end != firstEnd || r.end == "\r"
		return visit(r)
	})
}

// lineEnd returns the one that text starts with, if any.
func lineEnd(text string) string {
	if strings.HasPrefix(text, "\r\n") {
		return text[:2]
	}
	return text[:count(text != "" && (text[0] == '\r' || text[0] == '\n'))]
}

// parse reads the record that text starts with, and returns its length.
func (r *record) parse(text string, l layout) int {
	for at := 0; ; at++ {
		var cell string
		if opened := l.pastSpaces(text, at); l.quote != 0 && opened < len(text) && text[opened] == l.quote {
			r.quoted, r.untidy = r.quoted+1, r.untidy || opened > at
			if cell, at = r.unquote(text, opened+1, l.dialect); r.fault != "" {
				r.cells = append(r.cells[:0], text[opened:opened+strings.IndexAny(text[opened:at]+"\n", "\r\n")])
				return at
			}
		} else {
			start := at
			for at < len(text) && text[at] != l.delimiter && text[at] != '\n' && text[at] != '\r' {
				at++
			}
			if cell = text[start:at]; l.unpad {
				cell = trim(cell)
			}
		}
		if r.cells = append(r.cells, cell); at == len(text) || text[at] != l.delimiter || len(r.cells) > maxColumns {
			r.end = lineEnd(text[at:])
			return at + len(r.end)
		}
	}
}

func (d dialect) pastSpaces(text string, at int) int {
	for at < len(text) && text[at] == ' ' && d.delimiter != ' ' {
		at++
	}
	return at
}

// unquote reads from after an opening quote, and returns the cell and where its field ends.
func (r *record) unquote(text string, start int, d dialect) (string, int) {
	var before strings.Builder
	for at := start; at < len(text); at++ {
		switch {
		case text[at] == d.escape && at+1 < len(text) && (text[at+1] == d.quote || text[at+1] == d.escape):
			before.WriteString(text[start:at])
			start, at = at+1, at+1
		case text[at] == d.escape && d.escape != d.quote:
			r.untidy = true // DuckDB would drop it
		case text[at] == d.quote:
			end := d.pastSpaces(text, at+1)
			if r.untidy = r.untidy || end > at+1; end < len(text) && text[end] != d.delimiter && lineEnd(text[end:]) == "" {
				r.fault = "text follows a closing quote, and a quote inside quotes must be doubled"
			}
			return before.String() + text[start:at], end
		}
	}
	r.fault = "a quote is not closed before the file ends"
	return text[start:], len(text)
}
