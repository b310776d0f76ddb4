package sqlparse

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Statements cuts a script at its semicolons, and leaves out statements that are empty. It also
// reports whether the last statement has its semicolon.
func Statements(script string) (statements []string, terminated bool) {
	start, end := -1, 0
	for t := range Lex(script) {
		switch {
		case t.Text != ";":
			if end = t.End(); start < 0 {
				start = t.Start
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

// Parameters returns the names of the parameters that a statement needs values for, each once and
// folded. Those of ? and $1 are numbers. The parameters in a PREPARE are for later.
func Parameters(sql string) (names []string) {
	if NewCursor(sql).Peek().Is("PREPARE") {
		return nil
	}
	seen, last := map[string]bool{}, 0
	for t := range Lex(sql) {
		if !t.IsParameter() {
			continue
		}
		name := sqltext.Fold(t.Text[1:])
		if name == "" {
			name = strconv.Itoa(last + 1)
		}
		if number, err := strconv.Atoi(name); err == nil {
			name, last = strconv.Itoa(number), max(last, number)
		}
		if !seen[name] {
			seen[name], names = true, append(names, name)
		}
	}
	return names
}

// MayReadParquet reports whether SQL is one query that mentions Parquet or one of the views. It is far
// cheaper than binding.
func MayReadParquet(sql string, views map[string]bool) (may bool) {
	ended, first := false, true
	for t := range Lex(sql) {
		if first && !t.Is("SELECT", "FROM", "WITH", "(", "PIVOT", "SUMMARIZE") || ended && !t.Is(";") {
			return false
		}
		name := sqltext.Fold(t.Unquoted())
		first, ended, may = false, t.Is(";"), may || views[name] || strings.Contains(name, "parquet")
	}
	return may
}

// Calls returns the names that stand before a bracket, among which are all the functions that SQL calls by name.
func Calls(sql string) (names []string) {
	var before Token
	for t := range Lex(sql) {
		if t.Is("(") && before.IsName() {
			names = append(names, before.Unquoted())
		}
		before = t
	}
	return names
}

// Transacts reports whether a statement begins a transaction, or ends one.
func Transacts(sql string) (begins, ends bool) {
	first := NewCursor(sql).Peek()
	return first.Is("BEGIN", "START"), first.Is("COMMIT", "END", "ROLLBACK", "ABORT")
}

// Alters reports whether SQL may change a connection's state, or the catalog.
func Alters(sql string) bool {
	first := true
	for t := range Lex(sql) {
		if first && !t.Is("SELECT", "FROM", "WITH", "VALUES", "(", "PIVOT", "UNPIVOT", "SUMMARIZE", "DESCRIBE", "INSERT", "UPDATE", "DELETE", "MERGE", "COPY", ";") {
			return true
		}
		first = t.Is(";")
	}
	return false
}

// MayMakeMacros reports whether a statement may make, change or drop a macro or a type.
func MayMakeMacros(sql string) bool {
	return NewCursor(sql).Peek().Is("ATTACH", "LOAD") || slices.ContainsFunc(Changes(sql), func(ch Change) bool {
		return ch.Verb == "IMPORT" || Among(ch.Kind, "MACRO", "FUNCTION", "TYPE")
	})
}

// MakesForAll reports whether a statement only makes something in the current schema, where other connections see it too.
func MakesForAll(sql string) bool {
	changes := Changes(sql)
	return NewCursor(sql).Peek().Is("CREATE") && len(changes) == 1 && !changes[0].Temporary && len(changes[0].Path) == 1 &&
		Among(changes[0].Kind, "TABLE", "VIEW", "MACRO", "FUNCTION", "INDEX")
}
