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

func corpusFolder(t *testing.T) string {
	corpus := os.Getenv("DUCKSPLIT_CORPUS")
	if corpus == "" {
		t.Skip("skipped: DUCKSPLIT_CORPUS is not set")
	}
	return corpus
}

// TestRealTables runs totals, groups and top-k over every column of files that other tools wrote.
func TestRealTables(t *testing.T) {
	corpus := corpusFolder(t)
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

// TestParquetTesting runs totals, groups and top-k over each flat column of the Parquet project's
// own files, with the boundary between the arms in the middle.
func TestParquetTesting(t *testing.T) {
	corpus := corpusFolder(t)
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join(corpus, "parquet-testing", "*.parquet"))
	must(t, err)
	devices(t, func(t *testing.T, device ducksplit.Device) {
		// Each kernel costs the simulator much more, so it takes a sample of the columns.
		every := map[ducksplit.Device]int{ducksplit.CPU: 1, ducksplit.CUDA: 61}[device]
		o, engine := newOracle(t), open(t, ducksplit.Options{Device: device}, "")
		var columns, asked, split int
		for _, path := range paths {
			if _, err := o.try("FROM '" + path + "' LIMIT 0"); err != nil {
				t.Logf("DuckDB cannot open %s: %.100s", filepath.Base(path), err)
				continue
			}
			must(t, engine.Register(t.Context(), "t", path))
			table := o.answer("FROM '" + path + "' LIMIT 0")
			for i, name := range table.names {
				if columns++; columns%every != 0 || strings.HasSuffix(table.types[i], "]") || strings.Contains(table.types[i], "(") && !strings.HasPrefix(table.types[i], "DECIMAL") {
					continue
				}
				for _, didSplit := range checkColumn(t, o, engine, path, `"`+strings.ReplaceAll(name, `"`, `""`)+`"`, table.types[i]) {
					if asked++; didSplit {
						split++
					}
				}
			}
		}
		if t.Logf("%d of %d queries split, over %d files", split, asked, len(paths)); asked == 0 || split*10 < asked*9 {
			t.Error("fewer than 90% of the queries split")
		}
	})
}

// checkColumn compares the queries of a column, if DuckDB reads it, and says which of them split.
func checkColumn(t *testing.T, o *oracle, engine *ducksplit.Engine, path, column, sqlType string) (split []bool) {
	// In a table of its own, the column has true statistics.
	if _, err := o.db.Exec(fmt.Sprintf("CREATE OR REPLACE TABLE t AS SELECT %s FROM '%s'", column, path)); err != nil {
		t.Logf("DuckDB cannot read %s of %s: %.100s", column, filepath.Base(path), err)
		return nil
	}
	rows, err := strconv.ParseInt(o.answer("SELECT count(*) FROM t").rows[0][0], 10, 64)
	must(t, err)
	totals, slack := "count(%[1]s), min(%[1]s), max(%[1]s)", 0.0
	floating := sqlType == "FLOAT" || sqlType == "DOUBLE"
	if floating || strings.Contains(sqlType, "INT") && sqlType != "INTERVAL" || strings.HasPrefix(sqlType, "DECIMAL") {
		totals += ", sum(%[1]s)"
	}
	if floating {
		slack, _ = strconv.ParseFloat(o.answer(fmt.Sprintf("SELECT count(*) * pow(2, -52) * sum(abs(%s)) FROM t WHERE isfinite(%[1]s)", column)).rows[0][0], 64)
	}
	// With no slack the two zeros are still one, as they are to min, GROUP BY and ORDER BY.
	how := comparison{ordered: true, slack: func(_ []string, column int) float64 { return map[int]float64{3: slack}[column] }}
	for _, format := range []string{
		"SELECT " + totals + " FROM t",
		"SELECT %[1]s, count(*) FROM t GROUP BY 1 ORDER BY 1",
		"SELECT %[1]s FROM t ORDER BY 1 DESC LIMIT 5",
	} {
		query := fmt.Sprintf(format, column)
		opts := pinned((rows+1)/2, rows)
		opts.Strict = false
		got, report, err := ask(engine, query, opts)
		if err != nil {
			t.Errorf("%s: %s: %v", filepath.Base(path), query, err)
		} else if difference := how.difference(got, o.answer(query)); difference != "" {
			t.Errorf("%s: %s: %s", filepath.Base(path), query, difference)
		} else if !report.Split {
			t.Logf("%s: %s: %s", filepath.Base(path), query, report.Reason)
		}
		split = append(split, report.Split)
	}
	return split
}
