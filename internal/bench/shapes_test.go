package bench

import (
	"context"
	"errors"
	"regexp"
	"testing"

	"github.com/ducksplit/ducksplit"
)

// The cases of a workload share an engine, which has no device, since each would compile a kernel.
func TestWeblogAndOddStatements(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	for name, want := range map[string]int{weblogSuite: 43, oddSuite: 34} {
		cases := 0
		for _, w := range suite(name, tiny) {
			if cases += len(w.cases); w.script != nil {
				continue
			}
			if err := w.tables[0].locate(t.Context(), folder, func(string) {}); err != nil {
				t.Fatal(err)
			}
			e := &timedEngine{opts: ducksplit.Options{Device: ducksplit.None}, tables: w.tables}
			for _, c := range w.cases {
				e.check = func(ctx context.Context, result *ducksplit.Result) error {
					return checkAnswer(ctx, w.tables, c.sql, result)
				}
				if _, err := e.run(t.Context(), c.sql, ducksplit.QueryOptions{}); err != nil {
					t.Errorf("%s: %v", c.name, err)
				}
			}
			e.close()
		}
		if cases != want {
			t.Errorf("%s has %d cases, want %d", name, cases, want)
		}
	}
}

func TestViewsTextAndScripts(t *testing.T) {
	t.Parallel()
	report := mustRun(t, Options{
		Engine: ducksplit.Options{Device: ducksplit.None}, Only: regexp.MustCompile("^weblog/19|^odd/(start|beside|csv/limit|hive/one)$"), Scale: tiny, Repeat: 1,
	})
	if err := report.Err(); err != nil || len(report.Cases) != 7 {
		t.Fatalf("%+v: %v", report, err)
	}
	for _, c := range report.Cases {
		if host := c.timing(Host); c.ResultRows == 0 || host.Ratio != (c.timing(Stock).Seconds+0.01)/(host.Seconds+0.01) {
			t.Errorf("%+v", c)
		}
	}
}

func TestOddCasesKeepToTheirModes(t *testing.T) {
	t.Parallel()
	report := mustRun(t, Options{Engine: ducksplit.Options{Device: ducksplit.CPU}, Only: regexp.MustCompile("^odd/(repeated|look-ups)$"), Scale: tiny, Repeat: 1})
	if err := report.Err(); err != nil || len(report.Cases) != 2 {
		t.Fatalf("%+v: %v", report, err)
	}
	if c := report.Cases[0]; c.Mode != Resident || c.ResultRows == 0 || c.timing(DeviceAlone).DeviceShare != 1 {
		t.Errorf("%+v", c)
	}
	if c := report.Cases[1]; c.Mode != Cold || c.ResultRows != 3 || len(c.Timings) != 3 {
		t.Errorf("%+v", c)
	}
}

func TestWeblogData(t *testing.T) {
	t.Parallel()
	db, err := openStock(t.Context(), ducksplit.Options{Threads: 1}, "TABLE", []table{locate(t, weblogTable(30_000))})
	if err != nil {
		t.Fatal(err)
	}
	defer db.close()
	for _, condition := range []string{
		"count(DISTINCT hit) = 30000 AND count(DISTINCT visitor) = 5000 AND count_if(visitor = 4181920212223242526) = 6",
		"min(day) = '2024-06-01' AND max(day) = '2024-06-30' AND bool_and(moment(seen)::DATE = day)",
		"min(day) FILTER (site = 33) = '2024-06-05' AND max(day) FILTER (site = 33) = '2024-06-13'",
		"avg((phrase != '')::INTEGER) BETWEEN 0.12 AND 0.14 AND avg((referrer = '')::INTEGER) BETWEEN 0.18 AND 0.2",
		"avg(strlen(address)) BETWEEN 55 AND 80 AND count(DISTINCT address) = count(DISTINCT address_hash)",
		"count_if(address LIKE '%heron%') BETWEEN 1 AND 30 AND count_if(heading LIKE '%Heron%') BETWEEN 1 AND 60",
	} {
		if run, err := db.run(t.Context(), "SELECT 1 FROM hits HAVING "+condition); run.rows != 1 {
			t.Errorf("not %s: %v", condition, err)
		}
	}
}

func TestCheckAnswer(t *testing.T) {
	t.Parallel()
	tables := []table{locate(t, generated("t", "ties", "FROM (VALUES ('a', 1), ('b', 2), ('c', 2), ('d', 2), ('e', 3), (NULL, 3)) v(name, place)"))}
	const (
		tied      = "SELECT name FROM t ORDER BY place LIMIT 3"
		paged     = "SELECT name FROM t ORDER BY place DESC LIMIT 2 OFFSET 1"
		unordered = "SELECT place, count(*) / 3 FROM t GROUP BY place LIMIT 1"
	)
	e := &timedEngine{opts: ducksplit.Options{Device: ducksplit.None}}
	if err := e.open(t.Context()); err != nil {
		t.Fatal(err)
	}
	defer e.close()
	for _, c := range []struct {
		sql, answer string
		right       bool
	}{
		{tied, "VALUES ('a'), ('d'), ('b')", true},
		{tied, "VALUES ('a'), ('b'), ('b')", false},
		{tied, "VALUES ('b'), ('a'), ('c')", false},
		{tied, "VALUES ('b'), ('c'), ('d')", false},
		{tied, "VALUES ('a'), ('b'), ('e')", false},
		{tied, "VALUES ('a'), ('b')", false},
		{tied, "SELECT 'a' WHERE false", false},
		{paged, "VALUES (NULL), ('c')", true},
		{paged, "VALUES (NULL), ('e')", false},
		{unordered, "SELECT 3, 2 / 3 + 1e-15", true},
		{unordered, "SELECT 3, 1 / 3", false},
	} {
		result, err := e.engine.Query(t.Context(), c.answer, ducksplit.QueryOptions{})
		if err != nil {
			t.Fatal(err)
		}
		if err := checkAnswer(t.Context(), tables, c.sql, result); c.right && err != nil || !c.right && !errors.Is(err, ducksplit.ErrMismatch) {
			t.Errorf("%s for %s: %v", c.answer, c.sql, err)
		}
		result.Release()
	}
}
