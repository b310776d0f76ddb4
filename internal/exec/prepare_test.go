package exec

import (
	"errors"
	"os"
	"testing"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck/ducktest"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// preparer is an executor whose view v reads the Parquet file at a path.
type preparer struct {
	*Executor
	t    *testing.T
	path string
}

func newPreparer(t *testing.T) preparer {
	db, err := catalog.Open(catalog.Options{})
	ducktest.Check(t, err)
	t.Cleanup(db.Close)
	e := preparer{New(db), t, t.TempDir() + "/t.parquet"}
	ducktest.Check(t, db.Exec(t.Context(), "COPY (SELECT 1 AS i, [1] AS l) TO '"+e.path+"'"))
	e.run("CREATE VIEW v AS FROM '" + e.path + "'")
	return e
}

func (e preparer) briefly(sql string) *Prepared {
	e.t.Helper()
	p, err := e.PrepareBriefly(e.t.Context(), sql)
	ducktest.Check(e.t, err)
	return p
}

func (e preparer) run(sql string) {
	e.t.Helper()
	rows, err := e.briefly(sql).Run(e.t.Context())
	ducktest.Check(e.t, err)
	rows.Release()
}

func TestPlansAreKeptUnlessTheyAreMomentary(t *testing.T) {
	e := newPreparer(t)
	for _, sql := range []string{"twice(x) AS 2 * x", "ask() AS getvariable('n')", "indirect(x) AS twice(x) + ask()"} {
		e.run("CREATE MACRO " + sql)
	}
	e.run("SET VARIABLE n = 1")
	for sql, kept := range map[string]bool{
		"SELECT sum(twice(i)) FROM v":    true,
		"SELECT sum(indirect(i)) FROM v": false,
	} {
		if p := e.briefly(sql); !p.Splittable() || (e.briefly(sql) == p) != kept {
			t.Errorf("%s: kept is not %t (%v)", sql, kept, p.Refusal)
		}
	}
}

func TestARefusalLastsAsLongAsItsFile(t *testing.T) {
	e := newPreparer(t)
	const sql = "SELECT max(l) FROM v"
	if first := e.briefly(sql); first.Splittable() || e.briefly(sql).Reason != first.Reason { //nolint:errorlint // the very same error
		t.Errorf("the refusal %q was not remembered", first.Reason)
	}
	ducktest.Check(t, os.Remove(e.path))
	ducktest.Check(t, e.db.Exec(t.Context(), "COPY (SELECT 1 AS l) TO '"+e.path+"'"))
	if p := e.briefly(sql); !p.Splittable() {
		t.Errorf("the new file is refused: %v", p.Refusal)
	}
}

func TestWordsShowWhatHasNoPlan(t *testing.T) {
	e := newPreparer(t)
	e.run("CREATE MACRO total(x) AS sum(x)")
	e.run("CREATE VIEW sums AS SELECT total(i) AS s FROM v")
	for _, sql := range []string{"SELECT total(i) FROM v", "FROM sums", "SELECT wavg(i, i) FROM v", "SELECT i.sum() FROM v"} {
		if p := e.briefly(sql); !p.Splittable() {
			t.Errorf("%s: %v", sql, p.Refusal)
		}
	}
	for sql, opens := range map[string]bool{
		"SELECT abs(i) FROM v WHERE i = 1":               false,
		"FROM '" + e.path + "' LIMIT 1":                  false,
		"FROM '" + e.path + "' WHERE i = 1 LIMIT 1":      true,
		"SELECT i IS NULL FROM '" + e.path + "' LIMIT 1": true,
	} {
		if p := e.briefly(sql); !errors.Is(p.Refusal, plan.ErrNothingToMerge) || (p.Table != nil) != opens || p.Portable.SQL != "" {
			t.Errorf("%s: %v, with the table %v", sql, p.Refusal, p.Table)
		}
	}
}
