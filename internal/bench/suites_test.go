package bench

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/ducksplit/ducksplit"
)

func TestGeneratedData(t *testing.T) {
	t.Parallel()
	const (
		rows     = 20_000
		keys     = "count(DISTINCT id1) = 100 AND max(id2) = 'id100' AND min(id3) = 'id0000000001' AND max(id4) = 100 AND max(id6) = 200"
		values   = "min(v1) = 1 AND max(v1) = 5 AND max(v2) = 15 AND avg(v3) BETWEEN 49 AND 51 AND abs(corr(id4, id5)) < 0.03"
		complete = "count(id1) = count(*) AND count(v3) = count(*)"
		first    = "avg((id4 = 1)::INTEGER) BETWEEN "
	)
	ascends := func(column string) string {
		return fmt.Sprintf("list(%s ORDER BY n) = list(%[1]s ORDER BY %[1]s)", column)
	}
	groupBy, topK := groupByWorkloads(rows), topKWorkloads(rows)
	for _, c := range []struct {
		workload workload
		holds    []string
	}{
		{groupBy[0], []string{keys, values, complete, first + "0.007 AND 0.013", "count(DISTINCT (id1, id2, id3, id4, id5, id6)) = count(*)", "NOT " + ascends("id1")}},
		{groupBy[1], []string{keys, values, complete, first + "0.14 AND 0.16"}},
		{groupBy[2], []string{keys, values, complete, ascends("id1")}},
		{groupBy[3], []string{keys, values, "count(id3) / count(*) BETWEEN 0.94 AND 0.96", "count(v1 + v2) / count(*) BETWEEN 0.89 AND 0.91"}},
		{topK[0], []string{"abs(corr(id, int_key)) < 0.03", "abs(corr(int_key, double_key)) < 0.03"}},
		{topK[1], []string{ascends("int_key"), ascends("double_key")}},
	} {
		table := locate(t, c.workload.tables[0])
		db, err := openStock(t.Context(), ducksplit.Options{Threads: 1}, "", nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, condition := range c.holds {
			run, err := db.run(t.Context(), fmt.Sprintf("SELECT 1 FROM (SELECT *, file_row_number AS n FROM %s) HAVING count(*) = %d AND %s", table.scan(), rows, condition))
			if run.rows != 1 {
				t.Errorf("%s fails %s: %v", table.file, condition, err)
			}
		}
		db.close()
		once, err := os.ReadFile(table.path)
		if again, _ := os.ReadFile(locate(t, table).path); err != nil || !bytes.Equal(once, again) {
			t.Errorf("%s differs when it is made again: %v", table.file, err)
		}
	}
}

func TestLineitemScale(t *testing.T) {
	for scale, want := range map[float64]string{1: "10", 0.01: "0.1", 0.00123: "0.012", 0.26: "3", 1e-9: "0.001"} {
		if got := suite("tpch", scale)[0].tables[0].file; got != "lineitem-sf"+want+".parquet" {
			t.Errorf("scale %v has %s", scale, got)
		}
	}
}

func TestBaselineHasTheEnginesMemory(t *testing.T) {
	run, err := runOnStock(t.Context(), ducksplit.Options{Memory: 300 << 20}, "SELECT 1 WHERE current_setting('memory_limit') = '300.0 MiB'")
	if run.rows != 1 {
		t.Errorf("the limit differs: %v", err)
	}
}

func TestInline(t *testing.T) {
	tables := []table{{name: "t", files: []string{"it's $1"}}}
	if got, views := inline("select a from\n T where t2", tables); got != "select a FROM read_parquet(['it''s $1']) where t2" || views != nil {
		t.Errorf("%q, with views %v", got, views)
	}
	for _, sql := range []string{"SELECT t.a FROM t", `FROM "t"`, "FROM t2", "FROM t JOIN t u USING (a)"} {
		if got, views := inline(sql, tables); got != sql || len(views) != 1 {
			t.Errorf("%q became %q, with views %v", sql, got, views)
		}
	}
}
