package sqlparse

import "slices"

// OpenPivot is an expression after PIVOT's ON that has no IN. DuckDB finds its values in a statement of their own.
type OpenPivot struct {
	// Start and End enclose the expression.
	Start, End int
	// Values is the query that gives them, in DuckDB's order.
	Values string
}

// OpenPivots returns those of a query, in order. It returns none if the source of any might mean something else by itself.
func OpenPivots(sql string) (open []OpenPivot) {
	tokens, err := BoundedTokens(sql)
	if err != nil || len(tokens) == 0 || slices.ContainsFunc(tokens, Token.IsParameter) || !tokens[0].Is("PIVOT", "PIVOT_WIDER", "WITH", "SELECT", "FROM", "CREATE", "INSERT", "COPY") {
		return nil
	}
	depth, hasCTE := 0, slices.ContainsFunc(tokens, func(t Token) bool { return t.Is("WITH", "VIEW", "MACRO", "FUNCTION") })
	for i, t := range tokens {
		if depth += t.Nesting(); !t.Is("PIVOT", "PIVOT_WIDER") {
			continue
		}
		source := until(tokens[i+1:], "ON")
		rest := tokens[i+1+len(source):]
		if len(source) == 0 || len(rest) < 2 || !rest[0].Is("ON") || i > 0 && !tokens[i-1].Is("(", ")", "AS") {
			continue
		}
		prefix := ""
		if hasCTE && (depth > 0 || !tokens[0].Is("WITH", "PIVOT", "PIVOT_WIDER")) || slices.ContainsFunc(source, func(t Token) bool { return t.Is("PIVOT", "PIVOT_WIDER", "JOIN") }) {
			return nil
		} else if tokens[0].Is("WITH") {
			prefix = sql[:t.Start]
		}
		text := func(tokens []Token) string { return sql[tokens[0].Start:tokens[len(tokens)-1].End()] }
		for rest = until(rest[1:], "USING", "GROUP", "ORDER", "LIMIT", "OFFSET", ";"); len(rest) > 0; {
			e := until(rest, ",")
			if rest = rest[min(len(e)+1, len(rest)):]; len(e) == 0 {
				return nil
			} else if len(until(e, "IN")) == len(e) {
				value := "CAST((" + text(e) + ") AS VARCHAR)"
				open = append(open, OpenPivot{e[0].Start, e[len(e)-1].End(),
					prefix + "SELECT DISTINCT " + value + " FROM " + text(source) + " WHERE (" + text(e) + ") IS NOT NULL ORDER BY 1"})
			}
		}
	}
	return open
}

// until returns the tokens before one of some words that is outside brackets, or before the bracket that closes around them.
func until(tokens []Token, words ...string) []Token {
	depth := 0
	for i, t := range tokens {
		if depth += t.Nesting(); depth < 0 || depth == 0 && t.Is(words...) {
			return tokens[:i]
		}
	}
	return tokens
}
