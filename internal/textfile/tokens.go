package textfile

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"unsafe"
)

// token is a piece of JSON text: a string with its quotes, a bare word or number, or a bracket.
type token struct {
	text   string // valid during its visit
	before []byte // the commas and colons before it
	line   int
	// depth counts the brackets around it within its row, so that it is 1 for the row's own keys and values.
	depth int
	// column is the key of the row's member that it is part of, and key the innermost one.
	column, key string
	value       bool // it is a value, or opens one
}

// unquoted returns what a string holds, or any other token as it is.
func unquoted(text string) string {
	if text[0] != '"' {
		return text
	}
	if strings.Contains(text, `\`) && json.Unmarshal([]byte(text), &text) == nil {
		return text
	}
	return text[1 : len(text)-1]
}

// tokenLength returns the length of the token that data starts with, or -1 if more may belong to it.
func tokenLength(data []byte) int {
	if data[0] != '"' {
		for i, b := range data {
			if b <= ' ' || b == ',' || b == ':' || b == '"' || b|0x20 == '{' || b|0x20 == '}' { // or a square bracket
				return max(i, 1)
			}
		}
		return -1
	}
	for end := 1; ; end++ {
		quote := bytes.IndexByte(data[end:], '"')
		if quote < 0 {
			return -1
		}
		if end += quote; (end-len(bytes.TrimRight(data[:end], `\`)))%2 == 0 {
			return end + 1
		}
	}
}

// tokens visits those of a JSON file, whose rows are the objects of one array or objects one after
// another. It keeps numbers as they are spelt, which DuckDB does not, and leaves the finer points of
// the grammar to DuckDB.
func (f *file) tokens(ctx context.Context, visit func(*token) error) error {
	src, err := f.open(ctx)
	if err != nil {
		return err
	}
	defer src.Close()
	t, scanner := token{line: 1}, bufio.NewScanner(src)
	var offset, rowStart, rowLine, rows int
	scanner.Buffer(make([]byte, headBytes), maxRowBytes)
	scanner.Split(func(data []byte, atEOF bool) (start int, _ []byte, _ error) {
		for ; start < len(data) && (data[start] <= ' ' || data[start] == ',' || data[start] == ':'); start++ {
			if t.line += count(data[start] == '\n'); data[start] > ' ' && len(t.before) < 2 {
				t.before = append(t.before, data[start])
			}
		}
		n := -1
		if start < len(data) {
			if n = tokenLength(data[start:]); n < 0 && atEOF {
				n = len(data) - start
			}
		}
		if offset += start + max(n, 0); n < 0 {
			return start, nil, nil
		}
		return start + n, data[start : start+n], nil
	})
	malformed := func(line int, cause string) error {
		return f.at(line).because("the JSON is cut short or malformed: %s", cause).set(OptionFormat, "if it is not JSON").fail()
	}
	var open []byte // the brackets of the row
	inArray, keys := false, map[string]string{}
	for f.form = "newline_delimited"; err == nil && offset-rowStart <= maxRowBytes && scanner.Scan(); t.before = t.before[:0] {
		t.text, t.depth = unsafe.String(&scanner.Bytes()[0], len(scanner.Bytes())), len(open)
		first := t.text[0]
		t.value = t.depth > 0 && first|0x20 != '}' && (string(t.before) == ":" || open[t.depth-1] == '[')
		switch {
		case rows == 0 && f.form != "array" && first == '[':
			inArray, f.form = true, "array"
		case t.depth == 0 && inArray && first == ']':
			inArray = false
		case t.depth == 0 && (first != '{' || f.form == "array" && !inArray):
			return malformed(t.line, "expected an object")
		case first == '{', first == '[':
			if open = append(open, first); t.depth == 0 {
				if t.line == rowLine && !inArray {
					f.form = "unstructured"
				}
				rowStart, rowLine, rows = offset, t.line, rows+1
			}
		case first == '}', first == ']':
			if open, t.depth = open[:t.depth-1], t.depth-1; t.depth == 0 && t.line > rowLine && !inArray {
				f.form = "unstructured"
			}
			f.longest = max(f.longest, offset-rowStart)
		case first == '"' && (len(t.text) == 1 || t.text[len(t.text)-1] != '"'):
			return malformed(t.line, "a string is not closed")
		case first == '"' && !t.value:
			if t.key = keys[t.text]; t.key == "" {
				if t.key = strings.Clone(unquoted(t.text)); len(keys) < maxColumns {
					keys[strings.Clone(t.text)] = t.key
				}
			}
			if t.depth == 1 {
				t.column = t.key
			}
		}
		if err = f.checkText(t.text, t.line); err == nil {
			err = visit(&t)
		}
	}
	switch {
	case err != nil:
		return err
	case errors.Is(scanner.Err(), bufio.ErrTooLong) || offset-rowStart > maxRowBytes:
		return f.at(rowLine).because("the object is longer than the limit of %d MiB", maxRowBytes>>20).fail()
	case scanner.Err() != nil:
		return f.damaged(scanner.Err())
	case len(open) > 0 || inArray:
		return malformed(max(rowLine, 1), "an object or the array is not closed")
	case rows == 0:
		return f.at(0).because("it is empty: there is no object").fail()
	}
	return nil
}
