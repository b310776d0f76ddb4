package trickle

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake"
)

const revenue = "SELECT p.kind, sum(s.qty * p.price) AS total FROM sale s JOIN product p USING (pid) GROUP BY 1"

func newShop(t *testing.T) *rig {
	r := newRig(t)
	r.write((*Run).Merge, "product", values("(1, 'tea', 3.50), (2, 'tea', 4.00), (3, 'cake', 2.25), (4, NULL, 1.00)", "pid, kind, price"), "pid")
	r.write((*Run).Merge, "sale", values("(1, 1, 2), (2, 2, 1), (3, 3, 4)", "id, pid, qty"), "id")
	return r
}

func (r *rig) derive(table, definition string) Refreshed {
	r.t.Helper()
	done, err := r.Derive(ctx, table, definition)
	check(r.t, err)
	return done
}

// refreshes wants, for each table, its name, mode, inserts, updates and deletes. It returns the first one's reason.
func (r *rig) refreshes(want string, tables ...string) string {
	r.t.Helper()
	all, err := r.RefreshDerived(ctx, tables...)
	check(r.t, err)
	equal(r.t, fmt.Sprintf("the refresh, %+v", all), strings.Join(each.Of(all, func(d Refreshed) string {
		return fmt.Sprint(d.Table, " ", d.Mode, " ", d.Inserted, d.Updated, d.Deleted)
	}), "; "), want)
	return all[0].Reason
}

// alteration is a write that takes no input.
type alteration func(*Run) (Result, error)

func (r *rig) tryTo(change alteration) error {
	_, err := r.Run(ctx, RunOptions{}, func(run *Run) error {
		_, err := change(run)
		return err
	})
	return err
}

func mentions(t tester, text, words string) {
	t.Helper()
	refused(t, errors.New(text), nil, words)
}

func TestDerivedIsAMergeTable(t *testing.T) {
	r := newShop(t)
	equal(t, "the first fill", r.derive("revenue", revenue), Refreshed{Table: "revenue", Mode: RefreshFull, Reason: "the table is new", Result: Result{true, 2, 0, 0}})
	r.derive("big", "SELECT kind AS big FROM revenue WHERE total > 10") // a column may have the name of its table
	described, first := r.describe("revenue"), r.head()
	equal(t, "the table", fmt.Sprint(described.Kind, described.Key, described.Columns, described.Definition), "merge[kind] [{kind VARCHAR} {total DECIMAL(38,2)}]"+revenue)
	r.refreshes("revenue skipped 0 0 0; big skipped 0 0 0")
	equal(t, "the snapshot after a skip", r.head(), first)

	r.write((*Run).Merge, "sale", values("(1, 1, 1), (2, 2, 1), (4, 4, 20)", "id, pid, qty"))
	r.refreshes("revenue incremental 1 1 1; big incremental 1 0 1", "big")
	equal(t, "the snapshot after a write and two refreshes", r.head(), first+3)
	delta, err := r.at(Latest).Delta(ctx, "revenue", first)
	check(t, err)
	rows, err := delta.ZSet(ctx)
	equal(t, "the delta", sorted(texts(t, rows, err)), "NULL 20.00 1; cake 9.00 -1; tea 11.00 -1; tea 7.50 1")

	r.write((*Run).Upsert, "product", "SELECT 3 AS pid, 9.99 AS price") // which no sale has
	r.refreshes("revenue incremental 0 0 0; big skipped 0 0 0")
	consumers, err := r.Consumers(ctx, "sale")
	check(t, err)
	equal(t, "the consumer", consumers[0].Name, "derived:revenue")
	tables, err := r.at(Latest).Tables(ctx)
	check(t, err)
	equal(t, "the tables", fmt.Sprint(each.Of(tables, func(t Table) string { return t.Name })), "[big product revenue sale]")
}

// TestDerivedQueries has each definition follow one change to both tables.
func TestDerivedQueries(t *testing.T) {
	r := newShop(t)
	file := filepath.Join(t.TempDir(), "rates.csv")
	check(t, os.WriteFile(file, []byte("rate\n2\n"), 0o600))
	// Each has words of its obstacle, if it has one.
	cases := map[string]string{
		`SELECT pid AS "a ""b"" c", 'it''s; -- @' || kind AS "select" FROM main.product; -- a comment`:                   "",
		"SELECT * EXCLUDE (qty) RENAME (id AS number), qty + 1 AS more, more * 2 AS most FROM sale WHERE more > 2":       "",
		"SELECT a, count(*) FROM sale s(a, b) GROUP BY a ORDER BY count(*)":                                              "",
		"SELECT pid % 2 AS pid, sum(qty) AS qty FROM sale GROUP BY 1 HAVING qty > 3 AND pid >= 0":                        "",
		"SELECT s.kind, [x + pid FOR x IN [1, 2]] AS l FROM (SELECT pid, {'kind': kind} AS s FROM product)":              "",
		"SELECT kind, list(pid ORDER BY pid) AS pids, arg_max(pid, price), geomean(price) > 3 FROM product GROUP BY ALL": "",
		"SELECT s.*, p.*, pid FROM sale s FULL JOIN product p USING (pid)":                                               "",
		"SELECT to_days(pid) AS wait, avg(qty), avg(qty / 2), sum(qty::HUGEINT), sum(qty > 1) FROM sale GROUP BY 1":      "",
		"SELECT i, count(id) FROM range(5) r(i) LEFT JOIN sale ON i = pid GROUP BY i":                                    "",
		"SELECT id, qty - lag(qty) OVER w AS rise FROM sale WINDOW w AS (PARTITION BY pid % 2 ORDER BY id)":              "",
		"SELECT pid, sum(qty) / sum(sum(qty)) OVER (PARTITION BY pid % 2) AS part FROM sale GROUP BY pid":                "",
		"SELECT p.kind.upper() AS k, age(DATE '2030-01-01', DATE '2020-01-01' + pid) AS old FROM product p":              "",
		"SELECT pid + 1 AS pid, count(*) FROM sale GROUP BY pid + 1 HAVING pid + 1 > 2":                                  "rename the alias",
		"PIVOT sale ON pid USING sum(qty) GROUP BY id":                                                                   "does not show",
		"SELECT 1 AS one FROM sale, product":                                                                             "",
		"SELECT kind, count(*) FROM product GROUP BY kind ORDER BY 2 DESC, 1 LIMIT 1":                                    "LIMIT",
		"SELECT id, rank() OVER (ORDER BY qty) FROM sale":                                                                "without PARTITION BY",
		"SELECT kind, sum(price) FROM product GROUP BY ROLLUP (kind)":                                                    "ROLLUP",
		"SELECT pid FROM product EXCEPT SELECT pid FROM sale":                                                            "EXCEPT",
		"FROM product WHERE pid NOT IN (SELECT pid FROM sale)":                                                           "NOT EXISTS",
		"FROM product WHERE price > (SELECT avg(price) FROM product)":                                                    "subquery",
		"SELECT id, unnest(range(qty)) AS nth FROM sale":                                                                 "unnest",
		"SELECT to_json(struct_pack(id, qty)) AS j FROM sale":                                                            "struct_pack",
		"SELECT count(*) FROM product GROUP BY kind COLLATE NOCASE":                                                      "collation",
		"SELECT id, price FROM sale ASOF JOIN product ON sale.pid >= product.pid":                                        "ASOF",
		"SELECT id, n FROM sale, LATERAL (SELECT qty + 1 AS n)":                                                          "own FROM",
		"SELECT DISTINCT ON (kind) kind, pid FROM product ORDER BY kind, pid":                                            "DISTINCT ON",
		"WITH RECURSIVE n AS (SELECT max(qty) AS i FROM sale UNION ALL SELECT i - 1 FROM n WHERE i > 0) FROM n":          "recursive",
		"SELECT id FROM sale ANTI JOIN sale old AT (VERSION => 2) USING (id)":                                            "present state",
		"SELECT id, qty * rate AS q FROM sale, '" + file + "'":                                                           "not tracked",
	}
	tables := map[string]string{}
	for definition, obstacle := range cases {
		done := r.derive(fmt.Sprint("d", len(tables)), definition)
		if tables[done.Table] = definition; !strings.Contains(done.Obstacle, obstacle) || obstacle == "" && done.Obstacle != "" {
			t.Errorf("%s: %+v", definition, done)
		}
		r.equalsQuery(done.Table, definition)
	}
	r.write((*Run).Merge, "sale", values("(1, 1, 5), (3, 3, 4), (4, 9, 2), (5, 3, 1)", "id, pid, qty"))
	r.write((*Run).Merge, "product", values("(1, 'cake', 3.50), (3, 'cake', 2.50), (4, NULL, 1.00), (5, 'jam', 7.00)", "pid, kind, price"))
	all, err := r.RefreshDerived(ctx)
	check(t, err)
	equal(t, "the tables refreshed", len(all), len(cases))
	for _, done := range all {
		if definition := tables[done.Table]; done.Reason != done.Obstacle || (done.Mode == RefreshIncremental) != (cases[definition] == "") {
			t.Errorf("%s: %+v", definition, done)
		}
		r.equalsQuery(done.Table, tables[done.Table])
	}
}

func TestDerivedFromTheClockOrChance(t *testing.T) {
	for definition, reason := range map[string]string{
		"SELECT id, now() AS seen FROM sale":                                  "clock",
		"SELECT count(*) FROM sale WHERE current_date > DATE '2000-01-01'":    "clock",
		"FROM sale WHERE ago(INTERVAL 1 DAY) > TIMESTAMPTZ '2000-01-01'":      "clock",
		"WITH w AS (SELECT id, random() AS r FROM sale) SELECT max(r) FROM w": "volatile function random",
		"FROM sale USING SAMPLE 2":                                            "sample",
		"SELECT count(*) FROM duckdb_settings()":                              "duckdb_settings",
	} {
		r := newShop(t)
		mentions(t, r.derive("d", definition).Obstacle, reason)
		all, err := r.RefreshDerived(ctx)
		check(t, err)
		equal(t, definition, all[0].Mode, RefreshFull)
		mentions(t, all[0].Reason, reason)
		if strings.Contains(definition, "now()") {
			equal(t, "the rows that the clock has changed", all[0].Updated, 3)
		}
	}
}

func TestDerivedSumsDoNotDrift(t *testing.T) {
	r := newRig(t)
	r.write((*Run).Merge, "t", "SELECT i AS id, 0.125::DOUBLE * i AS x, 1e9::DOUBLE + i AS y FROM range(1, 4) r(i)", "id")
	r.derive("d", "SELECT sum(x), avg(x), var_samp(x), covar_samp(x, y), var_samp(y), sum(x::VARCHAR::DOUBLE) FILTER (id < 9) FROM t")
	for value, sum := range map[string]string{"1e300": "1e+300", "-1.7e308": "-1.7e+308", "inf": "inf", "-inf": "-inf", "nan": "nan", "5e-324": "0.75", "1e16": "1e+16"} {
		r.write((*Run).Upsert, "t", "SELECT 9 AS id, '"+value+"'::DOUBLE AS x, 0.1 AS y")
		r.refreshes("d incremental 1 0 1")
		r.holds(`SELECT "sum(x)" FROM d`, sum)
		r.write((*Run).Delete, "t", "SELECT 9 AS id")
		r.refreshes("d incremental 1 0 1")
		r.holds("FROM d", "0.75 0.25 0.015625 0.125 1.0 0.75")
	}
	r.write((*Run).Delete, "t", "FROM t")
	r.refreshes("d incremental 1 0 1")
	r.holds("FROM d", "NULL NULL NULL NULL NULL NULL")
}

func TestDerivedRefusals(t *testing.T) {
	r := newShop(t)
	r.derive("revenue", revenue)
	r.derive("top", "SELECT max(total) FROM revenue")
	state, head := r.describeStored("revenue").Policy.Derivation.State(0), r.head()
	for _, table := range []string{"revenue", "MAIN.Revenue", state, lake.StateSchema + ".mine"} {
		for _, write := range []verb{(*Run).Merge, (*Run).Upsert, (*Run).Append, (*Run).Replace} {
			_, err := r.try(RunOptions{}, write, table, "FROM revenue", WriteOptions{})
			refused(t, err, ErrDerived, "only a refresh")
		}
	}
	for _, change := range []alteration{
		func(run *Run) (Result, error) { return run.Delete(ctx, "revenue", SQL("FROM revenue"), WriteOptions{}) },
		func(run *Run) (Result, error) { return run.AddColumn(ctx, "revenue", "n", "INTEGER") },
		func(run *Run) (Result, error) { return run.DropColumn(ctx, "revenue", "total") },
		func(run *Run) (Result, error) { return run.Restore(ctx, "revenue", head, RestoreOptions{}) },
		func(run *Run) (Result, error) { return run.Drop(ctx, state) },
		func(run *Run) (Result, error) { return run.Drop(ctx, "sale") },
		func(run *Run) (Result, error) { return run.Drop(ctx, "revenue") },
		func(run *Run) (Result, error) { return run.RenameTable(ctx, "product", "item") },
	} {
		refused(t, r.tryTo(change), ErrDerived)
	}
	for _, c := range []struct{ table, definition, words string }{
		{"sale", "FROM product", "is not derived"},
		{"revenue", "FROM top", "revenue reads top reads revenue"},
		{"d", "FROM d", "depend on itself"},
		{"d", "FROM nowhere", "nowhere"},
		{"d", "SELECT nothing FROM sale", "nothing"},
		{"d", "SELEC 1", "syntax"},
		{"d", "FROM sale; FROM sale", "2 statements"},
		{"d", "DELETE FROM sale", ""},
		{"d", "SELECT $1", ""},
		{"d", " ", "empty"},
		{"d", "FROM sale__zset", "Delta"},
		{"d", "FROM " + state, "state"},
		{"d", "SELECT kind::INTEGER FROM product", "Could not convert"},
		{"d", "SELECT '1'::BIT AS b FROM sale", "column b"},
		{"d__base", "FROM sale", "__base"},
		{lake.StateSchema + ".d", "FROM sale", "choose another"},
	} {
		_, err := r.Derive(ctx, c.table, c.definition)
		refused(t, err, nil, "derive "+c.table, c.words)
	}
	_, err := r.RefreshDerived(ctx, "sale")
	refused(t, err, ErrKind, "not derived")
	_, err = r.RefreshDerived(ctx, "nothing")
	refused(t, err, ErrNotFound, "the lake has product, revenue, sale, top")
	_, err = r.Begin(ctx, RunOptions{Step: r.describeStored("revenue").Policy.Derivation.Step()})
	refused(t, err, ErrDerived)
	equal(t, "the snapshot", r.head(), head)
}

func (r *rig) describeStored(name string) *lake.Table {
	table, err := r.table(ctx, name)
	check(r.t, err)
	return table
}

func (r *rig) states() (count int) {
	for _, table := range r.at(Latest).names.txn.Tables {
		if lake.IsReserved(table.Name) {
			count++
		}
	}
	return count
}

func TestDerivedLife(t *testing.T) {
	r := newShop(t)
	r.derive("d", revenue)
	equal(t, "the same definition again", r.derive("d", revenue+";").Mode, RefreshSkipped)
	keyed := r.head()
	r.derive("d", revenue+" UNION ALL SELECT 'tea', 1")
	delta, err := r.at(Latest).Delta(ctx, "d", keyed)
	check(t, err)
	equal(t, "whether the delta is full once the key has gone", delta.IsFull, true)
	const other = "SELECT DISTINCT n FROM (SELECT count(*) AS n FROM sale GROUP BY pid)"
	equal(t, "another definition", r.derive("d", other).Reason, "the definition has changed")
	equal(t, "its states", r.states(), 2)
	check(t, r.tryTo(func(run *Run) (Result, error) { return run.Drop(ctx, "product") }))
	check(t, r.tryTo(func(run *Run) (Result, error) { return run.RenameTable(ctx, "d", "e") }))
	r.write((*Run).Upsert, "sale", "SELECT 9 AS id, 1 AS pid, 1 AS qty")
	r.refreshes("e incremental 1 0 0")
	r.equalsQuery("e", other)
	r.derive("e", "SELECT sum(qty) AS n FROM sale")
	equal(t, "its states", r.states(), 1)

	before := r.head()
	check(t, r.tryTo(func(run *Run) (Result, error) { return run.Drop(ctx, "e") }))
	positions, err := r.lake.Positions(ctx)
	check(t, err)
	equal(t, "the states and positions left", r.states()+len(positions), 0)
	check(t, r.tryTo(func(run *Run) (Result, error) { return run.Restore(ctx, "e", before, RestoreOptions{}) }))
	r.holds("FROM e", "8")
	equal(t, "the definition of a restored table", r.describe("e").Definition, "")
}

func TestDerivedFollowsItsSources(t *testing.T) {
	r := newShop(t)
	r.forgetAtOnce()
	r.derive("copied", "FROM sale")
	r.derive("revenue", revenue)
	r.derive("top", "SELECT max(total) AS total FROM revenue")
	sell := func(id int) { r.write((*Run).Upsert, "sale", fmt.Sprintf("SELECT %d AS id, 1 AS pid, 1 AS qty", id)) }

	r.compact()
	r.checkpoint() // which expires what they have read
	r.refreshes("copied skipped 0 0 0; revenue skipped 0 0 0; top skipped 0 0 0")
	before := r.head()
	sell(10)
	r.compact()
	r.refreshes("copied incremental 1 0 0; revenue incremental 0 1 0; top incremental 1 0 1")
	check(t, r.tryTo(func(run *Run) (Result, error) { return run.Restore(ctx, "sale", before, RestoreOptions{}) }))
	r.refreshes("copied incremental 0 0 1; revenue incremental 0 1 0; top incremental 1 0 1")
	sell(11)
	r.checkpoint()
	equal(t, "the reason", r.refreshes("copied full 1 0 0; revenue full 0 1 0; top incremental 1 0 1"), "the delta of sale is full")

	check(t, r.tryTo(func(run *Run) (Result, error) { return run.AddColumn(ctx, "sale", "note", "VARCHAR") }))
	mentions(t, r.refreshes("copied full 0 0 0", "copied"), "columns")
	r.equalsQuery("copied", "FROM sale")

	// A table whose query no longer binds stays as it was, as do those that read it. The others go on.
	rename := func(from, to string) {
		check(t, r.tryTo(func(run *Run) (Result, error) { return run.RenameColumn(ctx, "sale", from, to) }))
	}
	sell(12)
	rename("qty", "units")
	all, err := r.RefreshDerived(ctx)
	refused(t, err, nil, "refresh revenue", "qty", "refresh top: it reads revenue")
	equal(t, "the tables refreshed", len(all), 1)
	r.equalsQuery("copied", "FROM sale")
	r.holds("FROM revenue", "cake 9.00; tea 14.50")
	rename("units", "qty")
	r.refreshes("revenue full 0 1 0; top incremental 1 0 1", "top")
	r.equalsQuery("revenue", revenue)
}

func TestDerivedErrorsAreTheQuerys(t *testing.T) {
	r := newShop(t)
	const definition = "SELECT id, 12 // (qty - pid) AS part FROM sale JOIN product USING (pid) WHERE 12 // (qty - price::INTEGER + 9) > 0"
	r.derive("d", definition)
	r.write((*Run).Upsert, "sale", "SELECT 3 AS id, 3 AS qty")
	_, err := r.RefreshDerived(ctx)
	refused(t, err, nil, "refresh d", "zero")
	// The old row of sale and the new one of product would divide by zero, but are never together.
	r.write((*Run).Upsert, "sale", "SELECT 3 AS id, 5 AS qty")
	r.write((*Run).Upsert, "product", "SELECT 3 AS pid, 4.00 AS price")
	r.refreshes("d incremental 0 1 0")
	r.derive("e", "SELECT id, 12 // (qty - price::INTEGER) AS part FROM sale JOIN product USING (pid)")
	r.write((*Run).Upsert, "sale", "SELECT 3 AS id, 8 AS qty")
	r.write((*Run).Upsert, "product", "SELECT 3 AS pid, 5.00 AS price")
	mentions(t, r.refreshes("e full 0 1 0", "e"), "zero")
	r.holds("SELECT part FROM e WHERE id = 3", "4")
}

func TestDerivedChangedByAnotherClient(t *testing.T) {
	r := newShop(t)
	r.derive("revenue", revenue)
	txn, err := r.lake.Begin(ctx, lake.Latest)
	check(t, err)
	defer txn.Close()
	d, err := txn.Draft(ctx, "revenue")
	check(t, err)
	d.Add("SELECT NULL, 'jam', 1::DECIMAL(38,2)", 1, nil)
	_, err = txn.Commit(ctx)
	check(t, err)
	mentions(t, r.refreshes("revenue full 0 0 1"), "no refresh")
	r.refreshes("revenue skipped 0 0 0")
}

func TestDerivedAtOnce(t *testing.T) {
	r := newShop(t)
	r.derive("revenue", revenue)
	var team errgroup.Group
	for worker := range 3 {
		own := openRig(t, r.folder, Options{}, nil)
		team.Go(func() (err error) {
			for i := 0; i < 5 && err == nil; i++ {
				if _, err = own.try(RunOptions{}, (*Run).Upsert, "sale", fmt.Sprintf("SELECT %d AS id, 1 AS pid, 1 AS qty", 10+5*worker+i), WriteOptions{}); err == nil {
					_, err = own.RefreshDerived(ctx)
				}
			}
			return err
		})
	}
	check(t, team.Wait())
	r.refreshes("revenue skipped 0 0 0")
	r.holds("FROM revenue", "cake 9.00; tea 63.50")
}

// TestDerivedAtSize has states and tables in files, changes too large to inline, and a device.
func TestDerivedAtSize(t *testing.T) {
	r := openRig(t, t.TempDir(), Options{Queries: DeviceOptions{Device: "cpu", Share: new(0.5)}}, nil)
	r.alwaysHint = true
	oracle := openRig(t, r.folder, Options{Queries: DeviceOptions{Device: "none"}}, nil)
	sales := func(first, end, qty int) string {
		return fmt.Sprintf("SELECT i AS id, (i * 7 %% 5000)::INTEGER AS pid, (i %% 5 + %d)::INTEGER AS qty FROM range(%d, %d) r(i)", qty, first, end)
	}
	r.write((*Run).Merge, "sale", sales(0, 20_000, 1), "id")
	r.write((*Run).Merge, "product", "SELECT i::INTEGER AS pid, 'kind ' || nullif(i % 3000, 2999) AS kind, (i / 4)::DECIMAL(9,2) AS price FROM range(5000) r(i)", "pid")
	definitions := map[string]string{"a": revenue, "b": "SELECT pid, max(qty) AS most FROM sale GROUP BY pid", "c": "SELECT pid, qty FROM sale",
		"d": "SELECT qty, count(*) AS n FROM sale GROUP BY qty ORDER BY n, qty LIMIT 3"}
	for table, definition := range definitions {
		before := r.splitter.splits.Load()
		r.derive(table, definition)
		equal(t, "whether a device took part in "+definition, r.splitter.splits.Load() > before, table != "c")
	}
	for _, change := range []struct {
		rows string
		mode RefreshMode
	}{{sales(19_000, 21_000, 2), RefreshIncremental}, {sales(5, 10, 9), RefreshIncremental}, {sales(0, 9000, 3), RefreshFull}, {sales(5, 10, 1), RefreshIncremental}} {
		r.write((*Run).Upsert, "sale", change.rows)
		all, err := r.RefreshDerived(ctx)
		check(t, err)
		for _, done := range all[:3] {
			if done.Mode != change.mode || done.Mode == RefreshFull && done.Reason != "9000 of the 21000 rows of sale have changed" {
				t.Errorf("%s: %+v", change.rows, done)
			}
		}
		for table, definition := range definitions {
			oracle.equalsQuery(table, definition)
		}
	}
}
