package bound

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
)

const (
	// maxDepth keeps a plan that is printed as SQL within DuckDB's own depth of 1,000.
	maxDepth = 256
	// maxOperations counts the uses of functions and columns, once inner queries' expressions stand
	// wherever their names did.
	maxOperations = 20_000
)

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

// CheckExtent refuses a bound plan whose expressions are too large. Each level of a chain of
// projections may double them.
func CheckExtent(tree []byte) error {
	var bound outline
	if json.Unmarshal(tree, &bound) != nil || len(bound.Plans) != 1 {
		return errUndescribed
	}
	var chain []outline
	for op := bound.Plans[0]; len(op.Children) > 0; op = op.Children[0] {
		chain = append(chain, op)
	}
	var inputs []extent
	for _, op := range slices.Backward(chain) {
		outputs := each.Of(slices.Concat(op.Groups, op.Expressions), func(e outline) extent { return e.extent(inputs) })
		switch all := enclosing(outputs); {
		case all.depth > maxDepth:
			return fmt.Errorf("the query's expressions nest more than %d deep", maxDepth)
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
