package host

import (
	"context"
	"fmt"
	"slices"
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
	return guarded(q, func(filter string) (*Rows, error) {
		return db.onWorker(ctx, partialSQL(q, scanSQL(q, files, rows)+filter))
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

// scanSQL returns a relation of the query's columns and each row's position, for a range of rows.
// A file that the range cuts gets a branch of its own, because DuckDB skips row groups only for a
// plain condition on file_row_number.
func scanSQL(q *plan.Query, files []source.File, rows split.Range) string {
	var branches []string
	var whole []source.File
	endWhole := func() {
		if len(whole) > 0 {
			branches, whole = append(branches, branchSQL(q, whole)), nil
		}
	}
	for _, file := range files {
		from, to := max(rows.First-file.First, 0), min(rows.End()-file.First, file.Rows)
		switch {
		case from >= to:
		case to-from == file.Rows:
			whole = append(whole, file)
		default:
			endWhole()
			branches = append(branches, fmt.Sprintf("%s WHERE file_row_number >= %d AND file_row_number < %d",
				branchSQL(q, []source.File{file}), from, to))
		}
	}
	endWhole()
	return "(" + strings.Join(branches, " UNION ALL ") + ") " + input
}

// unknowable hides a column's statistics from DuckDB's optimiser. False ones would have it skip
// rows, count NULLs as values, and even return bytes that were never written.
func unknowable(column string) string { return "TRY(" + column + ")" }

// branchSQL reads files under the first one's column order. Every column is renamed, so that none
// hides the virtual columns.
func branchSQL(q *plan.Query, files []source.File) string {
	names := files[0].Columns
	aliases := make([]string, len(names))
	for i := range aliases {
		aliases[i] = "f" + strconv.Itoa(i)
	}
	columns := each(q.Columns, func(column plan.Column) string {
		at := slices.Index(names, column.Name)
		if at < 0 {
			at = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, column.Name) })
		}
		if files[0].Doubtful {
			return unknowable(aliases[at])
		}
		return aliases[at]
	})
	first := strconv.FormatInt(files[0].First, 10)
	if len(files) > 1 {
		firsts := each(files, func(file source.File) string { return strconv.FormatInt(file.First, 10) })
		first = "[" + commas(firsts) + "][CAST(file_index AS BIGINT) + 1]"
	}
	paths := each(files, func(file source.File) string { return globEscapes.Replace(file.Path) })
	return fmt.Sprintf("SELECT %s FROM %s f(%s)", selectList(append(columns, "file_row_number + "+first)),
		readParquet(paths, "hive_partitioning = false"), commas(aliases))
}
