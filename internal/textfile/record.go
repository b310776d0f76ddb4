package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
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

// lead returns the first cell that is not blank.
func (r record) lead() string {
	return r.cells[max(0, slices.IndexFunc(r.cells, func(c string) bool { return trim(c) != "" }))]
}

func (in input) row(r record) Note { return Note{File: in.name, Line: r.line, Value: r.lead()} }

// padding may surround a value.
const padding = " \t\u00a0"

func trim(s string) string {
	if s == "" || s[0] > ' ' && s[0] < 0x80 && s[len(s)-1] > ' ' && s[len(s)-1] < 0x80 {
		return s
	}
	return strings.Trim(s, padding)
}

// recordReader splits text into records. It knows their lines, which DuckDB's reader does not tell. It
// accepts more than that does, and says when it has.
type recordReader struct {
	dialect
	file        *file
	lines       *bufio.Scanner
	line, bytes int    // read so far
	skip        int    // lines to pass over first
	unpad       bool   // trim the cells that are not quoted
	untidy      bool   // DuckDB would not have read the same
	lineEnd     string // of the first line, even if that is within quotes
	cells       []string
}

func newRecordReader(f *file, text io.Reader, d dialect, skip int) *recordReader {
	r := &recordReader{dialect: d, file: f, lines: bufio.NewScanner(text), skip: skip}
	r.lines.Buffer(nil, maxRowBytes)
	end := 0 // kept, so that a long line is not searched again after each read
	r.lines.Split(func(data []byte, atEOF bool) (length int, _ []byte, _ error) {
		for end < len(data) && data[end] != '\n' && data[end] != '\r' {
			end++
		}
		if len(data) == 0 || end+1 >= len(data) && !atEOF {
			return 0, nil, nil
		}
		length, end = min(len(data), end+1+count(bytes.HasPrefix(data[end:], []byte("\r\n")))), 0
		return length, data[:length], nil
	})
	return r
}

// nextLine returns a line with its end.
func (r *recordReader) nextLine() (string, error) {
	switch more, err := r.lines.Scan(), r.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return "", r.file.at(r.line+1).because("the line is longer than the limit of %d MiB", maxRowBytes>>20).fail()
	case err != nil:
		return "", r.file.damaged(err)
	case !more:
		return "", io.EOF
	}
	line := r.lines.Text()
	r.line, r.bytes = r.line+1, r.bytes+len(line)
	return line, r.file.checkText(line, r.line)
}

// next returns a record whose slice of cells is valid until the next call.
func (r *recordReader) next() (record, error) {
	rest, err := r.nextLine()
	for err == nil && r.line <= r.skip {
		rest, err = r.nextLine()
	}
	if err != nil {
		return record{}, err
	}
	if r.lineEnd == "" {
		r.lineEnd = rest[len(strings.TrimRight(rest, "\r\n")):]
	}
	rec, start := record{line: r.line, cells: r.cells[:0]}, r.bytes-len(rest)
	for ; ; rest = rest[1:] {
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
			return record{}, r.file.at(rec.line).because("the row has more than the limit of %d fields", maxColumns).fail()
		}
		if rest == "" || rest[0] != r.delimiter {
			break
		}
	}
	r.untidy = r.untidy || rest != "" && rest != r.lineEnd || rest == "\r"
	r.cells, r.file.longest = rec.cells, max(r.file.longest, r.bytes-start)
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
	fault := func(cause string, args ...any) error {
		at := Note{File: r.file.name, Line: line, Value: string(r.quote) + strings.TrimRight(opening, "\r\n")}
		return at.because(cause, args...).set(OptionQuote, "to none if quotes are ordinary characters").fail()
	}
	var before strings.Builder
	for i := 0; ; i++ {
		switch {
		case i == len(text):
			before.WriteString(text)
			text, err = r.nextLine()
			if i = -1; errors.Is(err, io.EOF) || r.bytes-start > maxRowBytes {
				return "", "", fault("the quote is not closed before the file ends, or within %d MiB", maxRowBytes>>20)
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
