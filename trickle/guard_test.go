package trickle

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

func (r *rig) load(v verb, table string, in Input, opts WriteOptions) (result Result, err error) {
	_, err = r.Run(ctx, RunOptions{}, func(run *Run) (err error) {
		result, err = v(run, ctx, table, in, opts)
		return err
	})
	return result, err
}

func (r *rig) with(opts WriteOptions, v verb, table, sql string) Result {
	r.t.Helper()
	result, err := r.try(RunOptions{}, v, table, sql, opts)
	check(r.t, err)
	return result
}

func stream(t *testing.T, text string) Input {
	in, err := Stream("the text", strings.NewReader(text))
	check(t, err)
	return in
}

func TestAFileWithoutRowsEmptiesNoTable(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const state = "SELECT 1::BIGINT AS id, 'a' AS name"
	files := []Input{stream(t, "id,name\n")}
	for _, format := range []string{"csv", "parquet", "arrow"} {
		rows, err := r.Query(ctx, state+" LIMIT 0")
		check(t, err)
		var data strings.Builder
		check(t, rows.Export(ctx, &data, format))
		rows.Release()
		path := filepath.Join(t.TempDir(), "empty."+format)
		check(t, os.WriteFile(path, []byte(data.String()), 0o666))
		files = append(files, File(path))
	}
	computed := []Input{SQL(state + " LIMIT 0"),
		Batches(arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int64}, {Name: "name", Type: arrow.BinaryTypes.String}}, nil))}
	r.write((*Run).Merge, "merged", state, "id")
	for table, v := range map[string]verb{"merged": (*Run).Merge, "plain": (*Run).Replace} {
		for i, in := range append(computed, files...) {
			r.write(v, table, state)
			isFile := i >= len(computed)
			if isFile {
				_, err := r.load(v, table, in, WriteOptions{})
				refused(t, err, ErrEmpty, table, "AllowEmpty")
				r.holds("FROM "+table, "1 a")
			}
			result, err := r.load(v, table, in, WriteOptions{AllowEmpty: isFile})
			equal(t, fmt.Sprint(table, i), fmt.Sprint(result, err), fmt.Sprint(Result{Changed: true, Deleted: 1}, nil))
		}
	}
	_, err := r.load((*Run).Upsert, "merged", files[2], WriteOptions{})
	check(t, err)
}

func TestAMissingColumnIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const state, renamed = "SELECT 1 AS id, 'a' AS name, 5 AS price", "SELECT 2 AS id, 'b' AS name, 6 AS cost"
	allow := WriteOptions{AllowMissingColumns: true}
	r.write((*Run).Merge, "t", state, "id")
	r.write((*Run).Append, "log", state)
	r.refuses((*Run).Merge, "t", renamed, WriteOptions{}, ErrMissingColumn, "lacks price", "new cost")
	r.refuses((*Run).Merge, "t", "SELECT 1 AS id", WriteOptions{}, ErrMissingColumn, "lacks name, price")
	r.refuses((*Run).Append, "log", renamed, WriteOptions{}, ErrMissingColumn, "lacks price", "new cost")
	_, err := r.load((*Run).Upsert, "t", stream(t, "id,name,cost\n1,a,6\n"), WriteOptions{})
	refused(t, err, ErrMissingColumn, "lacks price", "new cost")
	r.holds("FROM t", "1 a 5")

	// Only to lack a column, or only to add one, loses nothing in these.
	_, err = r.load((*Run).Upsert, "t", stream(t, "id,price\n1,6\n"), WriteOptions{})
	check(t, err)
	r.write((*Run).Upsert, "t", "SELECT 1 AS id, 7 AS score")
	r.holds("FROM t", "1 a 6 7")
	r.write((*Run).Append, "log", "SELECT 3 AS id")
	r.with(allow, (*Run).Append, "log", renamed)
	r.holds("FROM log", "1 a 5 NULL; 2 b NULL 6; 3 NULL NULL NULL")
	r.with(allow, (*Run).Merge, "t", "SELECT 1 AS id, 'a' AS name")
	r.holds("FROM t", "1 a NULL NULL")
}

func TestATableRemembersItsSoftDeletes(t *testing.T) {
	inBothStores(t, func(t *testing.T, r *rig) {
		state := func(n int) string { return fmt.Sprintf("SELECT id, 0 AS v FROM range(%d) r(id)", n) }
		r.with(WriteOptions{Key: byID.Key, SoftDelete: "gone"}, (*Run).Merge, "t", state(5))
		equal(t, "without the option", r.write((*Run).Merge, "t", state(1)), Result{Changed: true, Deleted: 4})
		r.leavesAlone(func() { r.write((*Run).Merge, "t", state(1)) })
		r.refuses((*Run).Merge, "t", state(1), WriteOptions{SoftDelete: "other"}, ErrSoftDelete, "gone")

		equal(t, "marked keys return", r.write((*Run).Upsert, "t", values("(0, 1), (1, 0), (2, 2), (9, 9)", "id, v")), Result{true, 3, 1, 0})
		r.write((*Run).Upsert, "t", "SELECT 8 AS id, 8 AS v, NULL::BOOLEAN AS gone")
		r.write((*Run).Upsert, "t", "SELECT 9 AS id, true AS gone")
		r.holds("FROM t", "0 1 false; 1 0 false; 2 2 false; 3 0 true; 4 0 true; 8 8 false; 9 9 true")
		r.write((*Run).Delete, "t", values("(3), (8)", "id"))
		_, err := r.update("t", map[string]string{"v": "7"}, "id = 4")
		check(t, err)
		r.holds("FROM t WHERE id > 2", "4 7 true; 9 9 true")

		r.with(WriteOptions{NoSoftDelete: true}, (*Run).Merge, "t", state(3))
		r.write((*Run).Merge, "t", state(2))
		r.holds("FROM t", "0 0 false; 1 0 false")
		equal(t, "what is remembered", r.declarations(), "t merge [id] []")
		r.write((*Run).Merge, "t", "SELECT 0 AS id, 0 AS v, true AS gone")
		r.refuses((*Run).Merge, "t", state(1), WriteOptions{}, ErrMissingColumn, "gone")
	})
}

func TestATableRemembersItsLayout(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	state := func(first int, a string) string {
		return fmt.Sprintf("SELECT id, %s AS a, 0 AS b FROM range(%d, 5000) r(id)", a, first)
	}
	r.with(WriteOptions{ClusterBy: []string{"a", "b"}, NoInterleave: true, RowGroupRows: 2048}, (*Run).Replace, "t", state(0, "-id::INTEGER"))
	for i, state := range []string{state(1, "-id::INTEGER"), state(2, "-id::BIGINT"), "SELECT id, a FROM t"} {
		r.write((*Run).Replace, "t", state)
		r.holds("SELECT id FROM t LIMIT 1", "4999")
		equal(t, "the clustering", r.declarations(), "t plain [] "+[]string{"[a b]", "[a b]", "[a]"}[i])
	}
	r.with(WriteOptions{NoCluster: true}, (*Run).Replace, "t", state(3, "-id"))
	r.holds("SELECT id FROM t LIMIT 1", "3")
	table, err := r.table(ctx, "t")
	check(t, err)
	equal(t, "the size of row groups", table.Policy.Layout.RowGroupRows, 2048)
}

func TestReplayOnly(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	run := RunOptions{Step: "source", Freshness: day(1), ReplayOnly: true}
	for range 2 {
		_, err := r.try(run, (*Run).Append, "log", "SELECT 1 AS id", WriteOptions{})
		check(t, err)
	}
	r.leavesAlone(func() {
		for _, other := range [][2]string{{"log", "SELECT 2 AS id"}, {"log", "SELECT 1 AS id LIMIT 0"}, {"other", "SELECT 1 AS id"}} {
			_, err := r.try(run, (*Run).Append, other[0], other[1], WriteOptions{})
			refused(t, err, ErrRetry, "2025-01-01")
		}
	})
	r.holds("FROM log", "1")
}

func TestAFutureFreshnessIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	load := func(ahead time.Duration) error {
		_, err := r.try(RunOptions{Step: "source", Freshness: time.Now().Add(ahead)}, (*Run).Append, "log", "SELECT 1", WriteOptions{RetainFor: 48 * time.Hour})
		return err
	}
	refused(t, load(25*time.Hour), ErrFuture)
	check(t, load(0))
	refused(t, load(100*24*time.Hour), ErrFuture)
	check(t, load(14*time.Hour+time.Minute))
	r.holds("SELECT count(*) FROM log", "2")
}

func TestAtClauses(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write((*Run).Merge, "t", "SELECT 1 AS id, 10 AS v", "id")
	r.write((*Run).Merge, "t", "SELECT 1 AS id, 20 AS v, 'new' AS w")
	first := r.at(1).Snapshot().Time.Format(time.RFC3339Nano)
	for sql, want := range map[string]string{
		"FROM t AT (VERSION => 1)":                                                    "1 10",
		`SELECT t.v FROM "T" /* then */ at(version=>3 - (2))`:                         "10",
		"FROM t AT (TIMESTAMP => '" + first + "')":                                    "1 10",
		"FROM t AT (TIMESTAMP => now() + INTERVAL 1 HOUR)":                            "1 20 new",
		"SELECT t.v - old.v FROM t JOIN t old AT (VERSION => 1) USING (id)":           "10",
		"SELECT a.y, b.v FROM t AS a(x, y) AT (VERSION => 1), b: t AT (VERSION => 2)": "10 20",
		"WITH t AS (FROM t AT (VERSION => 1)) SELECT v, 't AT (VERSION => 2)' FROM t": "10 t AT (VERSION => 2)",
		"FROM main.t AT (VERSION => 1)":                                               "1 10",
		"FROM t__base AT (VERSION => 2)":                                              "1 10 NULL",
	} {
		r.holds(sql, want)
	}
	equal(t, "in a view", sorted(query(t, r.at(2), "FROM t AT (VERSION => 1)")), "1 10")
	r.write((*Run).Replace, "old", "SELECT * FROM t AT (VERSION => 1)")
	r.holds("FROM old", "1 10")
	_, err := r.update("t", map[string]string{"v": "(SELECT v FROM t p AT (VERSION => 1))"}, "v > (SELECT v FROM t AT (VERSION => 1))")
	check(t, err)
	r.holds("FROM t", "1 10 new")
	for sql, word := range map[string]string{
		"FROM t AT (VERSION => 99)":                       "snapshot 99",
		"FROM t AT (VERSION => NULL)":                     "neither",
		"FROM t AT (TIMESTAMP => '2001-01-01')":           "2001",
		"FROM old AT (VERSION => 1)":                      "in snapshot 1, table old",
		"WITH c AS (FROM t) FROM c AT (VERSION => 1)":     "table c",
		"FROM other.t AT (VERSION => 1)":                  "table other.t",
		"FROM t AT (VERSION => 1":                         "AT clause",
		"FROM t AT (VERSION => 1) AT (VERSION => 2) JOIN": "AT clause",
	} {
		r.refuses((*Run).Replace, "copy", sql, WriteOptions{}, nil, word)
	}
}

func TestValuesThatOnlyCompareEqualAreChanges(t *testing.T) {
	inBothStores(t, func(t *testing.T, r *rig) {
		r.write((*Run).Merge, "t", "SELECT 1 AS id, 'ab' AS s, INTERVAL 2 MONTHS AS term", "id")
		_, err := r.update("t", map[string]string{"s": "'AB' COLLATE nocase"}, "")
		check(t, err)
		r.consume(reader, "t")
		_, err = r.update("t", map[string]string{"term": "INTERVAL 60 DAYS"}, "")
		check(t, err)
		equal(t, "the delta", r.consume(reader, "t"), "1 AB 2 months -1; 1 AB 60 days 1")
		r.write((*Run).Merge, "t", "SELECT 1 AS id, 'AB' AS s, INTERVAL 2 MONTHS AS term")
		r.write((*Run).Merge, "t", "SELECT * REPLACE ('aB' COLLATE nocase AS s) FROM t")
		r.holds("FROM t", "1 aB 2 months")
	})
}

func TestADeleteLeavesTheKey(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.write((*Run).Replace, "t", values("(1, 'x'), (2, 'y')", "id, name"))
	r.write((*Run).Upsert, "t", "SELECT 3 AS id, 'z' AS name", "id")
	r.write((*Run).Delete, "t", "SELECT 'x' AS name", "name")
	r.write((*Run).Upsert, "t", "SELECT 2 AS id, 'w' AS name")
	r.holds("FROM t", "2 w; 3 z")
}
