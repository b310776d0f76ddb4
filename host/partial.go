package host

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/mergerule"
	"github.com/ducksplit/ducksplit/plan"
	"github.com/ducksplit/ducksplit/source"
	"github.com/ducksplit/ducksplit/split"
)

// stateSQL says how DuckDB computes each kind of state from rows, and folds it from partials.
// In the formats, %[1]s is the value and %[2]s its position in the table.
var stateSQL = map[mergerule.Kind]struct{ absorb, fold, position string }{
	mergerule.Count:    {absorb: "count(%[1]s)", fold: "coalesce(sum(%[1]s), 0)"},
	mergerule.Sum:      {absorb: "sum(%[1]s)", fold: "sum(%[1]s)"},
	mergerule.Min:      {absorb: "min(%[1]s)", fold: "min(%[1]s)"},
	mergerule.Max:      {absorb: "max(%[1]s)", fold: "max(%[1]s)"},
	mergerule.First:    {"arg_min_null(%[1]s, %[2]s)", "arg_min_null(%[1]s, %[2]s)", "min(%[2]s)"},
	mergerule.Last:     {"arg_max_null(%[1]s, %[2]s)", "arg_max_null(%[1]s, %[2]s)", "max(%[2]s)"},
	mergerule.AnyValue: {"arg_min(%[1]s, %[2]s)", "arg_min(%[1]s, %[2]s)", "min(CASE WHEN %[1]s IS NOT NULL THEN %[2]s END)"},
}

// Partial computes the query's partial for a range of the table's rows, which is not empty.
func (db *DB) Partial(ctx context.Context, q *plan.Query, files []source.File, rows split.Range) (*Rows, error) {
	from, end := db.scan(q, files, rows)
	defer end()
	return guarded(q, func(filter string) (*Rows, error) {
		return db.onWorker(ctx, partialSQL(q, from+filter))
	})
}

// guarded runs a statement with the query's WHERE clause. DuckDB evaluates conjuncts in an order
// of its choosing, so an error in one may come from a row that another rejects. In that rare case
// the statement runs again, more slowly, with every conjunct tried before any may fail.
func guarded(q *plan.Query, run func(where string) (*Rows, error)) (*Rows, error) {
	rows, err := run(whereSQL(q.Filter))
	if len(q.Filter) < 2 || !isValueError(err) {
		return rows, err
	}
	conjuncts := each(q.Filter, exprSQL)
	tried := each(conjuncts, func(sql string) string {
		return fmt.Sprintf("coalesce(TRY(CASE WHEN %s THEN true ELSE false END), true)", sql)
	})
	return run(fmt.Sprintf(" WHERE CASE WHEN %s THEN %s ELSE false END",
		strings.Join(tried, " AND "), strings.Join(conjuncts, " AND ")))
}

func partialSQL(q *plan.Query, from string) string {
	position := inputName(len(q.Columns))
	if !q.Aggregated {
		return fmt.Sprintf("SELECT * FROM %s%s LIMIT %d", from, orderSQL(q.Order, position), q.Kept())
	}
	return groupsSQL(q.Partial(), from, position)
}

func groupsSQL(partial plan.Partial, from, position string) string {
	columns := each(partial.Keys, func(key *plan.Expr) string { return cast(exprSQL(key), key.Type) })
	var positions []string
	for _, state := range partial.States {
		arg := "*"
		if state.Arg != nil {
			arg = stateArg(state, exprSQL(state.Arg))
		}
		how := stateSQL[state.Kind]
		columns = append(columns, cast(fmt.Sprintf(how.absorb, arg, position), state.Type))
		if state.Positional() {
			positions = append(positions, fmt.Sprintf(how.position, arg, position))
		}
	}
	return fmt.Sprintf("SELECT %s FROM %s%s", selectList(append(columns, positions...)), from, groupBySQL(len(partial.Keys)))
}

// stateArg widens a FLOAT for arg_min and its kin, which would lose the sign of its zero.
func stateArg(state plan.State, sql string) string {
	if state.Positional() && state.Type.Kind == plan.Float {
		return cast(sql, plan.Type{Kind: plan.Double})
	}
	return sql
}

func groupBySQL(keys int) string {
	if keys == 0 {
		return ""
	}
	ordinals := make([]string, keys)
	for i := range ordinals {
		ordinals[i] = strconv.Itoa(i + 1)
	}
	return " GROUP BY " + commas(ordinals)
}
