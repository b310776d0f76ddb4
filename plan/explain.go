package plan

import (
	"fmt"
	"strings"
)

// Describe returns, for people to read, the query's columns, its filter's conjuncts, and the
// columns of its partial.
func (q *Query) Describe() (columns, filter, partial []string) {
	for _, column := range q.Columns {
		columns = append(columns, column.Name+" "+column.Type.String())
	}
	for _, condition := range q.Filter {
		filter = append(filter, q.describe(condition, false))
	}
	if !q.Aggregated {
		order := make([]string, len(q.Order))
		for i, key := range q.Order {
			order[i] = q.describe(key.Expr, false) + map[bool]string{true: " DESC"}[key.Descending] + map[bool]string{true: " NULLS FIRST"}[key.NullsFirst]
		}
		return columns, filter, []string{fmt.Sprintf("the first %d rows by %s, and then by position", q.Kept(), strings.Join(order, ", "))}
	}
	for _, key := range q.Keys {
		partial = append(partial, fmt.Sprintf("key %s: %s", q.describe(key, false), key.Type))
	}
	for _, state := range q.Partial().States {
		arg := "*"
		if state.Arg != nil {
			arg = q.describe(state.Arg, false)
		}
		text := fmt.Sprintf("%s(%s): %s", state.Kind, arg, state.Type)
		if state.Positional() {
			text += ", with its row's position"
		}
		partial = append(partial, text)
	}
	return columns, filter, partial
}
