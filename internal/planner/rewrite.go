package planner

import (
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// rewriter puts what no partial carries, such as a quantile or a window, in terms of what one does. Devices then make a few
// rows of the table's many, and DuckDB computes the rest from those.
type rewriter struct {
	done map[*Node]*Node
	// essential says that the tree has something which only steps can split.
	essential bool
	// cost and alone estimate the nanoseconds that the rewritten operators take, and that DuckDB's own would.
	cost, alone float64
}

// What a row costs, in nanoseconds of one core.
const (
	// A kernel scans it, DuckDB does, or a device hands it to DuckDB.
	passCost, hostPassCost, handOverCost = 1.5, 6, 40
	// DuckDB groups it among many groups, or sorts it for a window.
	regroupCost, sortCost = 40, 120
)

func (r *rewriter) rewrite(n *Node) *Node {
	if r.done[n] != nil {
		return r.done[n]
	}
	var rewritten *Node
	if n.Op == Filter {
		rewritten = r.bestRows(n)
	}
	if rewritten == nil {
		switch rewritten = n.above(each.Of(n.Inputs, r.rewrite)...); n.Op {
		case Aggregate:
			rewritten = r.aggregate(rewritten)
		case Window:
			rewritten = r.window(rewritten, 0)
		}
	}
	r.done[n] = rewritten
	return rewritten
}

// estimate returns the node's rows, and the combinations of some expressions among them.
func estimate(n *Node, exprs ...*plan.Expr) (rows, distinct float64) {
	p := newPlanner(ForOneMachine)
	q := p.flat(p.translate(n))
	rows = p.blockRows(&q.block)
	return rows, min(rows, p.distinct(each.Of(exprs, q.inline)))
}

// account adds a rewrite that makes some passes over a node and hands over some rows, each of which costs DuckDB so much more.
func (r *rewriter) account(n *Node, passes, rows, cost float64) {
	r.cost += passes*passCost*n.scanned() + rows*(handOverCost+cost)
}

// window lets the position of rows break ties, and gives DuckDB only those that may have a rank up to some limit, unless that is 0.
func (r *rewriter) window(n *Node, limit int64) *Node {
	input, windows := n.Inputs[0], slices.Clone(n.Windows)
	if r.essential = true; input.scanned() < 0 {
		return n
	}
	width, first := len(input.Types), windows[0]
	rows, _ := estimate(input)
	if numbered := input.numbered(); numbered != nil {
		input = numbered
		for i, w := range windows {
			if goesByRows(w) {
				windows[i].Sequence = append(slices.Clip(w.Sequence), plan.SortKey{Expr: input.last()})
			} else if len(w.Sequence)+len(w.Order) == 0 && w.NeedsOrder() {
				refuse("the window function %s goes by the order of rows: give it an ORDER BY", w.Function)
			}
		}
	}
	if limit > 0 && len(first.Sequence) > 0 {
		r.alone += input.scanned()*hostPassCost + rows*regroupCost
		input = r.leading(input, first.Partition, first.Sequence[0], nil, limit)
	} else {
		r.alone += input.scanned() * hostPassCost
		r.account(input, 1, rows, 0)
	}
	all := input.window(windows...)
	return all.project(slices.Delete(all.refs(), width, len(input.Types))...)
}

// goesByRows reports whether a window depends on the order of rows that tie, and not on which do.
func goesByRows(w plan.Window) bool {
	switch w.Function {
	case "row_number", "ntile", "lag", "lead":
		return len(w.Order) == 0
	case "rank", "dense_rank", "percent_rank", "cume_dist":
		return false
	}
	return w.CountsRows()
}
