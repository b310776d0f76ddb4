package planner

import (
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// This file has the means by which rewrites make nodes.

var (
	bigint  = plan.Type{Kind: plan.Int64}
	hugeint = plan.Type{Kind: plan.Int128}
	double  = plan.Type{Kind: plan.Double}
)

func typesOf(exprs []*plan.Expr) []plan.Type {
	return each.Of(exprs, func(e *plan.Expr) plan.Type { return e.Type })
}

func null(t plan.Type) *plan.Expr { return plan.Literal(t, plan.Value{Null: true}) }
func float(x float64) *plan.Expr  { return plan.Literal(double, plan.Value{Float: x}) }

func call(name string, t plan.Type, args ...*plan.Expr) *plan.Expr {
	return &plan.Expr{Op: plan.Call, Name: name, Type: t, Args: args}
}

func aggregateOf(function string, t plan.Type, args ...*plan.Expr) plan.Aggregate {
	return plan.Aggregate{Name: function, Function: function, Args: args, Type: t}
}

func isNull(e *plan.Expr) *plan.Expr { return plan.Test(plan.IsNull, e) }

// only returns a value in the rows for which a condition, unless that is nil, holds.
func only(where, value *plan.Expr) *plan.Expr {
	if where == nil {
		return value
	}
	return plan.Apply(plan.Case, value.Type, where, value, null(value.Type))
}

// refs returns references to the node's columns.
func (n *Node) refs() []*plan.Expr {
	refs := make([]*plan.Expr, len(n.Types))
	for i, t := range n.Types {
		refs[i] = plan.FromScan.Ref(i, t)
	}
	return refs
}

func (n *Node) last() *plan.Expr { return n.refs()[len(n.Types)-1] }

func (n *Node) project(exprs ...*plan.Expr) *Node {
	return &Node{Op: Project, Inputs: []*Node{n}, Exprs: exprs, Types: typesOf(exprs)}
}

func (n *Node) filter(conditions ...*plan.Expr) *Node {
	return &Node{Op: Filter, Inputs: []*Node{n}, Exprs: conditions, Types: n.Types}
}

func (n *Node) group(keys []*plan.Expr, aggregates ...plan.Aggregate) *Node {
	types := append(typesOf(keys), each.Of(aggregates, func(a plan.Aggregate) plan.Type { return a.Type })...)
	return &Node{Op: Aggregate, Inputs: []*Node{n}, Exprs: keys, Aggregates: aggregates, Types: types}
}

func (n *Node) window(windows ...plan.Window) *Node {
	return &Node{Op: Window, Inputs: []*Node{n}, Windows: windows, Types: slices.Concat(n.Types, each.Of(windows, func(w plan.Window) plan.Type { return w.Type }))}
}

// lookUp joins each row to the one of a table whose leading columns are the same as some keys. The table's columns follow the node's.
func (n *Node) lookUp(keys []*plan.Expr, table *Node) *Node {
	joined := &Node{Op: Join, Kind: plan.Inner, Inputs: []*Node{n, table}, Types: slices.Concat(n.Types, table.Types)}
	for i, key := range keys {
		joined.Exprs = append(joined.Exprs, equality{[2]*plan.Expr{key, plan.FromScan.Ref(len(n.Types)+i, key.Type)}, true}.condition())
	}
	return joined
}

func union(inputs []*Node) *Node { return &Node{Op: Union, Inputs: inputs, Types: inputs[0].Types} }

// above returns a copy of the node with other inputs.
func (n Node) above(inputs ...*Node) *Node {
	n.Inputs = inputs
	return &n
}

func (n *Node) isScannable() bool { return n.Op == Scan && n.Table.Statistics != nil }

func (n *Node) passesRows() bool {
	return n.Op == Filter || n.Op == Project || n.Op == Join || n.Op == Union || n.Op == Unnest
}

// scanned returns the size of the largest table whose rows reach the node, if a device can scan any, or else -1.
func (n *Node) scanned() (rows float64) {
	if rows = -1; n.isScannable() {
		return float64(n.Table.Rows)
	}
	for i := 0; i < len(n.Inputs) && n.passesRows(); i++ {
		rows = max(rows, n.Inputs[i].scanned())
	}
	return rows
}

// again returns a node with the same rows that scans its tables once more. All else is computed once for both.
func (n *Node) again() *Node {
	if n.isScannable() || n.passesRows() {
		return n.above(each.Of(n.Inputs, (*Node).again)...)
	}
	return n
}

// numbered returns the node with each row's position as a further column, or nil unless its rows are those of one table.
func (n *Node) numbered() *Node {
	if n.isScannable() {
		column := plan.Column{Name: plan.PositionColumn, Type: bigint}
		if !slices.Contains(n.Table.Columns, column) {
			n.Table.Columns = append(slices.Clip(n.Table.Columns), column)
		}
		all := &Node{Op: Scan, Table: n.Table, Types: each.Of(n.Table.Columns, func(c plan.Column) plan.Type { return c.Type })}
		return all.project(append(n.refs(), all.last())...)
	}
	if n.Op != Filter && n.Op != Project {
		return nil
	}
	switch input := n.Inputs[0].numbered(); {
	case input == nil:
		return nil
	case n.Op == Filter:
		return input.filter(n.Exprs...)
	default:
		return input.project(append(slices.Clip(n.Exprs), input.last())...)
	}
}

// flatten returns what lies beneath the node's filters and projections, with their conditions and the node's columns in terms of that.
func (n *Node) flatten() (base *Node, conditions, columns []*plan.Expr) {
	if n.Op != Filter && n.Op != Project {
		return n, nil, n.refs()
	}
	base, conditions, columns = n.Inputs[0].flatten()
	exprs := each.Of(n.Exprs, func(e *plan.Expr) *plan.Expr { return inline(e, columns) })
	if n.Op == Filter {
		return base, append(conditions, conjuncts(exprs...)...), columns
	}
	return base, conditions, exprs
}
