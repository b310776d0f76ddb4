package ducksplit_test

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/trickle"
)

func TestLakeTablesSplit(t *testing.T) {
	t.Parallel()
	devices(t, func(t *testing.T, device ducksplit.Device) {
		ctx, folder, o := t.Context(), t.TempDir(), newOracle(t)
		lake, err := trickle.Open(ctx, folder, trickle.Options{})
		must(t, err)
		defer lake.Close()
		merge := func(state string) {
			o.exec("CREATE OR REPLACE TABLE t AS " + state)
			_, err := lake.Run(ctx, trickle.RunOptions{}, func(run *trickle.Run) error {
				_, err := run.Merge(ctx, "t", trickle.SQL(state), trickle.WriteOptions{Key: []string{"id"}, RowGroupRows: 2048})
				return err
			})
			must(t, err)
		}
		// Row 77 would overflow, had it not been deleted.
		const first = `SELECT i AS id, i % 7 AS k, CASE WHEN i = 77 THEN 2000000000 ELSE i % 1000 END::INTEGER AS v, 'w' || i % 11 AS s FROM range(5000) r(i)`
		const second = `SELECT * REPLACE (CASE WHEN id % 100 = 1 THEN -v ELSE v END AS v) FROM (` + first + `) WHERE id % 13 <> 12`
		const third = `SELECT *, CASE WHEN id = 4 THEN DATE '2020-01-01' END AS day FROM (` + second + `) WHERE id NOT IN (0, 4999)`
		merge(first)
		engine := open(t, ducksplit.Options{Device: device, Lake: ducksplit.LakeOptions{Folder: folder}}, "")
		check := func(sql string, opts ducksplit.QueryOptions) ducksplit.Report {
			t.Helper()
			got, report, err := ask(engine, sql, opts)
			must(t, err)
			if difference := (comparison{ordered: strings.Contains(sql, "ORDER BY")}).difference(got, o.answer(sql)); difference != "" {
				t.Fatalf("%s, with %+v: %s", sql, report.Arms, difference)
			}
			return report
		}
		check("SELECT count(*) FROM t", pinned(1, 1))
		_, _, err = ask(engine, "CREATE VIEW few AS FROM t WHERE k < 2", ducksplit.QueryOptions{})
		must(t, err)
		o.exec("CREATE VIEW few AS FROM t WHERE k < 2")
		merge(second)
		merge(third)
		for _, sql := range []string{
			"SELECT count(*) FROM few",
			"SELECT count(*), sum(v * 2), max(day), min(s), sum(v / 4), last(id // 100000) FROM t WHERE v * 2 <> 4",
			"SELECT count(*), sum(v * 2), avg(id) FROM t WHERE k <> 3",
			"SELECT k, s, count(*), sum(v * 2), count(day) FROM t GROUP BY ALL",
			"SELECT id * 1000003 AS sparse, max(v) FROM t GROUP BY ALL",
			"SELECT * FROM t ORDER BY v * 2 DESC, id LIMIT 30",
			"SELECT id, day FROM t ORDER BY v, id",
		} {
			for _, share := range []int64{0, 1, 37, 99, 100, 100} { // the last is resident
				if report := check(sql, pinned(share, 100)); report.Split != (share > 0) {
					t.Fatalf("%s: %+v", sql, report)
				}
			}
		}
		check("SELECT median(v) FROM t WHERE v * 2 <> 4", ducksplit.QueryOptions{})

		// A commit to another table leaves this one resident.
		_, err = lake.Run(ctx, trickle.RunOptions{}, func(run *trickle.Run) error {
			_, err := run.Replace(ctx, "other", trickle.SQL("SELECT 1 AS one"), trickle.WriteOptions{})
			return err
		})
		must(t, err)
		if report := check("SELECT sum(v) FROM t", pinned(1, 1)); report.Device.ResidentRows != report.Rows {
			t.Errorf("%d of %d rows were resident", report.Device.ResidentRows, report.Rows)
		}
		got, _, err := ask(engine, "SELECT count(*), (SELECT sum(one) FROM other) FROM t__base", ducksplit.QueryOptions{})
		if must(t, err); fmt.Sprint(got.rows) != "[[5000 1]]" {
			t.Errorf("the base and the other table give %v", got.rows)
		}
	})
}

func TestLakeColumnsStayResidentAcrossCommits(t *testing.T) {
	t.Parallel()
	devices(t, func(t *testing.T, device ducksplit.Device) {
		ctx, folder, o := t.Context(), t.TempDir(), newOracle(t)
		lake, err := trickle.Open(ctx, folder, trickle.Options{})
		must(t, err)
		defer lake.Close()
		rows := func(first, end, least int) string {
			return fmt.Sprintf("SELECT i AS id, nullif(i %% 100, 5) + %d AS v, 'w' || i // 1000 AS s FROM range(%d, %d) r(i)", least, first, end)
		}
		o.exec("CREATE TABLE t AS " + rows(0, 0, 0))
		write := func(verb func(*trickle.Run, context.Context, string, trickle.Input, trickle.WriteOptions) (trickle.Result, error), sql string) {
			_, err := lake.Run(ctx, trickle.RunOptions{}, func(run *trickle.Run) error {
				_, err := verb(run, ctx, "t", trickle.SQL(sql), trickle.WriteOptions{Key: []string{"id"}, RowGroupRows: 2048})
				return err
			})
			must(t, err)
		}
		add := func(first, end, least int) {
			o.exec("INSERT INTO t " + rows(first, end, least))
			write((*trickle.Run).Upsert, rows(first, end, least))
		}
		engine := open(t, ducksplit.Options{Device: device, Lake: ducksplit.LakeOptions{Folder: folder}}, "")
		check := func(when string, resident int64) {
			t.Helper()
			const sql = "SELECT s, count(*), sum(v), count(v) FROM t GROUP BY s"
			got, report, err := ask(engine, sql, pinned(1, 1))
			must(t, err)
			if difference := (comparison{}).difference(got, o.answer(sql)); difference != "" || report.Device.ResidentRows != resident {
				t.Fatalf("%s, %d rows were resident, want %d: %s", when, report.Device.ResidentRows, resident, difference)
			}
		}
		add(0, 5000, 0)
		check("at first", 0)
		add(5000, 9000, 0)
		check("after a new file", 5000)
		add(9000, 9003, 7)
		check("after inlined rows", 9000)
		add(9003, 9005, 9)
		_, _, err = ask(engine, "SELECT count(*) FROM t", pinned(1, 1))
		must(t, err)
		add(9005, 9100, 0)
		check("after two commits, and a file before the inlined rows", 9000)
		o.exec("DELETE FROM t WHERE id % 50 = 1")
		write((*trickle.Run).Delete, "SELECT range AS id FROM range(1, 9100, 50)")
		check("after deletes", 9095)
		add(9100, 9200, -50)
		check("after a lesser value, from which the others are stored", 0)
		check("again", 9199) // one of the inlined rows was deleted
	})
}

func TestEngineSeesFreshness(t *testing.T) {
	t.Parallel()
	ctx, folder := t.Context(), t.TempDir()
	lake, err := trickle.Open(ctx, folder, trickle.Options{})
	must(t, err)
	defer lake.Close()
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU, Lake: ducksplit.LakeOptions{Folder: folder}}, "")
	for i, want := range []string{"[[100 30]]", "[[100 30] [200 3]]"} {
		_, err := lake.Run(ctx, trickle.RunOptions{Step: "log", Freshness: time.Unix(int64(100+100*i), 0)}, func(run *trickle.Run) error {
			_, err1 := run.Append(ctx, "log", trickle.SQL(fmt.Sprintf("FROM range(%d)", 30-27*i)), trickle.WriteOptions{})
			_, err2 := run.Replace(ctx, "plain", trickle.SQL("SELECT 1 AS one"), trickle.WriteOptions{})
			return errors.Join(err1, err2)
		})
		must(t, err)
		got, _, err := ask(engine, "SELECT epoch(_freshness)::BIGINT, count(*) FROM log__stamped GROUP BY ALL ORDER BY 1", ducksplit.QueryOptions{})
		if must(t, err); fmt.Sprint(got.rows) != want {
			t.Errorf("got %v, want %s", got.rows, want)
		}
	}
	if _, _, err := ask(engine, "FROM plain__stamped", ducksplit.QueryOptions{}); err == nil {
		t.Error("a plain table's rows have a freshness")
	}
}

// Only ASCII letters have a case, so these are two tables, and a view keeps its own up to date.
func TestLakeTablesNamedBeyondASCII(t *testing.T) {
	t.Parallel()
	ctx, folder := t.Context(), t.TempDir()
	lake, err := trickle.Open(ctx, folder, trickle.Options{})
	must(t, err)
	defer lake.Close()
	replace := func(table string, n int) {
		_, err := lake.Run(ctx, trickle.RunOptions{}, func(run *trickle.Run) error {
			_, err := run.Replace(ctx, table, trickle.SQL(fmt.Sprintf("SELECT %d AS n", n)), trickle.WriteOptions{})
			return err
		})
		must(t, err)
	}
	engine := open(t, ducksplit.Options{Device: ducksplit.None, Lake: ducksplit.LakeOptions{Folder: folder}}, "")
	check := func(sql, want string) {
		t.Helper()
		got, _, err := ask(engine, sql, ducksplit.QueryOptions{})
		if must(t, err); fmt.Sprint(got.rows) != want {
			t.Errorf("%s: got %v, want %s", sql, got.rows, want)
		}
	}
	replace("Étage", 1)
	_, _, err = ask(engine, "CREATE VIEW v AS FROM Étage", ducksplit.QueryOptions{})
	must(t, err)
	replace("Étage", 2)
	check("FROM v", "[[2]]")
	check("FROM ÉTAGE", "[[2]]")
	replace("étage", 3)
	check("FROM étage", "[[3]]")
}

// Each snapshot of each lake that DuckDB's extension wrote gives the rows that it gave there, with
// the arms meeting in the middle.
func TestForeignLakesSplit(t *testing.T) {
	corpus := os.Getenv("DUCKSPLIT_CORPUS")
	if corpus == "" {
		t.Skip("skipped: DUCKSPLIT_CORPUS is not set")
	}
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join(corpus, "lakes", "*", "expected", "snapshot-*.csv"))
	must(t, err)
	splits := 0
	for _, path := range paths {
		folder := t.TempDir()
		must(t, os.CopyFS(folder, os.DirFS(filepath.Dir(filepath.Dir(path)))))
		snapshot, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimPrefix(filepath.Base(path), "snapshot-"), ".csv"), 10, 64)
		must(t, err)
		text, err := os.ReadFile(path)
		must(t, err)
		want, err := csv.NewReader(strings.NewReader(strings.ReplaceAll(string(text), `\N`, null))).ReadAll()
		must(t, err)
		engine := open(t, ducksplit.Options{Device: ducksplit.CPU, Lake: ducksplit.LakeOptions{Folder: folder, Snapshot: &snapshot}}, "")
		_, _, err = ask(engine, "SET TimeZone = 'UTC'", ducksplit.QueryOptions{})
		must(t, err)
		tables, _, err := ask(engine, "SHOW TABLES", ducksplit.QueryOptions{})
		must(t, err)
		got, report, err := ask(engine, fmt.Sprintf("FROM %s ORDER BY 1", tables.rows[0][0]), ducksplit.QueryOptions{Share: ducksplit.Share(0.5)})
		must(t, err)
		slices.SortFunc(got.rows, slices.Compare)
		slices.SortFunc(want[1:], slices.Compare)
		if !slices.Equal(got.names, want[0]) || !slices.EqualFunc(got.rows, want[1:], slices.Equal) {
			t.Errorf("%s: %v %v, want %v", path, got.names, got.rows, want)
		}
		if report.Split {
			splits++
		} else {
			t.Log(path, report.Reason)
		}
	}
	if 2*splits < len(paths) || splits == 0 {
		t.Errorf("only %d of %d snapshots were split", splits, len(paths))
	}
}
