package host

import (
	"regexp"
	"strings"
)

// token is a word, a quoted string or name, or one other character of SQL text. DuckDB does all
// parsing; tokens serve only to find where a statement or a table's name ends.
type token struct {
	start int
	text  string
}

func (t token) end() int { return t.start + len(t.text) }

// unquoted returns the name or string that the token spells.
func (t token) unquoted() string {
	quote := t.text[:1]
	if len(t.text) < 2 || quote != `"` && quote != `'` {
		return t.text
	}
	return strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote)
}

var (
	// Quotes that are never closed run to the end, where DuckDB will object to them.
	lexeme = regexp.MustCompile(`^(?s:[eE]'(?:[^'\\]|\\.|'')*'?|'(?:[^']|'')*'?|"(?:[^"]|"")*"?` +
		`|\$(?:[A-Za-z_[:^ascii:]][\w[:^ascii:]]*)?\$|[\w[:^ascii:]][\w$[:^ascii:]]*|--[^\r\n]*|.)`)
	commentMark = regexp.MustCompile(`/\*|\*/`)
)

// lex returns the tokens of sql, leaving out spaces and comments.
func lex(sql string) []token {
	var tokens []token
	for at := 0; at < len(sql); {
		rest := sql[at:]
		text := rest[:1]
		switch {
		case strings.Contains(" \t\r\n\f", text):
		case strings.HasPrefix(rest, "/*") && commentLength(rest) > 0:
			text = rest[:commentLength(rest)]
		default:
			text = lexeme.FindString(rest)
			if len(text) > 1 && text[0] == '$' {
				body, _, _ := strings.Cut(rest[len(text):], text)
				text = rest[:min(len(rest), len(body)+2*len(text))]
			}
			if !strings.HasPrefix(text, "--") {
				tokens = append(tokens, token{at, text})
			}
		}
		at += len(text)
	}
	return tokens
}

// commentLength measures the block comment, perhaps nested, that sql starts with. It returns 0 for
// one that is never closed.
func commentLength(sql string) int {
	for depth, at := 0, 0; ; {
		mark := commentMark.FindStringIndex(sql[at:])
		if mark == nil {
			return 0
		}
		if sql[at+mark[0]] == '/' {
			depth++
		} else {
			depth--
		}
		if at += mark[1]; depth == 0 {
			return at
		}
	}
}

// Statements cuts a script at its semicolons, and leaves out statements that are empty. It also
// reports whether the last statement has its semicolon.
func Statements(script string) (statements []string, terminated bool) {
	start, end := -1, 0
	for _, t := range lex(script) {
		switch {
		case t.text != ";":
			if end = t.end(); start < 0 {
				start = t.start
			}
		case start >= 0:
			statements, start = append(statements, script[start:end]), -1
		}
	}
	if start >= 0 {
		return append(statements, script[start:end]), false
	}
	return statements, true
}
