package planner

import (
	"cmp"
	"math"
	"math/big"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// Estimates take values to be evenly spread within their bounds, and conditions to be independent.

// Guesses for what the footers do not show.
const (
	// repetitiveValues is the number of distinct values in a repetitive column of text.
	repetitiveValues = 16
	// derivedValues bounds those of a function that the kernels lack, which mostly takes a part of its operand.
	derivedValues = 256
	// smallRows is the size up to which any column counts as repetitive.
	smallRows = 256
	// rareShare is that of the rows which match a pattern, or of the groups which pass HAVING, and evenShare of those which pass any other test.
	rareShare, evenShare = 0.1, 0.5
)

// domain is what an expression's values are drawn from.
type domain struct {
	// values counts the distinct ones, and rows is the size of the table that they come from.
	values, rows float64
	bounds       plan.Bounds
}

func toFloat(n *big.Int) float64 {
	x, _ := n.Float64()
	return x
}

func (p *planner) domainOf(e *plan.Expr) domain {
	d := domain{values: 1, rows: 1, bounds: e.Type.Bounds()}
	inputs := map[plan.Ref]plan.Bounds{}
	e.Walk(func(node *plan.Expr) bool {
		if _, seen := inputs[node.Ref]; node.Op == plan.ColumnRef && !seen {
			column := p.columnDomain(node)
			inputs[node.Ref], d.values, d.rows = column.bounds, d.values*column.values, max(d.rows, column.rows)
		}
		return true
	})
	if e.Type.Exact() && e.Native() {
		d.bounds = e.Bounds(func(ref plan.Ref) plan.Bounds { return inputs[ref] })
		d.values = min(d.values, toFloat(d.bounds.Width())/float64(e.Granule())+1)
	}
	if !e.Native() && len(e.Args) > 0 {
		d.values = min(d.values, derivedValues)
	}
	d.values = min(d.values, d.rows)
	return d
}

func (p *planner) columnDomain(ref *plan.Expr) domain {
	d := domain{values: 2, rows: 2, bounds: ref.Type.Bounds()}
	if ref.Ref.From != plan.FromJoins {
		return d
	}
	r := p.relations[ref.Ref.Join]
	if q := r.query; q != nil {
		e := q.columns[ref.Ref.Column]
		if q.groups == nil && !e.SpansRows() {
			return p.domainOf(e)
		} else if e.Ref.From == plan.FromKeys {
			return p.domainOf(q.groups.Keys[e.Ref.Column])
		}
		d.values = p.queryRows(q)
		d.rows = d.values
		return d
	}
	if branches := r.table.branches; branches != nil {
		d = p.columnDomain(branches[0].columns()[ref.Ref.Column])
		return domain{d.values, d.rows * float64(len(branches)), ref.Type.Bounds()}
	}
	d.rows = float64(max(r.table.Rows, 1))
	name, statistics := r.table.Columns[ref.Ref.Column].Name, r.table.Statistics
	switch d.values = d.rows; {
	case statistics == nil || name == plan.PositionColumn:
	case ref.Type.Exact():
		if bounds := statistics.Bounds(name); bounds.Min != nil {
			d.bounds = bounds
		}
	case statistics.Distinct(name) > 0:
		d.values = float64(statistics.Distinct(name))
	case statistics.Repetitive(name) && d.rows > smallRows:
		d.values = min(d.rows, repetitiveValues)
	}
	return d
}

// distinct estimates the combinations that some expressions may take.
func (p *planner) distinct(exprs []*plan.Expr) float64 {
	values, rows := 1.0, 1.0
	for _, e := range exprs {
		d := p.domainOf(e)
		values, rows = values*d.values, max(rows, d.rows)
	}
	return min(values, rows)
}

// pairsPerMatch estimates how many pairs of rows there are for each that meets some equalities. The smaller of
// their tables is taken to have each key once, and the other to have no other keys.
func (p *planner) pairsPerMatch(keys []equality) float64 {
	values, rows := 1.0, [2]float64{1, 1}
	for _, key := range keys {
		a, b := p.domainOf(key.sides[0]), p.domainOf(key.sides[1])
		values, rows = values*max(a.values, b.values), [2]float64{max(rows[0], a.rows), max(rows[1], b.rows)}
	}
	return min(values, rows[0], rows[1])
}

// partners estimates how many a row has in an attachment.
func (p *planner) partners(a *attachment) float64 {
	keys, own, rest := keysInto(a.relation, a.on)
	return p.queryRows(a.query) * p.share(nil, slices.Concat(own, rest)) / p.pairsPerMatch(keys)
}

// share estimates the part of a block's rows for which some conditions all hold.
func (p *planner) share(b *block, conditions []*plan.Expr) float64 {
	type interval struct {
		of        *plan.Expr
		from, end float64 // as parts of its range
	}
	var intervals []interval
	share := 1.0
	for _, condition := range conditions {
		of, from, end := p.asInterval(condition)
		if of == nil {
			share *= p.shareOf(b, condition)
		} else if i := slices.IndexFunc(intervals, func(other interval) bool { return other.of.Same(of) }); i >= 0 {
			intervals[i].from, intervals[i].end = max(intervals[i].from, from), min(intervals[i].end, end)
		} else {
			intervals = append(intervals, interval{of, from, end})
		}
	}
	for _, i := range intervals {
		share *= max(i.end-i.from, 1e-6)
	}
	return share
}

// asInterval returns the expression that a condition compares with a constant, or nil, and the part of its range that passes.
func (p *planner) asInterval(e *plan.Expr) (of *plan.Expr, from, end float64) {
	below := e.Op == plan.Less || e.Op == plan.LessEqual
	if !below && e.Op != plan.Greater && e.Op != plan.GreaterEqual {
		return nil, 0, 0
	}
	of, limit := e.Args[0], e.Args[1]
	if of.Op == plan.Constant {
		of, limit, below = limit, of, !below
	}
	if limit.Op != plan.Constant || limit.Value.Int == nil || !of.Type.Exact() {
		return nil, 0, 0
	}
	bounds := p.domainOf(of).bounds
	if whole := of.Type.Bounds(); whole.Within(bounds.Min, bounds.Max) { // so nothing is known
		return nil, 0, 0
	}
	at := toFloat(limit.Value.Int) - toFloat(bounds.Min)
	if inclusive := e.Op == plan.LessEqual || e.Op == plan.GreaterEqual; inclusive == below {
		at++
	}
	if at = min(max(at/(toFloat(bounds.Width())+1), 0), 1); below {
		return of, 0, at
	}
	return of, at, 1
}

func (p *planner) shareOf(b *block, e *plan.Expr) float64 {
	switch {
	case e == always || e.Op == plan.Distinct:
		return 1
	case e == never:
		return 0
	case e.Op == plan.And:
		return p.share(b, e.Args)
	case e.Op == plan.Or:
		fails := 1.0
		for _, alternative := range e.Args {
			fails *= 1 - p.share(b, []*plan.Expr{alternative})
		}
		return 1 - fails
	case e.Op == plan.Not && e.Args[0].Op == plan.Distinct, e.Op == plan.Equal:
		key, _ := asEquality(e)
		return 1 / max(p.domainOf(key.sides[0]).values, p.domainOf(key.sides[1]).values)
	case e.Op == plan.Not:
		return max(1-p.share(b, e.Args), rareShare)
	case e.Op == plan.NotEqual:
		return 1 - rareShare
	case e.Op == plan.In:
		return min(float64(len(e.Args)-1)/p.domainOf(e.Args[0]).values, 1)
	case e.Op == plan.IsNull, e.Op == plan.Call && e.Name != "!~~":
		return rareShare
	case e.Ref.From == plan.FromMarks && b != nil:
		if i := slices.IndexFunc(b.attached, func(a *attachment) bool { return a.number == e.Ref.Join }); i >= 0 {
			if repeated := b.attached[i].repeats; repeated != nil && slices.Contains(b.relations, repeated) {
				return 1
			}
			return min(p.partners(b.attached[i]), 1)
		}
	}
	return evenShare
}

func (p *planner) relationRows(r *relation) float64 {
	if r.table != nil {
		return float64(r.table.Rows)
	}
	return p.queryRows(r.query)
}

func (p *planner) blockRows(b *block) float64 {
	g := p.newGraph(b)
	return g.rows(g.all())
}

func (p *planner) queryRows(q *query) float64 {
	if rows, known := p.estimates[q]; known {
		return rows
	}
	rows := p.blockRows(&q.block)
	if q.groups != nil {
		rows = max(1, min(rows, p.distinct(q.groups.Keys))) * math.Pow(rareShare, float64(min(len(q.groups.Having), 1)))
	}
	if len(q.qualify) > 0 {
		rows = max(1, rows*cmp.Or(q.qualifying, rareShare))
	}
	if q.limit != plan.NoLimit {
		rows = min(rows, float64(q.limit))
	}
	p.estimates[q] = rows
	return rows
}

// largestInput returns the rows of the largest of a block's inner relations.
func (p *planner) largestInput(b *block) float64 {
	return slices.Max(each.Of(b.relations, p.relationRows))
}
