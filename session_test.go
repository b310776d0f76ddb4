package ducksplit_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/trickle"
)

// client is an engine's own session, or another.
type client struct {
	t *testing.T
	asker
}

func newClient(t *testing.T, engine *ducksplit.Engine) client {
	session, err := engine.NewSession(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, session.Close()) })
	return client{t, session}
}

func (c client) run(statements ...string) {
	c.t.Helper()
	for _, sql := range statements {
		_, _, err := ask(c, sql, ducksplit.QueryOptions{})
		must(c.t, err)
	}
}

func (c client) sees(sql, want string) {
	c.t.Helper()
	expect(c.t, c, sql, ducksplit.QueryOptions{}, want)
}

func (c client) fails(sql, phrase string) {
	c.t.Helper()
	if _, _, err := ask(c, sql, ducksplit.QueryOptions{}); err == nil || !strings.Contains(err.Error(), phrase) {
		c.t.Fatalf("%s: %v, want %s", sql, err, phrase)
	}
}

func TestAStatementDoesNotWaitForALongQuery(t *testing.T) {
	t.Parallel()
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, sample(t, newOracle(t)))
	own, other := client{t, engine}, newClient(t, engine)
	for _, c := range []struct{ long, short client }{{own, own}, {other, other}, {own, other}, {other, own}} {
		pipe := filepath.Join(t.TempDir(), "pipe")
		must(t, syscall.Mkfifo(pipe, 0o600))
		var got answer
		var long errgroup.Group
		long.Go(func() (err error) {
			got, _, err = ask(c.long, "SELECT sum(n) FROM read_csv('"+pipe+"', columns = {n: 'INT'}, auto_detect = false)", ducksplit.QueryOptions{})
			return err
		})
		writer, err := os.OpenFile(pipe, os.O_WRONLY, 0) // which returns once DuckDB is reading
		must(t, err)
		if c.short.sees("SELECT 1", "1"); c.short != c.long { // which would customise the session
			c.short.run("CREATE OR REPLACE TABLE made AS SELECT 1 AS one")
		}
		expect(t, c.short, "SELECT count(*), max(k) FROM t", pinned(1, 2), "10000, 6")
		_, err = writer.WriteString("40\n2\n")
		must(t, errors.Join(err, writer.Close(), long.Wait()))
		if got.rows[0][0] != "42" {
			t.Errorf("the long statement gave %s", got.rows)
		}
	}
}

func TestWhatASessionOwns(t *testing.T) {
	t.Parallel()
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, sample(t, newOracle(t)))
	own, a, b := client{t, engine}, newClient(t, engine), newClient(t, engine)
	const hours = "SELECT max(hour(to_timestamp(k))) FROM t"
	own.run("SET GLOBAL TimeZone = 'Asia/Dubai'")
	a.run("SET SESSION TimeZone = 'Asia/Tokyo'")
	for _, share := range []int64{0, 1, 2} {
		expect(t, a, hours, pinned(share, 2), "9")
		expect(t, b, hours, pinned(share, 2), "4")
	}

	const count = "SELECT count(*) FROM t WHERE k = 0"
	a.run("CREATE TEMP TABLE t AS SELECT 0 AS k")
	expect(t, b, count, pinned(1, 1), "1429")
	a.sees(count, "1")
	if report := expect(t, own, count, pinned(1, 1), "1429"); !report.Split {
		t.Errorf("the engine's query is not split: %s", report.Reason)
	}

	// A plan follows what another session has done to a view or a macro.
	for _, k := range []int{2, 3} {
		a.run(fmt.Sprint("CREATE OR REPLACE MACRO most() AS ", k))
		own.run(fmt.Sprint("CREATE OR REPLACE VIEW few AS FROM t WHERE k >= ", k-2))
		expect(t, b, "SELECT min(k), max(k) FROM few WHERE k <= most()", pinned(1, 2), fmt.Sprint(k-2, ", ", k))
	}

	a.run("CREATE TABLE kept(n INT)", "BEGIN", "INSERT INTO kept VALUES (1)")
	b.sees("SELECT count(*) FROM kept", "0")
	a.run("COMMIT")
	b.sees("SELECT count(*) FROM kept", "1")
}

func TestATransactionNeitherHidesNorMissesARegisteredTable(t *testing.T) {
	t.Parallel()
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, "")
	own, path := client{t, engine}, filepath.Join(t.TempDir(), "t.csv")
	own.run("BEGIN")
	if _, err := engine.NewSession(t.Context()); err == nil {
		t.Fatal("a first session was opened within the engine's transaction")
	}
	own.run("ROLLBACK")
	other := newClient(t, engine)
	for _, c := range []client{own, other} {
		c.run("BEGIN", "SHOW TABLES")
	}
	for _, text := range []string{"1", "22"} {
		must(t, engine.RegisterReader(t.Context(), "u", strings.NewReader("n\n"+text+"\n"), ducksplit.TextOptions{}))
		must(t, os.WriteFile(path, []byte("n\n"+text+"\n"), 0o600))
		if text == "1" {
			must(t, engine.Register(t.Context(), "t", path))
		}
		for _, c := range []client{own, other, newClient(t, engine)} {
			c.sees("SELECT sum(n) FROM t", text)
			c.sees("SELECT sum(n) FROM u", text)
		}
	}
	own.run("ROLLBACK")
	other.run("COMMIT", "CREATE VIEW qualified AS FROM main.u", "BEGIN")
	other.sees("SELECT sum(n) FROM main.u", "22")
	must(t, engine.RegisterReader(t.Context(), "u", strings.NewReader("n\n3\n"), ducksplit.TextOptions{}))
	other.fails("FROM qualified", "has changed since this transaction began")
	other.sees("SELECT sum(n) FROM main.u", "3")
	other.sees("SELECT sum(n) FROM u", "3")
	other.run("ROLLBACK")
	expect(t, other, "SELECT sum(n) FROM main.u", pinned(1, 1), "3")
}

func TestSessionsShareALake(t *testing.T) {
	t.Parallel()
	folder := lakeWith(t, "SELECT 1 AS id")
	lake, err := trickle.Open(t.Context(), folder, trickle.Options{})
	must(t, err)
	defer lake.Close()
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU, Lake: ducksplit.LakeOptions{Folder: folder}}, "")
	a, b := newClient(t, engine), newClient(t, engine)
	a.run("CREATE VIEW v AS FROM t", "BEGIN", "FROM v")
	for _, n := range []string{"2", "3"} {
		_, err = lake.Run(t.Context(), trickle.RunOptions{}, func(run *trickle.Run) error {
			_, err := run.Replace(t.Context(), "fresh", trickle.SQL("SELECT "+n+" AS n"), trickle.WriteOptions{})
			if err == nil {
				_, err = run.Merge(t.Context(), "t", trickle.SQL("SELECT "+n+" AS id"), trickle.WriteOptions{Key: []string{"id"}})
			}
			return err
		})
		must(t, err)
		a.sees("SELECT sum(n) FROM fresh", n)
		a.sees("SELECT median(id)::INT FROM v", n)
		expect(t, a, "SELECT id, most FROM v, (SELECT max(id) AS most FROM v)", pinned(1, 1), n+", "+n)
		expect(t, b, "SELECT sum(n) FROM fresh", pinned(1, 1), n)
	}
	a.run("ROLLBACK")
	expect(t, a, "SELECT sum(n) FROM fresh", pinned(1, 1), "3")
}

func TestSessionsEndSeparately(t *testing.T) {
	t.Parallel()
	engine := open(t, ducksplit.Options{}, "")
	a, err := engine.NewSession(t.Context())
	must(t, err)
	b := newClient(t, engine)
	client{t, a}.run("CREATE TABLE kept(n INT)", "BEGIN", "INSERT INTO kept VALUES (1)")
	must(t, a.Close())
	b.sees("SELECT count(*) FROM kept", "0")
	result, err := b.Query(t.Context(), "SELECT 7 AS n", ducksplit.QueryOptions{})
	must(t, errors.Join(err, engine.Close()))
	defer result.Release()
	for _, closed := range []asker{a, b} {
		if _, _, err := ask(closed, "SELECT 1", ducksplit.QueryOptions{}); !errors.Is(err, ducksplit.ErrClosed) {
			t.Errorf("a closed session gave %v", err)
		}
	}
	if rows, err := result.Text(t.Context(), 0, 1); err != nil || rows[0][0].String != "7" {
		t.Errorf("its result has %v: %v", rows, err)
	}
}

func TestASeedHoldsForTheSessionsLaterQueries(t *testing.T) {
	t.Parallel()
	own := client{t, open(t, ducksplit.Options{}, "")}
	own.run("SELECT setseed(0.25)", "CREATE TABLE drawn AS SELECT random() AS x", "SELECT setseed(0.25)")
	own.sees("SELECT random() = x FROM drawn", "true")
}
