package sqlparse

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

// ReplaceAtClauses puts a name, or a query in brackets, in the place of each table that has an AT clause,
// under the table's
// name or alias. DuckDB ignores that clause on anything but the tables of a catalog with snapshots.
func ReplaceAtClauses(sql string, query func(AtClause) (string, error)) (string, error) {
	tokens := slices.Collect(Lex(sql))
	var replaced strings.Builder
	done := 0
	for at := 1; at+4 < len(tokens); at++ {
		if !tokens[at].Is("AT") || !tokens[at+1].Is("(") || !tokens[at+2].Is("VERSION", "TIMESTAMP") || !tokens[at+3].Is("=") || !tokens[at+4].Is(">") {
			continue
		}
		name, end := nameBefore(tokens[:at]), at+1+Closing(tokens[at+1:])
		if end <= at+5 || name < 1 || tokens[name].Start < done || tokens[name-1].Is(".") {
			return "", errors.New("an AT clause must follow the name of a lake's table, as in FROM t AT (VERSION => 1)")
		}
		clause := AtClause{tokens[name].Unquoted(), tokens[at+2].Is("TIMESTAMP"), sql[tokens[at+5].Start:tokens[end-1].End()]}
		rows, err := query(clause)
		if err != nil {
			return "", err
		}
		alias := sql[tokens[name].End():tokens[at].Start]
		if name == at-1 && !tokens[name-1].Is(":") {
			alias = "AS " + sqltext.Name(clause.Table)
		}
		replaced.WriteString(sql[done:tokens[name].Start] + rows + " " + alias + " ")
		done, at = tokens[end].End(), end
	}
	return replaced.String() + sql[done:], nil
}

// nameBefore returns the index of the table's name that tokens end in, before any alias, or -1.
func nameBefore(tokens []Token) int {
	last := len(tokens) - 1
	if tokens[last].Is(")") { // the alias names columns
		for last >= 0 && !tokens[last].Is("(") {
			last--
		}
		last--
	}
	switch {
	case last < 1:
		return -1
	case tokens[last-1].Is("AS"):
		return last - 2
	case tokens[last-1].Is("FROM", "JOIN", "PIVOT", "UNPIVOT", "PIVOT_WIDER", "PIVOT_LONGER", ",", "(", ":", "."):
		return last
	}
	return last - 1
}

// Query returns the SELECT for the text of the clause's number of a snapshot, or of its time in microseconds since 1970.
func (c AtClause) Query() string {
	value := "CAST((\n" + c.Value + "\n) AS BIGINT)"
	if c.ByTime {
		value = "epoch_us(CAST((\n" + c.Value + "\n) AS TIMESTAMPTZ))"
	}
	return "SELECT coalesce(CAST(" + value + " AS VARCHAR), '')"
}
