package host

import (
	"fmt"
	"slices"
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

// absorbSQL returns the aggregates that compute states from rows, and the positions of those that have one.
func absorbSQL(states []plan.State, position string) (values, positions []string) {
	for _, state := range states {
		args := append(each.Of(state.Args, plansql.Expr), "*", "*")
		fill := strings.NewReplacer("{x}", stateArg(state, args[0]), "{y}", args[1], "{row}", position, "{if}", filterSQL(state.Where))
		if values = append(values, stateValue(state, fill.Replace(state.SQL().Absorb))); state.Positional() {
			positions = append(positions, fill.Replace(state.SQL().Position))
		}
	}
	return values, positions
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

// mergeSQL is absorbSQL where the rows are those of partials.
func mergeSQL(partial plan.Partial) (values, positions []string) {
	for i, state := range partial.States {
		row := sqltext.InputName(len(partial.Keys) + len(partial.States) + len(positions))
		names := []string{"{x}", stateArg(state, sqltext.InputName(len(partial.Keys)+i)), "{row}", row, "{if}", " FILTER (" + row + " IS NOT NULL)"}
		for n, used := range state.Uses {
			names = append(names, fmt.Sprintf("{%d}", n), sqltext.InputName(len(partial.Keys)+used.Ref.Column))
		}
		fill := strings.NewReplacer(names...)
		if values = append(values, stateValue(state, fill.Replace(state.SQL().Merge))); state.Positional() {
			positions = append(positions, fill.Replace(strings.ReplaceAll(state.SQL().Position, "{y}", "{0}")))
		}
	}
	return values, positions
}

// foldSQL merges partials into one row for each group: its keys, its states and its DISTINCT aggregates. With
// unique, no combination of keys stands in the partials twice.
func foldSQL(partial plan.Partial, from string, unique bool) string {
	columns, _ := mergeSQL(partial)
	for _, aggregate := range partial.Distincts {
		if aggregate.Keys != nil {
			columns = append(columns, groupingSQL(aggregate.Keys, sqltext.InputName))
			continue
		}
		distinct := "DISTINCT "
		if unique && partial.Sets == nil && len(partial.Keys) == partial.Grouping+1 && aggregate.Key == partial.Grouping {
			distinct = ""
		}
		columns = append(columns, plansql.Cast(fmt.Sprintf("%s(%s%s)", aggregate.Function, distinct, sqltext.InputName(aggregate.Key)), aggregate.Type))
	}
	return setsSQL(sqltext.Numbered(partial.Grouping, sqltext.InputName), partial.Sets, columns, from)
}

func groupingSQL(keys []int, name func(int) string) string {
	return "GROUPING(" + sqltext.Commas(each.Of(keys, name)) + ")"
}

// setsSQL is groupedSQL by some grouping sets, unless those are nil. The keys are columns.
func setsSQL(keys []string, sets [][]int, aggregates []string, from string) string {
	if sets == nil {
		return groupedSQL(keys, aggregates, from)
	}
	spelt := each.Of(sets, func(set []int) string {
		return "(" + sqltext.Commas(each.Of(set, func(key int) string { return keys[key] })) + ")"
	})
	return "SELECT " + sqltext.SelectList(slices.Concat(keys, aggregates)) + " FROM " + from + " GROUP BY GROUPING SETS (" + sqltext.Commas(spelt) + ")"
}
