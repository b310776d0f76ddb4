package bound

import (
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

type extent struct{ operations, depth int }

// checkExtent refuses a plan whose expressions are too large. Each level of a chain of projections may
// double them.
func (p chain) checkExtent() error {
	var inputs []extent
	for _, op := range p {
		outputs := each.Of(slices.Concat(op.Groups, op.Expressions), func(e boundExpr) extent { return e.extent(inputs) })
		all := enclosing(outputs)
		if err := plan.CheckExtent(all.operations, all.depth); err != nil {
			return err
		}
		if op.Type != "LOGICAL_FILTER" && len(outputs) > 0 {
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
