package host

import (
	"strings"
	"sync"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// cursor reads tokens one by one, and holds none, so it serves statements of any size. A copy looks ahead.
type cursor struct {
	sql string
	at  int
}

// next returns the next token, whose text is empty at the end.
func (c *cursor) next() token {
	for c.at < len(c.sql) {
		length, blank := lexeme(c.sql[c.at:])
		if c.at += length; !blank {
			return token{c.at - length, c.sql[c.at-length : c.at]}
		}
	}
	return token{start: c.at}
}

func (c cursor) peek() token { return c.next() }

// accept passes over the next token if it is one of some words.
func (c *cursor) accept(words ...string) bool {
	found := c.peek().is(words...)
	if found {
		c.next()
	}
	return found
}

// skip passes over a phrase, if all of it comes next.
func (c *cursor) skip(phrase ...string) bool {
	ahead := *c
	for _, word := range phrase {
		if !ahead.accept(word) {
			return false
		}
	}
	*c = ahead
	return true
}

// skipBrackets passes over what the next token opens, if that is a round bracket.
func (c *cursor) skipBrackets() {
	if c.accept("(") {
		for depth := 1; depth > 0 && c.at < len(c.sql); {
			depth += c.next().nesting()
		}
	}
}

// name reads the parts of a qualified name. It returns nil if none comes next.
func (c *cursor) name() (path []string) {
	for more := true; more && c.peek().isName(); more = c.accept(".") {
		path = append(path, c.next().unquoted())
	}
	return path
}

// tableName is a place where SQL reads a table, a view or a path.
type tableName struct {
	path []string
	// first is the name's first token, and rest is what follows the name.
	first token
	rest  cursor
	// past says that it has an AT clause.
	past bool
	// byStem says that it has no alias, and that columns may be qualified by the name that DuckDB gives a file.
	byStem bool
}

// tableNames finds them by the words alone, for statements that DuckDB gives no parse of and for definitions
// that are not worth one. It takes the names of CTEs for those of tables.
func tableNames(sql string) (names []tableName) {
	// bracket is what is known of the text between a pair of brackets, or outside any.
	type bracket struct {
		// listing says that a comma leads to a table, and plainFrom that FROM does not.
		listing, plainFrom bool
	}
	brackets, before, expected := []bracket{{}}, "", false
	for c := (cursor{sql: sql}); c.at < len(sql); {
		from := c
		t, in := c.next(), &brackets[len(brackets)-1]
		word := t.text
		if before != "." && t.isName() && !t.isString() && len(word) < 16 {
			word = strings.ToUpper(word)
		}
		wasExpected := expected
		switch expected = false; word {
		case "(", "[", "{":
			expected = wasExpected && word == "(" && before != "USING"
			brackets = append(brackets, bracket{expected, among(before, "EXTRACT", "TRIM", "SUBSTRING", "OVERLAY")})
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
			expected = wasExpected || among(before, "", "(", ")", "AS", "EXPLAIN", "ANALYZE", "UNION", "ALL", "NAME", "EXCEPT", "INTERSECT")
		default:
			switch {
			case word == "COPY" && among(before, "", ")", "AS", "EXPLAIN", "ANALYZE") && !in.listing:
				expected, in.plainFrom = true, true
			case word == "INSTALL" && among(before, "", "FORCE"):
				in.plainFrom = true
			case word == "AT" && len(names) > 0 && (c.skip("(", "VERSION", "=") || c.skip("(", "TIMESTAMP", "=")):
				names[len(names)-1].past, brackets = true, append(brackets, bracket{})
			case wasExpected && t.isName():
				c = from
				name := tableName{path: c.name(), first: t}
				if expected = c.accept(":"); !expected && (before == "COPY" || !c.peek().is("(")) { // an alias, or a function
					name.rest = c
					names = append(names, name)
				}
			}
		}
		before = word
	}
	qualifiers := sync.OnceValue(func() map[string]bool { return qualifiersIn(sql) })
	for i, n := range names {
		names[i].byStem = len(n.path) == 1 && stem(n.path[0]) != n.path[0] && !n.aliased() && qualifiers()[sqltext.Fold(stem(n.path[0]))]
	}
	return names
}

// qualifiersIn returns the folded names that stand before a dot.
func qualifiersIn(sql string) map[string]bool {
	qualifiers, before := map[string]bool{}, token{}
	for t := range lex(sql) {
		if t.text == "." && before.isName() && !isDigit(before.text[0]) {
			qualifiers[sqltext.Fold(before.unquoted())] = true
		}
		before = t
	}
	return qualifiers
}

// aliased reports whether a name is followed by an alias, or by anything else that one may not precede.
func (n tableName) aliased() bool {
	next := n.rest.peek()
	return next.text != "" && !next.is(",", ")", ";", "ON", "USING", "WHERE", "GROUP", "HAVING", "QUALIFY", "WINDOW", "ORDER", "LIMIT",
		"OFFSET", "SELECT", "RETURNING", "UNION", "EXCEPT", "INTERSECT", "JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "NATURAL",
		"SEMI", "ANTI", "ASOF", "POSITIONAL")
}

// follows reports whether SQL has a name somewhere, in quotes or not, with a phrase after it.
func follows(sql, name string, phrase ...string) bool {
	for c := (cursor{sql: sql}); c.at < len(sql); {
		if t := c.next(); t.isName() && sqltext.SameName(t.unquoted(), name) && c.skip(phrase...) {
			return true
		}
	}
	return false
}
