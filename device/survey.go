package device

import (
	"slices"

	"github.com/ducksplit/ducksplit/kernels"
	"github.com/ducksplit/ducksplit/plan"
)

// survey is what a table's statistics say about a query.
type survey struct {
	// facts describes the query's columns, as the statistics were trusted or not.
	facts   []*columnFacts
	trusted bool
	// rejected marks the row groups in which no row passes the filter.
	rejected []bool
	// leads holds the best leading word of a sort key in each row group, if the query ranks rows.
	leads []uint64
}

func newSurvey(q *plan.Query, table *Table) (*survey, error) {
	s := &survey{trusted: !table.distrusted.Load(), rejected: make([]bool, len(table.RowGroups()))}
	var err error
	if s.facts, err = table.facts(each(q.Columns, func(c plan.Column) string { return c.Name })); err != nil {
		return nil, err
	}
	for _, condition := range q.Filter {
		for group, rejects := range byGroup(s, condition, condition.Rejects) {
			s.rejected[group] = s.rejected[group] || rejects
		}
	}
	if !q.Aggregated {
		whole := s.tableBounds()
		s.leads = byGroup(s, q.Order[0].Expr, func(part []plan.Bounds) uint64 { return kernels.BestLead(q.Order[0], whole, part) })
	}
	return s, nil
}

func (s *survey) tableBounds() []plan.Bounds {
	return each(s.facts, func(f *columnFacts) plan.Bounds { return boundsOf(f.shape) })
}

// byGroup computes something from each row group's bounds for the columns of an expression.
func byGroup[T any](s *survey, e *plan.Expr, compute func([]plan.Bounds) T) []T {
	var columns []int
	e.Walk(func(part *plan.Expr) bool {
		if part.Op == plan.ColumnRef && !slices.Contains(columns, part.Index) {
			columns = append(columns, part.Index)
		}
		return true
	})
	bounds, answers := s.tableBounds(), make([]T, len(s.rejected))
	for group := range answers {
		for _, c := range columns {
			bounds[c] = s.facts[c].groups()[group]
		}
		answers[group] = compute(bounds)
	}
	return answers
}
