package catalog

import (
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Asking DuckDB for its views takes 40 ms the first time, and for its macros 50 ms every time. So the session
// takes a plain table, view or scalar macro from the statement that makes it, and is not altered by that statement.

// inertSettings change neither what a query means nor what it may read.
var inertSettings = []string{"threads", "worker_threads", "memory_limit", "max_memory", "temp_directory", "enable_progress_bar"}

// isInert reports whether a statement that is no query leaves all names and meanings as they are.
func isInert(sql string) bool {
	c := sqlparse.NewCursor(sql)
	if c.Accept("SET", "RESET") {
		return c.Accept(inertSettings...)
	}
	return c.Accept("INSERT", "UPDATE", "DELETE", "MERGE", "COPY") && !c.Accept("FROM", "EXTENSIONS")
}

// plainDefinition is what such a statement says.
type plainDefinition struct {
	name string
	kind sqlparse.Token
	// rest is the text after the name.
	rest string
}

// plainlyDefines reads a statement that makes a table, a view or a scalar macro in the default schema, and changes
// nothing else that the session keeps track of. It reports false for any other.
func (s *Session) plainlyDefines(sql string) (d plainDefinition, plain bool) {
	c := sqlparse.NewCursor(sql)
	if !c.Accept("CREATE") || c.Accept("OR") && !c.Accept("REPLACE") {
		return d, false
	}
	kind, name := c.Next(), c.Next()
	if !name.IsName() || name.IsString() {
		return d, false
	}
	d = plainDefinition{name.Unquoted(), kind, sql[c.Offset():]}
	tokens, err := sqlparse.BoundedTokens(d.rest)
	// DuckDB would give these strings in plain quotes, which are all that is looked for in a definition.
	if err != nil || slices.ContainsFunc(tokens, func(t sqlparse.Token) bool {
		return t.Text[0] == '$' || t.IsName() && !t.IsString() && t.Text[0] != '"' && strings.Contains(t.Text, "'")
	}) {
		return d, false
	}
	if kind.Is("VIEW", "TABLE") {
		return d, !s.altered && (c.Peek().Is("AS") || kind.Is("TABLE") && c.Peek().Is("(")) && s.tables[sqltext.Fold(d.name)] == nil
	}
	// A macro's definitions are only ever added to, so it must read no table that a later one might not.
	return d, kind.Is("MACRO", "FUNCTION") && c.Peek().Is("(") && s.made.listed == s.makings &&
		!slices.ContainsFunc(tokens, func(t sqlparse.Token) bool { return t.Is("TABLE", "SELECT", "FROM") })
}

// noteDefined follows the statement of a plain definition, given the count of makings before it.
func (s *Session) noteDefined(d plainDefinition, makings int64) {
	name := sqltext.Fold(d.name)
	if d.kind.Is("VIEW", "TABLE") {
		s.defined[name] = &Object{Catalog: "memory", Schema: "main", name: d.name, atHand: true, onPath: true}
		if d.kind.Is("VIEW") {
			s.defined[name].SQL = "CREATE VIEW " + sqltext.Name(d.name) + d.rest
		}
		return
	}
	if s.makings++; s.makings == makings+1 { // else another session has made something meanwhile
		s.made.macros[name], s.made.listed = append(s.made.macros[name], d.rest), s.makings
	}
}
