package ducksplit_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/source"
)

const sampleRows = 10_000

// sample writes five row groups.
func sample(t *testing.T, o *oracle) string {
	return o.write(filepath.Join(t.TempDir(), "sample.parquet"), fmt.Sprintf(
		"SELECT i, i %% 7 AS k, 'tag ' || i %% 5 AS tag, hash(i) AS h FROM range(%d) r(i)", sampleRows), "ROW_GROUP_SIZE 2048")
}

// expect runs a query, and compares its rows, written as "a, b; c, d".
func expect(t *testing.T, engine asker, query string, opts ducksplit.QueryOptions, want string) ducksplit.Report {
	t.Helper()
	got, report, err := ask(engine, query, opts)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	rows := make([]string, len(got.rows))
	for i, row := range got.rows {
		rows[i] = strings.Join(row, ", ")
	}
	if text := strings.Join(rows, "; "); text != want {
		t.Fatalf("%s: %s, want %s", query, text, want)
	}
	return report
}

// patchFooter replaces bytes wherever they stand in a file's footer.
func patchFooter(t *testing.T, path string, from, to []byte) {
	data, err := os.ReadFile(path)
	must(t, err)
	footer := data[len(data)-8-int(binary.LittleEndian.Uint32(data[len(data)-8:])):]
	if !bytes.Contains(footer, from) {
		t.Fatalf("the footer has no % x", from)
	}
	copy(footer, bytes.ReplaceAll(footer, from, to))
	must(t, os.WriteFile(path, data, 0o600))
}

func word(n uint64) []byte { return binary.LittleEndian.AppendUint64(nil, n) }

func TestNaNBeyondTheFootersMaximum(t *testing.T) {
	path := newOracle(t).write(filepath.Join(t.TempDir(), "nan.parquet"), "FROM (VALUES (4e0), (1.25e0)) v(x)", "COMPRESSION uncompressed")
	patchFooter(t, path, []byte{0x11, 0x11, 0x16, 0}, []byte{0x11, 0x11, 0x76, 0}) // most writers have no count of NaNs
	patchFooter(t, path, word(math.Float64bits(1.25)), word(math.Float64bits(4)))
	data, err := os.ReadFile(path)
	must(t, err)
	four := word(math.Float64bits(4))
	data = bytes.Replace(data, slices.Concat(four, word(math.Float64bits(1.25))), slices.Concat(four, word(math.Float64bits(math.NaN()))), 1)
	must(t, os.WriteFile(path, data, 0o600))
	if stock := newOracle(t).answer("SELECT count(*) FROM '" + path + "' WHERE x > 5"); stock.rows[0][0] != "0" {
		t.Fatal("the file does not mislead a stock DuckDB")
	}
	devices(t, func(t *testing.T, device ducksplit.Device) {
		engine := open(t, ducksplit.Options{Device: device}, path)
		for _, from := range []string{"t", "'" + path + "'", "read_parquet('" + path + "') AS n"} {
			for boundary := range int64(3) {
				expect(t, engine, "SELECT count(*) FROM "+from+" WHERE x > 5", pinned(boundary, 2), "1")
			}
			expect(t, engine, "SELECT median(x), (SELECT count(*) FROM "+from+" WHERE x > 5) FROM "+from+" WHERE x > 5", ducksplit.QueryOptions{}, "nan, 1")
		}
	})
}

func TestFalseStatistics(t *testing.T) {
	o := newOracle(t)
	path := o.write(filepath.Join(t.TempDir(), "false.parquet"), "SELECT v::BIGINT AS v FROM (VALUES (123456789), (1), (2), (123456789)) v(v)")
	patchFooter(t, path, word(123456789), word(2))
	devices(t, func(t *testing.T, device ducksplit.Device) {
		for boundary := int64(1); boundary <= 4; boundary++ {
			engine := open(t, ducksplit.Options{Device: device}, path)
			expect(t, engine, "SELECT v, count(*) FROM t GROUP BY v ORDER BY v", pinned(boundary, 4), "1, 1; 2, 1; 123456789, 2")
			expect(t, engine, "SELECT v FROM t WHERE v > 5", ducksplit.QueryOptions{}, "123456789; 123456789")
		}
	})
}

func TestWaysToNameATable(t *testing.T) {
	o := newOracle(t)
	folder := filepath.Join(t.TempDir(), "it's [a] folder")
	must(t, os.MkdirAll(filepath.Join(folder, "below"), 0o700))
	quoted := strings.ReplaceAll(folder, "'", "''")
	for i, name := range []string{"a[1].parquet", "a1.parquet", "below/c.parquet"} {
		o.write(quoted+"/"+name, fmt.Sprintf("SELECT %d AS v", 1<<i))
	}
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, folder)
	t.Chdir(folder)
	expect(t, engine, "SELECT sum(a1.v) FROM a1.parquet", pinned(1, 1), "2")
	glob := strings.ReplaceAll(quoted, "[", "[[]")
	for from, want := range map[string]string{
		"t": "7", `"T" x`: "7", "/* ; */ t -- é": "7",
		"'" + quoted + "'":            "7",
		"'" + quoted + "/'":           "7",
		"'" + glob + "/*.parquet'":    "3",
		"'" + quoted + "/a1.parquet'": "2",
		"READ_PARQUET(['" + glob + "/a1.parquet', '" + glob + "/below/*.parquet'])": "6",
	} {
		for _, share := range []float64{0, 0.5, 1} {
			expect(t, engine, "SELECT sum(v) FROM "+from, ducksplit.QueryOptions{Strict: true, Share: &share}, want)
		}
	}
}

func TestSessionIsHonoured(t *testing.T) {
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, sample(t, newOracle(t)))
	half := ducksplit.QueryOptions{Share: ducksplit.Share(0.5)}
	for _, step := range []struct {
		statement, query, want string
		split                  bool
	}{
		{"CREATE MACRO twice(x) AS 2 * x", "SELECT max(twice(k)) FROM t", "12", true},
		{"CREATE OR REPLACE MACRO twice(x) AS x + 2", "SELECT max(twice(k)) FROM t", "8", true},
		{"SET default_order = 'DESC'", "SELECT i FROM t ORDER BY i LIMIT 1", "9999", true},
		{"SET integer_division = true", "SELECT max(k / 4), avg(k) > 2.5 FROM t", "1, true", true},
		{"SET error_on_division_by_zero = false", "SELECT count(i // k) FROM t", "8571", false},
		{"RESET error_on_division_by_zero", "SELECT count(*) FROM t", "10000", true},
		{"CREATE TEMP TABLE t AS SELECT 1 AS i", "SELECT count(*) FROM t", "1", true},
		{"DROP TABLE temp.t", "SELECT count(*) FROM t", "10000", true},
		{"CREATE OR REPLACE VIEW t AS FROM range(3)", "SELECT count(*) FROM t", "3", false},
	} {
		_, _, err := ask(engine, step.statement, ducksplit.QueryOptions{Strict: true})
		must(t, err)
		if report := expect(t, engine, step.query, half, step.want); report.Split != step.split {
			t.Errorf("after %s: report %+v", step.statement, report)
		}
	}
}

func TestErrorsNameTheirCause(t *testing.T) {
	o := newOracle(t)
	path := sample(t, o)
	data, err := os.ReadFile(path)
	must(t, err)
	folder := t.TempDir()
	must(t, os.WriteFile(folder+"/cut.parquet", data[:len(data)/2], 0o600))
	copy(data[4:], bytes.Repeat([]byte{0xff}, 64))
	must(t, os.WriteFile(folder+"/scarred.parquet", data, 0o600))
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, path)
	for query, want := range map[string]string{
		"SELEC 1":                      "Parser Error",
		"SELECT sum(nothing) FROM t":   "nothing",
		"SELECT k, sum(i) FROM t":      "GROUP BY",
		"SELECT count(*) FROM nowhere": "nowhere",
		"SELECT 1; SELECT 2":           "one SQL statement",
		" -- nothing":                  "one SQL statement",
		"SELECT 1\x00 + 1":             "NUL",
		"FROM ducksplit_rows(1)":       "engine's own use",
		"SELECT sum(i) FROM '" + folder + "/absent.parquet'":  "absent.parquet",
		"SELECT sum(i) FROM '" + folder + "/cut.parquet'":     "cut.parquet",
		"SELECT sum(i) FROM '" + folder + "/scarred.parquet'": "scarred.parquet",
	} {
		for _, opts := range []ducksplit.QueryOptions{{Share: ducksplit.Share(1)}, {Share: ducksplit.Share(0.5), Strict: true}} {
			_, _, err := ask(engine, query, opts)
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "can_have_nan") ||
				errors.Is(err, ducksplit.ErrRefused) && !strings.Contains(query, "ducksplit_rows") {
				t.Errorf("%s: error %v, want one with %q", query, err, want)
			}
		}
	}
	if err := engine.Register(t.Context(), "gone", folder+"/*.none"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("registering a glob without files: %v", err)
	}
	if _, _, err := ask(engine, "SELECT count(*) FROM t", ducksplit.QueryOptions{Share: ducksplit.Share(math.NaN())}); err == nil {
		t.Error("a share of NaN was taken")
	}
}

// An overflow that DuckDB's optimiser avoids is no error, unless the device must take the row.
func TestDuckDBHasTheLastWordOnOverflow(t *testing.T) {
	path := newOracle(t).write(filepath.Join(t.TempDir(), "t.parquet"), "SELECT 9223372036854775807 AS v")
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, path)
	_, err := engine.Pin(t.Context(), "t")
	must(t, err)
	const query = "SELECT sum(v + 1) FROM t"
	if _, _, err := ask(engine, query, pinned(1, 1)); err == nil || !strings.Contains(err.Error(), "overflow") {
		t.Errorf("pinned: %v", err)
	}
	if report := expect(t, engine, query, ducksplit.QueryOptions{}, "9223372036854775808"); report.Split {
		t.Errorf("report %+v", report)
	}
}

func TestResultIsArrowAndOutlivesTheEngine(t *testing.T) {
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, sample(t, newOracle(t)))
	result, err := engine.Query(t.Context(), "SELECT i, max(tag) AS tag FROM t GROUP BY i ORDER BY i", pinned(1, 2))
	must(t, err)
	defer result.Release()
	must(t, engine.Close())
	if _, err := engine.Query(t.Context(), "SELECT 1", ducksplit.QueryOptions{}); !errors.Is(err, ducksplit.ErrClosed) {
		t.Errorf("a query after Close: %v", err)
	}
	var file bytes.Buffer
	must(t, result.Export(t.Context(), &file, ducksplit.Arrow))
	exported, err := ipc.NewFileReader(bytes.NewReader(file.Bytes()))
	must(t, err)
	row := int64(0)
	for n := 0; result.Next(); n++ {
		batch := result.RecordBatch()
		if same, err := exported.RecordBatch(n); err != nil || !array.RecordEqual(batch, same) {
			t.Fatalf("batch %d of the export differs: %v", n, err)
		}
		for i, value := range batch.Column(0).(*array.Int64).Int64Values() {
			if tag := batch.Column(1).(*array.String).Value(i); value != row || tag != fmt.Sprint("tag ", row%5) {
				t.Fatalf("row %d is %d, %s", row, value, tag)
			}
			row++
		}
	}
	if must(t, result.Err()); row != sampleRows {
		t.Errorf("%d rows", row)
	}
}

func TestRowGroupsAreSkipped(t *testing.T) {
	path := sample(t, newOracle(t))
	devices(t, func(t *testing.T, device ducksplit.Device) {
		engine := open(t, ducksplit.Options{Device: device, Threads: 1}, path)
		opts := ducksplit.QueryOptions{Share: ducksplit.Share(1), Transient: true}
		for query, want := range map[string]string{
			"SELECT count(*) FROM t WHERE i BETWEEN 2050 AND 2059": "10",
			"SELECT i FROM t ORDER BY i DESC LIMIT 1":              "9999",
		} {
			if report := expect(t, engine, query, opts, want); report.RowGroups != (ducksplit.RowGroups{Total: 5, Read: 1}) {
				t.Errorf("%s: %+v", query, report.RowGroups)
			}
		}
	})
}

func TestPrefixesSkipRowGroups(t *testing.T) {
	t.Parallel()
	o, engine := over(t, ducksplit.CPU, "SELECT ['ab%', 'ab_', 'abé', 'ac'][1 + i // 20480] || i AS s FROM range(81920) r(i)")
	for condition, read := range map[string]int{
		"s LIKE 'ab%'": 3, "s LIKE 'a_%'": 4, "s LIKE 'abé%7'": 1, "starts_with(s, 'ab_')": 1, "s ^@ 'b'": 0, "s LIKE 'ab%' OR s LIKE 'ac%'": 4,
		"NOT starts_with(s, 'ab')": 4, "s ILIKE 'AC%'": 4, `s LIKE 'ab\_%' ESCAPE '\'`: 4,
	} {
		query := "SELECT count(*), max(s) FROM t WHERE " + condition
		got, report, err := ask(engine, query, pinned(1, 1))
		must(t, err)
		if difference := (comparison{}).difference(got, o.answer(query)); difference != "" || report.RowGroups.Read != read {
			t.Errorf("%s: %+v, want %d read: %s", condition, report.RowGroups, read, difference)
		}
	}
}

func TestAColumnWithoutNullsIsCountedUnread(t *testing.T) {
	t.Parallel()
	devices(t, func(t *testing.T, device ducksplit.Device) {
		o, engine := over(t, device, "SELECT i % 3 AS k, 'a' || i AS a, i AS b, nullif(i, 7) AS c FROM range(30000) r(i)")
		const counts = "SELECT k, count(a), count(b), count(*), count(c), count(b) FILTER (k > 0) FROM t WHERE a IS NOT NULL GROUP BY k"
		splitsAndAgrees(t, o, engine, counts, "SELECT count(b), avg(b), count(DISTINCT a), count(a) FROM t WHERE c IS NOT NULL")
		_, counted, err := ask(engine, counts, pinned(1, 1))
		must(t, err)
		_, needed, err := ask(engine, "SELECT k, count(c) FROM t GROUP BY k", pinned(1, 1))
		if must(t, err); counted.Device.ScannedBytes != needed.Device.ScannedBytes {
			t.Errorf("it scans %d bytes, want %d", counted.Device.ScannedBytes, needed.Device.ScannedBytes)
		}
	})
}

func TestConcurrentQueries(t *testing.T) {
	o := newOracle(t)
	path := sample(t, o)
	o.view(path)
	queries := []string{
		"SELECT tag, sum(i) FROM t GROUP BY tag", "SELECT h, max(tag) FROM t GROUP BY h",
		"SELECT sum(i * k) FROM t", "SELECT * FROM t ORDER BY h LIMIT 20", "SELECT median(i) FROM t",
	}
	wants := make([]answer, len(queries))
	for i, query := range queries {
		wants[i] = o.answer(query)
	}
	devices(t, func(t *testing.T, device ducksplit.Device) {
		engine := open(t, ducksplit.Options{Device: device}, path)
		var team errgroup.Group
		for n := range 30 {
			team.Go(func() error {
				opts := ducksplit.QueryOptions{Share: []*float64{nil, ducksplit.Share(0.4), ducksplit.Share(1)}[n%3]}
				got, _, err := ask(engine, queries[n%len(queries)], opts)
				if difference := (comparison{}).difference(got, wants[n%len(queries)]); err == nil && difference != "" {
					return errors.New(difference)
				}
				if err == nil && n%7 == 0 {
					return engine.Unpin(t.Context(), "t")
				}
				return err
			})
		}
		must(t, team.Wait())
	})
}

func TestCancellation(t *testing.T) {
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, sample(t, newOracle(t)))
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := engine.Query(ctx, "SELECT sum(hash(i)) FROM range(10000000000000) r(i)", ducksplit.QueryOptions{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a statement without end: %v", err)
	}
	if _, err := engine.Query(ctx, "SELECT sum(i) FROM t", pinned(1, 2)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("after the deadline: %v", err)
	}
	expect(t, engine, "SELECT sum(i) FROM t", pinned(1, 2), "49995000")
}

func TestStatements(t *testing.T) {
	for script, want := range map[string][]string{
		"":                                   nil,
		" ;; -- a; b":                        nil,
		"a; b":                               {"a", "b"},
		`'x;''y'; "p;q" ; e'\';'; é`:         {`'x;''y'`, `"p;q"`, `e'\';'`, "é"},
		"$$;$$; $t$ $$; $t$; $1; a$$; b":     {"$$;$$", "$t$ $$; $t$", "$1", "a$$", "b"},
		"a /* ; /* ; */ ; */ b; -- c;\r\n d": {"a /* ; /* ; */ ; */ b", "d"},
		"a; 'open; b":                        {"a", "'open; b"},
	} {
		if got, terminated := ducksplit.Statements(script); !slices.Equal(got, want) || terminated != (want == nil) {
			t.Errorf("%q: %q, %v; want %q", script, got, terminated, want)
		}
	}
}

// TestRacingArms has both arms at work, on enough row groups for several claims. Whoever takes
// which rows, each is counted once, and DuckDB has its threads back afterwards.
func TestRacingArms(t *testing.T) {
	const rows = 1_500_000
	path := newOracle(t).write(filepath.Join(t.TempDir(), "t.parquet"), fmt.Sprintf("FROM range(%d) r(i)", rows), "ROW_GROUP_SIZE 8192")
	devices(t, func(t *testing.T, device ducksplit.Device) {
		engine := open(t, ducksplit.Options{Device: device, Threads: 2}, path)
		const query, want = "SELECT count(*), sum(i), first(i), last(i) FROM t WHERE i % 3 = 1", "500000, 374999750000, 1, 1499998"
		expect(t, engine, query, ducksplit.QueryOptions{Share: ducksplit.Share(0.001), Transient: true}, want)
		met := false
		for run := 0; run < 5 || !met && run < 200; run++ {
			report := expect(t, engine, query, ducksplit.QueryOptions{Transient: true}, want)
			checkArms(t, report, device, map[bool]int64{true: report.Arms[0].Rows}[report.Split], rows)
			met = met || len(report.Arms) == 2
		}
		if !met {
			t.Error("the arms never shared the rows")
		}
		expect(t, engine, "SELECT current_setting('threads')", ducksplit.QueryOptions{}, "2")
	})
}

func TestDamagedCodesAreAnErrorOnTheGPUToo(t *testing.T) {
	// Five entries take three bits, which can spell eight codes.
	path := newOracle(t).write(filepath.Join(t.TempDir(), "t.parquet"), "SELECT i % 5 AS v FROM range(4000) r(i)", "COMPRESSION uncompressed")
	data, err := os.ReadFile(path)
	must(t, err)
	copy(data[700:], []byte{0xff, 0xff, 0xff})
	must(t, os.WriteFile(path, data, 0o600))
	devices(t, func(t *testing.T, device ducksplit.Device) {
		_, _, err := ask(open(t, ducksplit.Options{Device: device}, path), "SELECT sum(v) FROM t", pinned(1, 1))
		if !errors.Is(err, source.ErrDamaged) || !strings.Contains(err.Error(), `t.parquet, column "v"`) {
			t.Errorf("error %v", err)
		}
	})
}

func TestAFailingConstantLeavesATransactionOpen(t *testing.T) {
	t.Parallel()
	engine := open(t, ducksplit.Options{}, newOracle(t).write(filepath.Join(t.TempDir(), "t.parquet"), "FROM range(5) r(i)"))
	for _, step := range [][2]string{
		{"BEGIN", "[]"},
		{"SELECT sum(CASE WHEN i < 0 THEN 'x'::INTEGER ELSE 1 END) FROM t", "[[5]]"},
		{"SELECT count(*) FROM t WHERE i > '1'::INTEGER + 1", "[[2]]"},
		{"COMMIT", "[]"},
	} {
		if got, _, err := ask(engine, step[0], ducksplit.QueryOptions{}); err != nil || fmt.Sprint(got.rows) != step[1] {
			t.Fatalf("%s gives %v and %v, want %s", step[0], got.rows, err, step[1])
		}
	}
}

func TestAutoLeavesDuckDBWhatItDoesFaster(t *testing.T) {
	t.Parallel()
	path := newOracle(t).write(filepath.Join(t.TempDir(), "t.parquet"), "SELECT i, i % 9 AS k, i % 50 AS j, md5(i::VARCHAR) AS s FROM range(1200000) r(i)")
	engine := open(t, ducksplit.Options{}, path)
	for sql, grounds := range map[string]string{
		"SELECT i, k FROM t ORDER BY k":                                          "sorts all its rows",
		"SELECT count(DISTINCT i), count(DISTINCT k) FROM t GROUP BY ROLLUP (j)": "several DISTINCT aggregates",
		"SELECT i, median(k) FROM t GROUP BY i":                                  "given most of the rows",
		"SELECT max(s || k) FROM t":                                              "once that is used again",
		"SELECT i, any_value(k) FROM t GROUP BY i":                               "kernels do more",
		"SELECT s, count(*) FROM t WHERE k = 1 GROUP BY s":                       "kernels do more",
		"SELECT min(s) FROM t WHERE s > 'b'":                                     "kernels do more",
		"SELECT count(DISTINCT j), count(DISTINCT k) FROM t":                     "kernels do more",
	} {
		if x, err := engine.Explain(t.Context(), sql, ducksplit.QueryOptions{}); err != nil || !x.Splittable || !strings.Contains(x.Grounds, grounds) {
			t.Errorf("%s: %q and %v, want %q", sql, x.Grounds, err, grounds)
		}
	}
}

func TestAutoDoesNotWaitForACompiler(t *testing.T) {
	t.Parallel()
	path := newOracle(t).write(filepath.Join(t.TempDir(), "t.parquet"), "SELECT i % 9 AS k FROM range(1200000) r(i)")
	opts := ducksplit.Options{CacheDir: filepath.Join(t.TempDir(), "cache")}
	for _, reason := range []string{"is being compiled", ""} {
		engine := open(t, opts, path)
		got, report, err := ask(engine, "SELECT sum(k) FROM t", ducksplit.QueryOptions{})
		must(t, errors.Join(err, engine.Close()))
		if got.rows[0][0] != "4799991" || report.Split != (reason == "") || !strings.Contains(report.Reason, reason) {
			t.Errorf("got %s with %+v, want the reason %q", got.rows, report, reason)
		}
	}
}

func TestAnErrorInAGroupThatHavingRejectsDoesNotCount(t *testing.T) {
	t.Parallel()
	path := newOracle(t).write(filepath.Join(t.TempDir(), "t.parquet"), "SELECT i % 2 AS k FROM range(6) r(i)")
	engine := open(t, ducksplit.Options{}, path)
	for _, device := range []ducksplit.Device{ducksplit.None, ducksplit.CPU} {
		for _, having := range []string{"k <> 0", "k::VARCHAR <> '0'"} {
			got, _, err := ask(engine, "SELECT k, sum(7 // k) FROM t GROUP BY k HAVING "+having, ducksplit.QueryOptions{Device: device})
			if err != nil || fmt.Sprint(got.rows) != "[[1 21]]" {
				t.Errorf("%s on %s gives %v and %v", having, device, got.rows, err)
			}
		}
	}
}
