package trickle

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit/internal/lake"
)

// inBothStores runs a test with small writes inlined, and with all in Parquet.
func inBothStores(t *testing.T, test func(t *testing.T, r *rig)) {
	for name, limit := range map[string]int{"inlined": 10, "parquet": 0} {
		t.Run(name, func(t *testing.T) {
			r := openRig(t, t.TempDir(), Options{InliningLimit: &limit}, nil)
			test(t, r)
			r.checkFormat(0)
		})
	}
}

// leavesAlone checks that a write makes no snapshot and no file.
func (r *rig) leavesAlone(write func()) {
	r.t.Helper()
	snapshot, files := r.head(), len(r.parquetFiles())
	write()
	equal(r.t, "snapshot", r.head(), snapshot)
	equal(r.t, "files", len(r.parquetFiles()), files)
}

func (r *rig) refuses(v verb, table, sql string, opts WriteOptions, kind error, words ...string) {
	r.t.Helper()
	r.leavesAlone(func() {
		_, err := r.try(RunOptions{}, v, table, sql, opts)
		refused(r.t, err, kind, words...)
	})
}

func (r *rig) update(table string, set map[string]string, where string) (result Result, err error) {
	_, err = r.Run(ctx, RunOptions{}, func(run *Run) (err error) {
		result, err = run.Update(ctx, table, set, where, WriteOptions{})
		return err
	})
	return result, err
}

var byID = WriteOptions{Key: []string{"id"}}

func TestMergeStoresOnlyChangedRows(t *testing.T) {
	inBothStores(t, func(t *testing.T, r *rig) {
		soft := WriteOptions{Key: []string{"id"}, SoftDelete: "is_deleted"}
		merge := func(rows string) Result {
			result, err := r.try(RunOptions{}, (*Run).Merge, "series", "SELECT ts::TIMESTAMP AS ts, id::DOUBLE AS id, y, false AS is_deleted "+values(rows, "ts, id, y"), soft)
			check(t, err)
			return result
		}
		const second = "('2025-09-14', 41, 39), ('2025-09-15', 43, 20), ('2025-09-17', 45, 20)"
		merge("('2025-09-14', 41, 39), ('2025-09-15', 43, 39), ('2025-09-16', 44, 40)")
		equal(t, "merge", merge(second), Result{true, 1, 1, 1})
		r.holds("SELECT id, y, is_deleted FROM series", "41.0 39 false; 43.0 20 false; 44.0 40 true; 45.0 20 false")
		if files := r.parquetFiles(); files != nil {
			equal(t, "two data files and a delete file", len(files), 3)
			r.holds("SELECT id, _ducklake_internal_row_id FROM read_parquet('"+files[1]+"')", "43.0 1; 44.0 2; 45.0 3")
		}
		r.holds("SELECT id, y FROM series__base", "41.0 39; 43.0 39; 44.0 40")
		for range 3 {
			r.leavesAlone(func() { equal(t, "a row that stays absent", merge(second), Result{}) })
		}
		equal(t, "its return", merge(second+", ('2025-09-16', 44, 40)"), Result{Changed: true, Inserted: 1})
		r.holds("SELECT count(*), bool_or(is_deleted) FROM series", "4 false")
	})
}

func TestSoftDeleteAddsItsColumnWithoutRewriting(t *testing.T) {
	r := newRig(t)
	r.write((*Run).Merge, "t", "FROM range(30) r(id)", "id")
	result, err := r.try(RunOptions{}, (*Run).Merge, "t", "FROM range(29) r(id)", WriteOptions{SoftDelete: "gone"})
	check(t, err)
	equal(t, "merge", result, Result{Changed: true, Deleted: 1})
	r.holds("SELECT gone, count(*) FROM t GROUP BY ALL", "false 29; true 1")
	r.refuses((*Run).Merge, "u", "SELECT 1 AS id, 2 AS n", WriteOptions{Key: byID.Key, SoftDelete: "n"}, ErrSoftDelete, "BOOLEAN")
	r.checkFormat(0)
}

func TestBadKeysAreRefusedByValue(t *testing.T) {
	inBothStores(t, func(t *testing.T, r *rig) {
		r.refuses((*Run).Merge, "t", values("(9, 1), (9, 2)", "id, v"), byID, ErrKey, "id = 9", "more than once")
		r.write((*Run).Merge, "t", values("(8, 1), (9, 1)", "id, v"), "id")
		for _, rows := range []string{"(9, 1), (9, 1)", "(9, 1), (9, 2)", "(9, 2), (9, 1)", "(9, 2), (9, 3)"} {
			r.refuses((*Run).Merge, "t", values("(8, 1), "+rows, "id, v"), byID, ErrKey, "id = 9", "more than once")
		}
		r.refuses((*Run).Merge, "t", values("(8, 1), (9, 1), (7, 1), (7, 1)", "id, v"), byID, ErrKey, "id = 7")
		r.refuses((*Run).Upsert, "t", values("(9, 1), (9, 1)", "id, v"), byID, ErrKey, "id = 9")
		r.refuses((*Run).Upsert, "t", "SELECT NULL AS id, 1 AS v", byID, ErrKey, "id = NULL")
		r.refuses((*Run).Upsert, "t", "SELECT 1 AS v", WriteOptions{}, ErrKey, "lacks its column id")
		r.refuses((*Run).Merge, "t", "FROM t", WriteOptions{Key: []string{"v"}}, ErrKey, "the table's is (id)")
		r.refuses((*Run).Merge, "u", "FROM t", WriteOptions{}, ErrKey, "name its columns")
		r.refuses((*Run).Merge, "u", "FROM t", WriteOptions{Key: []string{"nope"}}, ErrKey, "nope")
		r.refuses((*Run).Merge, "u", "SELECT 3 AS a, NULL::INTEGER AS b", WriteOptions{Key: []string{"a", "b"}}, ErrKey, "(a = 3, b = NULL)")
		r.refuses((*Run).Merge, "u", "SELECT unnest(['0.0', '-0.0'])::DOUBLE AS id", byID, ErrKey, "more than once")
		r.holds("FROM t", "8 1; 9 1")

		for _, key := range []string{"%d", "'k%d'", "DATE '2025-01-01' + %d"} {
			table := fmt.Sprint("log", len(key))
			row := func(n int) string { return "SELECT " + fmt.Sprintf(key, n) + " AS id" }
			r.write((*Run).Append, table, row(9)+" UNION ALL "+row(20), "id")
			r.write((*Run).Append, table, row(10))
			r.refuses((*Run).Append, table, row(21)+" UNION ALL "+row(9), WriteOptions{}, ErrKey, "in the table already")
			r.refuses((*Run).Append, table, row(1)+" UNION ALL "+row(1), WriteOptions{}, ErrKey, "more than once")
			_, err := r.try(RunOptions{}, (*Run).Append, table, row(9), WriteOptions{SkipKeyCheck: true})
			check(t, err)
			r.holds("SELECT count(*) FROM "+table, "4")
		}
	})
}

func TestTheSameStateChangesNothing(t *testing.T) {
	inBothStores(t, func(t *testing.T, r *rig) {
		state := "SELECT id, x::DOUBLE AS x, s, [x::DOUBLE] AS l " + values("(1, 'nan', NULL), (2, NULL, 'a'), (3, '-nan', ''), (4, '0.1', 'NULL')", "id, x, s")
		r.write((*Run).Merge, "merged", state, "id")
		r.write((*Run).Replace, "plain", state)
		r.write((*Run).Append, "log", state)
		r.leavesAlone(func() {
			reordered := "SELECT s, l, x AS X, id FROM (" + state + ") ORDER BY id DESC"
			equal(t, "merge", r.write((*Run).Merge, "merged", reordered), Result{})
			equal(t, "upsert", r.write((*Run).Upsert, "merged", reordered), Result{})
			equal(t, "replace", r.write((*Run).Replace, "plain", reordered), Result{})
			equal(t, "delete", r.write((*Run).Delete, "merged", "SELECT 5 AS id"), Result{})
			equal(t, "append", r.write((*Run).Append, "log", state+" LIMIT 0"), Result{})
			result, err := r.update("merged", map[string]string{"x": "x * 1", "s": "s"}, "")
			check(t, err)
			equal(t, "update", result, Result{})
		})
		equal(t, "a change inside a list", r.write((*Run).Merge, "merged", "SELECT * REPLACE (if(id = 4, [0.2], l) AS l) FROM merged"), Result{Changed: true, Updated: 1})
	})
}

func TestColumnsMatchByName(t *testing.T) {
	inBothStores(t, func(t *testing.T, r *rig) {
		r.write((*Run).Merge, "t", "SELECT id, 'x' AS s, 1.5 AS d, 0.5::DOUBLE AS f FROM range(2) r(id)", "id")
		files := len(r.parquetFiles())
		equal(t, "a column of NULLs", r.write((*Run).Merge, "t", "SELECT *, NULL::DATE AS day FROM t"), Result{Changed: true})
		equal(t, "files", len(r.parquetFiles()), files)
		r.write((*Run).Upsert, "t", "SELECT 7 AS \"new one\", '2025-01-02' AS day, 0.1 AS f, 2 AS d, 1::TINYINT AS ID")
		r.holds("FROM t", "0 x 1.5 0.5 NULL NULL; 1 x 2.0 0.1 2025-01-02 7")
		equal(t, "the first snapshot", sorted(query(t, r.at(1), "FROM t")), "0 x 1.5 0.5; 1 x 1.5 0.5")
		for value, words := range map[string][]string{
			"5 AS s":                                 {"column s is VARCHAR", "INTEGER is incompatible"},
			"'5' AS f":                               {"column f is DOUBLE", "incompatible"},
			"1.25 AS d":                              {"column d is DECIMAL(2,1)", "1.25"},
			"100 AS d":                               {"column d", "100"},
			"9007199254740993 AS f":                  {"column f", "9007199254740993"},
			"'soon' AS day":                          {"column day", "soon"},
			"TIMESTAMP '2025-01-01 10:00:00' AS day": {"column day", "10:00"},
			"'101'::BIT AS b":                        {"column b", "cast it"},
			"INTERVAL 1 MICROSECOND AS i":            {"column i", "millisecond"},
			"-INTERVAL 1 DAY AS i":                   {"column i", "negative"},
			"(1::HUGEINT << 126) + (1::HUGEINT << 125) AS h": {"column h"},
			"1 AS _ducklake_internal_row_id":                 {"rename it"},
		} {
			r.refuses((*Run).Upsert, "t", "SELECT 1 AS id, "+value, WriteOptions{}, nil, append(words, "upsert into t")...)
		}
		// Some names are those of the catalog's own columns, or of ours.
		r.write((*Run).Merge, "odd", `SELECT 1 AS row_id, 2 AS source, 3 AS pos, 4 AS file_row_number, 5 AS f1, 6 AS c0, 7 AS "a ""b"" 'c'", 8 AS é, 9 AS É`, "row_id")
		_, err := r.update("odd", map[string]string{"f1": "source + pos + odd.row_id"}, "c0 = 6 -- the only row")
		check(t, err)
		r.holds("FROM odd", "1 2 3 4 6 6 7 8 9")
	})
}

func TestEqualIntervalsStayDistinct(t *testing.T) {
	const terms = "SELECT i AS id, i % 7 AS shop, if(i % 2 = 0, INTERVAL 2 MONTHS, INTERVAL 60 DAYS) AS term FROM range(100) r(i)"
	const due = "SELECT (DATE '2025-01-01' + term)::DATE::VARCHAR, count(*) FROM t GROUP BY 1"
	inBothStores(t, func(t *testing.T, r *rig) {
		r.write((*Run).Merge, "t", terms, "id")
		r.holds(due, "2025-03-01 50; 2025-03-02 50")
		_, err := r.Run(t.Context(), RunOptions{Step: "cluster"}, func(run *Run) error {
			_, err := run.Merge(t.Context(), "t", SQL(terms), WriteOptions{ClusterBy: []string{"shop", "id"}})
			return err
		})
		check(t, err)
		_, err = r.Compact(t.Context(), "t", CompactOptions{})
		check(t, err)
		r.holds(due, "2025-03-01 50; 2025-03-02 50")
	})
}

func TestReplaceTakesTheInputsOrderAndColumns(t *testing.T) {
	inBothStores(t, func(t *testing.T, r *rig) {
		r.write((*Run).Replace, "t", "SELECT unnest([3, 1, 2, 1]) AS n, 'x' AS s")
		equal(t, "order", strings.Join(query(t, r, "SELECT n FROM t"), " "), "3 1 2 1")
		equal(t, "other copies", r.write((*Run).Replace, "t", "SELECT unnest([3, 1, 2, 2]) AS n, 'x' AS s"), Result{true, 4, 0, 4})
		r.refuses((*Run).Upsert, "t", "SELECT 1 AS n", WriteOptions{Key: []string{"n"}}, ErrKey, "n = 2", "the table")
		r.write((*Run).Delete, "t", "SELECT 2 AS n", "n")
		r.write((*Run).Upsert, "t", "SELECT 1 AS n, 'y' AS s")
		r.holds("FROM t", "1 y; 3 x")
		r.write((*Run).Replace, "t", "SELECT n + 0.5 AS n, sum(n) OVER () AS total FROM t")
		r.holds("FROM t", "1.5 4; 3.5 4")
		r.refuses((*Run).Replace, "t", "SELECT 'text' AS n", WriteOptions{}, nil, "column n", "incompatible")
		equal(t, "the first snapshot", sorted(query(t, r.at(1), "FROM t")), "1 x; 1 x; 2 x; 3 x")
		r.checkDeltas("t", 1)
	})
}

func TestATableKeepsToOneKind(t *testing.T) {
	r := newRig(t)
	r.write((*Run).Replace, "plain", "SELECT 1 AS id")
	r.write((*Run).Append, "append", "SELECT 1 AS id")
	r.write((*Run).Upsert, "merge", "SELECT 1 AS id", "id")
	for table, verbs := range map[string][]verb{
		"plain":  {(*Run).Append, (*Run).Merge},
		"append": {(*Run).Replace, (*Run).Merge, (*Run).Upsert, (*Run).Delete},
		"merge":  {(*Run).Replace, (*Run).Append},
	} {
		for _, v := range verbs {
			r.refuses(v, table, "SELECT 2 AS id", WriteOptions{}, ErrKind, "its kind is "+table)
		}
	}
	_, err := r.update("append", map[string]string{"id": "2"}, "")
	refused(t, err, ErrKind)
	_, err = r.update("merge", map[string]string{"id": "2"}, "")
	refused(t, err, ErrKey, "part of the key")
	r.refuses((*Run).Delete, "marge", "SELECT 1 AS id", byID, ErrNotFound, "marge", "append, merge, plain")
	r.refuses((*Run).Append, "append", "SELECT 2 AS id", WriteOptions{SoftDelete: "x"}, nil, "only a merge")
	r.refuses((*Run).Append, "append", "SELECT 2 AS id; SELECT 3", WriteOptions{}, nil, "one SELECT")
	r.refuses((*Run).Append, "append", "CREATE TABLE x AS SELECT 1", WriteOptions{}, nil, "append to append")
}

func TestSmallWritesAreInlined(t *testing.T) {
	r := newRig(t)
	_, err := r.try(RunOptions{Author: "Sensor Team", Message: "Initial sensor readings"}, (*Run).Replace, "readings",
		"SELECT sensor_id, temperature::DOUBLE AS temperature "+values("(1, 21.5), (2, 22.5), (3, 21.75)", "sensor_id, temperature"), WriteOptions{})
	check(t, err)
	_, err = r.Run(ctx, RunOptions{}, func(run *Run) error {
		if _, err := run.AddColumn(ctx, "readings", "calibrated", "DOUBLE"); err != nil {
			return err
		}
		_, err := run.Update(ctx, "readings", map[string]string{"calibrated": "temperature - 0.25"}, "", WriteOptions{})
		return err
	})
	check(t, err)
	r.write((*Run).Delete, "readings", "SELECT 2 AS sensor_id", "sensor_id")
	r.holds("FROM readings", "1 21.5 21.25; 3 21.75 21.5")
	equal(t, "files", len(r.parquetFiles()), 0)

	snapshots, err := r.Snapshots(ctx, "readings")
	check(t, err)
	equal(t, "snapshots", len(snapshots), 3)
	equal(t, "the first", snapshots[0].Author+": "+snapshots[0].Message, "Sensor Team: Initial sensor readings")
	for at, want := range map[time.Time]string{snapshots[0].Time: "1 21.5; 2 22.5; 3 21.75", snapshots[2].Time.Add(-time.Nanosecond): "1 21.5 21.25; 2 22.5 22.25; 3 21.75 21.5"} {
		v, err := r.AtTime(ctx, at)
		check(t, err)
		equal(t, "by time", sorted(query(t, v, "FROM readings")), want)
	}
	_, err = r.AtTime(ctx, day(1))
	refused(t, err, ErrNotFound)
	_, err = r.At(ctx, 99)
	refused(t, err, ErrNotFound, "99")

	r.write((*Run).Merge, "bulk", "SELECT id, 0 AS v FROM range(50) r(id)", "id")
	r.write((*Run).Merge, "bulk", "SELECT id, (id < 4)::INTEGER AS v FROM range(2, 52) r(id) WHERE id <> 30")
	equal(t, "small changes to a file make none", len(r.parquetFiles()), 1)
	r.holds("SELECT count(*), sum(v), min(id) FROM bulk", "49 2 2")
	r.checkFormat(0)
}

func TestTheInliningLimit(t *testing.T) {
	r := newRig(t)
	limitIs := func(r *rig, table string, limit int) {
		t.Helper()
		setting, err := r.Setting(ctx, table, lake.InliningLimit)
		check(t, err)
		equal(t, "setting", setting, fmt.Sprint(limit))
		files := len(r.parquetFiles())
		r.write((*Run).Append, table, fmt.Sprintf("FROM range(%d)", limit-1))
		equal(t, "files below the limit", len(r.parquetFiles()), files)
		r.write((*Run).Append, table, fmt.Sprintf("FROM range(%d)", max(limit, 1)))
		equal(t, "files at the limit", len(r.parquetFiles()), files+1)
	}
	r.write((*Run).Append, "a", "FROM range(1)")
	r.write((*Run).Append, "b", "FROM range(1)")
	limitIs(r, "a", 10)
	check(t, r.Set(ctx, "", lake.InliningLimit, "50"))
	check(t, r.Set(ctx, "b", lake.InliningLimit, "0"))
	limitIs(r, "a", 50)
	other := openRig(t, r.folder, Options{InliningLimit: new(300)}, nil)
	limitIs(other, "a", 300)
	limitIs(other, "b", 0)
	check(t, r.Set(ctx, "b", lake.InliningLimit, ""))
	limitIs(r, "b", 50)

	check(t, r.Set(ctx, "", lake.ExpireOlderThan, "1 week"))
	setting, err := r.Setting(ctx, "", lake.ExpireOlderThan)
	check(t, err)
	equal(t, "setting", setting, "7 days")
	refused(t, r.Set(ctx, "", lake.InliningLimit, "-1"), nil, "number of rows")
	refused(t, r.Set(ctx, "", lake.DeleteOlderThan, "soon"), nil, "interval")
	refused(t, r.Set(ctx, "a", lake.DeleteOlderThan, "1 day"), nil, "whole lake")
	refused(t, r.Set(ctx, "", "version", "2"), nil, "unknown setting")
	r.checkFormat(0)
}

// Deletes by turns go to the catalog and to a delete file, until the data file is empty.
func TestRepeatedDeletesFromOneFile(t *testing.T) {
	r := newRig(t)
	r.write((*Run).Merge, "t", "FROM range(50) r(id)", "id")
	for _, first := range []int{12, 14, 26, 27, 50} {
		r.write((*Run).Merge, "t", fmt.Sprintf("FROM range(%d, 50) r(id)", first))
		r.holds("SELECT count(*) FROM t", fmt.Sprint(50-first))
		r.checkFormat(0)
	}
	equal(t, "live files", sorted(catalogRows(t, r.catalog(), "SELECT count(*) FROM ducklake_data_file WHERE end_snapshot IS NULL")), "0")
	equal(t, "partial deltas", r.checkDeltas("t", 1), 21)
}
