package plan

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Describe returns, for people to read, the query's columns, its filter's conjuncts, and the columns of its
// partial. The columns include the look-ups and computed columns of its tabulated form.
func (q *Query) Describe(tabulated *Query) (columns, filter, partial []string) {
	columns = each.Of(q.Scan.Columns, func(c Column) string { return Label(c.Name) + " " + c.Type.String() })
	for _, lookup := range tabulated.Lookups {
		columns = append(columns, fmt.Sprintf("%s %s (looked up)", lookup.Name, lookup.Result.Type))
	}
	for _, c := range tabulated.Computed {
		columns = append(columns, fmt.Sprintf("%s %s (computed by DuckDB)", c.Description, c.Expr.Type))
	}
	filter = each.Of(q.Filter, q.describe)
	if q.Groups() == nil {
		return columns, filter, []string{q.describeRanking()}
	}
	carried := q.Partial()
	for i, key := range carried.Keys {
		role := "key"
		if carried.Unmerged {
			role = "column"
		} else if i >= carried.Grouping {
			role = "distinct"
		}
		partial = append(partial, fmt.Sprintf("%s %s: %s", role, q.describe(key), key.Type))
	}
	return columns, filter, append(partial, each.Of(carried.States, q.describeState)...)
}

func (q *Query) describeOrder() string {
	return sqltext.Commas(each.Of(q.Sink.OrderBy(), func(key SortKey) string {
		text := q.describe(key.Expr)
		if key.Descending {
			text += " DESC"
		}
		if key.NullsFirst {
			text += " NULLS FIRST"
		}
		return text
	}))
}

func (q *Query) describeRanking() string {
	rows := "all rows"
	if top, limited := q.Sink.(*TopK); limited {
		rows = fmt.Sprintf("the first %d rows", top.K)
	}
	return fmt.Sprintf("%s by %s, and then by position", rows, q.describeOrder())
}

func (q *Query) describeState(state State) string {
	text := fmt.Sprintf("%s(%s)", state.Kind, cmp.Or(sqltext.Commas(each.Of(state.Args, q.describe)), "*"))
	if state.Where != nil {
		text += " where " + q.describe(state.Where)
	}
	if text += ": " + state.Type.String(); state.Positional() {
		text += ", with its row's position"
	}
	return text
}

// describe spells an expression much as SQL does.
func (q *Query) describe(e *Expr) string { return q.describeNode(e, false) }

// DescribeOutput names an expression of the query's result.
func (q *Query) DescribeOutput(e *Expr) string { return q.describe(e) }

// DescribeJoin spells one of the query's joins.
func (q *Query) DescribeJoin(j Join) string {
	terms := each.Of(j.Keys, func(key JoinKey) string {
		comparison := map[bool]string{false: " = ", true: " IS NOT DISTINCT FROM "}[key.NullsMatch]
		return q.describeNode(key.Probe, true) + comparison + key.Build.Name
	})
	terms = append(terms, each.Of(j.Condition, q.describe)...)
	return fmt.Sprintf("%s JOIN %s ON %s", strings.ToUpper(string(j.Kind)), j.Name, cmp.Or(strings.Join(terms, " AND "), "true"))
}

// DescribeWhole spells all of the query much as SQL does, given a name for its table.
func (q *Query) DescribeWhole(table string) string {
	clauses := []string{"SELECT " + sqltext.Commas(each.Of(q.Outputs, func(output Output) string { return q.describe(output.Expr) })), "FROM " + table}
	clauses = append(clauses, each.Of(q.Joins, q.DescribeJoin)...)
	add := func(word string, exprs []*Expr, between string) {
		if len(exprs) > 0 {
			clauses = append(clauses, word+" "+strings.Join(each.Of(exprs, func(e *Expr) string { return q.describeNode(e, e.Op == Or) }), between))
		}
	}
	add("WHERE", q.Filter, " AND ")
	if groups := q.Groups(); groups != nil && !groups.Unmerged {
		add("GROUP BY", groups.Keys, ", ")
		add("HAVING", groups.Having, " AND ")
	}
	if groups := q.Groups(); groups != nil {
		add("QUALIFY", groups.Qualify, " AND ")
	}
	if order := q.describeOrder(); order != "" {
		clauses = append(clauses, "ORDER BY "+order)
	}
	if q.Limit != NoLimit {
		clauses = append(clauses, fmt.Sprint("LIMIT ", q.Limit))
	}
	if q.Offset > 0 {
		clauses = append(clauses, fmt.Sprint("OFFSET ", q.Offset))
	}
	return strings.Join(clauses, " ")
}

func (q *Query) describeRef(ref Ref, nested bool) string {
	switch ref.From {
	case FromJoins:
		return q.Joins[ref.Join].Columns[ref.Column].Name
	case FromMarks:
		return "EXISTS " + q.Joins[ref.Join].Name
	case FromKeys:
		return q.describeNode(q.Groups().Keys[ref.Column], nested)
	case FromAggregates:
		a := q.Groups().Aggregates[ref.Column]
		return fmt.Sprintf("%s(%s%s)", a.Function, map[bool]string{true: "DISTINCT "}[a.Distinct], sqltext.Commas(each.Of(a.Args, q.describe)))
	}
	return Label(q.Scan.Columns[ref.Column].Name)
}

// describeNode puts brackets round an operator that is nested in another.
func (q *Query) describeNode(e *Expr, nested bool) string {
	args := each.Of(e.Args, func(arg *Expr) string { return q.describeNode(arg, true) })
	text := strings.Join(args, " "+string(e.Op)+" ")
	switch e.Op {
	case ColumnRef:
		return q.describeRef(e.Ref, nested)
	case Constant:
		return e.Value.describe(e.Type)
	case Cast:
		return args[0] + "::" + e.Type.String()
	case TryCast:
		return fmt.Sprintf("TRY_CAST(%s AS %s)", args[0], e.Type)
	case Call:
		if unicode.IsLetter(rune(e.Name[0])) || len(args) != 2 {
			return fmt.Sprintf("%s(%s)", e.Name, sqltext.Commas(args))
		}
		text = strings.Join(args, " "+cmp.Or(map[string]string{"~~": "LIKE", "!~~": "NOT LIKE"}[e.Name], e.Name)+" ")
	case Shift:
		text = args[0]
		for i, unit := range []string{"months", "days", "microseconds"} {
			if !e.Args[1+i].zero() {
				text += fmt.Sprintf(" + INTERVAL %s %s", args[1+i], unit)
			}
		}
	case Over:
		return strings.NewReplacer(`system.main."`, "", `"(`, "(").Replace(e.Fill(args))
	case Case, Coalesce, Try, Bucket, Pile, Sketch, Magnitude:
		return fmt.Sprintf("%s(%s)", e.Op, sqltext.Commas(args))
	case Negate:
		return "-" + args[0]
	case Not:
		text = "NOT " + args[0]
	case IsNull:
		text = args[0] + " IS NULL"
	case In:
		text = fmt.Sprintf("%s IN (%s)", args[0], sqltext.Commas(args[1:]))
	}
	if nested {
		return "(" + text + ")"
	}
	return text
}

func (v Value) describe(t Type) string {
	switch {
	case v.Null:
		return "NULL"
	case t.Kind == Boolean:
		return strconv.FormatBool(v.Int.Sign() != 0)
	case t.Numeric():
		return v.Format(t)
	}
	return sqltext.Text(v.Format(t))
}
