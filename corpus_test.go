package ducksplit_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit"
)

// TestRealTables runs totals, groups and top-k over every column of files that other tools wrote.
func TestRealTables(t *testing.T) {
	corpus := os.Getenv("DUCKSPLIT_CORPUS")
	if corpus == "" {
		t.Skip("skipped: DUCKSPLIT_CORPUS is not set")
	}
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join(corpus, "real", "*.parquet"))
	must(t, err)
	if len(paths) == 0 {
		t.Fatalf("no Parquet files in %s/real", corpus)
	}
	for _, path := range append(paths, filepath.Join(corpus, "real", "taxi_parts", "*.parquet")) {
		t.Run(strings.TrimPrefix(path, corpus+"/real/"), func(t *testing.T) {
			t.Parallel()
			o := newOracle(t)
			// A table of its own gives the oracle positions, and true statistics.
			o.exec("CREATE TABLE t AS FROM '" + path + "'")
			rows, err := strconv.ParseInt(o.answer("SELECT count(*) FROM t").rows[0][0], 10, 64)
			must(t, err)
			queries := realQueries(o.answer("FROM t LIMIT 0"))
			devices(t, func(t *testing.T, device ducksplit.Device) {
				engine := open(t, ducksplit.Options{Device: device}, path)
				for _, query := range queries {
					checkRealQuery(t, o, engine, device, query, rows)
				}
			})
		})
	}
}

// realQuery is the parts of a query. One with a limit is a top-k.
type realQuery struct{ outputs, rest, limit string }

func realQueries(table answer) []realQuery {
	var totals, sums, texts, others []string
	for i, name := range table.names {
		name = `"` + name + `"`
		totals = append(totals, fmt.Sprintf("count(%s), min(%[1]s), max(%[1]s)", name))
		switch table.types[i] {
		case "VARCHAR":
			texts = append(texts, name)
		case "DATE":
			others = append(others, name)
		default:
			others = append(others, name)
			sums = append(sums, fmt.Sprintf("sum(%s), avg(%[1]s)", name))
		}
	}
	last := func(names []string) string { return names[len(names)-1] }
	groups := func(keys ...string) realQuery {
		list := strings.Join(keys, ", ")
		return realQuery{outputs: fmt.Sprintf("%s, count(*), first(%s), %s", list, last(texts), strings.Join(sums[:3], ", ")), rest: "GROUP BY " + list + " ORDER BY " + list}
	}
	return []realQuery{
		{outputs: strings.Join(slices.Concat(totals, sums), ", ")},
		groups(texts[0]),
		groups(texts[1], last(others), last(texts)),
		{outputs: "*", rest: "ORDER BY " + last(others) + " DESC", limit: "25"},
		{outputs: texts[0] + ", " + others[0], rest: "WHERE " + others[0] + " > 0 ORDER BY " + texts[1] + " NULLS FIRST", limit: "600"},
	}
}

func checkRealQuery(t *testing.T, o *oracle, engine *ducksplit.Engine, device ducksplit.Device, q realQuery, rows int64) {
	query := "SELECT " + q.outputs + " FROM t " + q.rest
	asked := query
	if q.limit != "" {
		query, asked = query+" LIMIT "+q.limit, query+", rowid LIMIT "+q.limit
	}
	want := o.answer(asked)
	// A sum may be off by rows × 2^-52 of the sum of magnitudes, and a mean by as much of their mean.
	magnitudes := o.answer(strings.NewReplacer(`sum("`, `sum(@"`, `avg("`, `avg(@"`).Replace(asked))
	bounds := map[*string][]string{}
	for i := range want.rows {
		bounds[&want.rows[i][0]] = magnitudes.rows[i]
	}
	how := comparison{ordered: true, slack: func(row []string, column int) float64 {
		if name := want.names[column]; !strings.HasPrefix(name, "sum(") && !strings.HasPrefix(name, "avg(") {
			return 0
		}
		magnitude, _ := strconv.ParseFloat(bounds[&row[0]][column], 64)
		return float64(rows) * 0x1p-52 * magnitude
	}}
	for _, boundary := range []int64{0, rows * 37 / 100, rows, rows} {
		got, report, err := ask(engine, query, pinned(boundary, rows))
		if err != nil {
			t.Fatalf("%s\nboundary %d: %v", query, boundary, err)
		}
		checkArms(t, report, device, boundary, rows)
		if difference := how.difference(got, want); difference != "" {
			t.Errorf("%.200s\nboundary %d: %s", query, boundary, difference)
		}
	}
}
