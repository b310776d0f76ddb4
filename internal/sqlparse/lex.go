package sqlparse

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// Token is a word, a quoted string or name, a parameter, or one other character of SQL text. DuckDB
// does all parsing; tokens serve only to find where a statement, a query or a table's name ends.
type Token struct {
	Start int
	Text  string
}

// End returns the offset just after the token.
func (t Token) End() int { return t.Start + len(t.Text) }

// Is reports whether the token is one of some keywords or marks.
func (t Token) Is(words ...string) bool { return Among(t.Text, words...) }

// Among reports whether a word is one of some keywords, in any case.
func Among(word string, words ...string) bool {
	return slices.ContainsFunc(words, func(other string) bool { return strings.EqualFold(word, other) })
}

// Unquoted returns the name or string that the token spells.
func (t Token) Unquoted() string {
	quote := t.Text[:1]
	if len(t.Text) < 2 || quote != `"` && quote != `'` {
		return t.Text
	}
	return strings.ReplaceAll(t.Text[1:len(t.Text)-1], quote+quote, quote)
}

// Nesting is what the token adds to the depth of brackets.
func (t Token) Nesting() int {
	switch t.Text {
	case "(", "[", "{":
		return 1
	case ")", "]", "}":
		return -1
	}
	return 0
}

// IsName reports whether the token may be a part of a table's name, as a word or in quotes of either kind.
func (t Token) IsName() bool {
	return t.Text != "" && (t.Text[0] == '"' || t.IsString() || isLetter(t.Text[0]))
}

// IsString reports whether the token is in single quotes.
func (t Token) IsString() bool { return strings.HasPrefix(t.Text, "'") }

// IsParameter reports whether the token is such as ?, $1 or $name.
func (t Token) IsParameter() bool {
	return t.Text[0] == '?' || t.Text[0] == '$' && len(t.Text) > 1 && !strings.Contains(t.Text[1:], "$")
}

// Lex yields the tokens of sql, leaving out spaces and comments, in time linear in its length. A
// quote or a comment that is never closed is a token that runs to the end, where DuckDB will object.
func Lex(sql string) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		for c := NewCursor(sql); ; {
			if t := c.Next(); t.Text == "" || !yield(t) {
				return
			}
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

// Closing returns the index of the bracket that closes the first that tokens open, or -1.
func Closing(tokens []Token) int {
	depth := 0
	return slices.IndexFunc(tokens, func(t Token) bool {
		depth += t.Nesting()
		return t.Nesting() < 0 && depth == 0
	})
}

// Beyond these, a statement goes to DuckDB just as it is written. Its parse takes some hundreds of
// bytes for a token.
const (
	MaxTokens     = 250_000
	maxQueryBytes = 16 << 20
	MaxNesting    = 256
)

// BoundedTokens returns a statement's tokens, or some of them and the limit that it exceeds.
func BoundedTokens(sql string) (tokens []Token, err error) {
	depth := 0
	for t := range Lex(sql) {
		switch tokens, depth = append(tokens, t), depth+t.Nesting(); {
		case len(sql) > maxQueryBytes:
			return tokens, fmt.Errorf("the statement is longer than %d MiB", maxQueryBytes>>20)
		case len(tokens) > MaxTokens:
			return tokens, fmt.Errorf("the statement has more than %d words and marks", MaxTokens)
		case depth > MaxNesting:
			return tokens, fmt.Errorf("the statement's brackets nest more than %d deep", MaxNesting)
		}
	}
	return tokens, nil
}
