package textfile

import (
	"context"
	"encoding/json"
	"strings"
)

// token is a JSON value as it is spelt, or the bracket that opens one.
type token struct {
	text        string
	at, line    int
	column, key string // the key of the row's member that it is part of, and the innermost one
	nested      bool   // it lies within that member
}

func (t *token) isNumber() bool { return t.text[0] == '-' || isDigit(t.text[0]) }

// unquoted returns what a JSON string holds.
func unquoted(text string) string {
	if strings.IndexByte(text, '\\') >= 0 {
		var unescaped string
		if json.Unmarshal([]byte(text), &unescaped) == nil {
			return unescaped
		}
	}
	return strings.TrimSuffix(text[1:], `"`)
}

// objects visits each object of a JSON file with its values, and with none, the brackets and commas of an array
// around them. It keeps numbers as they are spelt, which DuckDB does not, and leaves the finer points of the grammar to DuckDB.
// If skim is not nil, it passes over the lines that need no visit.
func (f *file) objects(ctx context.Context, skim func(text, ending string) skimmed, visit func(text string, values []token) error) error {
	var values []token
	var depth, arrays, last int
	malformed := func(line int, cause string) error {
		return f.at(line).because("the JSON is cut short or malformed: %s", cause).set(OptionFormat, "if it is not JSON").fail()
	}
	var skip func(text string, line int) skimmed
	if skim != nil {
		skip = func(text string, line int) skimmed {
			ending := strings.Repeat(",", arrays)
			rest, ends := strings.CutPrefix(strings.TrimPrefix(strings.TrimPrefix(text, ending), "\r"), "\n")
			if !ends || last == 0 {
				return skimmed{}
			}
			past := skim(rest, ending)
			if past.lines > 0 {
				last = line + past.lines
			}
			return skimmed{len(text) - len(rest) + past.bytes, 1 + past.lines, past.longest}
		}
	}
	err := f.rows(ctx, skip, func(text string) (n int) {
		values, depth, n = parseObject(values[:0], text)
		return n
	}, func(text string, line int) error {
		for i := range values {
			values[i].line += line
		}
		switch start := strings.TrimLeft(text, " \t\r\n"); {
		case start == "", start == "," && arrays == 1:
		case start == "[" && last == 0, start == "]" && arrays == 1:
			arrays, last = count(start == "["), line
		case start[0] != '{' || depth > 0:
			line += strings.Count(text[:len(text)-len(start)], "\n")
			return malformed(line, []string{"expected an object", "an object or a string is not closed"}[count(start[0] == '{')])
		default:
			last = line
		}
		return visit(text, values)
	})
	if err == nil && arrays > 0 {
		return malformed(last, "the array is not closed")
	}
	return err
}

// parseObject appends the values of the object that text starts with, whose lines it counts from 0, and returns the
// brackets left open and the length read. Of anything but an object it reads one token.
func parseObject(values []token, text string) (_ []token, depth, at int) {
	var line int
	var column, key string
	for at < len(text) {
		start, first := at, text[at]
		if first <= ' ' {
			line, at = line+count(first == '\n'), at+1
			continue
		}
		at = tokenEnd(text, at)
		switch {
		case first == '"' && depth > 0 && at < len(text) && text[at] == ':': // a key, as nearly all are written
			if key, at = unquoted(text[start:at]), at+1; depth == 1 {
				column = key
			}
		case first == ':' && len(values) > 0: // what came before was a key
			if key, values = unquoted(values[len(values)-1].text), values[:len(values)-1]; depth == 1 {
				column = key
			}
		case first == '}', first == ']':
			depth--
		case first != ',' && depth > 0:
			values = append(values, token{text[start:at], start, line, column, key, depth > 1})
		}
		if depth += count(first == '{' || first == '[' && depth > 0); depth <= 0 {
			break
		}
	}
	return values, depth, at
}

// tokenEnd returns the end of the token that starts at a position.
func tokenEnd(text string, at int) int {
	first := text[at]
	switch at++; {
	case first == '"':
		for ; at < len(text) && text[at] != '"'; at++ {
			if text[at] == '\\' {
				at++
			}
		}
		return min(at+1, len(text))
	case !isPunctuation(first):
		for at < len(text) && text[at] > ' ' && !isPunctuation(text[at]) {
			at++
		}
	}
	return at
}

func isPunctuation(b byte) bool { return b == ',' || b == ':' || b|0x20 == '{' || b|0x20 == '}' } // or a square bracket
