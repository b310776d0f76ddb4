package trickle

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit/compact"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/datafile"
	"github.com/ducksplit/ducksplit/internal/lake/expire"
)

// worn returns a lake whose table, of the ids from 21 to 40, has been in several files.
func worn(t *testing.T) *rig {
	r := newRig(t)
	r.write((*Run).Merge, "t", "FROM range(40) r(id)", "id")
	r.consume(reader, "t")
	r.write((*Run).Merge, "t", "FROM range(10, 41) r(id)")
	r.write((*Run).Merge, "t", "FROM range(20, 41) r(id)")
	r.write((*Run).Delete, "t", "SELECT 20 AS id")
	return r
}

func letGo(r compact.Report) string {
	return fmt.Sprint(r.ExpiredSnapshots, " expired, ", r.ReleasedFiles, " released, ", r.DeletedFiles, " deleted")
}

func TestExpiryAndDeletionEachNeedTheirAge(t *testing.T) {
	r := worn(t)
	set := func(key, age string) { check(t, r.Set(ctx, "", key, age)) }
	equal(t, "with neither", letGo(r.checkpoint()), "0 expired, 0 released, 0 deleted")
	set(lake.ExpireOlderThan, "1 hour")
	set(lake.DeleteOlderThan, "100000000 years")
	r.leavesAlone(func() { equal(t, "all too young", letGo(r.checkpoint()), "0 expired, 0 released, 0 deleted") })

	set(lake.DeleteOlderThan, "0s")
	r.preserves("t", 1, func() {
		equal(t, "delete files that were replaced", letGo(r.checkpoint()), "0 expired, 0 released, 2 deleted")
	})

	set(lake.DeleteOlderThan, "")
	set(lake.ExpireOlderThan, "0s")
	old := r.at(3)
	r.leavesAlone(func() { equal(t, "expiry alone", letGo(r.checkpoint()), "6 expired, 3 released, 0 deleted") })
	_, err := old.Query(ctx, "FROM t")
	refused(t, err, ErrNotFound, "snapshot 3", "expired")
	equal(t, "a consumer that is behind", strings.HasPrefix(r.consume(reader, "t"), "full: 21 1; 22 1"), true)

	set(lake.DeleteOlderThan, "0s")
	equal(t, "both", letGo(r.checkpoint()), "0 expired, 0 released, 3 deleted")
	equal(t, "files", len(r.parquetFiles()), 1)
	r.write((*Run).Delete, "t", "SELECT 21 AS id")
	equal(t, "a consumer that has kept up", r.consume(reader, "t"), "21 -1")
	equal(t, "its snapshot too has expired", r.checkpoint().ExpiredSnapshots, 2)
	r.write((*Run).Delete, "t", "SELECT 22 AS id")
	equal(t, "and it keeps its place", r.consume(reader, "t"), "22 -1")
	equal(t, "statistics of files that are gone", sorted(catalogRows(t, r.catalog(),
		"SELECT data_file_id FROM ducklake_file_column_stats WHERE data_file_id NOT IN (SELECT data_file_id FROM ducklake_data_file)")), "")
	r.checkFormat(0)
	r.isSound()
}

func TestExpiryClearsAwayADroppedTable(t *testing.T) {
	r := worn(t)
	r.write((*Run).Append, "kept", "FROM range(20) r(id)")
	// Another client drops one table and renames the other.
	_, err := r.catalog().Exec(`INSERT INTO ducklake_snapshot SELECT 6, snapshot_time, schema_version + 1, next_catalog_id, next_file_id FROM ducklake_snapshot WHERE snapshot_id = 5;
		INSERT INTO ducklake_snapshot_changes(snapshot_id, changes_made) VALUES (6, 'dropped_table:1,created_table:"main"."renamed"');
		UPDATE ducklake_table SET end_snapshot = 6;
		INSERT INTO ducklake_table SELECT table_id, table_uuid, 6, NULL, schema_id, 'renamed', path, path_is_relative FROM ducklake_table WHERE table_id = 2`)
	check(t, err)
	r.isSound()
	r.forgetAtOnce()
	equal(t, "report", letGo(r.checkpoint()), "6 expired, 2 released, 3 deleted")
	equal(t, "tables", sorted(catalogRows(t, r.catalog(), `SELECT table_id FROM ducklake_column UNION SELECT table_id FROM ducklake_data_file
		UNION SELECT table_id FROM ducklake_delete_file UNION SELECT table_id FROM ducklake_inlined_data_tables UNION SELECT table_id FROM ducksplit_table`)), "2")
	r.holds("SELECT count(id), count(_freshness) FROM renamed__stamped", "20 20")
	r.isSound()
}

func TestARetryOutlivesItsAttemptsSnapshots(t *testing.T) {
	r := newRig(t)
	r.forgetAtOnce()
	run := func(step string, n int, v verb, sql string) (Result, error) {
		defer r.checkpoint()
		return r.try(RunOptions{Step: step, Freshness: day(n)}, v, step, sql, byID)
	}
	attempt := func(step string, n int, v verb, sql string) Result {
		result, err := run(step, n, v, sql)
		check(t, err)
		return result
	}
	attempt("log", 1, (*Run).Append, "SELECT 1 AS id")
	attempt("log", 2, (*Run).Append, "SELECT unnest([2, 3]) AS id")
	equal(t, "an append", attempt("log", 2, (*Run).Append, "SELECT unnest([3, 4]) AS id"), Result{Changed: true, Inserted: 1, Deleted: 1})
	attempt("log", 2, (*Run).Append, "SELECT 5 AS id")
	r.holds("FROM log", "1; 5")

	attempt("state", 1, (*Run).Merge, "SELECT 1 AS id, 10 AS v")
	attempt("state", 2, (*Run).Merge, "SELECT 1 AS id, 20 AS v")
	equal(t, "a merge", attempt("state", 2, (*Run).Merge, "SELECT 1 AS id, 10 AS v"), Result{Changed: true, Updated: 1})
	_, err := run("state", 2, (*Run).Upsert, "SELECT 2 AS id")
	refused(t, err, ErrStale, "expired", "later freshness")
	_, err = run("state", 2, (*Run).Merge, "SELECT id, v + 1 AS v FROM state")
	refused(t, err, ErrStale)
	addColumn := func(run *Run, _ context.Context, _ string, _ Input, _ WriteOptions) (Result, error) {
		return run.AddColumn(ctx, "state", "more", "DATE")
	}
	attempt("columns", 1, addColumn, "")
	equal(t, "a new column", attempt("columns", 1, addColumn, ""), Result{})
	r.holds("FROM state", "1 10 NULL")
}

// pausingStore calls during, once, when it has been asked for a file to read.
type pausingStore struct {
	datafile.Store
	during func()
}

func (s *pausingStore) Get(ctx context.Context, path string) (string, error) {
	if during := s.during; during != nil {
		s.during = nil
		during()
	}
	return s.Store.Get(ctx, path)
}

// The reader has listed its files and is yet to open one. With no time to spare it starts again.
func TestAReaderUnderWayFinishes(t *testing.T) {
	for _, age := range []string{"1 hour", "0s"} {
		r := worn(t)
		check(t, errors.Join(r.Set(ctx, "", lake.ExpireOlderThan, "0s"), r.Set(ctx, "", lake.DeleteOlderThan, age)))
		var q querier
		slow := openRig(t, r.folder, Options{}, &pausingStore{datafile.NewStore(shared), func() { equal(t, "expired", r.checkpoint().ExpiredSnapshots, 6) }})
		if q = slow; age != "0s" {
			q = slow.at(Latest)
		}
		equal(t, age, sorted(query(t, q, "SELECT count(id), min(id) FROM t")), "20 21")
	}
}

func TestTwoSpellingsOfALakeLoseNoFile(t *testing.T) {
	onDiskOnly(t)
	r := worn(t)
	link := filepath.Join(t.TempDir(), "link")
	check(t, os.Symlink(r.folder, link))
	other := openRig(t, link+"/./data/..", Options{MustExist: true}, nil)
	other.write((*Run).Append, "u", "FROM range(20) r(id)")
	// Another client has named one live file by its whole path, and scheduled another under a second name.
	_, err := r.catalog().Exec(`UPDATE ducklake_data_file SET path = ? || path, path_is_relative = false WHERE table_id = 2`, link+"//data/main/u/")
	check(t, err)
	r.forgetAtOnce()
	r.checkpoint()
	_, err = r.catalog().Exec(`INSERT INTO ducklake_files_scheduled_for_deletion
		SELECT 99, 'main/../main/t/' || path, true, '2020-01-01 00:00:00+00' FROM ducklake_data_file WHERE table_id = 1`)
	check(t, err)
	age(r)
	for _, spelling := range []*rig{other, r} {
		spelling.checkpoint()
		spelling.holds("SELECT count(t.id) FROM t, u", "400")
		spelling.isSound()
	}
}

// age makes every file of a lake a day old.
func age(r *rig) {
	for _, path := range r.parquetFiles() {
		check(r.t, os.Chtimes(path, time.Time{}, time.Now().Add(-24*time.Hour)))
	}
}

// crashingStore leaves a failed commit's files behind.
type crashingStore struct{ faultyStore }

func (*crashingStore) Remove(context.Context, string) error { return nil }

func TestOnlyOurOwnOldOrphansAreDeleted(t *testing.T) {
	onDiskOnly(t)
	r := newRig(t)
	r.write((*Run).Append, "t", "FROM range(20) r(id)")
	crash := func() {
		_, err := openRig(t, r.folder, Options{}, &crashingStore{faultyStore{Store: datafile.NewStore(shared), failAt: 1, before: func() {}}}).try(RunOptions{}, (*Run).Append, "t", "FROM t", WriteOptions{})
		refused(t, err, errFull)
	}
	crash()
	neighbour := openRig(t, r.folder, Options{Catalog: "sqlite:" + filepath.Join(r.folder, "another.sqlite")}, nil)
	neighbour.write((*Run).Append, "t", "FROM range(30) r(id)")
	check(t, os.WriteFile(filepath.Join(r.folder, "data", "main", "t", "mine.parquet"), nil, 0o666))
	age(r)
	crash()
	found, err := r.Check(ctx)
	check(t, err)
	equal(t, "problems and orphans", fmt.Sprint(len(found.Problems), len(found.Orphans)), "0 2")
	r.leavesAlone(func() { r.checkpoint() })
	r.forgetAtOnce()
	equal(t, "deleted", r.checkpoint().DeletedOrphans, 1)
	equal(t, "files", len(r.parquetFiles()), 4)
	neighbour.isSound()
	r.isSound()
}

// The writer is held up between its file and its commit. The sweep has then finished, or only begun.
func TestASlowCommitNeverNamesADeletedFile(t *testing.T) {
	for name, store := range map[string]datafile.Store{"deleted": nil, "condemned": &saboteur{Store: datafile.NewStore(shared), left: 2}} {
		r := newRig(t)
		r.write((*Run).Append, "t", "SELECT 0 AS id")
		sweeper, held := openRig(t, r.folder, Options{}, store), false
		slow := openRigWith(t, r.folder, Options{}, lake.Options{Intercept: func(_ string, run func() error) error {
			if !held && len(r.parquetFiles()) > 0 {
				held = true
				deleted, _ := expire.DeleteOrphans(ctx, sweeper.lake, time.Now())
				equal(t, name, deleted == 1, store == nil)
			}
			return run()
		}})
		run, err := slow.Begin(ctx, RunOptions{})
		check(t, err)
		_, err = run.Append(ctx, "t", SQL("FROM range(20) r(id)"), WriteOptions{})
		check(t, err)
		_, err = run.Commit(ctx)
		refused(t, err, ErrConflict, "deleted before its commit")
		r.holds("FROM t", "0")
	}
}

func TestAPostponedLakeIsMadeByItsFirstCommit(t *testing.T) {
	onDiskOnly(t)
	for _, catalog := range []string{"sqlite", "duckdb"} {
		folder := t.TempDir()
		opts := Options{Postpone: true, Catalog: catalog + ":" + filepath.Join(folder, "catalogs", "catalog")}
		r := openRig(t, folder, opts, nil)
		_, err := r.try(RunOptions{Step: "s"}, (*Run).Merge, "t", "SELECT 1 AS id FROM range(20)", byID)
		refused(t, err, ErrKey)
		left, err := os.ReadDir(folder)
		check(t, err)
		equal(t, "left behind", len(left), 0)
		if catalog == "sqlite" { // another process gets there first
			openRig(t, folder, opts, nil).write((*Run).Merge, "t", "SELECT 99 AS id", "id")
		}
		r.write((*Run).Upsert, "t", "FROM range(20) r(id)", "id")
		r.holds("SELECT count(*) FROM t", map[string]string{"sqlite": "21", "duckdb": "20"}[catalog])
		r.isSound()
		if catalog == "sqlite" {
			db, err := sql.Open("sqlite3", filepath.Join(folder, "catalogs", "catalog"))
			check(t, err)
			equal(t, "files that have the catalog's mark", sorted(catalogRows(t, db,
				"SELECT count(*) FROM ducklake_data_file, ducklake_schema WHERE ducklake_data_file.path LIKE '%' || substr(schema_uuid, -8) || '.parquet'")), "1")
			check(t, db.Close())
		}
	}
}
