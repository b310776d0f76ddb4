package host

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/plansql"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Joining returns the arm for one run of a query with joins. It asks for a join's build side only once a statement
// needs that, from any goroutine. The rows stay the caller's.
func (arm Arm) Joining(builds func(join int) (*duck.Rows, error)) *Arm {
	arm.builds = builds
	return &arm
}

// Over runs a query that groups the rows of any relation. That has the scan's columns under the given names. The statement
// is for run to execute, since the relation may mean something only in its session.
func (arm *Arm) Over(q *plan.Query, relation string, names []string, run func(sql string) (*duck.Rows, error)) (*duck.Rows, error) {
	position := "CAST(0 AS BIGINT)"
	if slices.ContainsFunc(q.Groups().Aggregates, plan.Aggregate.ChoosesRow) {
		position = "row_number() OVER ()"
	}
	columns := append(each.Of(names, func(name string) string {
		return cmp.Or(map[string]string{plan.PositionColumn: "row_number() OVER ()"}[name], sqltext.Name(name))
	}), position)
	from, end, err := arm.joined(q, fmt.Sprintf("(SELECT %s FROM %s) %s", sqltext.SelectList(columns), relation, sqltext.Input))
	if err != nil {
		return nil, err
	}
	defer end()
	sql, aggregates := wholeSQL(q.Groups(), from+plansql.Where(q.Filter), positionOf(q))
	rows, err := run(resultSQL(q, "("+sql+") "+sqltext.Input, aggregates))
	return named(q, rows, err)
}

// OverRows is Over for the results of earlier steps, one after another.
func (arm *Arm) OverRows(ctx context.Context, q *plan.Query, inputs []*duck.Rows, names []string) (*duck.Rows, error) {
	relation, end := arm.ExposeUnion(inputs...)
	defer end()
	return arm.Over(q, relation, names, func(sql string) (*duck.Rows, error) {
		rows, err := arm.result(ctx, q, sql, mostJoinedRows(q, countOf(inputs)))
		return rows, duck.Unquoted(err)
	})
}

// joined adds a query's joins to a FROM clause. The caller calls end once no statement has that.
//
// DuckDB has no statistics of the build sides, and might begin by joining two of them on a column of few values. So a
// union with no rows stands between one join and the next. Filters pass through that, but joins keep their order.
func (arm *Arm) joined(q *plan.Query, from string) (_ string, end func(), err error) {
	builds := make([]*duck.Rows, len(q.Joins))
	for i := range builds {
		if builds[i], err = arm.builds(i); err != nil {
			return "", nil, err
		}
	}
	var ends []func()
	for i, join := range q.Joins {
		if i > 0 {
			from = fmt.Sprintf("(SELECT * FROM %s UNION ALL BY NAME SELECT %s WHERE false) %s", from, sqltext.SelectList([]string{"NULL"}), sqltext.Input)
		}
		relation, end := arm.Expose(false, builds[i])
		from, ends = from+" "+joinSQL(i, join, relation), append(ends, end)
	}
	return from, duck.EndAll(ends), nil
}

// joinSQL joins a relation that has all the build side's columns.
func joinSQL(number int, join plan.Join, relation string) string {
	mark := plansql.MarkName(number)
	items := []string{"true AS " + mark}
	add := func(c plan.BuildColumn) string {
		name := plansql.JoinedName(number, len(items)-1)
		items = append(items, sqltext.ColumnName(c.Index)+" AS "+name)
		return name
	}
	for _, c := range join.Columns {
		add(c)
	}
	terms := each.Of(join.Keys, func(key plan.JoinKey) string {
		comparison := map[bool]string{false: "=", true: "IS NOT DISTINCT FROM"}[key.NullsMatch]
		return fmt.Sprintf("(%s %s %s)", plansql.Expr(key.Probe), comparison, add(key.Build))
	})
	on := cmp.Or(strings.Join(append(terms, each.Of(join.Condition, plansql.Expr)...), " AND "), "true")
	build := sqltext.Commas(items) + " FROM " + relation
	switch {
	case join.Kind != plan.Mark:
		return fmt.Sprintf("%s JOIN (SELECT %s) ON %s", strings.ToUpper(string(join.Kind)), build, on)
	case len(join.Condition) == 0:
		return fmt.Sprintf("LEFT JOIN (SELECT DISTINCT %s) ON %s", build, on)
	}
	return fmt.Sprintf("CROSS JOIN LATERAL (SELECT nullif(EXISTS (FROM (SELECT %s) WHERE %s), false) AS %s)", build, on, mark)
}

// mostJoinedRows bounds what a query's joins make of some rows.
func mostJoinedRows(q *plan.Query, rows int64) int64 {
	if slices.ContainsFunc(q.Joins, func(j plan.Join) bool { return j.Kind.Pairs() }) {
		return math.MaxInt64
	}
	return rows
}
