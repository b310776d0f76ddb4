package plan

import (
	"fmt"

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
	carry carrier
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

// mergeable holds the kinds of those aggregates, and of the DISTINCT ones whose values travel as keys.
var mergeable = func() mergerule.Set {
	kinds := []mergerule.Kind{mergerule.CountDistinct, mergerule.SumDistinct}
	for _, f := range aggregateFunctions {
		kinds = append(kinds, f.kind)
	}
	return mergerule.NewSet(kinds...)
}()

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
	case !a.needsDistinct():
		return f.kind
	case f.kind == mergerule.Count:
		return mergerule.CountDistinct
	case a.Function == "sum" && a.Args[0].Type.Exact():
		return mergerule.SumDistinct
	}
	return mergerule.Kind(a.Function + "(DISTINCT)")
}

// needsDistinct reports whether DISTINCT makes a difference to the aggregate.
func (a Aggregate) needsDistinct() bool {
	kind := a.function().kind
	return a.Distinct && kind != mergerule.Min && kind != mergerule.Max
}

func (a Aggregate) check() error {
	if kind := a.function().kind; (kind == mergerule.Mean || kind == mergerule.Sum) && !a.Args[0].Type.Numeric() {
		return fmt.Errorf("output %q: the kernels cannot add up values of type %s", a.Name, a.Args[0].Type)
	}
	return nil
}
