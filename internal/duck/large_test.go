package duck_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/duck/ducktest"
)

func large(t *testing.T, db *duck.DB, sql string) (rows *duck.Rows, err error) {
	err = db.WithSession(t.Context(), func(c *duck.Conn) error {
		rows, err = c.QueryLarge(t.Context(), sql, nil)
		return err
	})
	t.Cleanup(rows.Release)
	return rows, err
}

// crowded returns a database whose budget has no room for rows.
func crowded(t *testing.T) *duck.DB {
	db := ducktest.Open(t, duck.Options{Memory: 1 << 30})
	if !db.Budget().ReserveRows(1 << 27) {
		t.Fatal("an eighth of the limit was refused")
	}
	return db
}

// digest hashes the text of some rows, in their order.
func digest(t *testing.T, rows *duck.Rows) string {
	sum, err := rows.Query(t.Context(), func(from string) string {
		return "SELECT md5(string_agg(CAST(r AS VARCHAR), '' ORDER BY c0)) || bool_and(c0 > before) FROM (SELECT c0, r, lag(c0) OVER () AS before FROM " + from + " r)"
	})
	ducktest.Check(t, err)
	defer sum.Release()
	return sum.Texts()[0][0]
}

func TestEveryTypeComesBackFromASpill(t *testing.T) {
	db := crowded(t)
	ducktest.Check(t, db.Exec(t.Context(), `CREATE TABLE t AS SELECT row_number() OVER () AS n, a.*, NULL AS nothing,
		repeat('x', i % 40) || i AS words, range(i % 5) AS numbers, if(i % 3 = 0, NULL, [{'s': repeat('y', i % 20)}, NULL]) AS nested,
		if(i % 500 = 0, repeat('z', 600000), 'short') AS huge, CAST(if(i % 2 = 0, {'k': i}, NULL) AS VARIANT) AS variant
		FROM test_all_types() a, range(1500) r(i)`))
	// A filter leaves chunks that are packed together.
	for _, sql := range []string{"SELECT *, NULL, [], row(n, words) FROM t ORDER BY n", "FROM t WHERE n % 7 < 3"} {
		got, err := large(t, db, sql)
		ducktest.Check(t, err)
		want := ducktest.Query(t, db, sql)
		difference, err := duck.HeadingDifference(t.Context(), got, want)
		ducktest.Check(t, err)
		if ours, theirs := digest(t, got), digest(t, want); difference != "" || ours != theirs || !strings.HasSuffix(ours, "true") || !got.Spilled() {
			t.Errorf("%s: %q, %s and %s, spilled %v", sql, difference, ours, theirs, got.Spilled())
		}
	}
}

func TestSparseChunksArePacked(t *testing.T) {
	db := ducktest.Open(t, duck.Options{})
	ducktest.Check(t, db.Exec(t.Context(), "CREATE TABLE t AS SELECT i, i % 1000 AS k FROM range(500000) r(i)"))
	rows, err := large(t, db, "FROM t WHERE k = 7")
	if err != nil || rows.Count() != 500 || rows.ChunkCount() > 2 || rows.Spilled() {
		t.Fatalf("%d rows in %d chunks: %v", rows.Count(), rows.ChunkCount(), err)
	}
}

func TestReleasedRowsLeaveTheBudget(t *testing.T) {
	db := ducktest.Open(t, duck.Options{Memory: 64 << 20})
	for range 2 {
		rows, err := large(t, db, "FROM range(800000)")
		ducktest.Check(t, err)
		more, err := large(t, db, "FROM range(800000)")
		if err != nil || rows.Spilled() || !more.Spilled() {
			t.Fatalf("spilled %v and %v: %v", rows.Spilled(), more.Spilled(), err)
		}
		rows.Release()
		more.Release()
	}
}

func TestRowsStayInMemoryWithoutAFolder(t *testing.T) {
	db := crowded(t)
	ducktest.Check(t, db.Exec(t.Context(), "SET temp_directory = ''"))
	if rows, err := large(t, db, "FROM range(10000)"); err != nil || rows.Spilled() || rows.Count() != 10000 {
		t.Errorf("%d rows, spilled %v: %v", rows.Count(), rows.Spilled(), err)
	}
}

func TestALargeQueryHasItsOwnNamesAndErrors(t *testing.T) {
	db := crowded(t)
	rows, err := large(t, db, "SELECT i AS a, i AS A, i AS a_1 FROM range(3) r(i)")
	if err != nil || !slices.Equal(rows.Names, []string{"a", "A", "a_1"}) {
		t.Errorf("%v, %v", rows.Names, err)
	}
	const late = "SELECT CAST(if(i = 2500000, 'x', '1') AS INTEGER) FROM range(3000000) r(i)"
	for _, sql := range []string{"SELECT nope FROM range(3)", "SELECT 1" + strings.Repeat("\n", 8) + "FROM nowhere", late} {
		_, want := db.Query(t.Context(), sql)
		if rows, err := large(t, db, sql); rows != nil || fmt.Sprint(err) != want.Error() || errors.Is(err, duck.ErrValue) != (sql == late) {
			t.Errorf("%v, and not %v", err, want)
		}
	}
	rows, err = large(t, db, "SELECT '*/ WHERE false --' /* a comment */ FROM range(3)")
	if err != nil || rows.Count() != 3 {
		t.Errorf("a query with the marks of a comment: %v", err)
	}
}

func TestMemoryLimitFollowsTheSetting(t *testing.T) {
	db := ducktest.Open(t, duck.Options{Memory: 3 << 29})
	if limit := db.MemoryLimit(); limit != 3<<29 {
		t.Errorf("the limit is %d", limit)
	}
	ducktest.Check(t, db.Exec(t.Context(), "SET memory_limit = '200MiB'; CREATE TABLE t AS SELECT hash(i) FROM range(1000000) r(i)"))
	if used, err := db.MemoryInUse(); db.MemoryLimit() != 200<<20 || used < 8e6 || err != nil {
		t.Errorf("%d of %d: %v", used, db.MemoryLimit(), err)
	}
	if ducktest.Check(t, db.Exec(t.Context(), "SET memory_limit = '-1'")); db.MemoryLimit() < 1<<50 {
		t.Errorf("no limit is %d", db.MemoryLimit())
	}
}
