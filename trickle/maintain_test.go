package trickle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/compact"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/datafile"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// identified returns a table's rows at a snapshot, in order, each after its id.
func (r *rig) identified(table string, snapshot int64) []string {
	r.t.Helper()
	stored, err := r.at(snapshot).names.stored(ctx, table)
	check(r.t, err)
	scope := r.lake.NewScope()
	defer scope.Close()
	relation, count, err := r.lake.Rows(ctx, scope, stored)
	check(r.t, err)
	rows, err := read(ctx, scope, "SELECT * EXCLUDE (source, pos) FROM "+relation)
	found := texts(r.t, rows, err)
	equal(r.t, "the count", count, int64(len(found)))
	return found
}

func (r *rig) isSound() {
	r.t.Helper()
	found, err := r.Check(ctx)
	check(r.t, err)
	equal(r.t, "problems", fmt.Sprint(found.Problems, found.Skipped), "[] []")
}

// did returns the report of maintenance that succeeded.
func (r *rig) did(report compact.Report, err error) compact.Report {
	r.t.Helper()
	check(r.t, err)
	return report
}

func (r *rig) flush() compact.Report      { return r.did(r.Flush(ctx, "")) }
func (r *rig) compact() compact.Report    { return r.did(r.Compact(ctx, "", CompactOptions{})) }
func (r *rig) checkpoint() compact.Report { return r.did(r.Checkpoint(ctx)) }

// forgetAtOnce has each checkpoint leave only the latest snapshot and its files.
func (r *rig) forgetAtOnce() {
	check(r.t, errors.Join(r.Set(ctx, "", lake.ExpireOlderThan, "0s"), r.Set(ctx, "", lake.DeleteOlderThan, "0s")))
}

func (r *rig) describe(table string) Table {
	tables, err := r.at(Latest).Tables(ctx)
	check(r.t, err)
	return tables[slices.IndexFunc(tables, func(t Table) bool { return t.Name == table })]
}

// preserves holds a table's rows and their ids, at every snapshot from one on, to what they were before.
func (r *rig) preserves(table string, first int64, maintain func()) {
	r.t.Helper()
	var before []string
	for snapshot, head := first, r.head(); snapshot <= head; snapshot++ {
		before = append(before, sorted(r.identified(table, snapshot)))
	}
	maintain()
	for snapshot, head := first, r.head(); snapshot <= head; snapshot++ {
		equal(r.t, fmt.Sprint("snapshot ", snapshot), sorted(r.identified(table, snapshot)), before[min(int(snapshot-first), len(before)-1)])
	}
}

func (r *rig) inOrder(sql string) string { return strings.Join(query(r.t, r, sql), "; ") }

func TestAFlushKeepsThePast(t *testing.T) {
	r := newRig(t)
	r.write((*Run).Merge, "t", values("(7, 1), (8, 1)", "id, price"), "id")
	r.write((*Run).Delete, "t", "SELECT 8 AS id")
	r.write((*Run).Upsert, "t", "SELECT 7 AS id, 2 AS price")
	r.write((*Run).Upsert, "t", "SELECT 7 AS id, 3 AS price, 'new' AS note")
	r.write((*Run).Upsert, "t", "SELECT id, 0 AS price FROM range(100, 130) r(id)")
	r.write((*Run).Delete, "t", "FROM range(100, 112) r(id)")
	r.write((*Run).Delete, "t", "SELECT 120 AS id")
	r.consume(reader, "t")
	r.preserves("t", 1, func() {
		equal(t, "report", fmt.Sprint(r.flush().Tables), fmt.Sprint([]compact.TableReport{{Table: "t", FlushedRows: 4, FlushedDeletes: 1}}))
	})
	equal(t, "the first snapshot", sorted(query(t, r.at(1), "SELECT id FROM t")), "7; 8")
	r.holds("SELECT price FROM t WHERE id = 7", "3")
	equal(t, "left in the catalog", sorted(catalogRows(t, r.catalog(), `SELECT row_id FROM ducklake_inlined_data_1_1
		UNION ALL SELECT row_id FROM ducklake_inlined_data_1_2 UNION ALL SELECT row_id FROM ducklake_inlined_delete_1`)), "")
	_, err := r.Run(ctx, reader, func(run *Run) error {
		changed, err := run.Changed(ctx, "t")
		equal(t, "changed", changed, false)
		return err
	})
	check(t, err)
	r.leavesAlone(func() { equal(t, "a second flush", len(r.flush().Tables), 0) })
	r.checkFormat(0)
	r.isSound()
	_, err = r.Flush(ctx, "absent")
	refused(t, err, ErrNotFound, "absent")
}

func TestOneKeyComesAndGoesBetweenFlushes(t *testing.T) {
	r := newRig(t)
	r.write((*Run).Merge, "t", "FROM range(30) r(id)", "id")
	for turn := 1; turn <= 50; turn++ {
		r.write((*Run).Delete, "t", "SELECT 11 AS id")
		if r.write((*Run).Upsert, "t", "SELECT 11 AS id"); turn%7 == 0 {
			r.flush()
		}
	}
	equal(t, "by count", r.describe("t").Rows, 30)
	r.holds("SELECT count(id), count(DISTINCT id) FROM t", "30 30")
	r.checkFormat(0)
}

func TestDeltasSpanMaintenance(t *testing.T) {
	r := newRig(t)
	r.write((*Run).Merge, "t", "SELECT id, 0 AS v FROM range(30) r(id)", "id")
	r.write((*Run).Upsert, "t", "SELECT 5 AS id, 1 AS v")
	r.write((*Run).Upsert, "t", "SELECT 5 AS id, 2 AS v")
	r.preserves("t", 1, func() { r.compact() })
	r.write((*Run).Delete, "t", "SELECT 5 AS id")
	r.compact()
	equal(t, "deltas that are not full", r.checkDeltas("t", 1), 8*9/2)

	table, err := r.table(ctx, "t")
	check(t, err)
	came, went, err := r.lake.Difference(ctx, table, 2)
	check(t, err)
	equal(t, "the rows that a delta reads across two compactions", fmt.Sprint(came.Count(), went.Count()), "1 2")
	r.checkFormat(0)
}

func TestEveryTypeSurvivesMaintenance(t *testing.T) {
	r := newRig(t)
	r.write((*Run).Upsert, "t", typedRows(0), "id")
	r.write((*Run).Upsert, "t", typedRows(4))
	r.preserves("t", 2, func() { r.compact() })
	equal(t, "the same rows", r.write((*Run).Merge, "t", typedRows(0)+" UNION ALL "+typedRows(4)), Result{})
	r.checkFormat(0)
	r.isSound()
}

func TestClusteringAppliesAtTheNextCompaction(t *testing.T) {
	r := newRig(t)
	const state = "SELECT id, id % 3 AS a, -id AS b FROM range(12) r(id)"
	merge := func(opts WriteOptions) {
		opts.Key = []string{"id"}
		_, err := r.try(RunOptions{}, (*Run).Merge, "t", state, opts)
		check(t, err)
	}
	const keyOrder = "0; 1; 2; 3; 4; 5; 6; 7; 8; 9; 10; 11"
	merge(WriteOptions{})
	r.leavesAlone(func() { r.compact() })
	r.leavesAlone(func() { merge(WriteOptions{ClusterBy: []string{"A", "b"}, NoInterleave: true}) })
	equal(t, "before", r.inOrder("SELECT id FROM t__base"), keyOrder)
	r.preserves("t", 1, func() { r.compact() })
	equal(t, "sorted", r.inOrder("SELECT id FROM t__base"), "9; 6; 3; 0; 10; 7; 4; 1; 11; 8; 5; 2")
	r.leavesAlone(func() { r.compact() })

	r.write((*Run).Upsert, "t", "SELECT -1 AS id")
	r.holds("SELECT count(*) FROM t__base", "12")
	r.compact()
	equal(t, "left out", r.inOrder("SELECT id FROM t__base"), "9; 6; 3; 0; 10; 7; 4; 1; 11; 8; 5; 2; -1")
	r.with(WriteOptions{NoCluster: true}, (*Run).Upsert, "t", "SELECT -1 AS id")
	r.compact()
	equal(t, "turned off", r.inOrder("SELECT id FROM t__base"), "-1; "+keyOrder)
	r.checkFormat(0)

	for word, opts := range map[string]WriteOptions{
		`"nope"`:      {ClusterBy: []string{"nope"}},
		"twice":       {ClusterBy: []string{"a", "A"}},
		"sort by":     {NoInterleave: true},
		"65 bits":     {ClusterBy: []string{"a", "b"}, ClusterBits: 65},
		"two columns": {ClusterBy: []string{"a"}, ClusterBits: 4},
	} {
		r.refuses((*Run).Merge, "t", state, opts, nil, word)
	}
	r.refuses((*Run).Append, "log", state, WriteOptions{ClusterBy: []string{"a"}}, nil, "cannot be clustered")
}

func TestACompactionInterleaves(t *testing.T) {
	r := newRig(t)
	_, err := r.try(RunOptions{}, (*Run).Merge, "t", "SELECT id, hash(id) % 1000 AS a, hash(-id) % 1000 AS b FROM range(32_768) r(id)",
		WriteOptions{Key: []string{"id"}, ClusterBy: []string{"a", "b"}, RowGroupRows: 8192})
	check(t, err)
	// touched returns the number of row groups, and the most that a value of each column is within the bounds of.
	touched := func() string {
		table, err := r.table(ctx, "t")
		check(t, err)
		contents, err := r.lake.Contents(ctx, table)
		check(t, err)
		return sorted(query(t, r, fmt.Sprintf(`SELECT path_in_schema, count(*), count(*) FILTER (100 BETWEEN stats_min_value::INT AND stats_max_value::INT)
			FROM parquet_metadata('%s') WHERE path_in_schema IN ('a', 'b') GROUP BY ALL`, contents.Files[0].Path)))
	}
	equal(t, "in key order", touched(), "a 4 4; b 4 4")
	const sum = "SELECT count(*), sum(hash(id, a, b)) FROM t__base"
	want := sorted(query(t, r, sum))
	r.did(r.Compact(ctx, "t", CompactOptions{RowGroupRows: 2048}))
	equal(t, "interleaved", touched(), "a 16 4; b 16 4")
	r.holds(sum, want)
	r.checkFormat(0)
	r.isSound()
}

func TestAPlainTableIsClusteredOnEveryWrite(t *testing.T) {
	r := newRig(t)
	replace := func(rows int, columns ...string) Result {
		result, err := r.try(RunOptions{}, (*Run).Replace, "t", fmt.Sprintf("SELECT id, -id AS down FROM range(%d) r(id)", rows), WriteOptions{ClusterBy: columns})
		check(t, err)
		return result
	}
	replace(3, "down")
	equal(t, "inlined", r.inOrder("SELECT id FROM t"), "2; 1; 0")
	replace(20, "down")
	r.flush()
	equal(t, "in a file", r.inOrder("SELECT id FROM t LIMIT 2"), "19; 18")
	r.leavesAlone(func() { replace(20, "down"); r.compact() })
	r.consume(reader, "t")
	equal(t, "the same rows, by another column", replace(20, "id"), Result{})
	equal(t, "reordered", r.inOrder("SELECT id FROM t LIMIT 2"), "0; 1")
	equal(t, "the delta", r.consume(reader, "t"), "")
}

func TestACheckpointMergesAndRewritesInOrder(t *testing.T) {
	r := newRig(t)
	for i := range 5 {
		_, err := r.try(RunOptions{Step: "s", Freshness: day(1 + i)}, (*Run).Append, "log", fmt.Sprintf("SELECT %d - i AS id FROM range(%d) r(i)", 100*i, 4+4*i), WriteOptions{})
		check(t, err)
	}
	r.write((*Run).Replace, "plain", "SELECT id, random() AS a, md5(id::VARCHAR) AS b FROM range(60_000) r(id)")
	r.write((*Run).Upsert, "plain", "SELECT -1 AS id", "id")
	r.write((*Run).Delete, "plain", "FROM range(0, 60_000, 3) r(id)")
	r.flush()
	log, stamped := r.inOrder("FROM log"), sorted(query(t, r, "FROM log__stamped"))
	report := r.checkpoint()
	equal(t, "only the log is worth it", fmt.Sprint(len(report.Tables), report.Tables[0].ReplacedFiles, report.Tables[0].WrittenFiles), "1 4 1")
	equal(t, "the log", r.inOrder("FROM log"), log)
	r.holds("FROM log__stamped", stamped)

	r.write((*Run).Delete, "plain", "FROM range(10_000, 25_000) r(id)")
	plain := r.identified("plain", Latest)
	report = r.checkpoint()
	equal(t, "half deleted", fmt.Sprint(report.Tables[0].Table, report.Tables[0].ReplacedFiles, report.Tables[0].WrittenRows), fmt.Sprint("plain", 1, 30_000))
	equal(t, "the rewritten file keeps its place", slices.Equal(r.identified("plain", Latest), plain), true)
	equal(t, "without ages, nothing is let go", fmt.Sprint(report.ExpiredSnapshots, report.DeletedFiles), "0 0")
	r.leavesAlone(func() { r.checkpoint() })

	// Retention still finds the rows of each write.
	result, err := r.try(RunOptions{Step: "s", Freshness: day(6)}, (*Run).Append, "log", "SELECT 1 AS id", WriteOptions{RetainRuns: 4})
	check(t, err)
	equal(t, "trimmed", result.Deleted, 4+8)
	r.checkFormat(0)
}

func TestChangesFoldOnTheirOwn(t *testing.T) {
	var written int64
	progress := func(p compact.Progress) {
		if p.Step == compact.Compacting && p.Done == p.Total {
			written += p.Done
		}
	}
	r := openRig(t, t.TempDir(), Options{Progress: progress}, nil)
	const rows, changed = 20_000, 2_000
	r.write((*Run).Merge, "t", fmt.Sprintf("SELECT id, 0 AS v FROM range(%d) r(id)", rows), "id")
	r.consume(reader, "t")
	var bases []string
	for turn := 1; turn <= 6; turn++ {
		r.write((*Run).Upsert, "t", fmt.Sprintf("SELECT id, %d AS v FROM range(%d) r(id)", turn, changed))
		bases = append(bases, query(t, r, "SELECT max(v) FROM t__base")...)
	}
	equal(t, "the base after each write", sqltext.Commas(bases), "0, 0, 3, 3, 3, 6")
	equal(t, "rows written again", written, 2*rows)
	equal(t, "the delta's rows", strings.Count(r.consume(reader, "t"), ";")+1, 2*changed)

	// A write that replaces every row is the new base as it is.
	r.write((*Run).Merge, "t", fmt.Sprintf("SELECT id, 7 AS v FROM range(%d) r(id)", rows))
	r.holds("SELECT min(v) FROM t__base", "7")
	equal(t, "rows written again", written, 2*rows)

	for turn := range 32 {
		r.write((*Run).Upsert, "t", fmt.Sprintf("SELECT %d + id AS id FROM range(10) r(id)", rows+10*turn))
	}
	equal(t, "files, with the small ones merged", r.describe("t").Files, 2)
	r.holds("SELECT count(*) FROM t__base", fmt.Sprint(rows))

	manual := openRig(t, r.folder, Options{ManualCompaction: true}, nil)
	manual.write((*Run).Upsert, "t", fmt.Sprintf("SELECT id, 8 AS v FROM range(%d) r(id)", rows/2))
	r.holds("SELECT max(v) FROM t__base", "7")
	r.isSound()
}

func TestAFailedFoldLeavesTheCommit(t *testing.T) {
	r := openRig(t, t.TempDir(), Options{}, &faultyStore{Store: datafile.NewStore(shared), failAt: 3, before: func() {}})
	r.write((*Run).Merge, "t", "FROM range(20) r(id)", "id")
	outcome, err := r.Run(ctx, RunOptions{}, func(run *Run) error {
		_, err := run.Upsert(ctx, "t", SQL("FROM range(20_000) r(id)"), WriteOptions{})
		return err
	})
	check(t, err)
	refused(t, outcome.Upkeep, errFull, "compact t")
	r.holds("SELECT count(*) FROM t", "20000")
}

// beside returns the lake again, which calls during once, when it has written its first file.
func (r *rig) beside(during func()) *rig {
	done := false
	return openRig(r.t, r.folder, Options{}, &faultyStore{Store: datafile.NewStore(shared), before: func() {
		if !done {
			done = true
			during()
		}
	}})
}

func TestWritesDuringMaintenanceStand(t *testing.T) {
	for name, maintain := range map[string]func(*rig) compact.Report{"flush": (*rig).flush, "compact": (*rig).compact} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.write((*Run).Merge, "t", "SELECT id, 0 AS v FROM range(40) r(id)", "id")
			r.write((*Run).Upsert, "t", "SELECT id, 1 AS v FROM range(40, 60) r(id)")
			r.write((*Run).Upsert, "t", "SELECT id, 1 AS v FROM range(60, 64) r(id)")
			if name == "compact" {
				r.flush()
			}
			var want []string
			report := maintain(r.beside(func() {
				r.write((*Run).Delete, "t", "SELECT unnest([3, 61]) AS id")
				r.write((*Run).Delete, "t", "FROM range(40, 60) r(id)")
				r.write((*Run).Upsert, "t", "SELECT unnest([4, 62, 70]) AS id, 2 AS v")
				want = r.identified("t", Latest)
			}))
			equal(t, "rows", sorted(r.identified("t", Latest)), sorted(want))
			equal(t, "its first attempt stood", report.Tables[0].FlushedRows+report.Tables[0].WrittenRows, map[string]int64{"flush": 4, "compact": 64}[name])
			r.checkDeltas("t", r.head()-2)
			r.checkFormat(0)
			r.isSound()
		})
	}
}

func TestMaintenanceDuringMaintenance(t *testing.T) {
	r := newRig(t)
	r.write((*Run).Merge, "t", "FROM range(40) r(id)", "id")
	r.write((*Run).Upsert, "t", "SELECT 50 AS id")
	r.preserves("t", 1, func() { equal(t, "the slower flush", len(r.beside(func() { r.flush() }).flush().Tables), 0) })
	r.preserves("t", 1, func() { equal(t, "the slower compaction", len(r.beside(func() { r.compact() }).compact().Tables), 0) })
	equal(t, "files", len(r.parquetFiles()), 3)

	// A flush dates its file back to before rows that it has.
	r.write((*Run).Upsert, "t", "SELECT 51 AS id")
	table, err := r.table(ctx, "t")
	check(t, err)
	r.write((*Run).Upsert, "t", "SELECT 52 AS id")
	r.flush()
	_, err = r.lake.Inventory(ctx, table)
	refused(t, err, ErrConflict)
}

func TestMaintenanceDuringARun(t *testing.T) {
	for name, c := range map[string]struct {
		id       int
		maintain func(*rig) compact.Report
		conflict bool
	}{
		"a new row":                    {99, (*rig).compact, false},
		"a row that stays in its file": {5, (*rig).flush, false},
		"a row that is flushed":        {50, (*rig).flush, true},
		"a row that is compacted":      {5, (*rig).compact, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.write((*Run).Merge, "t", "SELECT id, 0 AS v FROM range(40) r(id)", "id")
			r.write((*Run).Upsert, "t", "SELECT 50 AS id, 0 AS v")
			tries := 0
			_, err := r.Run(ctx, RunOptions{}, func(run *Run) error {
				if _, err := run.Upsert(ctx, "t", SQL(fmt.Sprintf("SELECT %d AS id, 1 AS v", c.id)), WriteOptions{}); err != nil {
					return err
				}
				if tries++; tries == 1 {
					c.maintain(r)
				}
				rows, err := run.Query(ctx, fmt.Sprint("SELECT v FROM t WHERE id = ", c.id))
				if !errors.Is(err, ErrConflict) {
					equal(t, "its own write", sorted(texts(t, rows, err)), "1")
				}
				return nil
			})
			check(t, err)
			equal(t, "conflict", tries > 1, c.conflict)
			r.holds(fmt.Sprint("SELECT v FROM t WHERE id = ", c.id), "1")
			r.isSound()
		})
	}
}

func TestMaintenanceCanBeInterrupted(t *testing.T) {
	cancelled, cancel := context.WithCancel(ctx)
	var steps []compact.Step
	r := openRig(t, t.TempDir(), Options{Progress: func(p compact.Progress) {
		if steps = append(steps, p.Step); p.Step == compact.Compacting {
			cancel()
		}
	}}, nil)
	r.write((*Run).Merge, "t", "FROM range(40) r(id)", "id")
	r.write((*Run).Upsert, "t", "SELECT 50 AS id")
	report, err := r.Compact(cancelled, "t", CompactOptions{})
	refused(t, err, context.Canceled, "compact t")
	equal(t, "steps", fmt.Sprint(steps), "[flush compact]")
	equal(t, "what it finished", report.Tables[0], compact.TableReport{Table: "t", FlushedRows: 1})
	equal(t, "files", len(r.parquetFiles()), 2)
	r.isSound()
}

func TestForeignLakesTakeMaintenance(t *testing.T) {
	eachForeignLake(t, func(t *testing.T, r *rig, table, _ string, snapshots []int64) {
		r.isSound()
		last := r.head()
		r.preserves(table, snapshots[0], func() { r.checkpoint(); r.compact() })
		r.holdsExpected(table, snapshots)
		r.checkDeltas(table, last-1)
		r.checkFormat(last)
		r.isSound()

		want := r.identified(table, Latest)
		r.forgetAtOnce()
		r.checkpoint()
		equal(t, "rows", sorted(r.identified(table, Latest)), sorted(want))
		equal(t, "files", len(r.parquetFiles()), 1)
	})
}
