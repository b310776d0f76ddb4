package plan

import (
	"fmt"
	"math"
	"slices"

	"github.com/ducksplit/ducksplit/mergerule"
)

// Aggregate is one aggregate function of a query.
type Aggregate struct {
	// Name is that of the first output that uses it.
	Name string
	// Function is DuckDB's name for it. A form that no partial can carry, such as one with ORDER BY,
	// has a name that DuckDB does not know.
	Function string
	Args     []*Expr
	Distinct bool
	// Where is the condition of its FILTER clause, or nil. An error in an argument counts whether
	// or not the condition holds.
	Where *Expr
	Type  Type
}

// aggregateFunction says how a partial carries an aggregate.
type aggregateFunction struct {
	kind  mergerule.Kind
	arity int
	// carry adds the states that the aggregate needs, and returns its value in terms of them.
	carry func(*Partial, Aggregate) *Expr
}

// aggregateFunctions holds DuckDB's aggregates that a partial can carry.
var aggregateFunctions = map[string]aggregateFunction{
	"count_star":   {mergerule.Count, 0, asState(mergerule.Count)},
	"count":        {mergerule.Count, 1, asState(mergerule.Count)},
	"sum":          {mergerule.Sum, 1, asState(mergerule.Sum)},
	"count_if":     {mergerule.Sum, 1, countIf},
	"avg":          {mergerule.Mean, 1, mean},
	"min":          {mergerule.Min, 1, asState(mergerule.Min)},
	"max":          {mergerule.Max, 1, asState(mergerule.Max)},
	"bool_and":     {mergerule.Min, 1, asState(mergerule.Min)},
	"bool_or":      {mergerule.Max, 1, asState(mergerule.Max)},
	"first":        {mergerule.First, 1, asState(mergerule.First)},
	"last":         {mergerule.Last, 1, asState(mergerule.Last)},
	"any_value":    {mergerule.AnyValue, 1, asState(mergerule.AnyValue)},
	"arg_min":      {mergerule.ArgMin, 2, argExtreme(mergerule.ArgMin, mergerule.Min, true)},
	"arg_max":      {mergerule.ArgMax, 2, argExtreme(mergerule.ArgMax, mergerule.Max, true)},
	"arg_min_null": {mergerule.ArgMin, 2, argExtreme(mergerule.ArgMin, mergerule.Min, false)},
	"arg_max_null": {mergerule.ArgMax, 2, argExtreme(mergerule.ArgMax, mergerule.Max, false)},
	"var_samp":     {mergerule.Variance, 1, spread(1)},
	"var_pop":      {mergerule.Variance, 1, populationVariance},
	"stddev_samp":  {mergerule.StdDev, 1, root(spread(1))},
	"stddev_pop":   {mergerule.StdDev, 1, root(populationVariance)},
	"covar_samp":   {mergerule.Covariance, 2, spread(1)},
	"covar_pop":    {mergerule.Covariance, 2, spread(0)},
	"corr":         {mergerule.Correlation, 2, correlation},
}

var aggregateAliases = map[string]string{
	"countif": "count_if", "mean": "avg", "arbitrary": "first", "variance": "var_samp", "stddev": "stddev_samp",
	"argmin": "arg_min", "min_by": "arg_min", "argmax": "arg_max", "max_by": "arg_max",
}

// quantiles lists the aggregates that need every value, as a median does.
var quantiles = map[string]bool{"median": true, "quantile": true, "quantile_cont": true, "quantile_disc": true, "mad": true}

func (a Aggregate) function() aggregateFunction {
	if name, known := aggregateAliases[a.Function]; known {
		return aggregateFunctions[name]
	}
	return aggregateFunctions[a.Function]
}

// Kind returns the kind by which merge rules know the aggregate. One that no partial can carry is a
// kind of its own, which no rule accepts.
func (a Aggregate) Kind() mergerule.Kind {
	switch f := a.function(); {
	case quantiles[a.Function]:
		return mergerule.Median
	case f.carry == nil:
		return mergerule.Kind(a.Function)
	case len(a.Args) != f.arity:
		return mergerule.Kind("this form of " + a.Function)
	case !a.tallied():
		return f.kind
	case f.kind == mergerule.Count:
		return mergerule.CountDistinct
	case a.Function == "sum" && a.Args[0].Type.Exact():
		return mergerule.SumDistinct
	}
	return mergerule.Kind(a.Function + "(DISTINCT)")
}

// tallied reports whether DISTINCT makes a difference to the aggregate.
func (a Aggregate) tallied() bool {
	kind := a.function().kind
	return a.Distinct && kind != mergerule.Min && kind != mergerule.Max
}

func (a Aggregate) check() error {
	if kind := a.function().kind; (kind == mergerule.Mean || kind == mergerule.Sum) && !a.Args[0].Type.Numeric() {
		return fmt.Errorf("output %q: the kernels cannot add up values of type %s", a.Name, a.Args[0].Type)
	}
	return nil
}

func asState(kind mergerule.Kind) func(*Partial, Aggregate) *Expr {
	return func(p *Partial, a Aggregate) *Expr {
		return p.state(State{Kind: kind, Args: a.Args, Where: a.Where, Type: a.Type})
	}
}

func countIf(p *Partial, a Aggregate) *Expr {
	return p.state(State{Kind: mergerule.Sum, Args: []*Expr{a.Args[0].As(Type{Kind: Int32})}, Where: a.Where, Type: a.Type})
}

// Average is the mean of an exact sum and a count, as DuckDB's own aggregate rounds it. Its third
// operand is a NULL of the type that was added up.
const Average Op = "average"

// divides reports whether DuckDB's optimiser is to be expected to turn a mean into a division of
// doubles, which rounds otherwise than its aggregate. It does so for a plain avg in totals, and in
// groups where that shares the sum or the count. Whether count(*) will do depends on its statistics.
func (q *Query) divides(mean Aggregate) bool {
	return mean.Function == "avg" && mean.Where == nil && (len(q.Keys) == 0 || slices.ContainsFunc(q.Aggregates, func(a Aggregate) bool {
		return a.Where == nil && !a.Distinct &&
			(a.Function == "count_star" || (a.Function == "sum" || a.Function == "count") && a.Args[0].Same(mean.Args[0]))
	}))
}

func mean(p *Partial, a Aggregate) *Expr {
	total := Type{Kind: Int128}
	if t := a.Args[0].Type; t.Floating() {
		total = double
	} else if t.Kind == Decimal {
		total = Type{Kind: Decimal, Precision: 38, Scale: t.Scale}
	}
	sum := p.state(State{Kind: mergerule.Sum, Args: a.Args, Where: a.Where, Type: total})
	count := p.state(State{Kind: mergerule.Count, Args: a.Args, Where: a.Where, Type: bigint})
	if total.Exact() && !p.query.divides(a) {
		return Apply(Average, a.Type, sum, count, &Expr{Op: Constant, Type: a.Args[0].Type, Value: Value{Null: true}})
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

func argExtreme(kind, extreme mergerule.Kind, skipsNull bool) func(*Partial, Aggregate) *Expr {
	return func(p *Partial, a Aggregate) *Expr {
		value, by := a.Args[0], a.Args[1]
		where := present(a.Where, by)
		if skipsNull {
			where = present(a.Where, by, value)
		}
		best := p.state(State{Kind: extreme, Args: []*Expr{by}, Where: where, Type: by.Type})
		chosen := p.state(State{Kind: kind, Args: a.Args, Where: where, Type: value.Type, Uses: []*Expr{best}}).As(a.Type)
		if a.Type.Kind == Float { // DuckDB's has lost the sign of a zero
			return Apply(Add, a.Type, chosen, &Expr{Op: Constant, Type: a.Type})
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

func ofDouble(v Value) *Expr { return &Expr{Op: Constant, Type: double, Value: v} }

// perRow divides a moment by its count less the degrees of freedom that are lost.
func (p *Partial) perRow(a Aggregate, x, y *Expr, lost int64) (count, ratio *Expr) {
	count, moment := p.moment(a, x, y)
	ratio = Apply(Divide, double, moment, Apply(Subtract, bigint, count, number(lost, bigint)).As(double))
	return count, Apply(Case, double, Test(LessEqual, count, number(lost, bigint)), ofDouble(Value{Null: true}), ratio)
}

// spread suits a sample's variance, and a covariance.
func spread(lost int64) func(*Partial, Aggregate) *Expr {
	return func(p *Partial, a Aggregate) *Expr {
		_, ratio := p.perRow(a, a.Args[0], a.Args[len(a.Args)-1], lost)
		return ratio
	}
}

// variance is a population's. As in DuckDB, that of one value is zero even if the value is infinite.
func (p *Partial) variance(a Aggregate, x *Expr) *Expr {
	count, ratio := p.perRow(a, x, x, 0)
	return Apply(Case, double, Test(Equal, count, number(1, bigint)), ofDouble(Value{}), ratio)
}

func populationVariance(p *Partial, a Aggregate) *Expr { return p.variance(a, a.Args[0]) }

func sqrt(e *Expr) *Expr { return &Expr{Op: Call, Name: "sqrt", Type: double, Args: []*Expr{e}} }

func root(of func(*Partial, Aggregate) *Expr) func(*Partial, Aggregate) *Expr {
	return func(p *Partial, a Aggregate) *Expr { return sqrt(of(p, a)) }
}

func correlation(p *Partial, a Aggregate) *Expr {
	scale := Apply(Multiply, double, sqrt(p.variance(a, a.Args[0])), sqrt(p.variance(a, a.Args[1])))
	return Apply(Case, double, Test(Equal, scale, ofDouble(Value{})), ofDouble(Value{Float: math.NaN()}),
		Apply(Divide, double, spread(0)(p, a), scale))
}
