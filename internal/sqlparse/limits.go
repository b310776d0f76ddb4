package sqlparse

import "fmt"

// Beyond these, a statement goes to DuckDB just as it is written. Its parse takes some hundreds of
// bytes for a token.
const (
	MaxTokens     = 250_000
	maxQueryBytes = 16 << 20
	MaxNesting    = 256
)

// BoundedTokens returns a statement's tokens, or some of them and the limit that it exceeds.
func BoundedTokens(sql string) (tokens []Token, err error) {
	depth := 0
	for t := range Lex(sql) {
		switch tokens, depth = append(tokens, t), depth+t.Nesting(); {
		case len(sql) > maxQueryBytes:
			return tokens, fmt.Errorf("the statement is longer than %d MiB", maxQueryBytes>>20)
		case len(tokens) > MaxTokens:
			return tokens, fmt.Errorf("the statement has more than %d words and marks", MaxTokens)
		case depth > MaxNesting:
			return tokens, fmt.Errorf("the statement's brackets nest more than %d deep", MaxNesting)
		}
	}
	return tokens, nil
}
