package host

import (
	"fmt"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/plansql"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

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
	form := state.SQL()
	return stateValue(state, fill.Replace(form.Absorb)), fill.Replace(form.Position)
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
	return state.Type.Kind == plan.Double && state.Positional() && len(state.Args) > 1
}

// foldFills returns what fills in each state's form, where the rows are those of partials.
func foldFills(partial plan.Partial) (fills []*strings.Replacer) {
	position := len(partial.Keys) + len(partial.States)
	for i, state := range partial.States {
		row := sqltext.InputName(position)
		names := []string{"{x}", stateArg(state, sqltext.InputName(len(partial.Keys)+i)), "{row}", row, "{if}", " FILTER (" + row + " IS NOT NULL)"}
		for n, used := range state.Uses {
			names = append(names, fmt.Sprintf("{%d}", n), sqltext.InputName(len(partial.Keys)+used.Ref.Column))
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
		columns = append(columns, stateValue(partial.States[i], fill.Replace(partial.States[i].SQL().Merge)))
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
