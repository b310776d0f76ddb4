package host

import (
	"errors"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// AtClause is a table's name with an AT clause, as in t AT (VERSION => 1).
type AtClause struct {
	Table string
	// ByTime tells TIMESTAMP from VERSION, and Value is the SQL expression after either.
	ByTime bool
	Value  string
}

// ReplaceAtClauses puts a query in the place of each table that has an AT clause, under the table's
// name or alias. DuckDB ignores that clause on anything but the tables of a catalog with snapshots.
func ReplaceAtClauses(sql string, query func(AtClause) (string, error)) (string, error) {
	tokens := slices.Collect(lex(sql))
	var replaced strings.Builder
	done := 0
	for at := 1; at+4 < len(tokens); at++ {
		if !tokens[at].is("AT") || !tokens[at+1].is("(") || !tokens[at+2].is("VERSION", "TIMESTAMP") || !tokens[at+3].is("=") || !tokens[at+4].is(">") {
			continue
		}
		name, end := nameBefore(tokens[:at]), at+1+closing(tokens[at+1:])
		if end <= at+5 || name < 1 || tokens[name].start < done || tokens[name-1].is(".") {
			return "", errors.New("an AT clause must follow the bare name of a lake's table, as in FROM t AT (VERSION => 1)")
		}
		clause := AtClause{tokens[name].unquoted(), tokens[at+2].is("TIMESTAMP"), sql[tokens[at+5].start:tokens[end-1].end()]}
		rows, err := query(clause)
		if err != nil {
			return "", err
		}
		alias := sql[tokens[name].end():tokens[at].start]
		if name == at-1 && !tokens[name-1].is(":") {
			alias = "AS " + sqltext.Name(clause.Table)
		}
		// The lines keep the query out of what DuckDB's errors quote.
		replaced.WriteString(sql[done:tokens[name].start] + "(\n" + rows + "\n) " + alias + " ")
		done, at = tokens[end].end(), end
	}
	return replaced.String() + sql[done:], nil
}

// nameBefore returns the index of the table's name that tokens end in, before any alias, or -1.
func nameBefore(tokens []token) int {
	last := len(tokens) - 1
	if tokens[last].is(")") { // the alias names columns
		for last >= 0 && !tokens[last].is("(") {
			last--
		}
		last--
	}
	switch {
	case last < 1:
		return -1
	case tokens[last-1].is("AS"):
		return last - 2
	case tokens[last-1].is("FROM", "JOIN", "PIVOT", "UNPIVOT", "PIVOT_WIDER", "PIVOT_LONGER", ",", "(", ":", "."):
		return last
	}
	return last - 1
}
