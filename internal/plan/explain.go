package plan

import (
	"cmp"
	"fmt"
	"strings"
)

// Describe returns, for people to read, the query's columns and look-ups, its filter's conjuncts,
// and the columns of its partial.
func (q *Query) Describe() (columns, filter, partial []string) {
	for i, column := range q.Tabulate().Columns {
		columns = append(columns, column.Name+" "+column.Type.String()+map[bool]string{true: " (looked up)"}[i >= len(q.Columns)])
	}
	for _, condition := range q.Filter {
		filter = append(filter, q.describe(condition, false))
	}
	if !q.Aggregated {
		order := make([]string, len(q.Order))
		for i, key := range q.Order {
			order[i] = q.describe(key.Expr, false) + map[bool]string{true: " DESC"}[key.Descending] + map[bool]string{true: " NULLS FIRST"}[key.NullsFirst]
		}
		rows := "all rows"
		if !q.Sorts() {
			rows = fmt.Sprintf("the first %d rows", q.Kept())
		}
		return columns, filter, []string{fmt.Sprintf("%s by %s, and then by position", rows, strings.Join(order, ", "))}
	}
	carried := q.Partial()
	for i, key := range carried.Keys {
		role := map[bool]string{true: "key", false: "distinct"}[i < carried.Grouping]
		partial = append(partial, fmt.Sprintf("%s %s: %s", role, q.describe(key, false), key.Type))
	}
	for _, state := range carried.States {
		args, where := make([]string, len(state.Args)), ""
		for i, arg := range state.Args {
			args[i] = q.describe(arg, false)
		}
		if state.Where != nil {
			where = " where " + q.describe(state.Where, false)
		}
		text := fmt.Sprintf("%s(%s)%s: %s", state.Kind, cmp.Or(strings.Join(args, ", "), "*"), where, state.Type)
		if state.Positional() {
			text += ", with its row's position"
		}
		partial = append(partial, text)
	}
	return columns, filter, partial
}
