package ducksplit_test

import (
	"errors"
	"path/filepath"
	"sync"
	"testing"

	"github.com/ducksplit/ducksplit"
)

func TestDuckDBsOwnTablesFollowTheirSession(t *testing.T) {
	t.Parallel()
	devices(t, func(t *testing.T, device ducksplit.Device) {
		o, engine := over(t, device, "SELECT 1 AS one")
		do := func(statements ...string) {
			t.Helper()
			for _, statement := range statements {
				o.exec(statement)
				_, _, err := ask(engine, statement, ducksplit.QueryOptions{})
				must(t, err)
			}
			splitsAndAgrees(t, o, engine, "SELECT k, count(*), sum(n), max(s), sum(address.floor) FROM own GROUP BY k", "SELECT s, n FROM own ORDER BY n DESC LIMIT 3")
		}
		// Stock DuckDB 2.0.0 would corrupt its memory in the top-n within the transaction.
		o.exec("SET late_materialization_max_rows = 0")
		const lateRows = "SELECT current_setting('late_materialization_max_rows')"
		const rows = "SELECT i % 4 AS k, i AS n, 'row ' || i % 50 AS s, {floor: i % 3} AS address FROM range(3000) r(i)"
		do("CREATE TABLE own AS " + rows)
		do("DELETE FROM own WHERE n % 3 = 0", "UPDATE own SET n = n * 100000, s = NULL WHERE k = 1")
		do("BEGIN", "INSERT INTO own VALUES (9, -5000000000, 'new', NULL), (NULL, 900000000000, '', NULL)", "DELETE FROM own WHERE k = 2")
		expect(t, engine, "SELECT s, n FROM own ORDER BY n DESC LIMIT 1", ducksplit.QueryOptions{Device: ducksplit.None}, ", 900000000000")
		expect(t, engine, lateRows, ducksplit.QueryOptions{}, "0")
		do("ROLLBACK")
		expect(t, engine, lateRows, ducksplit.QueryOptions{}, "50")
		do("CREATE TEMP TABLE own AS " + rows + " WHERE i < 10")
		do("DROP TABLE own", "ALTER TABLE own ALTER n TYPE HUGEINT")

		_, _, err := ask(engine, "ATTACH '"+filepath.Join(t.TempDir(), "shop.duckdb")+"' AS shop", ducksplit.QueryOptions{})
		must(t, err)
		o.exec("ATTACH ':memory:' AS shop")
		do("CREATE TABLE shop.own AS "+rows, "USE shop", "CHECKPOINT")

		// Equality in a collation is DuckDB's alone.
		do("CREATE TABLE cased (s VARCHAR COLLATE NOCASE)", "INSERT INTO cased VALUES ('a'), ('A')")
		expect(t, engine, "SELECT count(DISTINCT s) FROM cased", ducksplit.QueryOptions{Share: ducksplit.Share(1)}, "1")
	})
}

func TestDuckDBsOwnTablesBecomeResident(t *testing.T) {
	t.Parallel()
	_, engine := over(t, ducksplit.Auto, "SELECT 1 AS one")
	_, _, err := ask(engine, "CREATE TABLE own AS SELECT i % 4 AS k, i AS n FROM range(600000) r(i)", ducksplit.QueryOptions{})
	must(t, err)
	const query, want = "SELECT sum(n * k) FROM own", "270000300000"
	if report := expect(t, engine, query, ducksplit.QueryOptions{}, want); report.Split {
		t.Errorf("the first query has copied the table: %+v", report)
	}
	expect(t, engine, query, pinned(1, 1), want)
	if report := expect(t, engine, query, ducksplit.QueryOptions{}, want); !report.Split || report.Device.ResidentRows != 600000 {
		t.Errorf("a later query has not found it resident: %+v", report)
	}
}

func TestAnotherSessionsWritesAreSeenWhole(t *testing.T) {
	t.Parallel()
	_, engine := over(t, ducksplit.CPU, "SELECT 1 AS one")
	_, _, err := ask(engine, "CREATE TABLE own AS SELECT i, 0 AS n FROM range(300000) r(i)", ducksplit.QueryOptions{})
	must(t, err)
	writer, err := engine.NewSession(t.Context())
	must(t, err)
	defer writer.Close()
	var writing sync.WaitGroup
	errs := make([]error, 15)
	writing.Go(func() {
		for i := range errs {
			_, _, errs[i] = ask(writer, "UPDATE own SET n = n + if(i = 0, 1, -1) WHERE i IN (0, 299999)", ducksplit.QueryOptions{})
		}
	})
	for range 30 {
		expect(t, engine, "SELECT sum(n) FROM own", ducksplit.QueryOptions{Share: ducksplit.Share(0.5)}, "0")
	}
	writing.Wait()
	must(t, errors.Join(errs...))
	if report := expect(t, engine, "SELECT max(n) FROM own", pinned(1, 2), "15"); !report.Split {
		t.Error(report.Reason)
	}
}
