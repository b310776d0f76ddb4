package host

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/plansql"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/mergerule"
	"github.com/ducksplit/ducksplit/split"
)

// Partial computes the query's partial for a range of the table's rows, which is not empty.
func (arm *Arm) Partial(ctx context.Context, q *plan.Query, files []source.File, rows split.Range) (*duck.Rows, error) {
	cacheFooters, end := arm.footers.use(files, rows)
	defer end()
	return arm.filtered(ctx, q, files, rows, func(from string) (partial *duck.Rows, err error) {
		err = arm.WithScanWorker(ctx, cacheFooters, func(c *duck.Conn) error {
			partial, err = query(ctx, c, partialSQL(q, from), mostPartialRows(q, rows.Rows))
			return err
		})
		return partial, err
	})
}

// mostPartialRows bounds the size of the partial of some rows.
func mostPartialRows(q *plan.Query, rows int64) int64 {
	rows = mostJoinedRows(q, rows)
	if topK, ok := q.Sink.(*plan.TopK); ok {
		return min(rows, topK.K)
	}
	if q.Groups() != nil && len(q.Partial().Keys) == 0 {
		return 1
	}
	return rows
}

// query runs a statement that gives at most so many rows. If they may be many, they may spill.
func query(ctx context.Context, c *duck.Conn, sql string, most int64) (*duck.Rows, error) {
	if most <= duck.FewRows {
		return c.Query(ctx, sql)
	}
	return c.QueryLarge(ctx, sql, nil)
}

// filtered runs a statement over those rows of a range that pass the query's WHERE clause. DuckDB
// evaluates conjuncts in an order of its choosing, so an error in one may come from a row that
// another rejects, or that is deleted. In that rare case the statement runs again, more slowly, with
// every conjunct tried before any may fail.
func (arm *Arm) filtered(ctx context.Context, q *plan.Query, files []source.File, rows split.Range, run func(from string) (*duck.Rows, error)) (*duck.Rows, error) {
	from, end, err := arm.scan(ctx, q, files, rows)
	if err != nil {
		return nil, err
	}
	defer end()
	from, endJoins, err := arm.joined(q, from)
	if err != nil {
		return nil, err
	}
	defer endJoins()
	undeleted, endAsking, err := arm.undeleted(files, rows, positionOf(q))
	if err != nil {
		return nil, err
	}
	defer endAsking()
	conjuncts := each.Of(q.Filter, plansql.Expr)
	all := slices.Concat(undeleted, conjuncts)
	if len(all) == 0 {
		return run(from)
	}
	result, err := run(from + " WHERE " + strings.Join(all, " AND "))
	if len(all) < 2 || !errors.Is(err, duck.ErrValue) {
		return result, err
	}
	attempts := each.Of(conjuncts, func(sql string) string {
		return fmt.Sprintf("coalesce(TRY(CASE WHEN %s THEN true ELSE false END), true)", sql)
	})
	return run(fmt.Sprintf("%s WHERE CASE WHEN %s THEN %s ELSE false END",
		from, strings.Join(append(undeleted, attempts...), " AND "), strings.Join(conjuncts, " AND ")))
}

func positionOf(q *plan.Query) string { return sqltext.InputName(q.Scan.Position()) }

func partialSQL(q *plan.Query, from string) string {
	limit := ""
	switch sink := q.Sink.(type) {
	case *plan.Groups:
		sql := groupsSQL(sink.Partial(), from, positionOf(q))
		if leaders, limited := q.Leaders(); limited && sink.Unmerged {
			order := each.Of(leaders.Order, func(key plan.SortKey) plan.SortKey {
				key.Expr = overMerged(key.Expr, nil)
				return key
			})
			sql = fmt.Sprintf("SELECT * FROM (%s) %s%s LIMIT %d", sql, sqltext.Input, plansql.OrderBy(order), leaders.Count)
		}
		return sql
	case *plan.TopK:
		limit = fmt.Sprint(" LIMIT ", sink.K)
	}
	return "SELECT * FROM " + from + plansql.OrderBy(q.Sink.OrderBy(), positionOf(q)) + limit
}

func keySQL(key *plan.Expr) string { return plansql.Cast(plansql.Expr(key), key.Type) }

func groupsSQL(partial plan.Partial, from, position string) string {
	if partial.Unmerged {
		return groupedSQL(nil, each.Of(partial.Keys, keySQL), from)
	}
	values, positions := absorbSQL(partial.States, position)
	return groupedSQL(each.Of(partial.Keys, keySQL), append(values, positions...), from)
}

// wholeSQL computes a row for each group of the whole table, and returns the aggregates over a scan
// of those. What needs no state of ours to be repeatable is left to DuckDB's own aggregate, which
// is the faster.
func wholeSQL(groups *plan.Groups, from, position string) (sql string, aggregates []*plan.Expr) {
	if groups.Unmerged {
		return groupsSQL(groups.Partial(), from, position), nil
	}
	faster := mergerule.NewSet(mergerule.Variance, mergerule.StdDev, mergerule.Covariance, mergerule.Correlation,
		mergerule.CountDistinct, mergerule.SumDistinct)
	own := func(a plan.Aggregate) bool { return faster.Has(a.Kind()) || !a.Carried() || a.Keys != nil }
	carried := plan.Groups{Keys: groups.Keys, Aggregates: slices.DeleteFunc(slices.Clone(groups.Aggregates), own)}
	partial := carried.Partial()
	columns, _ := absorbSQL(partial.States, position)
	aggregates = aggregatesOf(partial)
	keyName := func(i int) string { return fmt.Sprint("key", i) }
	for i, a := range groups.Aggregates {
		if !own(a) {
			continue
		}
		aggregates = slices.Insert(aggregates, i, plan.FromScan.Ref(len(groups.Keys)+len(columns), a.Type))
		if a.Keys != nil {
			columns = append(columns, groupingSQL(a.Keys, keyName))
		} else {
			columns = append(columns, plansql.Cast(a.SQL(plansql.Expr), a.Type))
		}
	}
	keys := each.Of(groups.Keys, keySQL)
	if groups.Sets != nil { // where DuckDB would take keys that are written alike for one
		items := []string{"*"}
		for i, key := range keys {
			items, keys[i] = append(items, key+" AS "+keyName(i)), keyName(i)
		}
		from = fmt.Sprintf("(SELECT %s FROM %s) %s", sqltext.Commas(items), from, sqltext.Input)
	}
	return setsSQL(keys, groups.Sets, columns, from), aggregates
}

func groupedSQL(keys, aggregates []string, from string) string {
	sql := "SELECT " + sqltext.SelectList(slices.Concat(keys, aggregates)) + " FROM " + from
	if len(keys) == 0 {
		return sql
	}
	return sql + " GROUP BY " + sqltext.Commas(sqltext.Numbered(len(keys), func(i int) string { return strconv.Itoa(i + 1) }))
}

// Digest covers all that a plan's partials and its result depend on.
func Digest(q *plan.Query) string {
	names := each.Of(q.Outputs, func(output plan.Output) string { return output.Name })
	text := fmt.Appendf(nil, "%q %q %q %q %q", q.Scan.Columns, names, plansql.Where(q.Filter), partialSQL(q, ""), resultSQL(q, "", aggregatesOf(q.Partial())))
	if sets := q.Partial().Sets; sets != nil {
		text = fmt.Append(text, sets, q.Partial().Distincts)
	}
	for i, join := range q.Joins {
		text = fmt.Appendf(text, " %q", joinSQL(i, join, ""))
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// undeleted returns the conditions that leave out the deleted rows of a range, of which there is at
// most one, and the function to call once no statement has them.
func (arm *Arm) undeleted(files []source.File, rows split.Range, position string) (conditions []string, end func(), err error) {
	if !slices.ContainsFunc(files, func(f source.File) bool {
		return f.Deleted != nil && f.First < rows.End() && rows.First < f.First+f.Rows
	}) {
		return nil, func() {}, nil
	}
	scratch, err := arm.asking()
	if err != nil {
		return nil, nil, err
	}
	scope := scratch.NewScope()
	return []string{scope.Ask(func(_, positions []int64, kept []bool) {
		file := &files[0]
		for i, position := range positions {
			if position < file.First || position >= file.First+file.Rows {
				file = &files[sort.Search(len(files), func(i int) bool { return files[i].First+files[i].Rows > position })]
			}
			row := uint64(position - file.First)
			kept[i] = row/64 >= uint64(len(file.Deleted)) || file.Deleted[row/64]>>(row%64)&1 == 0
		}
	}, "0", position)}, scope.Close, nil
}
