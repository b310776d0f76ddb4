package ducksplit_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	duckdb "github.com/duckdb/duckdb-go/v2"

	"github.com/ducksplit/ducksplit"
)

// agreeWith makes sure that a query is split, and gives the oracle's answer.
func agreeWith(t *testing.T, o *oracle, engine asker, query string) {
	t.Helper()
	got, _, err := ask(engine, query, pinned(1, 2))
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	if difference := (comparison{}).difference(got, o.answer(query)); difference != "" {
		t.Errorf("%s: %s", query, difference)
	}
}

func TestColumnsThatAQueryUsesWithoutNamingThem(t *testing.T) {
	t.Parallel()
	o := newOracle(t)
	path := o.write(t.TempDir()+"/t.parquet", "SELECT i // 4 AS a, i % 2 AS a_1, 7 * i AS b, -i AS c FROM range(8) r(i)")
	o.view(path)
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, path)
	for _, query := range []string{
		"SELECT sum(c) FROM (SELECT * REPLACE (b + 1 AS b) FROM t)",
		"SELECT count(*) FROM (SELECT * EXCLUDE (b) FROM t)",
		"SELECT DISTINCT * FROM t WHERE c < 0",
		"SELECT max(a) FROM (SELECT DISTINCT ON (1) a FROM t) UNION ALL SELECT sum(#2) FROM t WHERE c < 0",
		"SELECT max(a), sum(n) FROM (SELECT *, count(*) AS n FROM t GROUP BY ALL)",
		"SELECT sum(n) FROM (SELECT count(*) AS n FROM (SELECT DISTINCT * FROM t) WHERE a = 0) UNION ALL SELECT sum(b) FROM t",
		"SELECT sum(COLUMNS('[ab]')) FROM t WHERE c < 0",
		"SELECT sum(c) FROM t r(c, x, y, z)",
		"SELECT sum(x) FROM (FROM t WHERE c < 0) r(x)",
		"SELECT max(length(typeof(t)) + c) FROM t",
		"SELECT max(length(r.typeof()) + c) FROM (FROM t) r",
		"SELECT sum(a_2) FROM (SELECT *, 10 AS a, 20 AS a FROM t)",
	} {
		got, _, err := ask(engine, query, ducksplit.QueryOptions{Share: ducksplit.Share(0)}) // the host runs the plan
		must(t, err)
		if difference := (comparison{}).difference(got, o.answer(query)); difference != "" {
			t.Errorf("%s: %s", query, difference)
		}
	}
}

func TestLongListsOfStrings(t *testing.T) {
	t.Parallel()
	o := newOracle(t)
	path := o.write(t.TempDir()+"/t.parquet", "SELECT i, 'it''s ' || i AS s, upper(s) AS u, DATE '2000-01-01' + i::INTEGER AS d FROM range(200) r(i)")
	o.view(path)
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, path)
	list := func(format string, first, step int) string {
		items := make([]string, 70)
		for i := range items {
			items[i] = fmt.Sprintf(format, first+step*i)
		}
		return "(" + strings.Join(items, ",/* */") + ")"
	}
	texts, others, days := list("'it''s %d'", 150, 1), list("'it''s %d'", 0, 3), list("'%d-02-03'", 1950, 1)
	view := "CREATE VIEW v AS FROM t WHERE s NOT IN " + others
	o.exec(view)
	do(t, engine, view)
	for _, query := range []string{
		"SELECT sum(i) FROM t WHERE s IN " + texts,
		"SELECT sum(i) FROM v WHERE s IN " + texts,
		"SELECT s IN " + texts + ", count(*) FILTER (s IN " + others + ") FROM t GROUP BY s IN " + texts,
		"SELECT n, (SELECT 'it''s 160' IN " + texts + ") FROM (SELECT sum(i) AS n FROM v)",
		"SELECT sum(i) FROM t WHERE 'it''s 160' IN " + texts,
		"SELECT sum(i) FROM t WHERE d IN " + days,
	} {
		agreeWith(t, o, engine, query)
	}
	expect(t, engine, "SELECT count(*) FROM t WHERE u COLLATE nocase IN "+texts, ducksplit.QueryOptions{}, "50")
}

// The session knows these definitions without asking DuckDB, until the first statement of another kind.
func TestViewsAndMacrosMeanWhatTheyNowDo(t *testing.T) {
	t.Parallel()
	o := newOracle(t)
	path := o.write(t.TempDir()+"/t.parquet", "SELECT i FROM range(8) r(i)")
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, "")
	for _, script := range [][]string{
		{"CREATE MACRO f(x) AS x + 1", `CREATE VIEW "a v" AS FROM '` + path + "'", `CREATE VIEW V AS /* all */ FROM "A V"`},
		{"CREATE OR REPLACE MACRO f(x) AS x + 2"},
		{`CREATE OR REPLACE VIEW "a v" AS SELECT 2 * i AS i FROM read_parquet('` + path + "')"},
		{`CREATE VIEW IF NOT EXISTS v AS SELECT 1 AS i`},
		{"BEGIN", "CREATE OR REPLACE MACRO f(x) AS x + 3"},
		{"ROLLBACK"},
	} {
		for _, statement := range script {
			o.exec(statement)
			do(t, engine, statement)
		}
		if _, _, err := ask(engine, "CREATE VIEW v AS SELECT absent AS i FROM '"+path+"'", ducksplit.QueryOptions{}); err == nil {
			t.Fatal("v was made twice")
		} else if script[0] == "BEGIN" {
			continue // the failure may have ended the transaction
		}
		agreeWith(t, o, engine, "SELECT sum(f(i)) FROM v")
	}
}

func TestARegistrationReplacesAView(t *testing.T) {
	t.Parallel()
	o, folder := newOracle(t), t.TempDir()
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, "")
	do(t, engine, "CREATE VIEW t AS FROM '"+o.write(folder+"/a.parquet", "SELECT 1 AS i")+"'")
	expect(t, engine, "SELECT sum(i) FROM t", pinned(1, 1), "1")
	must(t, engine.Register(t.Context(), "t", o.write(folder+"/b.parquet", "SELECT 2 AS i")))
	expect(t, engine, "SELECT sum(i) FROM t", pinned(1, 1), "2")
}

func TestPartitionsHaveDuckDBsValues(t *testing.T) {
	t.Parallel()
	o, engine := newOracle(t), open(t, ducksplit.Options{Device: ducksplit.CPU}, "")
	data, err := os.ReadFile(o.write(t.TempDir()+"/t.parquet", "SELECT 1 AS i"))
	must(t, err)
	for _, values := range [][]string{
		{"-7", "12", "__HIVE_DEFAULT_PARTITION__"}, {"007", "+8"}, {"1", "NULL"}, {"0x1F", "1_000"},
		{"2024-02-29", "1969-12-31"}, {"2024-2-9", "infinity"}, {"a b", "é"}, {"a%20b", "a+b", "null", ""}, {"1/k=2", "3/k=4"},
		{"1/a=x", "2/a=y"}, {"1/I=5", "2/I=6"}, {"1/a=x", "2"}, {"epoch", "inf"}, {"true", "e1", "x.5"}, {"1", "a"},
	} {
		folder := t.TempDir()
		for _, value := range values {
			must(t, os.MkdirAll(filepath.Join(folder, "k="+value), 0o700))
			must(t, os.WriteFile(filepath.Join(folder, "k="+value, "t.parquet"), data, 0o600))
		}
		agreeWith(t, o, engine, "SELECT DISTINCT * FROM read_parquet('"+folder+"/**/*.parquet')")
	}
}

// The driver keeps its plans, so it must notice what a connection that it has not opened does to the database.
func TestDriverFollowsOtherConnections(t *testing.T) {
	t.Parallel()
	path := newOracle(t).write(t.TempDir()+"/t.parquet", "SELECT i FROM range(4) r(i)")
	stock, err := duckdb.NewConnector("", nil)
	must(t, err)
	connector, err := ducksplit.WrapConnector(stock, ducksplit.Options{Device: ducksplit.CPU})
	must(t, err)
	ours := sql.OpenDB(connector)
	defer ours.Close()
	other, err := stock.Connect(t.Context())
	must(t, err)
	defer other.Close()
	for _, step := range [][2]string{
		{"CREATE MACRO f(x) AS x; CREATE VIEW v AS FROM '" + path + "'", "6"},
		{"CREATE OR REPLACE MACRO f(x) AS 2 * x", "12"},
		{"CREATE OR REPLACE VIEW v AS FROM '" + path + "' WHERE i < 3", "6"},
	} {
		_, err := other.(*duckdb.Conn).ExecContext(t.Context(), step[0], nil)
		must(t, err)
		for range 2 {
			expectRow(t.Context(), t, ours, "SELECT sum(f(i)) FROM v", true, step[1])
		}
	}
}

func TestDriverLooksAgainAtADeclinedQueryWhoseFileHasChanged(t *testing.T) {
	t.Parallel()
	o, path := newOracle(t), t.TempDir()+"/t.parquet"
	db, err := sql.Open("ducksplit", "")
	must(t, err)
	defer db.Close()
	query := "SELECT sum(i % 7) FROM '" + o.write(path, "SELECT 3 AS i") + "'"
	for range 3 {
		expectRow(t.Context(), t, db, query, false, "3")
	}
	o.write(path, "SELECT i FROM range(2100000) r(i)")
	expectRow(t.Context(), t, db, query, true, "6300000")
}

func TestAViewsTextTakesThePlaceOfItsName(t *testing.T) {
	t.Parallel()
	o, engine := newOracle(t), open(t, ducksplit.Options{Device: ducksplit.CPU}, "")
	path := o.write(t.TempDir()+"/t.parquet", "SELECT i, i % 3 AS k FROM range(8) r(i)")
	for _, view := range []string{
		"v AS SELECT * REPLACE (2 * i AS i) FROM read_parquet('" + path + "') -- twice",
		"v AS (FROM '" + path + "' f WHERE f.i > 1);",
		"v(k, i) AS /* swapped */ FROM '" + path + "'",
	} {
		o.exec("CREATE OR REPLACE VIEW " + view)
		do(t, engine, "CREATE OR REPLACE VIEW "+view)
		for _, query := range []string{
			"SELECT v.k, sum(v.i) FROM v GROUP BY ALL", `SELECT sum(w.i) FROM"V"w`, "SELECT sum(a) FROM v AS w(a, b)",
			"SELECT sum(i) FROM main.v", "FROM w: v SELECT max(w.i)", "FROM v: v SELECT max(i)",
		} {
			agreeWith(t, o, engine, query)
		}
	}
}

func TestAQueryOfFewPartitionsOpensNoOthers(t *testing.T) {
	t.Parallel()
	o, folder := newOracle(t), t.TempDir()
	o.exec("COPY (SELECT i, i // 10 AS p FROM range(800) r(i)) TO '" + folder + "/t' (FORMAT parquet, PARTITION_BY p)")
	from := " FROM '" + folder + "/t/*/*.parquet' "
	for clauses, rows := range map[string]int64{"WHERE p IN (7, 71) AND i % 2 = 0": 20, "WHERE p = 99": 10, "WHERE p > 3": 800, "WHERE p = 7 OR i = 3": 800} {
		query := "SELECT count(*), sum(i + p), first(i)" + from + clauses
		got, report, err := ask(open(t, ducksplit.Options{}, ""), query, ducksplit.QueryOptions{})
		must(t, err)
		if difference := (comparison{}).difference(got, o.answer(query)); difference != "" || report.Rows != rows {
			t.Errorf("%s: %d rows are open, want %d. %s", clauses, report.Rows, rows, difference)
		}
	}
	own, query := client{t, open(t, ducksplit.Options{}, "")}, "SELECT count(*)"+from+"WHERE p = 7"
	own.sees(query, "10")
	o.write(folder+"/t/p=7/more.parquet", "SELECT 1::BIGINT AS i")
	own.sees(query, "11")
}
