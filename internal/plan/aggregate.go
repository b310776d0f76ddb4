package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/mergerule"
)

// Aggregate is one aggregate function of a query.
type Aggregate struct {
	// Name is that of the first output that uses it.
	Name string
	// Function is DuckDB's name for it.
	Function string
	Args     []*Expr
	Distinct bool
	// Order is that of its own ORDER BY.
	Order []SortKey
	// Keys makes it GROUPING of those keys, by their indexes.
	Keys []int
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
	// idempotent says that a repeated value changes nothing, and adds that the argument must be a number.
	idempotent, adds bool
	aliases          []string
}

// aggregateFunctions holds DuckDB's aggregates that a partial can carry.
var aggregateFunctions = map[string]aggregateFunction{
	"grouping":     {kind: mergerule.Count, arity: 0, carry: grouping},
	"count_star":   {kind: mergerule.Count, arity: 0, carry: asState(mergerule.Count)},
	"count":        {kind: mergerule.Count, arity: 1, carry: asState(mergerule.Count)},
	"sum":          {kind: mergerule.Sum, arity: 1, carry: asState(mergerule.Sum), adds: true},
	"count_if":     {kind: mergerule.Sum, arity: 1, carry: countIf, adds: true, aliases: []string{"countif"}},
	"avg":          {kind: mergerule.Mean, arity: 1, carry: mean, adds: true, aliases: []string{"mean"}},
	"min":          {kind: mergerule.Min, arity: 1, carry: asState(mergerule.Min), idempotent: true},
	"max":          {kind: mergerule.Max, arity: 1, carry: asState(mergerule.Max), idempotent: true},
	"bool_and":     {kind: mergerule.Min, arity: 1, carry: asState(mergerule.Min), idempotent: true},
	"bool_or":      {kind: mergerule.Max, arity: 1, carry: asState(mergerule.Max), idempotent: true},
	"first":        {kind: mergerule.First, arity: 1, carry: asState(mergerule.First), aliases: []string{"arbitrary"}},
	"last":         {kind: mergerule.Last, arity: 1, carry: asState(mergerule.Last)},
	"any_value":    {kind: mergerule.AnyValue, arity: 1, carry: asState(mergerule.AnyValue)},
	"arg_min":      {kind: mergerule.ArgMin, arity: 2, carry: argExtreme(mergerule.ArgMin, mergerule.Min, true), aliases: []string{"argmin", "min_by"}},
	"arg_max":      {kind: mergerule.ArgMax, arity: 2, carry: argExtreme(mergerule.ArgMax, mergerule.Max, true), aliases: []string{"argmax", "max_by"}},
	"arg_min_null": {kind: mergerule.ArgMin, arity: 2, carry: argExtreme(mergerule.ArgMin, mergerule.Min, false)},
	"arg_max_null": {kind: mergerule.ArgMax, arity: 2, carry: argExtreme(mergerule.ArgMax, mergerule.Max, false)},
	"var_samp":     {kind: mergerule.Variance, arity: 1, carry: spread(1), aliases: []string{"variance"}},
	"var_pop":      {kind: mergerule.Variance, arity: 1, carry: populationVariance},
	"stddev_samp":  {kind: mergerule.StdDev, arity: 1, carry: root(spread(1)), aliases: []string{"stddev"}},
	"stddev_pop":   {kind: mergerule.StdDev, arity: 1, carry: root(populationVariance)},
	"covar_samp":   {kind: mergerule.Covariance, arity: 2, carry: spread(1)},
	"covar_pop":    {kind: mergerule.Covariance, arity: 2, carry: spread(0)},
	"corr":         {kind: mergerule.Correlation, arity: 2, carry: correlation},
}

// mergeable holds the kinds of those aggregates, and of the DISTINCT ones whose values travel as keys.
var mergeable = func() mergerule.Set {
	kinds := []mergerule.Kind{mergerule.CountDistinct, mergerule.SumDistinct}
	for _, f := range aggregateFunctions {
		kinds = append(kinds, f.kind)
	}
	return mergerule.NewSet(kinds...)
}()

// quantiles lists the aggregates that need every value, as a median does.
var quantiles = map[string]bool{"median": true, "quantile": true, "quantile_cont": true, "quantile_disc": true, "mad": true}

func (a Aggregate) function() aggregateFunction {
	if f, known := aggregateFunctions[a.Function]; known {
		return f
	}
	for _, f := range aggregateFunctions {
		if slices.Contains(f.aliases, a.Function) {
			return f
		}
	}
	return aggregateFunction{}
}

// Kind returns the kind by which merge rules know the aggregate. One that no partial can carry is a
// kind of its own, which no rule accepts.
func (a Aggregate) Kind() mergerule.Kind {
	switch f := a.function(); {
	case quantiles[a.Function]:
		return mergerule.Median
	case len(a.Order) > 0:
		return mergerule.Kind(a.Function + " with ORDER BY")
	case f.carry == nil:
		return mergerule.Kind(a.Function)
	case len(a.Args) != f.arity:
		return mergerule.Kind("this form of " + a.Function)
	case !a.NeedsDistinct():
		return f.kind
	case f.kind == mergerule.Count:
		return mergerule.CountDistinct
	case a.Function == "sum" && a.Args[0].Type.Exact():
		return mergerule.SumDistinct
	}
	return mergerule.Kind(a.Function + "(DISTINCT)")
}

// Map returns the aggregate with each of its expressions replaced.
func (a Aggregate) Map(replace func(*Expr) *Expr) Aggregate {
	if a.Args, a.Order = each.Of(a.Args, replace), mapOrder(a.Order, replace); a.Where != nil {
		a.Where = replace(a.Where)
	}
	return a
}

// IsCarried reports whether a partial can carry some form of a function.
func IsCarried(function string) bool { return Aggregate{Function: function}.function().carry != nil }

// Carried reports whether a partial can carry the aggregate.
func (a Aggregate) Carried() bool {
	return mergeable.Has(a.Kind()) && (!a.function().adds || a.Args[0].Type.Numeric())
}

// ordered lists the aggregates and the window functions whose value follows the order of the rows, apart from ties and rounding.
var ordered = []string{
	"any_value", "arbitrary", "first", "last", "list", "array_agg", "string_agg", "listagg", "group_concat",
	"first_value", "last_value", "nth_value", "mode", "approx_top_k", "approx_quantile", "reservoir_quantile", "lttb", "variant_group_array", "variant_group_object",
}

// NeedsOrder reports whether the function is one of those.
func (a Aggregate) NeedsOrder() bool { return slices.Contains(ordered, a.Function) }

// IgnoresOrder reports whether an ORDER BY is known to make no difference to the aggregate, but for rounding.
func (a Aggregate) IgnoresOrder() bool {
	f := a.function()
	return f.idempotent || f.adds || f.kind == mergerule.Count || quantiles[a.Function]
}

// SumType returns the type of a sum of numbers.
func SumType(t Type) Type {
	switch {
	case t.Floating():
		return double
	case t.Kind == Decimal:
		return Type{Kind: Decimal, Precision: 38, Scale: t.Scale}
	}
	return whole
}

// ChoosesRow reports whether the aggregate may depend on the order of the rows by more than rounding.
func (a Aggregate) ChoosesRow() bool { return State{Kind: a.Kind()}.Positional() }

// NeedsDistinct reports whether DISTINCT makes a difference to the aggregate.
func (a Aggregate) NeedsDistinct() bool { return a.Distinct && !a.function().idempotent }

// ErrNeedsSteps is part of the refusal of a query that the planner may yet cut into steps.
var ErrNeedsSteps = errors.New("one plan cannot express it")

// checkForHost returns the reason why DuckDB might give another value for some aggregate if it had the rows from a step, or nil.
func (g *Groups) checkForHost() error {
	for _, a := range g.Aggregates {
		if !a.Carried() && a.NeedsOrder() && !a.Distinct && len(a.Order) == 0 {
			return fmt.Errorf("output %q uses %s, which goes by the order of rows: give it an ORDER BY of its own", a.Name, a.Function)
		}
	}
	return nil
}

// check returns the reason why a rule's partials cannot carry the aggregates, or nil.
func (g *Groups) check(rule mergerule.Rule[struct{}]) error {
	if err := rule.Check(each.Of(g.Aggregates, func(a Aggregate) mergerule.Output { return mergerule.Output{Name: a.Name, Kind: a.Kind()} })); err != nil {
		return fmt.Errorf("%w%.0w", inSQLTerms(err), ErrNeedsSteps)
	}
	for _, a := range g.Aggregates {
		if a.function().adds && !a.Args[0].Type.Numeric() {
			return fmt.Errorf("output %q: a device cannot add up values of type %s: convert them to numbers, as epoch does for a time%.0w", a.Name, a.Args[0].Type, ErrNeedsSteps)
		}
	}
	return nil
}
