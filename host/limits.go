package host

import (
	"context"
	"fmt"
	"strconv"
)

// maxStatementBytes is the size beyond which a statement is an error.
const maxStatementBytes = 256 << 20

// Beyond these, a statement goes to DuckDB just as it is written. Its parse takes some hundreds of
// bytes for a token.
const (
	maxTokens     = 250_000
	maxQueryBytes = 16 << 20
	maxNesting    = 256
	// maxAttempts bounds the views that are expanded, and the inner queries that are bound.
	maxAttempts = 128
)

// boundedTokens returns a statement's tokens, or some of them and the limit that it exceeds.
func boundedTokens(sql string) (tokens []token, err error) {
	depth := 0
	for t := range lex(sql) {
		switch tokens, depth = append(tokens, t), depth+t.nesting(); {
		case len(sql) > maxQueryBytes:
			return tokens, fmt.Errorf("the statement is longer than %d MiB", maxQueryBytes>>20)
		case len(tokens) > maxTokens:
			return tokens, fmt.Errorf("the statement has more than %d words and marks", maxTokens)
		case depth > maxNesting:
			return tokens, fmt.Errorf("the statement's brackets nest more than %d deep", maxNesting)
		}
	}
	return tokens, nil
}

// checkDepth fails for brackets far deeper than DuckDB allows. Its parser would say so too, but if
// there is a mistake within them, only after a time that grows with the square of their depth.
func (s *session) checkDepth(ctx context.Context, sql string) error {
	depth, deepest := 0, 0
	for t := range lex(sql) {
		depth += t.nesting()
		deepest = max(deepest, depth)
	}
	setting, _ := s.text(ctx, "SELECT CAST(current_setting('max_expression_depth') AS VARCHAR)") // the statement would fail likewise
	if limit, err := strconv.Atoi(setting); err == nil && deepest/2 > limit {
		return inputError{fmt.Errorf("the statement's brackets nest %d deep, and max_expression_depth is %d", deepest, limit)}
	}
	return nil
}
