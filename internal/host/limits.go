package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/ducksplit/ducksplit/internal/each"
)

// maxStatementBytes is the size beyond which a statement is an error.
const maxStatementBytes = 256 << 20

// Beyond these, a statement goes to DuckDB just as it is written. Its parse takes some hundreds of
// bytes for a token, and a plan printed as SQL must stay within DuckDB's own depth of 1,000.
const (
	maxTokens     = 250_000
	maxQueryBytes = 16 << 20
	maxNesting    = 256
	// maxOperations counts the uses of functions and columns, once inner queries' expressions stand
	// wherever their names did.
	maxOperations = 20_000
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

// outline is an operator or an expression of a bound plan, with no more than its extent needs.
type outline struct {
	Type                                 string
	Index                                int
	Plans, Children, Expressions, Groups []outline
	Cases                                []outline `json:"case_checks"`
	When                                 *outline  `json:"when_expr"`
	Then                                 *outline  `json:"then_expr"`
	Else                                 *outline  `json:"else_expr"`
	Filter                               *outline
}

type extent struct{ operations, depth int }

// checkExtent refuses a bound plan whose expressions are too large. Each level of a chain of
// projections may double them.
func checkExtent(tree []byte) error {
	var bound outline
	if json.Unmarshal(tree, &bound) != nil || len(bound.Plans) != 1 {
		return errors.New("DuckDB cannot describe the query's plan")
	}
	var chain []outline
	for op := bound.Plans[0]; len(op.Children) > 0; op = op.Children[0] {
		chain = append(chain, op)
	}
	var inputs []extent
	for _, op := range slices.Backward(chain) {
		outputs := each.Of(slices.Concat(op.Groups, op.Expressions), func(e outline) extent { return e.extent(inputs) })
		switch all := enclosing(outputs); {
		case all.depth > maxNesting:
			return fmt.Errorf("the query's expressions nest more than %d deep", maxNesting)
		case all.operations > maxOperations:
			return fmt.Errorf("the query's expressions have more than %d operations", maxOperations)
		case op.Type != "LOGICAL_FILTER" && len(outputs) > 0:
			inputs = outputs
		}
	}
	return nil
}

func (e outline) extent(inputs []extent) extent {
	switch {
	case e.Type == "BOUND_REF" && e.Index < len(inputs):
		return extent{max(1, inputs[e.Index].operations), inputs[e.Index].depth}
	case e.Type == "VALUE_CONSTANT":
		return extent{}
	}
	parts := slices.Concat(e.Children, e.Cases)
	for _, part := range []*outline{e.When, e.Then, e.Else, e.Filter} {
		if part != nil {
			parts = append(parts, *part)
		}
	}
	return enclosing(each.Of(parts, func(part outline) extent { return part.extent(inputs) }))
}

// enclosing returns the extent of a function of some parts. One of constants is folded, and free.
func enclosing(parts []extent) (all extent) {
	for _, part := range parts {
		all = extent{all.operations + part.operations, max(all.depth, part.depth)}
	}
	return extent{all.operations + min(all.operations, 1), all.depth + 1}
}
