package plan

import (
	"math"
	"slices"

	"github.com/ducksplit/ducksplit/mergerule"
)

// carrier adds the states that an aggregate needs to a partial, and returns its value in terms of them.
type carrier func(*Partial, Aggregate) *Expr

func asState(kind mergerule.Kind) carrier {
	return func(p *Partial, a Aggregate) *Expr {
		return p.state(State{Kind: kind, Args: a.Args, Where: a.Where, Type: a.Type})
	}
}

// grouping needs no state, since merging gives it.
func grouping(p *Partial, a Aggregate) *Expr {
	p.Distincts = append(p.Distincts, DistinctAggregate{Function: a.Function, Keys: a.Keys, Type: a.Type})
	return FromDistincts.Ref(len(p.Distincts)-1, a.Type)
}

func countIf(p *Partial, a Aggregate) *Expr {
	return p.state(State{Kind: mergerule.Sum, Args: []*Expr{a.Args[0].As(Type{Kind: Int32})}, Where: a.Where, Type: a.Type})
}

// divides reports whether DuckDB's optimiser is to be expected to turn a mean into a division of
// doubles, which rounds otherwise than its aggregate. It does so for a plain avg in totals, and in
// groups where that shares the sum or the count. Whether count(*) will do depends on its statistics.
func (g *Groups) divides(mean Aggregate) bool {
	return mean.Function == "avg" && mean.Where == nil && (len(g.Keys) == 0 || slices.ContainsFunc(g.Aggregates, func(a Aggregate) bool {
		return a.Where == nil && !a.Distinct &&
			(a.Function == "count_star" || (a.Function == "sum" || a.Function == "count") && a.Args[0].Same(mean.Args[0]))
	}))
}

func mean(p *Partial, a Aggregate) *Expr {
	total := SumType(a.Args[0].Type)
	sum := p.state(State{Kind: mergerule.Sum, Args: a.Args, Where: a.Where, Type: total})
	count := p.state(State{Kind: mergerule.Count, Args: a.Args, Where: a.Where, Type: bigint})
	return p.groups.Mean(a, sum, count)
}

// Mean returns one of the groups' means in terms of its sum and count, rounded as DuckDB's is.
func (g *Groups) Mean(a Aggregate, sum, count *Expr) *Expr {
	if sum.Type.Exact() && !g.divides(a) {
		return Apply(Average, a.Type, sum, count, null(a.Args[0].Type))
	}
	return Apply(Divide, a.Type, sum.As(a.Type), count.As(a.Type))
}

// present returns a condition that holds where another, which may be nil, does and no value is NULL.
func present(where *Expr, values ...*Expr) *Expr {
	var conjuncts []*Expr
	if where != nil {
		conjuncts = append(conjuncts, where)
	}
	for _, value := range values {
		conjuncts = append(conjuncts, Test(Not, Test(IsNull, value)))
	}
	return Test(And, conjuncts...)
}

// argExtreme carries the extreme of the second argument, and beside it the first argument in that row.
func argExtreme(kind, extreme mergerule.Kind, skipsNull bool) carrier {
	return func(p *Partial, a Aggregate) *Expr {
		value, by := a.Args[0], a.Args[1]
		where := present(a.Where, by)
		if skipsNull {
			where = present(a.Where, by, value)
		}
		best := p.state(State{Kind: extreme, Args: []*Expr{by}, Where: where, Type: by.Type})
		chosen := p.state(State{Kind: kind, Args: a.Args, Where: where, Type: value.Type, Uses: []*Expr{best}}).As(a.Type)
		if a.Type.Kind == Float { // DuckDB's has lost the sign of a zero
			return Apply(Add, a.Type, chosen, Literal(a.Type, Value{}))
		}
		return chosen
	}
}

// moment returns the number of rows in which the aggregate has all its arguments, and over those
// the sum of the products of x's and y's deviations from their means.
func (p *Partial) moment(a Aggregate, x, y *Expr) (count, moment *Expr) {
	rows := State{Kind: mergerule.Count, Args: a.Args, Where: a.Where, Type: bigint}
	if len(a.Args) > 1 {
		rows.Args, rows.Where = nil, present(a.Where, a.Args...)
	}
	count = p.state(rows)
	centre := func(of *Expr) *Expr {
		return p.state(State{Kind: Centre, Args: []*Expr{of}, Where: rows.Where, Type: double, Uses: []*Expr{count}})
	}
	state := State{Kind: Comoment, Args: []*Expr{x, y}, Where: rows.Where, Type: double, Uses: []*Expr{count, centre(x), centre(y)}}
	if x == y {
		state.Kind, state.Args = Moment, state.Args[:1]
	}
	return count, p.state(state)
}

// perRow divides a moment by its count less the degrees of freedom that are lost.
func (p *Partial) perRow(a Aggregate, x, y *Expr, lost int64) (count, ratio *Expr) {
	count, moment := p.moment(a, x, y)
	ratio = Apply(Divide, double, moment, Apply(Subtract, bigint, count, number(lost, bigint)).As(double))
	return count, Apply(Case, double, Test(LessEqual, count, number(lost, bigint)), null(double), ratio)
}

// spread suits a sample's variance, and a covariance.
func spread(lost int64) carrier {
	return func(p *Partial, a Aggregate) *Expr {
		_, ratio := p.perRow(a, a.Args[0], a.Args[len(a.Args)-1], lost)
		return ratio
	}
}

// variance is a population's. As in DuckDB, that of one value is zero even if the value is infinite.
func (p *Partial) variance(a Aggregate, x *Expr) *Expr {
	count, ratio := p.perRow(a, x, x, 0)
	return Apply(Case, double, Test(Equal, count, number(1, bigint)), float(0), ratio)
}

func populationVariance(p *Partial, a Aggregate) *Expr { return p.variance(a, a.Args[0]) }

func sqrt(e *Expr) *Expr { return &Expr{Op: Call, Name: "sqrt", Type: double, Args: []*Expr{e}} }

func root(of carrier) carrier {
	return func(p *Partial, a Aggregate) *Expr { return sqrt(of(p, a)) }
}

func correlation(p *Partial, a Aggregate) *Expr {
	scale := Apply(Multiply, double, sqrt(p.variance(a, a.Args[0])), sqrt(p.variance(a, a.Args[1])))
	return Apply(Case, double, Test(Equal, scale, float(0)), float(math.NaN()),
		Apply(Divide, double, spread(0)(p, a), scale))
}
