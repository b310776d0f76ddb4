package ducksplit_test

import (
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/trickle"
)

func TestSpilledRowsArePrivate(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	engine, err := ducksplit.Open(t.Context(), ducksplit.Options{Threads: 1})
	must(t, err)
	do(t, engine, "SET memory_limit = '16MB'", "CREATE TEMP TABLE big AS SELECT hash(i) FROM range(3000000) r(i)")
	spilled, _, err := ask(engine, "SELECT path FROM duckdb_temporary_files()", ducksplit.QueryOptions{})
	if err != nil || len(spilled.rows) == 0 {
		t.Fatalf("nothing has spilled: %v", err)
	}
	top, _, _ := strings.Cut(strings.TrimPrefix(spilled.rows[0][0], temporary+"/"), "/")
	if info, err := os.Stat(filepath.Join(temporary, top)); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("%s is within %v, %v", spilled.rows[0][0], info, err)
	}
	must(t, engine.Close())
	if left, err := os.ReadDir(temporary); len(left) > 0 || err != nil {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestAnEngineOnALakeLeavesNoTemporaryFile(t *testing.T) {
	folder, temporary := lakeWith(t, "FROM range(2) r(id)", "FROM range(3) r(id)"), t.TempDir() // its rows are inlined
	t.Setenv("TMPDIR", temporary)
	engine, err := ducksplit.Open(t.Context(), ducksplit.Options{Device: ducksplit.None, Lake: ducksplit.LakeOptions{Folder: folder}})
	must(t, err)
	expect(t, engine, "SELECT sum(id) FROM t", ducksplit.QueryOptions{}, "3")
	must(t, engine.Close())
	if left, err := os.ReadDir(temporary); len(left) > 0 || err != nil {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestOnlyInstallFetchesAnExtension(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	repository := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.NotFound(w, r)
	}))
	defer repository.Close()
	engine := open(t, ducksplit.Options{}, "")
	do(t, engine, "SET extension_directories = ['"+t.TempDir()+"']",
		"SET custom_extension_repository = '"+repository.URL+"'", "SET autoinstall_extension_repository = '"+repository.URL+"'")
	for _, query := range []string{"FROM '" + repository.URL + "/a.parquet'", "FROM read_xlsx('a.xlsx')", "SELECT '127.0.0.1'::INET"} {
		if _, _, err := ask(engine, query, ducksplit.QueryOptions{}); err == nil || !strings.Contains(err.Error(), "INSTALL ") || requests.Load() > 0 {
			t.Errorf("%s made %d requests, and gave %v", query, requests.Load(), err)
		}
	}
	if _, _, err := ask(engine, "INSTALL inet", ducksplit.QueryOptions{}); err == nil || !strings.Contains(err.Error(), "127.0.0.1") {
		t.Errorf("INSTALL gave %v", err)
	}
}

// lakeWith makes a lake whose table t has had some states, with the key id.
func lakeWith(t *testing.T, states ...string) (folder string) {
	ctx, folder := t.Context(), t.TempDir()
	lake, err := trickle.Open(ctx, folder, trickle.Options{})
	must(t, err)
	defer lake.Close()
	for _, state := range states {
		_, err = lake.Run(ctx, trickle.RunOptions{}, func(run *trickle.Run) error {
			_, err := run.Merge(ctx, "t", trickle.SQL(state), trickle.WriteOptions{Key: []string{"id"}})
			return err
		})
		must(t, err)
	}
	return folder
}

// Another client may inline an interval that Parquet, by which the arms read inlined rows, would change.
func TestInlinedValuesReachAQueryUnchanged(t *testing.T) {
	t.Parallel()
	const rows = "SELECT i AS id, to_hours(i) AS wait FROM range(%d) r(i)"
	folder := lakeWith(t, fmt.Sprintf(rows, 1), fmt.Sprintf(rows, 2))
	catalog, err := sql.Open("sqlite3", filepath.Join(folder, "catalog.sqlite"))
	must(t, err)
	defer catalog.Close()
	var inlined string
	must(t, catalog.QueryRow("SELECT table_name FROM ducklake_inlined_data_tables").Scan(&inlined))
	_, err = catalog.Exec("UPDATE " + inlined + " SET wait = '36:00:00' WHERE id = 1")
	must(t, err)
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU, Lake: ducksplit.LakeOptions{Folder: folder}}, "")
	expect(t, engine, "SELECT wait FROM t ORDER BY id DESC LIMIT 1", ducksplit.QueryOptions{Share: ducksplit.Share(1)}, "36:00:00")
}

func TestAnEngineDoesNotSeemToChangeItsLake(t *testing.T) {
	t.Parallel()
	folder := lakeWith(t, "SELECT 1 AS id")
	engine := open(t, ducksplit.Options{Lake: ducksplit.LakeOptions{Folder: folder}}, "")
	for _, statement := range []string{"ALTER TABLE t RENAME TO u", "DROP VIEW t", "CREATE TABLE u AS FROM t"} {
		if _, _, err := ask(engine, statement, ducksplit.QueryOptions{}); !errors.Is(err, ducksplit.ErrReadOnly) {
			t.Errorf("%s gave %v", statement, err)
		}
	}
	expect(t, engine, "FROM t", ducksplit.QueryOptions{}, "1")
}

func TestDuckDBAloneReadsASavedView(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	file, text := filepath.Join(folder, "a.duckdb"), save(t, filepath.Join(folder, "a.csv"), "n\n1\n2\n")
	newOracle(t).write(filepath.Join(folder, "a.parquet"), "SELECT 4 AS n")
	do(t, open(t, ducksplit.Options{}, ""), "ATTACH '"+file+"' AS db", "CREATE VIEW db.v AS SELECT a.n FROM '"+text+"' UNION ALL FROM '"+folder+"' UNION ALL FROM '"+
		save(t, filepath.Join(folder, "b.json"), `{"n": 8}`)+"'", "DETACH db")
	stock, err := sql.Open("duckdb", file)
	must(t, err)
	defer stock.Close()
	var sum int
	if err := stock.QueryRow("SELECT sum(n)::INTEGER FROM v").Scan(&sum); err != nil || sum != 15 {
		t.Errorf("the sum is %d, %v", sum, err)
	}
}

func TestBatchesHoldNoChangedValue(t *testing.T) {
	t.Parallel()
	result, err := open(t, ducksplit.Options{}, "").Query(t.Context(), "SELECT TIMETZ '12:00:00+02' AS noon", ducksplit.QueryOptions{})
	must(t, err)
	defer result.Release()
	if result.Next() || result.Err() == nil || !strings.Contains(result.Err().Error(), `"noon"`) {
		t.Errorf("the batch is %v, %v", result.RecordBatch(), result.Err())
	}
}
