package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// dialect is how fields are separated and quoted. A zero quote means that none are quoted.
type dialect struct{ delimiter, quote, escape byte }

// record is a row of fields, which may span lines.
type record struct {
	line       int
	cells      []string // unquoted
	quoted     int      // how many cells were
	afterBlank bool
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

// padding may surround a value.
const padding = " \t\u00a0"

func trim(s string) string {
	if s == "" || s[0] > ' ' && s[0] < 0x80 && s[len(s)-1] > ' ' && s[len(s)-1] < 0x80 {
		return s
	}
	return strings.Trim(s, padding)
}

// lineReader yields lines, with their ends, as UTF-8. Text that has been ASCII so far and then
// proves not to be UTF-8 is taken for Windows-1252.
type lineReader struct {
	in      input
	scanner *bufio.Scanner
	line    int // the last one read
	bytes   int
	utf8    bool // it is known to be
	legacy  int  // the line from which it is Windows-1252, or 0
}

func newLineReader(in input, r io.Reader, isUTF8 bool) *lineReader {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(make([]byte, headBytes), maxRowBytes)
	searched := 0 // so that a long line is not searched again after each read
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := searched
		for end < len(data) && data[end] != '\n' && data[end] != '\r' {
			end++
		}
		switch rest := data[end:]; {
		case bytes.HasPrefix(rest, []byte("\r\n")):
			end += 2
		case len(rest) > 1, len(rest) == 1 && (atEOF || rest[0] == '\n'):
			end++
		case !atEOF || end == 0:
			searched = end
			return 0, nil, nil
		}
		searched = 0
		return end, data[:end], nil
	})
	return &lineReader{in: in, scanner: scanner, utf8: isUTF8}
}

func (r *lineReader) next() (string, error) {
	more := r.scanner.Scan()
	switch err := r.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return "", r.in.at(r.line+1).because("the line is longer than the limit of %d MiB", maxRowBytes>>20).fail()
	case err != nil:
		return "", r.in.damaged(err)
	case !more:
		return "", io.EOF
	}
	line := r.scanner.Text()
	r.line++
	r.bytes += len(line)
	switch {
	case r.legacy > 0:
	case utf8.ValidString(line):
		r.utf8 = r.utf8 || utf8.RuneCountInString(line) < len(line)
		return line, nil
	case r.utf8:
		at := r.in.at(r.line)
		at.Value = strings.TrimSpace(line)
		return "", at.because("the file is UTF-8, but this line is not").set(OptionEncoding, "if it is all in another").fail()
	default:
		r.legacy = r.line
	}
	return charmap.Windows1252.NewDecoder().String(line)
}

// recordReader splits lines into records. It accepts more than DuckDB's strict reader does, and
// says when it has.
type recordReader struct {
	*lineReader
	dialect
	skip    int    // lines to pass over first
	unpad   bool   // trim the cells that are not quoted
	untidy  bool   // DuckDB would not have read the same
	lineEnd string // of the first line, even if that is within quotes
	longest int    // bytes in a record
	cells   []string
}

// next returns a record whose slice of cells is valid until the next call.
func (r *recordReader) next() (record, error) {
	start := r.bytes
	rest, err := r.lineReader.next()
	for err == nil && r.line <= r.skip {
		rest, err = r.lineReader.next()
	}
	if err != nil {
		return record{}, err
	}
	if r.lineEnd == "" {
		r.lineEnd = rest[len(strings.TrimRight(rest, "\r\n")):]
	}
	rec := record{line: r.line, cells: r.cells[:0]}
	for {
		var cell string
		if opened := r.pastSpaces(rest); r.quote != 0 && opened != "" && opened[0] == r.quote {
			r.untidy = r.untidy || len(opened) < len(rest)
			if cell, rest, err = r.quotedCell(opened[1:], start); err != nil {
				return record{}, err
			}
			rec.quoted++
		} else {
			end := strings.IndexByte(rest, r.delimiter)
			if end < 0 {
				end = len(strings.TrimRight(rest, "\r\n"))
			}
			if cell, rest = rest[:end], rest[end:]; r.unpad {
				cell = trim(cell)
			}
		}
		if rec.cells = append(rec.cells, cell); len(rec.cells) > maxColumns {
			return record{}, r.in.at(rec.line).because("the row has more than the limit of %d fields", maxColumns).fail()
		}
		if rest == "" || rest[0] != r.delimiter {
			break
		}
		rest = rest[1:]
	}
	r.untidy = r.untidy || rest != "" && rest != r.lineEnd || rest == "\r"
	r.cells, r.longest = rec.cells, max(r.longest, r.bytes-start)
	return rec, nil
}

func (r *recordReader) pastSpaces(s string) string {
	for s != "" && s[0] == ' ' && r.delimiter != ' ' {
		s = s[1:]
	}
	return s
}

// quotedCell reads from after an opening quote, and returns the cell and what follows it.
func (r *recordReader) quotedCell(text string, start int) (cell, rest string, err error) {
	line, opening := r.line, text
	fault := func(cause string) error {
		at := Note{File: r.in.name, Line: line, Value: string(r.quote) + strings.TrimRight(opening, "\r\n"), Cause: cause}
		return at.set(OptionQuote, "to none if quotes are ordinary characters").fail()
	}
	var before strings.Builder
	for i := 0; ; i++ {
		switch {
		case i == len(text):
			before.WriteString(text)
			text, err = r.lineReader.next()
			if i = -1; errors.Is(err, io.EOF) || r.bytes-start > maxRowBytes {
				return "", "", fault(fmt.Sprintf("the quote is not closed before the file ends, or within %d MiB", maxRowBytes>>20))
			} else if err != nil {
				return "", "", err
			}
		case text[i] == r.escape && i+1 < len(text) && (text[i+1] == r.quote || text[i+1] == r.escape):
			before.WriteString(text[:i])
			text, i = text[i+1:], 0
		case text[i] == r.escape && r.escape != r.quote:
			r.untidy = true // DuckDB would drop it
		case text[i] == r.quote:
			rest = r.pastSpaces(text[i+1:])
			if rest != "" && rest[0] != r.delimiter && rest[0] != '\r' && rest[0] != '\n' {
				return "", "", fault("text follows a closing quote, and a quote inside quotes must be doubled")
			}
			r.untidy = r.untidy || len(rest) < len(text)-i-1
			return before.String() + text[:i], rest, nil
		}
	}
}
