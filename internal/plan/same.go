package plan

import "slices"

// SameAfterScan reports whether two queries that group do the same with the columns of their scans, whatever they call things.
func (q *Query) SameAfterScan(other *Query) bool {
	a, b := q.Groups(), other.Groups()
	return q.Limit == other.Limit && q.Offset == other.Offset && a.Unmerged == b.Unmerged &&
		sameExprs(q.Filter, other.Filter) && sameExprs(a.Keys, b.Keys) && sameExprs(a.Having, b.Having) && sameExprs(a.Qualify, b.Qualify) &&
		slices.EqualFunc(a.Sets, b.Sets, slices.Equal) &&
		slices.EqualFunc(q.Joins, other.Joins, Join.same) && slices.EqualFunc(a.Aggregates, b.Aggregates, Aggregate.same) &&
		slices.EqualFunc(q.Outputs, other.Outputs, func(a, b Output) bool { return a.Expr.Same(b.Expr) }) &&
		sameOrder(a.Order, b.Order)
}

func sameOrder(a, b []SortKey) bool {
	return slices.EqualFunc(a, b, func(a, b SortKey) bool { return a.Expr.Same(b.Expr) && a.Direction() == b.Direction() })
}

func sameExprs(a, b []*Expr) bool { return slices.EqualFunc(a, b, (*Expr).Same) }

func (a Aggregate) same(b Aggregate) bool {
	return a.Function == b.Function && a.Distinct == b.Distinct && a.Type == b.Type && a.Where.Same(b.Where) && sameExprs(a.Args, b.Args) &&
		sameOrder(a.Order, b.Order) && slices.Equal(a.Keys, b.Keys)
}

func (j Join) same(other Join) bool {
	return j.Kind == other.Kind && j.Single == other.Single && sameExprs(j.Condition, other.Condition) &&
		slices.EqualFunc(j.Columns, other.Columns, func(a, b BuildColumn) bool { return a.Index == b.Index }) &&
		slices.EqualFunc(j.Keys, other.Keys, func(a, b JoinKey) bool {
			return a.Probe.Same(b.Probe) && a.Build.Index == b.Build.Index && a.NullsMatch == b.NullsMatch
		})
}
