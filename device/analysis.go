package device

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/kernels"
)

// analysis is what a table's statistics say about a query.
type analysis struct {
	// facts describes the query's columns, as the statistics were trusted or not.
	facts   []*resident.Facts
	trusted bool
	// rows is the query as the kernels see it, and inputs what they read. coded marks the columns
	// that look-ups reach through a dictionary.
	rows   plan.Tabulated
	inputs []kernels.Input
	coded  []bool
	// rejected marks the row groups in which no row passes the filter.
	rejected []bool
	// decisive holds, for each row group, the columns whose pages could change the answer if they were
	// damaged. verified is set once all of those are known to be sound.
	decisive [][]string
	verified atomic.Bool
	// leads holds the best leading word of a sort key in each row group, if the query ranks rows.
	leads []uint64
}

func newAnalysis(q *plan.Query, table *resident.Table) (*analysis, error) {
	s := &analysis{trusted: !table.Doubtful(), rejected: make([]bool, len(table.RowGroups()))}
	names := each.Of(q.Columns, func(c plan.Column) string { return c.Name })
	var err error
	if s.facts, err = table.Facts(names); err != nil {
		return nil, err
	}
	var repetitive []int
	for i, column := range q.Columns {
		if column.Type.Textual() && table.Rows() > smallTableRows && table.Repetitive(column.Name) {
			repetitive = append(repetitive, i)
		}
	}
	s.rows, s.coded = q.Tabulate(repetitive...), make([]bool, len(q.Columns))
	for _, lookup := range s.rows.Lookups {
		shape := s.facts[lookup.Source].Shape
		if s.coded[lookup.Source] = !enumerable(shape, table.Rows()); s.coded[lookup.Source] && table.Rows() > smallTableRows && !table.Repetitive(shape.Name) {
			return nil, fmt.Errorf("%w: a device cannot evaluate %s, and column %q is not dictionary-encoded, so its values are too many to look up: store the result as a column of the table",
				source.ErrUnsupported, lookup.Expr.Obstacle(), shape.Name)
		}
	}
	s.inputs = kernels.Inputs(s.rows, s.coded)
	s.decisive = slices.Repeat([][]string{names}, len(s.rejected))
	for _, condition := range q.Filter {
		if !condition.Native() {
			continue
		}
		ordinal, decisive := condition.Rewrite(s.compareOrdinals), readToReject(q, condition)
		rejected := byGroup(s, ordinal, ordinal.Rejects)
		rejectText(table, q, condition, s.tableBounds(), s.trusted, rejected)
		for _, group := range marked(rejected) {
			if s.rejected[group] = true; len(decisive) < len(s.decisive[group]) {
				s.decisive[group] = decisive
			}
		}
	}
	if s.leads = make([]uint64, len(s.rejected)); !q.Aggregated && q.Order[0].Expr.Native() {
		whole, key := s.tableBounds(), q.Order[0]
		key.Expr = cmp.Or(s.ordinal(key.Expr), key.Expr)
		s.leads = byGroup(s, key.Expr, func(group []plan.Bounds) uint64 { return kernels.BestLead(key, whole, group) })
	}
	return s, nil
}

// shapeOf returns the shape in which an input is resident.
func (s *analysis) shapeOf(input kernels.Input) source.Shape {
	shape := s.facts[input.Column].Shape
	if input.Coded && !shape.Type.Textual() {
		return asBytes(shape)
	}
	return shape
}

// ordinal returns a floating-point column or constant as an integer in the same order, for which
// there are bounds, or else nil. The ordinals of the columns are numbered after the columns.
func (s *analysis) ordinal(e *plan.Expr) *plan.Expr {
	integer := plan.Type{Kind: plan.Int64}
	switch {
	case !e.Type.Floating():
	case e.Op == plan.ColumnRef:
		return plan.Ref(len(s.facts)+e.Index, integer)
	case e.Op == plan.Constant && !e.Value.Null:
		return plan.Literal(integer, plan.Value{Int: kernels.Ordinal(e.Value.Float)})
	}
	return nil
}

// compareOrdinals returns a comparison of such operands as one of their ordinals, or else nil.
func (s *analysis) compareOrdinals(e *plan.Expr) *plan.Expr {
	operands := each.Of(e.Args, s.ordinal)
	if e.Type.Kind != plan.Boolean || len(operands) < 2 || slices.Contains(operands, nil) {
		return nil
	}
	return plan.Test(e.Op, operands...)
}

func (s *analysis) tableBounds() []plan.Bounds {
	bounds := each.Of(s.facts, func(f *resident.Facts) plan.Bounds { return resident.BoundsOf(f.Shape) })
	for range s.facts {
		bounds = append(bounds, plan.Between(math.MinInt64, math.MaxInt64))
	}
	return bounds
}

// byGroup computes something from each row group's bounds for the columns of an expression.
func byGroup[T any](s *analysis, e *plan.Expr, compute func([]plan.Bounds) T) []T {
	var columns []int
	e.Walk(func(node *plan.Expr) bool {
		if node.Op == plan.ColumnRef && !slices.Contains(columns, node.Index) {
			columns = append(columns, node.Index)
		}
		return true
	})
	answers := make([]T, len(s.rejected))
	// A row group can take tens of microseconds, and no row is read until all are done.
	const groupsPerThread = 32
	threads := make([][]plan.Bounds, min(runtime.GOMAXPROCS(0), len(answers)/groupsPerThread+1))
	for i := range threads {
		threads[i] = s.tableBounds()
	}
	_ = each.OnWorkers(context.Background(), len(answers), threads, func(_ context.Context, bounds []plan.Bounds, group int) error {
		for _, c := range columns {
			facts := s.facts[c%len(s.facts)]
			if bounds[c] = facts.Groups()[group]; c < len(s.facts) && facts.Shape.Type.Floating() {
				bounds[c].Min, bounds[c].Max = nil, nil
			}
		}
		answers[group] = compute(bounds)
		return nil
	})
	return answers
}

// asBytes is the shape in which a column of fixed width is coded: as text whose entries are its values.
// It is resident apart from the column itself.
func asBytes(shape source.Shape) source.Shape {
	return source.Shape{Name: shape.Name + "\x00coded", Type: plan.Type{Kind: plan.Blob}, Nullable: shape.Nullable}
}

// rejectText marks the row groups in which the bounds of text show that a conjunct of a query's
// filter holds for no row. bounds are the table's for the query's columns.
func rejectText(t *resident.Table, q *plan.Query, condition *plan.Expr, bounds []plan.Bounds, trusted bool, rejected []bool) {
	test := plan.NewTextTest(condition, bounds[:len(q.Columns)])
	for group := 0; test != nil && group < len(rejected); group++ {
		rejected[group] = rejected[group] || test.Rejects(func(column int) plan.TextBounds {
			return t.GroupText(group, q.Columns[column].Name, trusted)
		})
	}
}
