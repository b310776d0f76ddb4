package bound

import (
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

type extent struct{ operations, depth int }

// checkExtent refuses a plan whose expressions are too large. Each level of a chain of projections may
// double them.
func (p chain) checkExtent() error {
	var inputs []extent
	for _, op := range p {
		outputs := each.Of(slices.Concat(op.Groups, op.Expressions), func(e boundExpr) extent { return e.extent(inputs) })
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

func (b boundExpr) extent(inputs []extent) extent {
	switch {
	case b.Type == "BOUND_REF" && b.Index < len(inputs):
		return extent{max(1, inputs[b.Index].operations), inputs[b.Index].depth}
	case b.Type == "VALUE_CONSTANT":
		return extent{}
	}
	parts := slices.Concat(b.Children, b.Cases)
	for _, part := range []*boundExpr{b.When, b.Then, b.Else, b.Filter} {
		if part != nil {
			parts = append(parts, *part)
		}
	}
	return enclosing(each.Of(parts, func(part boundExpr) extent { return part.extent(inputs) }))
}

// enclosing returns the extent of a function of some parts. One of constants is folded, and free.
func enclosing(parts []extent) (all extent) {
	for _, part := range parts {
		all = extent{all.operations + part.operations, max(all.depth, part.depth)}
	}
	return extent{all.operations + min(all.operations, 1), all.depth + 1}
}
