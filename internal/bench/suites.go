package bench

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/tpch"
)

// QuerySuites names the suites of one table in which every case can be split, in the order in which they run.
func QuerySuites() []string { return []string{"tpch", "groupby", "topk"} }

// These suites run statements as a user would, whether or not they can be split.
const (
	// weblogSuite has everyday queries of a table with much text.
	weblogSuite = "weblog"
	// analystSuite has those of an analyst: windows, quantiles, time zones, nested values and more.
	analystSuite = "analyst"
	// oddSuite has unusual statements, layouts and distributions.
	oddSuite = "odd"
)

// addedSeconds goes on both times of a ratio in those suites, as in ClickBench, so that a difference that no
// user would notice does not weigh on a mean.
const addedSeconds = 0.010

// The cases of these suites are Pairs, which have no arms and are in no summary.
const (
	// lakeSuite times writes to tables, and scans of them.
	lakeSuite = "lake"
	// clusterSuite measures how clustered files prune, and what they cost.
	clusterSuite = "cluster"
)

// Suites names all the suites, in the order in which they run.
func Suites() []string {
	return append(QuerySuites(), joinsSuite, starSuite, weblogSuite, analystSuite, oddSuite, lakeSuite, clusterSuite)
}

// The standard sizes.
const (
	tpchScale    = 10
	standardRows = 10_000_000
	// leastRows is the size below which the weblog and odd suites' tables do not shrink.
	leastRows = 1000
)

// Statements returns the SQL of a suite's cases on its first variant, and writes their table at a
// scale to path. It returns the table's name too.
func Statements(ctx context.Context, name string, scale float64, path string) (table string, sql []string, err error) {
	w := suite(name, scale)[0]
	sql = each.Of(w.cases, func(c query) string { return c.sql })
	return w.tables[0].name, sql, w.tables[0].write(ctx, path)
}

// workload is some tables and the cases that read them.
type workload struct {
	suite  string
	tables []table
	cases  []query
	// only, if not empty, is the one mode in which the cases mean something.
	only Mode
	// script, if not nil, runs each case.
	script script
	// lookUp, if not nil, gives each case its SQL.
	lookUp func(ctx context.Context, name string) (string, error)
}

// asUser reports whether the workload is of the weblog, analyst or odd suite.
func (w workload) asUser() bool {
	return w.suite == weblogSuite || w.suite == analystSuite || w.suite == oddSuite
}

// modes returns those of the chosen modes that the workload runs in.
func (w workload) modes(chosen []Mode) []Mode {
	return slices.DeleteFunc(slices.Clone(chosen), func(mode Mode) bool { return w.only != "" && mode != w.only })
}

// query is a case's statement. Its name starts with its suite's.
type query struct{ name, sql string }

// namedQueries numbers the statements of a script. Each has a line, after a comment with its name.
func namedQueries(suite, script string) (cases []query) {
	for i, found := range regexp.MustCompile(`(?m)^-- (\S+)\n(.+)`).FindAllStringSubmatch(script, -1) {
		cases = append(cases, query{fmt.Sprintf("%s/%02d-%s", suite, i+1, found[1]), found[2]})
	}
	return cases
}

// suite returns the workloads of a suite, which has none if its cases are Pairs.
func suite(name string, scale float64) []workload {
	rows := max(1, int64(math.Round(scale*standardRows)))
	switch name {
	case "groupby":
		return groupByWorkloads(rows)
	case "topk":
		return topKWorkloads(rows)
	case "tpch":
		return []workload{tpchWorkload(scale * tpchScale)}
	case joinsSuite:
		return []workload{joinsWorkload(scale * joinsScale)}
	case starSuite:
		return []workload{starWorkload(Options{Scale: scale})}
	case weblogSuite:
		return []workload{weblogWorkload(Options{Scale: scale})}
	case analystSuite:
		return []workload{analystWorkload(Options{Scale: scale})}
	case oddSuite:
		return oddWorkloads(Options{Scale: scale})
	}
	return nil
}

// tpchWorkload has the nearest scale factor that dbgen can make.
func tpchWorkload(factor float64) workload {
	factor = tpch.NearestScale(factor)
	lineitem := table{
		name: "lineitem",
		file: fmt.Sprintf("lineitem-sf%g.parquet", factor),
		write: func(ctx context.Context, path string) error {
			return withEngine(ctx, func(engine *ducksplit.Engine) error {
				return tpch.Generate(ctx, engine, factor, map[string]string{"lineitem": path})
			})
		},
		// The other nine would only cost DuckDB's in-memory table several gigabytes.
		columns: "l_quantity, l_extendedprice, l_discount, l_tax, l_returnflag, l_linestatus, l_shipdate",
	}
	return workload{suite: "tpch", tables: []table{lineitem}, cases: []query{{"tpch/q1", tpch.Q1}, {"tpch/q6", tpch.Q6}}}
}

// uniform returns SQL for a number in [0, 1) that depends on nothing but row i and the stream,
// which is below 32.
func uniform(stream int) string { return uniformOf("i", stream) }

// hashOf returns SQL for 64 bits that depend on nothing but an integer expression and the stream, which is below 32.
func hashOf(of string, stream int) string { return fmt.Sprintf("hash((%s) * 32 + %d)", of, stream) }

// uniformOf is uniform for any integer expression.
func uniformOf(of string, stream int) string {
	return fmt.Sprintf("((%s >> 11) / 9007199254740992)", hashOf(of, stream))
}

// below returns SQL for a BIGINT in [0, end), with all equally likely.
func below(of string, stream int, end int64) string {
	return fmt.Sprintf("(%s %% %d)::BIGINT", hashOf(of, stream), end)
}

// zipf returns SQL for a BIGINT in [1, end), in which k comes about 1/k as often as 1.
func zipf(of string, stream int, end int64) string {
	return fmt.Sprintf("floor(pow(%d, %s))::BIGINT", end, uniformOf(of, stream))
}

// groupByWorkloads has the table and questions of H2O's db-benchmark, with K = 100, and a
// distinct count.
func groupByWorkloads(rows int64) []workload {
	questions := []query{
		{"q1", "SELECT id1, sum(v1) AS v1 FROM x GROUP BY id1"},
		{"q2", "SELECT id1, id2, sum(v1) AS v1 FROM x GROUP BY id1, id2"},
		{"q3", "SELECT id3, sum(v1) AS v1, avg(v3) AS v3 FROM x GROUP BY id3"},
		{"q4", "SELECT id4, avg(v1) AS v1, avg(v2) AS v2, avg(v3) AS v3 FROM x GROUP BY id4"},
		{"q5", "SELECT id6, sum(v1) AS v1, sum(v2) AS v2, sum(v3) AS v3 FROM x GROUP BY id6"},
		{"q7", "SELECT id3, max(v1) - min(v2) AS range_v1_v2 FROM x GROUP BY id3"},
		{"q9", "SELECT id2, id4, pow(corr(v1, v2), 2) AS r2 FROM x GROUP BY id2, id4"},
		{"q10", "SELECT id1, id2, id3, id4, id5, id6, sum(v3) AS v3, count(*) AS count FROM x GROUP BY id1, id2, id3, id4, id5, id6"},
		{"distinct", "SELECT id4, count(DISTINCT id6) AS kinds FROM x GROUP BY id4"},
	}
	var workloads []workload
	for _, variant := range []string{"uniform", "skewed", "sorted", "nulls"} {
		w := workload{suite: "groupby", tables: []table{generated("x", "groupby-"+variant, groupBySQL(variant, rows))}}
		for _, q := range questions {
			w.cases = append(w.cases, query{"groupby/" + variant + "/" + q.name, q.sql})
		}
		workloads = append(workloads, w)
	}
	return workloads
}

func groupBySQL(variant string, rows int64) string {
	const few = 100
	many := max(1, rows/few)
	integer := func(stream int, most int64) string {
		return fmt.Sprintf("(floor(%s * %d) + 1)::INTEGER", uniform(stream), most)
	}
	key := integer
	if variant == "skewed" { // key k comes about 1/k as often as the first, as under Zipf's law
		key = func(stream int, most int64) string {
			return fmt.Sprintf("floor(pow(%d, %s))::INTEGER", most+1, uniform(stream))
		}
	}
	columns := [][2]string{
		{"id1", "printf('id%03d', " + key(0, few) + ")"},
		{"id2", "printf('id%03d', " + key(1, few) + ")"},
		{"id3", "printf('id%010d', " + key(2, many) + ")"},
		{"id4", key(3, few)},
		{"id5", key(4, few)},
		{"id6", key(5, many)},
		{"v1", integer(6, 5)},
		{"v2", integer(7, 15)},
		{"v3", "round(100 * " + uniform(8) + ", 6)"},
	}
	list := make([]string, len(columns))
	for i, column := range columns {
		name, value := column[0], column[1]
		if variant == "nulls" {
			value = fmt.Sprintf("CASE WHEN %s >= 0.05 THEN %s END", uniform(16+i), value)
		}
		list[i] = value + " AS " + name
	}
	sql := fmt.Sprintf("SELECT %s FROM range(%d) r(i)", sqltext.Commas(list), rows)
	if variant == "sorted" {
		sql += " ORDER BY ALL"
	}
	return sql
}

// topKWorkloads asks for the largest keys. On ascending input every row beats all before it, which
// is the worst case for a running threshold.
func topKWorkloads(rows int64) []workload {
	var workloads []workload
	for _, input := range []string{"random", "ascending"} {
		position := uniform
		if input == "ascending" {
			position = func(stream int) string { return fmt.Sprintf("((i + %s) / %d)", uniform(stream), rows) }
		}
		sql := fmt.Sprintf(`SELECT i AS id, floor(%s * 1e12)::BIGINT AS int_key, %s * 1e6 AS double_key,
			printf('label%%04d', floor(%s * 1000)::INTEGER) AS label, floor(%s * 10000)::INTEGER AS amount
			FROM range(%d) r(i)`, position(0), position(1), uniform(2), uniform(3), rows)
		w := workload{suite: "topk", tables: []table{generated("t", "topk-"+input, sql)}}
		for _, key := range []string{"int", "double"} {
			for _, k := range []int{10, 1000, 100_000} {
				w.cases = append(w.cases, query{
					fmt.Sprintf("topk/%s/%s/k%d", input, key, k),
					fmt.Sprintf("SELECT id, %s_key, label, amount FROM t ORDER BY %[1]s_key DESC LIMIT %d", key, k),
				})
			}
		}
		workloads = append(workloads, w)
	}
	return workloads
}
