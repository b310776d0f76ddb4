package ducksplit_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit"
)

// twins is an engine and an oracle that have the same table t, and run the same statements.
type twins struct {
	*oracle
	engine *ducksplit.Engine
	path   string
}

func newTwins(t *testing.T, statements ...string) twins {
	o := newOracle(t)
	path := o.write(filepath.Join(t.TempDir(), "t.parquet"), `SELECT i, i % 3 AS k, 'tag ' || i % 5 AS tag, (i % 100)::TINYINT AS small,
		(i / 4)::DECIMAL(9,2) AS d, DATE '2020-01-01' + i::INTEGER AS day, (i / 2)::FLOAT AS f FROM range(300) r(i)`)
	o.view(path)
	w := twins{o, open(t, ducksplit.Options{Device: ducksplit.CPU}, path), path}
	for _, statement := range statements {
		w.do(statement)
	}
	return w
}

var halfVerified = ducksplit.QueryOptions{Share: ducksplit.Share(0.5), Verify: true}

func (w twins) do(statement string) ducksplit.Report {
	w.t.Helper()
	statement = strings.ReplaceAll(statement, "PATH", w.path)
	w.exec(statement)
	_, report, err := ask(w.engine, statement, halfVerified)
	must(w.t, err)
	return report
}

// shapeOf is "whole" for one plan, or else has a + for each part that was split and a - for any other.
func shapeOf(report ducksplit.Report) (shape string) {
	for _, part := range report.Parts {
		shape += map[bool]string{true: "+", false: "-"}[part.Split]
	}
	if shape == "" && report.Split {
		return "whole"
	}
	return shape
}

func (w twins) check(shape, query string) {
	w.t.Helper()
	query = strings.ReplaceAll(query, "PATH", w.path)
	got, report, err := ask(w.engine, query, halfVerified)
	if err != nil {
		w.t.Errorf("%s: %v", query, err)
		return
	}
	if difference := (comparison{ordered: strings.Contains(query, "ORDER BY")}).difference(got, w.answer(query)); difference != "" {
		w.t.Errorf("%s: %s", query, difference)
	}
	var rows int64
	for _, arm := range report.Arms {
		rows += arm.Rows
	}
	if shapeOf(report) != shape || rows != report.Rows || report.Split == (report.Reason != "") {
		w.t.Errorf("%s: shape %q, want %q: %+v", query, shapeOf(report), shape, report)
	}
}

func TestInnerQueries(t *testing.T) {
	t.Parallel()
	w := newTwins(t, "CREATE TABLE names AS FROM (VALUES (0, 'zero'), (1, 'one')) v(k, name)",
		"CREATE VIEW sums(key, total) AS SELECT k, sum(i) FROM t GROUP BY k",
		"CREATE VIEW above AS SELECT total + 1, (SELECT sum(i) FROM t) FROM sums",
		"CREATE VIEW direct AS FROM 'PATH'",
		"CREATE SCHEMA s", "CREATE VIEW s.t AS SELECT i + 1 AS i, k FROM main.t", "CREATE VIEW s.own AS SELECT sum(i) FROM t",
		"CREATE MACRO scale(x) AS x", "CREATE MACRO s.scale(x) AS 2 * x", "CREATE VIEW s.scaled AS SELECT sum(scale(i)) FROM t",
		`CREATE VIEW "o dd"("a ""b""", "AS") AS SELECT k, sum(i) FROM t GROUP BY k`)
	const groups = "(SELECT k, sum(i) AS s FROM t GROUP BY k)"
	for _, c := range [][2]string{
		{"whole", "SELECT sum(j) FROM (SELECT i AS j, i::TINYINT AS unused FROM t)"},
		{"whole", "WITH a AS (FROM t WHERE i < 100), b(n) AS (SELECT i FROM a) SELECT sum(n::TINYINT) FROM b WHERE n::TINYINT > 3"},
		{"whole", "WITH t AS (SELECT i + 1 AS i FROM t) SELECT sum(i) FROM t"},
		{"whole", "WITH never AS (SELECT sum(i::TINYINT) FROM t) SELECT sum(i) FROM t"},
		{"whole", "SELECT s + 1, x FROM " + groups + " g(x) WHERE x > 0 AND s > 5 ORDER BY s DESC"},
		{"whole", "SELECT sum(i) FROM memory.main.t"},
		{"whole", "SELECT sum(direct.i) FROM direct"},
		{"whole", "SELECT a, total FROM sums v(a)"},
		{"whole", `FROM "o dd"`},
		{"whole", "FROM s.own"},
		{"whole", "WITH t AS (SELECT 1 AS i, 2 AS k) FROM sums"},
		{"+", "SELECT max(s) FROM " + groups},
		{"++", "SELECT name, s FROM " + groups + " JOIN names USING (k) ORDER BY s"},
		{"+", "SELECT (SELECT sum(i) FROM 'PATH') + 1"},
		{"+", "SELECT q FROM (SELECT (SELECT sum(i) FROM t)) q"},
		{"+", "SELECT i FROM t WHERE i * 200 > (SELECT sum(i) FROM t)"},
		{"+", "FROM names WHERE k IN (SELECT k FROM t GROUP BY k HAVING sum(i) > 14900)"},
		{"+", "FROM names WHERE EXISTS " + groups},
		{"+", "WITH g AS " + groups + " SELECT k FROM g WHERE s = (SELECT s FROM g ORDER BY s LIMIT 1)"},
		{"+", "FROM sums a, sums b WHERE a.key < b.key"},
		{"+", "SELECT list(i) FROM (SELECT i FROM t ORDER BY i DESC LIMIT 5)"},
		{"+", "SELECT sum(i), sum(i) FROM t UNION ALL SELECT 1, 2.5"},
		{"+", "SELECT (SELECT count(*) FROM t WHERE t.k = names.k AND i < (SELECT sum(i) FROM t)) FROM names"},
		{"+", "WITH RECURSIVE t(n) AS (SELECT sum(i) FROM main.t UNION ALL SELECT n // 50 FROM t WHERE n > 0) SELECT sum(n) FROM t"},
		{"+", "SELECT random() < 2, k FROM " + groups},
		{"+-", "PIVOT " + groups + " ON k IN (0, 1) USING max(s)"},
		{"+", "SELECT ARRAY(SELECT sum(i) FROM t), day > DATE '2020-01-01' + INTERVAL 3 DAY, 1e3::double, -2, 'a' LIKE 'b' FROM t WHERE i = 5"},
		{"+", "FROM names WHERE k IN (SELECT DISTINCT k FROM t)"},
		{"whole", "SELECT k + 1 FROM (SELECT DISTINCT k FROM t) WHERE k > 0"},
		{"-+", "SELECT sum(i) FROM (SELECT i FROM t ORDER BY k), names"},
		{"++", "SELECT max((SELECT min(i) FROM 'PATH' u WHERE u.k = t.k)) FROM t"},
		{"++", "FROM above"},
		{"++", "SELECT k, sum(i) FROM t GROUP BY k EXCEPT SELECT 1, sum(i) FROM t ORDER BY 1"},
		{"++", "WITH a AS (SELECT k, i FROM t) FROM (SELECT sum(i) FROM a), (SELECT k, sum(i) FROM a GROUP BY k)"},

		// DuckDB never evaluates what would fail.
		{"", "SELECT k FROM (SELECT k, sum(i::TINYINT) FROM t GROUP BY k)"},
		{"-+", "SELECT g.k, n FROM (SELECT k, sum(i::TINYINT) FROM t GROUP BY k) g, (SELECT sum(i) AS n FROM t)"},
		{"-", "SELECT max(n) FROM (SELECT i, sum(i::TINYINT) AS n FROM t GROUP BY i) WHERE i = 5"},

		{"", "SELECT (SELECT sum(i) FROM t WHERE t.k = names.k) FROM names"},
		{"", "FROM names, LATERAL (SELECT sum(i + names.k) FROM t)"},
		{"", "WITH never AS " + groups + " SELECT 1"},
		{"", `WITH "PATH" AS (SELECT 1 AS i) SELECT sum(i) FROM "PATH"`},
		{"", "SELECT count(*) FROM (SELECT random() AS r FROM t) WHERE r = r"},
		{"", "SELECT sum(i) FROM (FROM t LIMIT 3)"},
		{"", "SELECT sum(i) FROM t UNION SELECT 1 ORDER BY sum(i)"},
		{"", "SELECT NULL, sum(i) FROM t UNION ALL SELECT 'a', 1"},
		{"", "FROM s.scaled"},
		{"", "SELECT column_name FROM (DESCRIBE " + groups + ")"},
	} {
		w.check(c[0], c[1])
	}

	if report := w.do("CREATE TABLE made AS SELECT k, sum(i), (SELECT sum(i) FROM 'PATH') FROM t GROUP BY k"); shapeOf(report) != "++-" {
		t.Errorf("a table of two aggregations, which DuckDB joins: %+v", report)
	}
	for _, statement := range []string{
		"INSERT INTO made (k) SELECT sum(i) FROM t RETURNING k",
		"INSERT INTO made BY NAME (SELECT k, sum(i) FROM t GROUP BY k)",
		"CREATE OR REPLACE TEMP TABLE ranked AS SELECT i FROM t ORDER BY i DESC LIMIT 5",
		"COPY " + groups + " TO 'PATH.copy' (FORMAT parquet)",
	} {
		if report := w.do(statement); shapeOf(report) != "+" {
			t.Errorf("%s: %+v", statement, report)
		}
	}
	w.do("PREPARE more AS INSERT INTO made (k) SELECT sum(i + $1) FROM t")
	if report := w.do("EXECUTE more(2)"); shapeOf(report) != "+" {
		t.Errorf("a prepared write: %+v", report)
	}
	w.do("WITH gone AS (DELETE FROM made WHERE k = 1 RETURNING k) SELECT sum(i) FROM t")
	w.check("", "FROM made")
	w.check("", "FROM ranked -- ORDER BY nothing\n")
	expect(t, w.engine, "SELECT k, s::INTEGER FROM read_parquet('"+w.path+".copy') WHERE k = 1", ducksplit.QueryOptions{}, "1, 14950")

	w.do("CREATE OR REPLACE VIEW sums(key, total) AS SELECT k, sum(i + 1) FROM t GROUP BY k")
	w.check("+", "FROM sums a, sums b WHERE a.key < b.key")
	w.do("USE s")
	w.check("whole", "SELECT sum(i) FROM t")
}

func TestInnerQueriesFailAsOnDuckDB(t *testing.T) {
	t.Parallel()
	w := newTwins(t)
	for _, query := range []string{
		"SELECT max(n) FROM (SELECT k, sum(i::TINYINT) AS n FROM t GROUP BY k)",
		"SELECT max(n)::TINYINT FROM (SELECT k, sum(i) AS n FROM t GROUP BY k)",
		"SELECT (SELECT sum(i) FROM t GROUP BY k)",
		"SELECT nothing, (SELECT sum(i) FROM t)",
		"CREATE TABLE u AS SELECT sum(i::TINYINT) FROM t",
	} {
		_, want := w.db.Exec(query)
		if _, _, err := ask(w.engine, query, halfVerified); err == nil || want == nil || err.Error() != want.Error() {
			t.Errorf("%s: error %v, want %v", query, err, want)
		}
	}
	w.do("BEGIN")
	expect(t, w.engine, "SELECT (SELECT sum(i) FROM t WHERE k = n) FROM range(1) r(n)", halfVerified, "14850")
	expect(t, w.engine, "SELECT sum(i) FROM t UNION SELECT 1 ORDER BY sum(i)", halfVerified, "1; 44850")
	if _, _, err := ask(w.engine, "SELECT max(n)::TINYINT FROM (SELECT k, sum(i) AS n FROM t GROUP BY k)", halfVerified); err == nil || !strings.Contains(err.Error(), "Conversion") {
		t.Errorf("within a transaction: %v", err)
	}
}

func TestInnerQueriesAreChosen(t *testing.T) {
	t.Parallel()
	w := newTwins(t)
	const narrow = "SELECT max(s) FROM (SELECT k, sum(i) AS s FROM t GROUP BY k) WHERE k = 1"
	if report := expect(t, w.engine, narrow, ducksplit.QueryOptions{}, "14950"); !strings.Contains(report.Reason, "outer condition") {
		t.Errorf("report %+v", report)
	}
	x, err := w.engine.Explain(t.Context(), narrow, ducksplit.QueryOptions{Strict: true})
	if must(t, err); !x.Splittable || len(x.Parts) != 1 || x.Parts[0].Rule != "keyed_groups" || x.Parts[0].Arms[0] != "cpu" {
		t.Errorf("explanation %+v", x)
	}
	x, err = w.engine.Explain(t.Context(), "FROM (SELECT k, sum(i) FROM t GROUP BY k) WHERE k = 1", ducksplit.QueryOptions{})
	if must(t, err); len(x.Filter) != 1 {
		t.Errorf("the condition on the key is not applied to rows: %+v", x)
	}
	_, _, err = ask(w.engine, `FROM (SELECT max(i + random()) AS middle FROM t), range(2)`, ducksplit.QueryOptions{Strict: true})
	if !errors.Is(err, ducksplit.ErrRefused) || !strings.Contains(err.Error(), "volatile") {
		t.Errorf("under Strict: %v", err)
	}
	w.write(w.path, "SELECT 1 AS k, 7 AS i")
	expect(t, w.engine, narrow, pinned(1, 1), "7")
}

func TestStatementsBeyondTheLimitsRunOnDuckDB(t *testing.T) {
	t.Parallel()
	w := newTwins(t)
	doubling := "FROM t"
	for range 15 {
		doubling = "SELECT i - i AS i FROM (" + doubling + ")"
	}
	for reason, c := range map[string][2]string{
		"brackets nest":    {"SELECT sum(" + strings.Repeat("(", 400) + "i" + strings.Repeat(")", 400) + ") FROM t", "44850"},
		"expressions nest": {"SELECT sum(i" + strings.Repeat(" + k", 300) + ") FROM t", "134850"},
		"operations":       {"SELECT sum(i) FROM (" + doubling + ")", "0"},
		"longer than":      {"SELECT sum(i) /*" + strings.Repeat(" ", 16<<20) + "*/ FROM t", "44850"},
	} {
		if report := expect(t, w.engine, c[0], halfVerified, c[1]); !strings.Contains(report.Reason, reason) {
			t.Errorf("%s: the reason is %q", reason, report.Reason)
		}
	}
	x, err := w.engine.Explain(t.Context(), "SELECT sum(i) FROM t WHERE i IN (1"+strings.Repeat(",2", 5000)+")", halfVerified)
	if must(t, err); !x.Splittable {
		t.Errorf("a long list is refused: %s", x.Grounds)
	}
	for _, unclosed := range []string{"(", "/* ", "$a$ $b$ "} {
		if _, _, err := ask(w.engine, "SELECT "+strings.Repeat(unclosed, 20_001), halfVerified); err == nil {
			t.Errorf("%q is never closed, and no error", unclosed)
		}
	}
}

func TestOddTextStaysText(t *testing.T) {
	t.Parallel()
	o := newOracle(t)
	for i, odd := range []string{`it's "q" \`, "*/ x /* // \n#error", "[a]?*{b}", "\x1b[2J é; -- $1 ?", "ducksplit_part(0) %s"} {
		name, text := `"`+strings.ReplaceAll(odd, `"`, `""`)+`"`, "'"+strings.ReplaceAll(odd, "'", "''")+"'"
		folder := filepath.Join(t.TempDir(), strings.NewReplacer("/", "", `\`, "").Replace(odd))
		must(t, os.Mkdir(folder, 0o700))
		o.write(strings.ReplaceAll(folder, "'", "''")+"/a.parquet", fmt.Sprintf("SELECT %s AS %s FROM range(%d)", text, name, i+2))
		engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, "")
		must(t, engine.Register(t.Context(), odd, folder))
		inner := fmt.Sprintf("SELECT %[1]s, count(*) FROM %[1]s WHERE %[1]s = %[2]s GROUP BY 1", name, text)
		for _, query := range []string{inner, "FROM (" + inner + ") UNION FROM (" + inner + ")"} {
			if report := expect(t, engine, query, halfVerified, fmt.Sprint(odd, ", ", i+2)); !report.Split {
				t.Errorf("%s: %+v", query, report)
			}
		}
		x, err := engine.Explain(t.Context(), inner, halfVerified)
		if must(t, err); x.RowProgram == "" || strings.Contains(x.RowProgram, odd[:5]) {
			t.Errorf("%q in the row program:\n%s", odd, x.RowProgram)
		}
	}
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, sample(t, o))
	if _, _, err := ask(engine, "SELECT count(*) FROM t WHERE tag = '\xff'", halfVerified); err == nil {
		t.Error("SQL that is not UTF-8 was taken")
	}
	if err := engine.Register(t.Context(), "u", "a\xff.parquet"); err == nil || !strings.Contains(err.Error(), "not UTF-8") {
		t.Errorf("a path that is not UTF-8: %v", err)
	}
}
