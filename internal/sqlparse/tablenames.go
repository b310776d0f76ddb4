package sqlparse

import (
	"path/filepath"
	"strings"
	"sync"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Cursor reads tokens one by one, and holds none, so it serves statements of any size. A copy looks ahead.
type Cursor struct {
	sql string
	at  int
}

// NewCursor starts at the beginning of some SQL.
func NewCursor(sql string) Cursor { return Cursor{sql: sql} }

// More reports whether any text is left, though it may be blank.
func (c Cursor) More() bool { return c.at < len(c.sql) }

// Offset returns the number of bytes that have been read.
func (c Cursor) Offset() int { return c.at }

// Next returns the next token, whose text is empty at the end.
func (c *Cursor) Next() Token {
	for c.More() {
		length, blank := lexeme(c.sql[c.at:])
		if c.at += length; !blank {
			return Token{c.at - length, c.sql[c.at-length : c.at]}
		}
	}
	return Token{Start: c.at}
}

// Peek returns the next token, and does not pass over it.
func (c Cursor) Peek() Token { return c.Next() }

// Accept passes over the next token if it is one of some words.
func (c *Cursor) Accept(words ...string) bool {
	found := c.Peek().Is(words...)
	if found {
		c.Next()
	}
	return found
}

// skip passes over a phrase, if all of it comes next.
func (c *Cursor) skip(phrase ...string) bool {
	ahead := *c
	for _, word := range phrase {
		if !ahead.Accept(word) {
			return false
		}
	}
	*c = ahead
	return true
}

// skipBrackets passes over what the next token opens, if that is a round bracket.
func (c *Cursor) skipBrackets() {
	if c.Accept("(") {
		for depth := 1; depth > 0 && c.More(); {
			depth += c.Next().Nesting()
		}
	}
}

// name reads the parts of a qualified name. It returns nil if none comes next.
func (c *Cursor) name() (path []string) {
	for more := true; more && c.Peek().IsName(); more = c.Accept(".") {
		path = append(path, c.Next().Unquoted())
	}
	return path
}

// TableName is a place where SQL reads a table, a view or a path.
type TableName struct {
	Path []string
	// First is the name's first token, and rest is what follows the name.
	First Token
	rest  Cursor
	// Past says that it has an AT clause.
	Past bool
	// ByStem says that it has no alias, and that columns may be qualified by the name that DuckDB gives a file.
	ByStem bool
	// leads says that it comes straight after FROM.
	leads bool
}

// TableNames finds them by the words alone, for statements that DuckDB gives no parse of and for definitions
// that are not worth one. It takes the names of CTEs for those of tables.
func TableNames(sql string) (names []TableName) {
	// bracket is what is known of the text between a pair of brackets, or outside any.
	type bracket struct {
		// listing says that a comma leads to a table, and plainFrom that FROM does not.
		listing, plainFrom bool
	}
	brackets, before, expected := []bracket{{}}, "", false
	for c := NewCursor(sql); c.More(); {
		from := c
		t, in := c.Next(), &brackets[len(brackets)-1]
		word := t.Text
		if before != "." && t.IsName() && !t.IsString() && len(word) < 16 {
			word = strings.ToUpper(word)
		}
		wasExpected := expected
		switch expected = false; word {
		case "(", "[", "{":
			expected = wasExpected && word == "(" && before != "USING"
			brackets = append(brackets, bracket{expected, Among(before, "EXTRACT", "TRIM", "SUBSTRING", "OVERLAY")})
		case ")", "]", "}":
			brackets = brackets[:max(1, len(brackets)-1)]
		case ",":
			expected = in.listing
		case "FROM":
			expected = !in.plainFrom && before != "DISTINCT"
			in.listing = in.listing || expected
		case "JOIN", "USING":
			expected, in.listing = true, true
		case "SELECT", "WITH", "VALUES", "WHERE", "GROUP", "HAVING", "QUALIFY", "WINDOW", "ORDER", "LIMIT", "SET", "RETURNING":
			in.listing = false
		case "TABLE", "PIVOT", "PIVOT_WIDER", "UNPIVOT", "PIVOT_LONGER", "DESCRIBE", "DESC", "SHOW", "SUMMARIZE":
			expected = wasExpected || Among(before, "", "(", ")", "AS", "EXPLAIN", "ANALYZE", "UNION", "ALL", "NAME", "EXCEPT", "INTERSECT")
		default:
			switch {
			case word == "COPY" && Among(before, "", ")", "AS", "EXPLAIN", "ANALYZE") && !in.listing:
				expected, in.plainFrom = true, true
			case word == "INSTALL" && Among(before, "", "FORCE"):
				in.plainFrom = true
			case word == "AT" && len(names) > 0 && (c.skip("(", "VERSION", "=") || c.skip("(", "TIMESTAMP", "=")):
				names[len(names)-1].Past, brackets = true, append(brackets, bracket{})
			case wasExpected && t.IsName():
				c = from
				name := TableName{Path: c.name(), First: t, leads: before == "FROM"}
				if expected = c.Accept(":"); !expected && (before == "COPY" || !c.Peek().Is("(")) { // an alias, or a function
					name.rest = c
					names = append(names, name)
				}
			}
		}
		before = word
	}
	qualifiers := sync.OnceValue(func() map[string]bool { return qualifiersIn(sql) })
	for i, n := range names {
		names[i].ByStem = len(n.Path) == 1 && Stem(n.Path[0]) != n.Path[0] && !n.rest.Aliased() && qualifiers()[sqltext.Fold(Stem(n.Path[0]))]
	}
	return names
}

// qualifiersIn returns the folded names that stand before a dot.
func qualifiersIn(sql string) map[string]bool {
	qualifiers, before := map[string]bool{}, Token{}
	for t := range Lex(sql) {
		if t.Text == "." && before.IsName() && !isDigit(before.Text[0]) {
			qualifiers[sqltext.Fold(before.Unquoted())] = true
		}
		before = t
	}
	return qualifiers
}

// Aliased reports whether what comes next, after a table's name, is an alias or anything else that one may not precede.
func (c Cursor) Aliased() bool {
	next := c.Peek()
	return next.Text != "" && !next.Is(",", ")", ";", "ON", "USING", "WHERE", "GROUP", "HAVING", "QUALIFY", "WINDOW", "ORDER", "LIMIT",
		"OFFSET", "SELECT", "RETURNING", "UNION", "EXCEPT", "INTERSECT", "JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "NATURAL",
		"SEMI", "ANTI", "ASOF", "POSITIONAL")
}

// Follows reports whether SQL has a name somewhere, in quotes or not, with a phrase after it.
func Follows(sql, name string, phrase ...string) bool {
	for c := NewCursor(sql); c.More(); {
		if t := c.Next(); t.IsName() && sqltext.SameName(t.Unquoted(), name) && c.skip(phrase...) {
			return true
		}
	}
	return false
}

// Stem returns the name that DuckDB gives a table that is a file.
func Stem(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	return name
}
