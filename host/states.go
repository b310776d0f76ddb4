package host

import (
	"fmt"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/plansql"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/mergerule"
)

// stateForm says how DuckDB computes a kind of state from rows, and folds it from partials. In
// absorb and position, {x} and {y} are the arguments. In fold, {x} is the state and {0}, {1} and
// {2} are those that it uses. {row} is the position in the table, and {if} the FILTER clause.
type stateForm struct{ absorb, fold, position string }

// DuckDB's own states of var_pop and covar_pop, and their merges.
const (
	variance = "CAST(%s AS STRUCT(count UBIGINT, mean DOUBLE, dsquared DOUBLE))."
	covar    = "CAST(%s AS STRUCT(count UBIGINT, meanx DOUBLE, meany DOUBLE, co_moment DOUBLE))."

	varianceMerge = "combine_aggr(to_aggregate_state({count: CAST({0} AS UBIGINT), mean: %s, dsquared: %s}, 'var_pop', ['DOUBLE']))"
	covarMerge    = "combine_aggr(to_aggregate_state({count: CAST({0} AS UBIGINT), meanx: {1}, meany: {2}, co_moment: {x}}, 'covar_pop', ['DOUBLE', 'DOUBLE']))"
)

var stateForms = map[mergerule.Kind]stateForm{
	mergerule.Count:    {absorb: "count({x}){if}", fold: "coalesce(sum({x}), 0)"},
	mergerule.Sum:      {absorb: "sum({x}){if}", fold: "sum({x})"},
	mergerule.Min:      {absorb: "min({x}){if}", fold: "min({x})"},
	mergerule.Max:      {absorb: "max({x}){if}", fold: "max({x})"},
	mergerule.First:    {"arg_min_null({x}, {row}){if}", "arg_min_null({x}, {row}){if}", "min({row}){if}"},
	mergerule.Last:     {"arg_max_null({x}, {row}){if}", "arg_max_null({x}, {row}){if}", "max({row}){if}"},
	mergerule.AnyValue: {"arg_min({x}, {row}){if}", "arg_min({x}, {row}){if}", "min(CASE WHEN {x} IS NOT NULL THEN {row} END){if}"},
	mergerule.ArgMin:   {"arg_min_null({x}, row({y}, {row})){if}", "arg_min_null({x}, row({0}, {row})){if}", "(min(row({y}, {row})){if})[2]"},
	mergerule.ArgMax:   {"arg_max_null({x}, row({y}, -({row}))){if}", "arg_max_null({x}, row({0}, -{row})){if}", "-(max(row({y}, -({row}))){if})[2]"},
	plan.Centre: {
		absorb: fmt.Sprintf(variance, "var_pop({x}){if} EXPORT_STATE") + "mean",
		fold:   fmt.Sprintf(variance, fmt.Sprintf(varianceMerge, "{x}", "0e0")) + "mean",
	},
	plan.Moment: {
		absorb: fmt.Sprintf(variance, "var_pop({x}){if} EXPORT_STATE") + "dsquared",
		fold:   fmt.Sprintf(variance, fmt.Sprintf(varianceMerge, "{1}", "{x}")) + "dsquared",
	},
	plan.Comoment: {
		absorb: fmt.Sprintf(covar, "covar_pop({x}, {y}){if} EXPORT_STATE") + "co_moment",
		fold:   fmt.Sprintf(covar, covarMerge) + "co_moment",
	},
}

func filterSQL(where *plan.Expr) string {
	if where == nil {
		return ""
	}
	return " FILTER (" + plansql.Expr(where) + ")"
}

// absorbSQL returns the aggregates that compute a state from rows and, if it has one, its position.
func absorbSQL(state plan.State, position string) (value, row string) {
	args := append(each.Of(state.Args, plansql.Expr), "*", "*")
	fill := strings.NewReplacer("{x}", stateArg(state, args[0]), "{y}", args[1], "{row}", position, "{if}", filterSQL(state.Where))
	form := stateForms[state.Kind]
	return stateValue(state, fill.Replace(form.absorb)), fill.Replace(form.position)
}

// stateArg keeps the sign of a zero, which arg_min and its kin lose from a FLOAT, and also from a
// DOUBLE when they go by a pair. stateValue then gives the state.
func stateArg(state plan.State, sql string) string {
	switch {
	case keepsSignApart(state):
		return fmt.Sprintf("row(%s, signbit(%[1]s) AND %[1]s = 0)", sql)
	case state.Positional() && state.Type.Kind == plan.Float:
		return plansql.Cast(sql, plan.Type{Kind: plan.Double})
	}
	return sql
}

func stateValue(state plan.State, sql string) string {
	if keepsSignApart(state) {
		sql = fmt.Sprintf("CASE WHEN (%s)[2] THEN CAST('-0.0' AS DOUBLE) ELSE (%[1]s)[1] END", sql)
	}
	return plansql.Cast(sql, state.Type)
}

func keepsSignApart(state plan.State) bool {
	return state.Type.Kind == plan.Double && (state.Kind == mergerule.ArgMin || state.Kind == mergerule.ArgMax)
}

// foldFills returns what fills in each state's form, where the rows are those of partials.
func foldFills(partial plan.Partial) (fills []*strings.Replacer) {
	position := len(partial.Keys) + len(partial.States)
	for i, state := range partial.States {
		row := sqltext.InputName(position)
		names := []string{"{x}", stateArg(state, sqltext.InputName(len(partial.Keys)+i)), "{row}", row, "{if}", " FILTER (" + row + " IS NOT NULL)"}
		for n, used := range state.Uses {
			names = append(names, fmt.Sprintf("{%d}", n), sqltext.InputName(partial.Column(used)))
		}
		if state.Positional() {
			position++
		}
		fills = append(fills, strings.NewReplacer(names...))
	}
	return fills
}

// foldSQL merges partials into one row for each group: its keys, its states and its DISTINCT aggregates. With
// unique, no combination of keys stands in the partials twice.
func foldSQL(partial plan.Partial, from string, unique bool) string {
	columns := sqltext.Numbered(partial.Grouping, sqltext.InputName)
	for i, fill := range foldFills(partial) {
		columns = append(columns, stateValue(partial.States[i], fill.Replace(stateForms[partial.States[i].Kind].fold)))
	}
	for _, aggregate := range partial.Distincts {
		distinct := "DISTINCT "
		if unique && len(partial.Keys) == partial.Grouping+1 && aggregate.Key == partial.Grouping {
			distinct = ""
		}
		columns = append(columns, plansql.Cast(fmt.Sprintf("%s(%s%s)", aggregate.Function, distinct, sqltext.InputName(aggregate.Key)), aggregate.Type))
	}
	return fmt.Sprintf("SELECT %s FROM %s%s", sqltext.SelectList(columns), from, groupBySQL(partial.Grouping))
}
