package host

import (
	"iter"
	"slices"
	"strings"
)

// token is a word, a quoted string or name, a parameter, or one other character of SQL text. DuckDB
// does all parsing; tokens serve only to find where a statement, a query or a table's name ends.
type token struct {
	start int
	text  string
}

func (t token) end() int { return t.start + len(t.text) }

// is reports whether the token is one of some keywords or marks.
func (t token) is(words ...string) bool { return among(t.text, words...) }

// among reports whether a word is one of some keywords, in any case.
func among(word string, words ...string) bool {
	return slices.ContainsFunc(words, func(other string) bool { return strings.EqualFold(word, other) })
}

// unquoted returns the name or string that the token spells.
func (t token) unquoted() string {
	quote := t.text[:1]
	if len(t.text) < 2 || quote != `"` && quote != `'` {
		return t.text
	}
	return strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote)
}

// nesting is what the token adds to the depth of brackets.
func (t token) nesting() int {
	switch t.text {
	case "(", "[", "{":
		return 1
	case ")", "]", "}":
		return -1
	}
	return 0
}

// isName reports whether the token may be a part of a table's name, as a word or in quotes of either kind.
func (t token) isName() bool {
	return t.text != "" && (t.text[0] == '"' || t.isString() || isLetter(t.text[0]))
}

func (t token) isString() bool { return strings.HasPrefix(t.text, "'") }

func (t token) isParameter() bool {
	return t.text[0] == '?' || t.text[0] == '$' && len(t.text) > 1 && !strings.Contains(t.text[1:], "$")
}

// lex yields the tokens of sql, leaving out spaces and comments, in time linear in its length. A
// quote or a comment that is never closed is a token that runs to the end, where DuckDB will object.
func lex(sql string) iter.Seq[token] {
	return func(yield func(token) bool) {
		for at := 0; at < len(sql); {
			length, blank := lexeme(sql[at:])
			if !blank && !yield(token{at, sql[at : at+length]}) {
				return
			}
			at += length
		}
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool {
	return c >= 0x80 || c == '_' || isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// runEnd returns where the bytes that belong end, looking from the second on.
func runEnd(sql string, belongs func(byte) bool) int {
	end := 1
	for end < len(sql) && belongs(sql[end]) {
		end++
	}
	return end
}

// lexeme measures what sql starts with.
func lexeme(sql string) (length int, blank bool) {
	switch c := sql[0]; {
	case strings.IndexByte(" \t\r\n\f", c) >= 0:
		return 1, true
	case strings.HasPrefix(sql, "--"):
		return runEnd(sql, func(c byte) bool { return c != '\r' && c != '\n' }), true
	case strings.HasPrefix(sql, "/*"):
		return commentLength(sql)
	case c == '\'' || c == '"':
		return quoteLength(sql, false), false
	case c|0x20 == 'e' && strings.HasPrefix(sql[1:], "'"):
		return 1 + quoteLength(sql[1:], true), false
	case c == '?':
		return runEnd(sql, isDigit), false
	case c == '$':
		tag := runEnd(sql, isLetter)
		if tag == len(sql) || sql[tag] != '$' || isDigit(sql[1]) {
			return tag, false
		}
		body, _, _ := strings.Cut(sql[tag+1:], sql[:tag+1])
		return min(len(sql), len(body)+2*(tag+1)), false
	case isLetter(c):
		return runEnd(sql, func(c byte) bool { return isLetter(c) || c == '$' }), false
	}
	return 1, false
}

func quoteLength(sql string, backslashes bool) int {
	for at := 1; at < len(sql); at++ {
		switch {
		case backslashes && sql[at] == '\\', sql[at] == sql[0] && at+1 < len(sql) && sql[at+1] == sql[0]:
			at++
		case sql[at] == sql[0]:
			return at + 1
		}
	}
	return len(sql)
}

// commentLength measures the block comment, perhaps nested, that sql starts with.
func commentLength(sql string) (length int, closed bool) {
	for depth, at := 0, 0; at+1 < len(sql); at++ {
		switch sql[at : at+2] {
		case "/*":
			depth, at = depth+1, at+1
		case "*/":
			if depth, at = depth-1, at+1; depth == 0 {
				return at + 1, true
			}
		}
	}
	return len(sql), false
}

// closing returns the index of the bracket that closes the first that tokens open, or -1.
func closing(tokens []token) int {
	depth := 0
	return slices.IndexFunc(tokens, func(t token) bool {
		depth += t.nesting()
		return t.nesting() < 0 && depth == 0
	})
}
