package tpch

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func open(t *testing.T, device ducksplit.Device) *ducksplit.Engine {
	engine := must(ducksplit.Open(t.Context(), ducksplit.Options{Device: device}))(t)
	t.Cleanup(func() {
		if err := engine.Close(); err != nil {
			t.Error(err)
		}
	})
	return engine
}

func TestPublishedAnswersOnCPU(t *testing.T) { testAnswers(t, ducksplit.CPU, 1, 6_001_215) }

func TestPublishedAnswersOnCUDA(t *testing.T) {
	if os.Getenv("DUCKSPLIT_TEST_CUDA") == "" {
		t.Skip("DUCKSPLIT_TEST_CUDA names no toolkit")
	}
	testAnswers(t, ducksplit.CUDA, 0.01, 60_175)
}

func testAnswers(t *testing.T, device ducksplit.Device, scale float64, rows int64) {
	engine, path := open(t, device), filepath.Join(t.TempDir(), "lineitem.parquet")
	if err := errors.Join(Generate(t.Context(), engine, scale, map[string]string{"lineitem": path}), engine.Register(t.Context(), "lineitem", path)); err != nil {
		t.Fatal(err)
	}
	for _, share := range []float64{0, 0.37, 1} {
		boundary := int64(math.Round(share * float64(rows)))
		arms := slices.DeleteFunc([]ducksplit.ArmReport{
			{Engine: string(device), Rows: boundary},
			{Engine: "duckdb", FirstRow: boundary, Rows: rows - boundary},
		}, func(arm ducksplit.ArmReport) bool { return arm.Rows == 0 })
		for query, text := range map[int]string{1: Q1, 6: Q6} {
			t.Run(fmt.Sprintf("Q%d at %v", query, share), func(t *testing.T) {
				result := must(engine.Query(t.Context(), text, ducksplit.QueryOptions{Strict: true, Share: &share}))(t)
				defer result.Release()
				checkAnswer(t, result, must(published(t.Context(), engine, query, scale))(t))
				alone := must(engine.Query(t.Context(), text, ducksplit.QueryOptions{Device: ducksplit.None}))(t)
				defer alone.Release()
				if got, want := allText(t, result), allText(t, alone); !slices.EqualFunc(got, want, slices.Equal) {
					t.Errorf("the answer is %v, and DuckDB's %v", got, want)
				}
				report := result.Report()
				for i := range report.Arms {
					report.Arms[i].Seconds = 0
				}
				if !slices.Equal(report.Arms, arms) || report.Rows != rows || report.Split != (share > 0) {
					t.Errorf("the report is %+v, want %d rows in the arms %+v", report, rows, arms)
				}
			})
		}
	}
}

func pathsIn(folder string) map[string]string {
	paths := map[string]string{}
	for _, table := range Tables() {
		paths[table] = filepath.Join(folder, table+"'s.parquet")
	}
	return paths
}

func TestEveryQueryOnCPU(t *testing.T) { testEveryQuery(t, ducksplit.CPU) }

func TestEveryQueryOnCUDA(t *testing.T) {
	if os.Getenv("DUCKSPLIT_TEST_CUDA") == "" {
		t.Skip("DUCKSPLIT_TEST_CUDA names no toolkit")
	}
	testEveryQuery(t, ducksplit.CUDA)
}

func testEveryQuery(t *testing.T, device ducksplit.Device) {
	engine, paths := open(t, device), pathsIn(t.TempDir())
	err := Generate(t.Context(), engine, 0.01, paths)
	for table, path := range paths {
		err = errors.Join(err, engine.Register(t.Context(), table, path))
	}
	if err != nil {
		t.Fatal(err)
	}
	for number := 1; number <= QueryCount; number++ {
		t.Run(fmt.Sprint("Q", number), func(t *testing.T) {
			text := must(Query(t.Context(), engine, number))(t)
			alone := must(engine.Query(t.Context(), text, ducksplit.QueryOptions{Device: ducksplit.None}))(t)
			defer alone.Release()
			if got, want := allText(t, inShards(t, engine, text)), allText(t, alone); !slices.EqualFunc(got, want, slices.Equal) {
				t.Errorf("in shards the answer is %v, and DuckDB's %v", got, want)
			}
			for _, share := range []float64{0.02, 0.37, 0.98} {
				result := must(engine.Query(t.Context(), text, ducksplit.QueryOptions{Strict: true, Share: &share}))(t)
				defer result.Release()
				if got, want := allText(t, result), allText(t, alone); !slices.EqualFunc(got, want, slices.Equal) {
					t.Errorf("at %v the answer is %v, and DuckDB's %v", share, got, want)
				}
				report := result.Report()
				joins := slices.ContainsFunc(report.Parts, func(p ducksplit.PartReport) bool { return p.Split && len(p.Joins) > 0 })
				if !report.Split || len(report.Parts) > 0 && !joins {
					t.Errorf("at %v the device has run no join: %+v", share, report)
				}
			}
		})
	}
}

func inShards(t *testing.T, engine *ducksplit.Engine, text string) *ducksplit.Result {
	plan := must(ducksplit.ReadPlan(must(engine.Plan(t.Context(), text, ducksplit.PlanOptions{Shards: 2}))(t).Bytes()))(t)
	var partials []*ducksplit.Partial
	for shard := range plan.Shards() {
		partial, _, err := engine.Partial(t.Context(), plan, shard, ducksplit.PartialOptions{Share: ducksplit.Share(0.6)})
		partials = append(partials, must(partial, err)(t))
	}
	result := must(engine.Combine(t.Context(), plan, partials...))(t)
	t.Cleanup(result.Release)
	return result
}

func allText(t *testing.T, result *ducksplit.Result) [][]sql.NullString {
	return must(result.Text(t.Context(), 0, result.NumRows()))(t)
}

// checkAnswer compares values exactly, except that a mean may be the next double along: the
// published ones were not divided as DuckDB now does it, and one at scale 1 differs so.
func checkAnswer(t *testing.T, result *ducksplit.Result, want [][]string) {
	t.Helper()
	types, rows := must(result.Types(t.Context()))(t), allText(t, result)
	if len(types) != len(want[0]) || len(rows) != len(want)-1 {
		t.Fatalf("the answer is %v, want %v", rows, want)
	}
	for column, name := range want[0] {
		if got := result.Schema().Field(column).Name; got != name {
			t.Errorf("column %d is %s, want %s", column, got, name)
		}
		for i, row := range rows {
			if got, want := row[column].String, want[i+1][column]; !sameValue(got, want, types[column]) {
				t.Errorf("row %d has %s = %s, want %s", i, name, got, want)
			}
		}
	}
}

func sameValue(got, want, sqlType string) bool {
	a, isNumber := new(big.Rat).SetString(got)
	b, alsoNumber := new(big.Rat).SetString(want)
	if !isNumber || !alsoNumber {
		return got == want
	}
	x, _ := a.Float64()
	y, _ := b.Float64()
	return a.Cmp(b) == 0 || sqlType == "DOUBLE" && math.Nextafter(x, y) == y
}

// published returns the published answer to a query: the columns' names, and then the rows. There are
// answers at scales 0.01, 0.1 and 1. They spell a whole quantity with no decimal places, so compare
// numbers by value, and a mean may differ from DuckDB's in its last bit.
func published(ctx context.Context, engine *ducksplit.Engine, query int, scale float64) ([][]string, error) {
	text, err := scalar(ctx, engine, fmt.Sprintf(
		"SELECT any_value(answer) FROM tpch_answers() WHERE query_nr = %d AND scale_factor = '%v'", query, scale))
	if err != nil {
		return nil, fmt.Errorf("look up the answer to Q%d: %w", query, err)
	}
	if text == "" {
		return nil, fmt.Errorf("no published answer to Q%d at scale %v: there are queries 1 to 22, at 0.01, 0.1 and 1", query, scale)
	}
	var rows [][]string
	for line := range strings.Lines(text) {
		rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), "|"))
	}
	return rows, nil
}

func TestAnswer(t *testing.T) {
	engine := open(t, ducksplit.None)
	if got := fmt.Sprint(must(published(t.Context(), engine, 6, 1))(t)); got != "[[revenue] [123141078.2283]]" {
		t.Errorf("Q6 at scale 1 is %s", got)
	}
	if rows, err := published(t.Context(), engine, 6, 10); err == nil {
		t.Errorf("scale 10 has the answer %v", rows)
	}
}

func TestStepsMakeTheSameFiles(t *testing.T) {
	engine := open(t, ducksplit.None)
	describe := func(steps int) string {
		paths, descriptions := pathsIn(t.TempDir()), ""
		if err := generate(t.Context(), engine, 0.01, steps, paths); err != nil {
			t.Fatal(err)
		}
		for _, table := range Tables() {
			descriptions += must(scalar(t.Context(), engine, fmt.Sprintf(`SELECT {
			rows: (SELECT [count(*), sum(hash(t))] FROM read_parquet(%s, file_row_number = true) t),
			columns: (SELECT list((name, type, repetition_type)) FROM parquet_schema(%[1]s))}`, sqltext.Text(paths[table]))))(t)
		}
		return descriptions
	}
	if whole, stepped := describe(1), describe(2); whole != stepped {
		t.Errorf("one step makes\n%s, and two\n%s", whole, stepped)
	}
}

func TestStepsFollowTheMemoryLimit(t *testing.T) {
	engine := open(t, ducksplit.None)
	if err := run(t.Context(), engine, "SET memory_limit = '16GiB'"); err != nil {
		t.Fatal(err)
	}
	for scale, want := range map[float64]int{0.01: 1, 1: 1, 10: 5} {
		if got := must(stepsFor(t.Context(), engine, scale))(t); got != want {
			t.Errorf("scale %v takes %d steps, want %d", scale, got, want)
		}
	}
}

func TestGenerateLeavesNothingElse(t *testing.T) {
	engine, folder := open(t, ducksplit.None), t.TempDir()
	path := filepath.Join(folder, "lineitem.parquet")
	check := func(files int) {
		t.Helper()
		if entries := must(os.ReadDir(folder))(t); len(entries) != files {
			t.Errorf("the folder holds %v, want %d files", entries, files)
		}
		const leftovers = "SELECT count(*) + (SELECT count(*) FROM duckdb_tables()) FROM duckdb_databases() WHERE database_name LIKE '%dbgen'"
		if n := must(scalar(t.Context(), engine, leftovers))(t); n != "0" {
			t.Errorf("%s tables and databases are left", n)
		}
	}
	// Once the scratch folder is there, scale 1 is seconds from done.
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for entries := []os.DirEntry(nil); len(entries) == 0 && ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			entries, _ = os.ReadDir(folder)
		}
	}()
	if err := Generate(ctx, engine, 1, map[string]string{"lineitem": path}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled call returned %v", err)
	}
	check(0)
	if err := Generate(t.Context(), engine, 0.001, map[string]string{"lineitem": path}); err != nil {
		t.Fatal(err)
	}
	check(1)
}

func TestCheckScale(t *testing.T) {
	for scale, valid := range map[float64]bool{
		0.001: true, 0.07: true, 1: true, 30: true,
		0: false, -1: false, 0.0005: false, 0.0015: false, 1.5: false, 1e6: false, math.NaN(): false,
	} {
		if err := CheckScale(scale); (err == nil) != valid {
			t.Errorf("scale %v: %v", scale, err)
		}
	}
}
