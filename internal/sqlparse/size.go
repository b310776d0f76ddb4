package sqlparse

import (
	"slices"
	"strconv"
)

// MayExceed reports whether a query is one plain SELECT whose text does not keep it within a number of rows, by a
// last LIMIT or by reading no relation. A PIVOT is not plain, since DuckDB may make several statements of it.
func MayExceed(query string, rows int64) bool {
	tokens, err := BoundedTokens(query)
	has := func(words ...string) bool {
		return slices.ContainsFunc(tokens, func(t Token) bool { return t.Is(words...) })
	}
	if err != nil || len(tokens) == 0 || !tokens[0].Is("SELECT", "FROM", "WITH", "TABLE", "UNPIVOT", "(") ||
		!has("FROM", "TABLE", "UNPIVOT", "UNNEST") || has("PIVOT", "PIVOT_WIDER") {
		return false
	}
	for tokens[len(tokens)-1].Is(";") {
		tokens = tokens[:len(tokens)-1]
	}
	if n := len(tokens); n > 2 && tokens[n-2].Is("OFFSET") {
		tokens = tokens[:n-2]
	}
	if n := len(tokens); n > 2 && tokens[n-2].Is("LIMIT") {
		limit, err := strconv.ParseInt(tokens[n-1].Text, 10, 64)
		return err != nil || limit > rows
	}
	return true
}
