package host

import (
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// This file answers the questions about SQL that its tokens settle, at far less cost than a parse.

// Statements cuts a script at its semicolons, and leaves out statements that are empty. It also
// reports whether the last statement has its semicolon.
func Statements(script string) (statements []string, terminated bool) {
	start, end := -1, 0
	for t := range lex(script) {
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

// Parameters returns the names of the parameters that a statement needs values for, each once and
// folded. Those of ? and $1 are numbers. The parameters in a PREPARE are for later.
func Parameters(sql string) (names []string) {
	seen, last, first := map[string]bool{}, 0, true
	for t := range lex(sql) {
		if first && t.is("PREPARE") {
			return nil
		}
		if first = false; !t.isParameter() {
			continue
		}
		name := sqltext.Fold(t.text[1:])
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

// Names returns all that may be a table's name in a piece of SQL, without quotes. paths are the
// strings among them that stand for tables and may name files that Open reads, unless the SQL
// also refers to such a table by the stem that DuckDB would call it.
func Names(sql string) (names, paths []string) {
	for t := range lex(sql) {
		names = append(names, t.unquoted())
	}
	for _, table := range tableNames(sql) {
		if path := table.path[0]; table.first.isString() && !table.byStem && (isPath(path) || isFolder(path)) {
			paths = append(paths, path)
		}
	}
	return names, paths
}

// MayReadParquet reports whether SQL is one query that mentions Parquet or one of the views. It is far
// cheaper than binding.
func MayReadParquet(sql string, views map[string]bool) (may bool) {
	ended, first := false, true
	for t := range lex(sql) {
		if first && !t.is("SELECT", "FROM", "WITH", "(") || ended && !t.is(";") {
			return false
		}
		name := sqltext.Fold(t.unquoted())
		first, ended, may = false, t.is(";"), may || views[name] || strings.Contains(name, "parquet")
	}
	return may
}

// Calls returns the names that stand before a bracket, among which are all the functions that SQL calls by name.
func Calls(sql string) (names []string) {
	var before token
	for t := range lex(sql) {
		if t.is("(") && before.isName() {
			names = append(names, before.unquoted())
		}
		before = t
	}
	return names
}

// Transacts reports whether a statement begins a transaction, or ends one.
func Transacts(sql string) (begins, ends bool) {
	for t := range lex(sql) {
		return t.is("BEGIN", "START"), t.is("COMMIT", "END", "ROLLBACK", "ABORT")
	}
	return false, false
}

// Alters reports whether SQL may change a connection's state, or the catalog.
func Alters(sql string) bool {
	first := true
	for t := range lex(sql) {
		if first && !t.is("SELECT", "FROM", "WITH", "VALUES", "(", "INSERT", "UPDATE", "DELETE", "MERGE", "COPY", ";") {
			return true
		}
		first = t.is(";")
	}
	return false
}
