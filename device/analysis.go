package device

import (
	"cmp"
	"context"
	"fmt"
	"math"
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
	// tabulated is the query as the kernels see it, and inputs what they read.
	tabulated *plan.Query
	inputs    []plan.Ref
	// needed names the columns that the device reads or puts out. wanted also has computed ones as they are for all rows.
	needed, wanted []string
	// rejected marks the row groups in which no row passes the filter.
	rejected []bool
	// skipped counts their rows.
	skipped int64
	// decisive holds, for each row group, the columns whose pages could change the answer if they were
	// damaged. verified is set once all of those are known to be sound.
	decisive [][]string
	verified *atomic.Bool
	// lastTable holds nil until a run has grouped rows.
	lastTable *atomic.Pointer[tableOutcome]
	// leads holds the best leading word of a sort key in each row group, for a top-k.
	leads []uint64
}

func newAnalysis(q *plan.Query, table *resident.Table, clock Clock) (*analysis, error) {
	s := &analysis{trusted: !table.Doubtful(), rejected: make([]bool, len(table.RowGroups()))}
	s.verified, s.lastTable = new(atomic.Bool), new(atomic.Pointer[tableOutcome])
	known, err := newTableFacts(table, q.Scan.Columns, clock)
	if err != nil {
		return nil, err
	}
	for i, c := range q.Scan.Columns {
		if q.Groups() == nil && !known.Stored(i) {
			return nil, fmt.Errorf("a device cannot put out column %q: %w", c.Name, known.unread[i])
		}
	}
	s.tabulated = q.Tabulate(known)
	s.facts, s.inputs = known.of(s.tabulated), kernels.Inputs(s.tabulated)
	var stored []string
	for i, facts := range s.facts {
		name := facts.Shape.Name
		if i < len(known.facts) && known.Stored(i) {
			stored = append(stored, name)
		}
		if i < len(q.Scan.Columns) && q.Groups() == nil || slices.ContainsFunc(s.inputs, func(input plan.Ref) bool { return input.Column == i }) {
			s.needed = append(s.needed, name)
		}
	}
	s.wanted = slices.Concat(s.needed, known.whole)
	s.reject(s.tabulated, table, stored)
	for _, group := range marked(s.rejected) {
		s.skipped += table.RowGroups()[group].Rows
	}
	s.leads = make([]uint64, len(s.rejected))
	if top, ranks := q.Sink.(*plan.TopK); ranks && top.Order[0].Expr.Native() {
		key := top.Order[0]
		key.Expr = cmp.Or(ordinal(key.Expr), key.Expr)
		s.leads = byGroup(s, func(group int) uint64 { return kernels.BestLead(key, s.tableBounds, s.groupBounds(group)) })
	}
	return s, nil
}

// reject finds the row groups that a condition of the filter rules out. It credits the one that reads the fewest columns.
func (s *analysis) reject(q *plan.Query, table *resident.Table, stored []string) {
	type test struct {
		ordinals *plan.Expr
		text     *plan.TextTest
		reads    []string
	}
	var tests []test
	for _, condition := range q.FilterAfter(0) {
		if condition.Native() && !slices.ContainsFunc(plan.Refs(condition), func(ref plan.Ref) bool {
			return ref.From != plan.FromScan || ref.Column >= len(q.Scan.Columns)-len(q.Computed)
		}) {
			tests = append(tests, test{condition.Rewrite(compareOrdinals), plan.NewTextTest(condition), readToReject(q, condition)})
		}
	}
	slices.SortStableFunc(tests, func(a, b test) int { return cmp.Compare(len(a.reads), len(b.reads)) })
	s.decisive = byGroup(s, func(group int) []string {
		texts := func(column int) plan.TextBounds {
			return table.GroupText(group, q.Scan.Columns[column].Name, s.trusted)
		}
		for _, t := range tests {
			if t.ordinals.Rejects(s.groupBounds(group)) || t.text != nil && t.text.Rejects(s.tableBounds, texts) {
				s.rejected[group] = true
				return t.reads
			}
		}
		return stored
	})
}

// readsText reports whether the kernels read the text of an input, and not just codes.
func (s *analysis) readsText(input plan.Ref) bool {
	return !input.Coded && s.facts[input.Column].Shape.Type.Textual()
}

// shapeOf returns the shape in which an input is resident.
func (s *analysis) shapeOf(input plan.Ref) source.Shape {
	shape := s.facts[input.Column].Shape
	if input.Coded && !shape.Type.Textual() {
		return asBytes(shape)
	}
	return shape
}

// ordinal returns a floating-point column or constant as a code in the same order, for which there
// are bounds, or else nil.
func ordinal(e *plan.Expr) *plan.Expr {
	switch {
	case !e.Type.Floating():
	case e.Op == plan.ColumnRef:
		return e.Ref.Codes()
	case e.Op == plan.Constant && !e.Value.Null:
		return plan.Literal(plan.Type{Kind: plan.Int64}, plan.Value{Int: kernels.Ordinal(e.Value.Float)})
	}
	return nil
}

// compareOrdinals returns a comparison of such operands as one of their ordinals, or else nil.
func compareOrdinals(e *plan.Expr) *plan.Expr {
	operands := each.Of(e.Args, ordinal)
	if e.Type.Kind != plan.Boolean || len(operands) < 2 || slices.Contains(operands, nil) {
		return nil
	}
	return plan.Test(e.Op, operands...)
}

// tableBounds gives the bounds of a column, or of its ordinals, in the whole table.
func (s *analysis) tableBounds(ref plan.Ref) plan.Bounds {
	if ref.Coded {
		return plan.Between(math.MinInt64, math.MaxInt64)
	}
	return s.facts[ref.Column].Shape.Bounds()
}

// groupBounds is tableBounds for one row group.
func (s *analysis) groupBounds(group int) plan.Inputs {
	return func(ref plan.Ref) plan.Bounds {
		facts := s.facts[ref.Column]
		bounds := facts.Groups()[group]
		if !ref.Coded && facts.Shape.Type.Floating() {
			bounds.Min, bounds.Max = nil, nil
		}
		return bounds
	}
}

// byGroup computes something for each row group. One can take tens of microseconds, and no row is
// read until all are done.
func byGroup[T any](s *analysis, compute func(group int) T) []T {
	const groupsPerThread = 32
	answers := make([]T, len(s.rejected))
	_ = each.InParallel(context.Background(), len(answers), min(each.Cores(), len(answers)/groupsPerThread+1), func(_ context.Context, group int) error {
		answers[group] = compute(group)
		return nil
	})
	return answers
}

// asBytes is the shape in which a column of fixed width is coded: as text whose entries are its values.
// It is resident apart from the column itself.
func asBytes(shape source.Shape) source.Shape {
	return source.Shape{Name: shape.Name + "\x00coded", Type: plan.Type{Kind: plan.Blob}, Nullable: shape.Nullable}
}
