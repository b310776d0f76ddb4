package ducksplit_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/trickle"
)

const (
	factRows      = "SELECT i AS id, (i * 7 % 500)::INTEGER AS k, i % 11 AS v FROM range(20000) r(i)"
	dimensionRows = "SELECT i::INTEGER AS k, 'n' || i % 5 AS name FROM range(400) r(i)"
	starQuery     = "SELECT name, count(*), sum(v) FROM t JOIN d USING (k) WHERE name <> 'n1' GROUP BY name"
)

// star is an engine and an oracle with the tables t and d.
type star struct {
	*oracle
	engine *ducksplit.Engine
	folder string
}

func newStar(t *testing.T, opts ducksplit.Options) star {
	s := star{newOracle(t), open(t, opts, ""), t.TempDir()}
	s.fill("t", factRows)
	s.fill("d", dimensionRows)
	return s
}

func (s star) fill(name, query string) {
	path := s.write(filepath.Join(s.folder, name+".parquet"), query, "ROW_GROUP_SIZE 2048")
	s.viewAs(name, path)
	must(s.t, s.engine.Register(s.t.Context(), name, path))
}

// both runs a statement on the engine and on the oracle.
func (s star) both(sql string) {
	_, _, err := ask(s.engine, sql, ducksplit.QueryOptions{})
	must(s.t, err)
	s.exec(sql)
}

func (s star) check(sql string, opts ducksplit.QueryOptions) ducksplit.Report {
	s.t.Helper()
	got, report, err := ask(s.engine, sql, opts)
	must(s.t, err)
	if difference := (comparison{}).difference(got, s.answer(sql)); difference != "" {
		s.t.Fatalf("%s, with %+v: %s", sql, report.Arms, difference)
	}
	return report
}

func (s star) checkJoined(sql string) {
	s.t.Helper()
	for _, share := range []int64{37, 100, 100} { // the last is resident
		if report := s.check(sql, pinned(share, 100)); len(joinsRun(report)) == 0 {
			s.t.Fatalf("%s: the device has run no join: %+v", sql, report)
		}
	}
}

func TestJoinsOfEveryKindOfTable(t *testing.T) {
	t.Parallel()
	devices(t, func(t *testing.T, device ducksplit.Device) {
		folder := t.TempDir()
		lake, err := trickle.Open(t.Context(), folder, trickle.Options{})
		must(t, err)
		defer lake.Close()
		s := newStar(t, ducksplit.Options{Device: device, Lake: ducksplit.LakeOptions{Folder: folder}})
		for name, rows := range map[string]string{"t": factRows, "d": "SELECT k AS id, * FROM (" + dimensionRows + ")"} {
			for _, state := range []string{rows, "FROM (" + rows + ") WHERE id % 13 <> 5"} { // which deletes some
				s.exec(fmt.Sprintf("CREATE OR REPLACE TABLE lake_%s AS %s", name, state))
				_, err := lake.Run(t.Context(), trickle.RunOptions{}, func(run *trickle.Run) error {
					_, err := run.Merge(t.Context(), "lake_"+name, trickle.SQL(state), trickle.WriteOptions{Key: []string{"id"}, RowGroupRows: 2048})
					return err
				})
				must(t, err)
			}
			for _, format := range []string{"csv", "json"} {
				path := filepath.Join(s.folder, name+"."+format)
				s.exec(fmt.Sprintf("COPY (%s) TO '%s'; CREATE VIEW %s_%s AS FROM '%[2]s'", rows, path, format, name))
				must(t, s.engine.Register(t.Context(), format+"_"+name, path))
			}
			result, err := s.engine.Query(t.Context(), rows, ducksplit.QueryOptions{})
			must(t, err)
			var batches []arrow.RecordBatch
			for result.Next() {
				batches = append(batches, result.RecordBatch())
				result.RecordBatch().Retain()
			}
			must(t, s.engine.RegisterArrow(t.Context(), "arrow_"+name, result.Schema(), batches...))
			result.Release()
			s.exec(fmt.Sprintf("CREATE VIEW arrow_%s AS %s", name, rows))
		}
		s.both("CREATE TEMP TABLE own_d AS " + dimensionRows)
		for _, pair := range [][2]string{{"lake_t", "lake_d"}, {"csv_t", "json_d"}, {"arrow_t", "arrow_d"}, {"json_t", "lake_d"}, {"t", "own_d"}} {
			s.checkJoined(strings.Replace(starQuery, "t JOIN d", pair[0]+" JOIN "+pair[1], 1))
		}
	})
}

func TestBothArmsSeeOneVolatileBuildSide(t *testing.T) {
	t.Parallel()
	s := newStar(t, ducksplit.Options{Device: ducksplit.CPU})
	// Each key has 40 rows, spread over both arms, so a key that only one of them had would have fewer.
	const sql = "SELECT k, count(*) FROM t JOIN (SELECT k FROM d WHERE random() < 0.5) USING (k) GROUP BY k"
	sizes := map[int]bool{}
	for range 8 {
		got, report, err := ask(s.engine, sql, pinned(1, 2))
		must(t, err)
		if sizes[len(got.rows)] = true; len(joinsRun(report)) == 0 || slices.ContainsFunc(got.rows, func(row []string) bool { return row[1] != "40" }) {
			t.Fatalf("the arms %+v give %v", report.Arms, got.rows)
		}
	}
	if len(sizes) == 1 {
		t.Errorf("every run has the same keys, so the build side has been kept")
	}
}

func TestBuildSidesAreKeptWhileTheirTablesAreUnchanged(t *testing.T) {
	t.Parallel()
	s := newStar(t, ducksplit.Options{Device: ducksplit.CPU})
	check := func(opts ducksplit.QueryOptions, wantKept bool) {
		t.Helper()
		report := s.check(starQuery, opts)
		if kept := strings.Contains(report.Parts[0].Reason, "has been kept"); kept != wantKept || !report.Parts[1].Split {
			t.Fatalf("want kept = %t: %+v", wantKept, report.Parts)
		}
	}
	opts := pinned(1, 2)
	check(opts, false)
	check(opts, true)
	s.write(filepath.Join(s.folder, "d.parquet"), "SELECT k + 1 AS k, name FROM ("+dimensionRows+") WHERE k > 9")
	check(opts, false)
	check(opts, true)
	opts.Rebuild = true
	check(opts, false)
}

func TestABuildSideThatDoesNotFitGoesToDuckDB(t *testing.T) {
	t.Parallel()
	s := newStar(t, ducksplit.Options{Device: ducksplit.CPU, Memory: 200 << 20})
	s.fill("t", "SELECT i AS k FROM range(2100000) r(i)")
	s.fill("d", "SELECT i AS k, i AS a, -i AS b, 2 * i AS c FROM range(2000000) r(i)")
	report := s.check("SELECT sum(a % 3 + b % 5 + c % 7 + t.k) FROM t LEFT JOIN d USING (k)", ducksplit.QueryOptions{Strict: true})
	if report.Split || !strings.Contains(report.Reason, "build side does not fit") {
		t.Errorf("%+v", report)
	}
}

// Joined to each other first, the two build sides would have 200 million rows.
func TestTheHostArmJoinsInThePlannedOrder(t *testing.T) {
	t.Parallel()
	s := newStar(t, ducksplit.Options{Device: ducksplit.CPU, Memory: 300 << 20})
	s.fill("t", "SELECT i % 19997 AS buyer, i % 19993 AS seller FROM range(300000) r(i)")
	s.fill("d", "SELECT i AS k, i % 2 AS side FROM range(20000) r(i)")
	s.both("SET max_temp_directory_size = '1MB'")
	const sql = "SELECT count(*) FROM t, d a, d b WHERE buyer = a.k AND seller = b.k AND a.side = b.side"
	if report := s.check(sql, pinned(0, 1)); len(report.Parts) == 0 {
		t.Errorf("%+v", report)
	}
}

func TestABuildSidesKeysPruneRowGroups(t *testing.T) {
	t.Parallel()
	s := newStar(t, ducksplit.Options{Device: ducksplit.CPU})
	s.fill("d", "FROM (VALUES (10), (19000)) v(id)")
	report := s.check("SELECT sum(v) FROM t JOIN d USING (id)", pinned(1, 1))
	if groups := report.Parts[1].RowGroups; groups != (ducksplit.RowGroups{Total: 10, Read: 2}) {
		t.Errorf("the row groups are %+v", groups)
	}
}

func TestATransientQueryWithStepsLeavesNoColumns(t *testing.T) {
	t.Parallel()
	s := newStar(t, ducksplit.Options{Device: ducksplit.CPU})
	opts := pinned(1, 1)
	opts.Transient = true
	for range 2 {
		parts := s.check("SELECT count(*) FROM t WHERE v > (SELECT avg(v) FROM t)", opts).Parts
		if first, second := parts[0].Device.ResidentRows, parts[1].Device.ResidentRows; first != 0 || second != 20000 {
			t.Errorf("the steps have found %d and %d rows on the device", first, second)
		}
	}
}

func TestExplainShowsJoinsInTheirOrder(t *testing.T) {
	t.Parallel()
	s := newStar(t, ducksplit.Options{Device: ducksplit.CPU})
	s.fill("few", "SELECT i::BIGINT * 1000000007 AS v FROM range(2) r(i)")
	x, err := s.engine.Explain(t.Context(), "SELECT max(name) FROM t LEFT JOIN d USING (k) SEMI JOIN few USING (v)", ducksplit.QueryOptions{Strict: true})
	must(t, err)
	last := x.Parts[len(x.Parts)-1]
	want := regexp.MustCompile(`^SEMI JOIN step1 ON v = v: about 2 rows in a hash table\nLEFT JOIN step2 ON k = k: about 400 rows in a bitmap with ranks$`)
	if !x.Splittable || last.Step != "step3" || !want.MatchString(strings.Join(last.Joins, "\n")) {
		t.Errorf("%s has the joins %q", last.Step, last.Joins)
	}
}

func TestJoinsArePlannedToSpareWork(t *testing.T) {
	t.Parallel()
	s := newStar(t, ducksplit.Options{Device: ducksplit.CPU})
	for _, c := range []struct{ what, sql, steps string }{
		{
			"the large side of a left join is grouped first", "SELECT name, count(id) FROM d LEFT JOIN t USING (k) GROUP BY name",
			`^SELECT count\(id\), k FROM t GROUP BY k\n.* FROM d LEFT JOIN step1 `,
		},
		{
			"a correlated subquery is computed only for the keys that are needed",
			"SELECT count(*) FROM d WHERE k = 7 + k // 400 AND k < (SELECT avg(id) FROM t WHERE t.k = d.k)", `FROM t SEMI JOIN step1 .* GROUP BY k`,
		},
		{
			"a table that one join leaves few rows of is scanned for the others too",
			"SELECT c.name, count(*) FROM t JOIN d a USING (k) JOIN d b ON v::INTEGER = b.k JOIN d c ON (id % 400)::INTEGER = c.k WHERE a.k < 20 GROUP BY 1", `\n[^\n]* FROM t [^\n]*$`,
		},
		{"equal build sides are computed once", "SELECT count(*) FROM t JOIN d a USING (k) JOIN d b ON v::INTEGER = b.k", `^[^\n]*\n.* JOIN step1 .* JOIN step1 `},
	} {
		var steps []string
		for _, part := range s.check(c.sql, ducksplit.QueryOptions{Share: ducksplit.Share(0)}).Parts {
			steps = append(steps, part.SQL)
		}
		if got := strings.Join(steps, "\n"); !regexp.MustCompile(c.steps).MatchString(got) {
			t.Errorf("want that %s:\n%s", c.what, got)
		}
	}
}

func TestABuildSidesValuesPruneRowGroups(t *testing.T) {
	t.Parallel()
	s := newStar(t, ducksplit.Options{Device: ducksplit.CPU})
	for sql, read := range map[string]int{
		"SELECT sum(v) FROM t WHERE id >= (SELECT 18000 + max(k) + 32 FROM d)":                        2, // the last row of the ninth
		"SELECT sum(v) FROM t WHERE id < (SELECT max(k) FROM d) OR id = 19999":                        2,
		"SELECT sum(v) FROM t JOIN d ON t.k = d.k AND id < 6 * d.k":                                   2,
		"SELECT sum(v) FROM t WHERE id > coalesce((SELECT max(k) + 30000 FROM d WHERE k % 2 = 2), 0)": 10,
		"SELECT sum(v) FROM t LEFT JOIN d ON t.k = d.k AND id < d.k":                                  10,
	} {
		parts := s.check(sql, pinned(1, 1)).Parts
		if groups := parts[len(parts)-1].RowGroups; groups.Read != read {
			t.Errorf("%s: the row groups are %+v, want %d read", sql, groups, read)
		}
	}
}
