package bound

import (
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/planner"
)

// boundPivot says what a LOGICAL_PIVOT puts out after the keys: for each value a column for each aggregate.
type boundPivot struct {
	Values     []string `json:"pivot_values"`
	Aggregates []boundExpr
}

// readPivot reads a PIVOT of many values. DuckDB aggregates by the keys and the value, and gathers each aggregate and the value's
// name in lists. Here an aggregate picks each cell. A PIVOT of few values is such aggregates from the start.
func (r treeReader) readPivot(op *Operator) (*planner.Node, error) {
	lists, pivot := &op.Children[0], op.Pivot
	if lists.Type == "LOGICAL_PROJECTION" {
		lists = &lists.Children[0]
	}
	count := len(pivot.Aggregates)
	if len(lists.Expressions) != count+1 || len(pivot.Values)%max(count, 1) != 0 || slices.ContainsFunc(lists.Expressions, func(e boundExpr) bool { return e.function() != "list" }) {
		return nil, errStep(op)
	}
	input, err := r.read(&lists.Children[0])
	if err != nil {
		return nil, err
	}
	columns := refsTo(input.Types)
	listed := each.Of(lists.Expressions, func(e boundExpr) *plan.Expr { return e.Children[0].translate(columns) })
	n := &planner.Node{Op: planner.Aggregate, Inputs: []*planner.Node{input}, Exprs: each.Of(lists.Groups, func(e boundExpr) *plan.Expr { return e.translate(columns) })}
	n.Types = typesOf(n.Exprs)
	outputs := refsTo(n.Types)
	for i, value := range pivot.Values {
		cell, function := listed[i%count], pivot.Aggregates[i%count].function()
		where := plan.Test(plan.Equal, listed[count], plan.Literal(listed[count].Type, plan.Value{Text: value}))
		output := plan.FromScan.Ref(len(n.Types), cell.Type)
		switch {
		case (function == "count" || function == "count_star") && cell.Type.Kind == plan.Int64:
			output = plan.Apply(plan.Coalesce, cell.Type, output, plan.BigInt(0))
		case !slices.Contains([]string{"sum", "avg", "min", "max", "median", "quantile_cont", "first", "any_value", "arg_min", "arg_max"}, function):
			return nil, errStep(op) // whose value for no rows may not be NULL
		}
		n.Aggregates = append(n.Aggregates, plan.Aggregate{Name: value, Function: "max", Args: []*plan.Expr{cell}, Where: where, Type: cell.Type})
		n.Types, outputs = append(n.Types, cell.Type), append(outputs, output)
	}
	return project(n, outputs), nil
}
