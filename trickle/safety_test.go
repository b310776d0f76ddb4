package trickle

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/internal/lake/datafile"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

func TestALakeCanBeMovedAndCopied(t *testing.T) {
	onDiskOnly(t)
	parent := t.TempDir()
	first, moved, copied := filepath.Join(parent, "first"), filepath.Join(parent, "it's [moved]? 50% #a=1*"), filepath.Join(parent, "k=v", "copied")
	r := openRig(t, first, Options{}, nil)
	r.write((*Run).Merge, "t", "FROM range(40) r(id)", "id")
	r.write((*Run).Merge, "t", "FROM range(15, 42) r(id)")
	check(t, r.Close())
	check(t, os.Rename(first, moved))
	check(t, os.CopyFS(copied, os.DirFS(moved)))
	t.Chdir(parent)
	r = openRig(t, filepath.Base(moved), Options{MustExist: true}, nil)
	t.Chdir(t.TempDir())
	r.write((*Run).Merge, "t", "FROM range(30, 60) r(id)")
	r.holds("SELECT count(*), min(id) FROM t", "30 30")
	check(t, r.Close())
	check(t, os.RemoveAll(moved))
	openRig(t, copied, Options{MustExist: true}, nil).holds("SELECT count(*), min(id) FROM t", "27 15")

	_, err := Open(ctx, first, Options{MustExist: true})
	refused(t, err, ErrNotFound, first)
	_, err = os.Stat(first)
	refused(t, err, os.ErrNotExist)
}

func TestUnknownVersionsAreRefusedUntouched(t *testing.T) {
	onDiskOnly(t)
	for word, change := range map[string]string{
		`"1.2"`:     "UPDATE ducklake_metadata SET value = '1.2' WHERE key = 'version'",
		`"0.4"`:     "UPDATE ducklake_metadata SET value = '0.4' WHERE key = 'version'",
		"version 4": "UPDATE ducksplit_version SET version = 4",
	} {
		r := newRig(t)
		r.write((*Run).Append, "t", "SELECT 1")
		check(t, r.Close())
		db := r.catalog()
		_, err := db.Exec(change + "; PRAGMA journal_mode = DELETE")
		check(t, errors.Join(err, db.Close()))
		path := filepath.Join(r.folder, "catalog.sqlite")
		before, err1 := os.ReadFile(path)
		_, err = Open(ctx, r.folder, Options{})
		refused(t, err, ErrVersion, word)
		after, err2 := os.ReadFile(path)
		check(t, errors.Join(err1, err2))
		equal(t, "untouched", slices.Equal(before, after), true)
	}
	_, err := Open(ctx, t.TempDir(), Options{Catalog: "other://user:secret@place"})
	refused(t, err, nil, "sqlite:PATH")
	equal(t, "the error keeps the secret", strings.Contains(err.Error(), "secret"), false)
}

func TestNamesCannotEscapeTheFolder(t *testing.T) {
	parent := t.TempDir()
	r := openRig(t, filepath.Join(parent, "lake"), Options{InliningLimit: new(0)}, nil)
	for _, name := range []string{"", ".", "..", "../../../out", filepath.Join(parent, "out"), `..\out`, "a\x00b", "\xff", "t__base"} {
		r.refuses((*Run).Append, name, "SELECT 1", WriteOptions{}, nil, "name")
	}
	names := []string{"orders.order_line", `a "b", c:1`, "..x", "~", "日本語", "select", strings.Repeat("n", 300)}
	for _, name := range names {
		r.write((*Run).Append, name, "SELECT 1 AS id")
		r.write((*Run).Append, strings.ToUpper(name), "SELECT 2 AS id")
		r.holds("FROM "+sqltext.Name(name), "1; 2")
		snapshots, err := r.Snapshots(ctx, name)
		check(t, err)
		equal(t, "snapshots of "+name, len(snapshots), 2)
	}
	r.download()
	files, err := filepath.Glob(filepath.Join(parent, "lake", "data", "*", "*", "*.parquet"))
	check(t, err)
	equal(t, "files in place", len(files), 2*len(names))
	r.checkFormat(0)
}

// faultyStore fails one Put, after it has written the file, and records the others.
type faultyStore struct {
	datafile.Store
	failAt, puts int
	// before is called just before a file is durable.
	before func()
}

var errFull = errors.New("the disk is full")

func (s *faultyStore) Put(ctx context.Context, path string, write func(string) error) error {
	return s.Store.Put(ctx, path, func(local string) error {
		err := write(local)
		s.before()
		if s.puts++; s.puts == s.failAt {
			return errFull
		}
		return err
	})
}

func TestAFailedFileLeavesTheOldState(t *testing.T) {
	store := &faultyStore{Store: datafile.NewStore(shared), before: func() {}}
	r := openRig(t, t.TempDir(), Options{}, store)
	r.write((*Run).Merge, "t", "SELECT id, 0 AS v FROM range(40) r(id)", "id")
	other := openRig(t, r.folder, Options{}, nil)
	store.before = func() { equal(t, "the snapshot before its files are durable", other.head(), 1) }
	commit := func() error {
		_, err := r.Run(ctx, reader, func(run *Run) error {
			_, err1 := run.Merge(ctx, "t", SQL("SELECT id, id % 2 AS v FROM range(40) r(id)"), byID)
			_, err2 := run.Append(ctx, "u", SQL("FROM t"), WriteOptions{})
			return errors.Join(err1, err2)
		})
		return err
	}
	for store.failAt = 1; store.failAt <= 3; store.failAt++ {
		store.puts = 0
		r.leavesAlone(func() { refused(t, commit(), errFull) })
		r.holds("SELECT sum(v) FROM t", "0")
		_, err := r.Step(ctx, "reader")
		refused(t, err, ErrNotFound)
	}
	store.puts = 0
	check(t, commit())
	r.holds("SELECT sum(v) FROM u", "20")
	r.checkFormat(0)
}

func TestACancelledRunCommitsNothing(t *testing.T) {
	cancelled, cancel := context.WithCancel(ctx)
	r := openRig(t, t.TempDir(), Options{}, &faultyStore{Store: datafile.NewStore(shared), before: cancel})
	r.leavesAlone(func() {
		_, err := r.Run(cancelled, RunOptions{}, func(run *Run) error {
			_, err := run.Append(cancelled, "t", SQL("FROM range(20)"), WriteOptions{})
			return err
		})
		refused(t, err, context.Canceled)
	})
}

func TestDamagedFilesAreErrors(t *testing.T) {
	onDiskOnly(t)
	r := newRig(t)
	r.write((*Run).Merge, "t", "FROM range(40) r(id)", "id")
	r.write((*Run).Merge, "t", "FROM range(20) r(id)")
	for _, path := range r.parquetFiles() {
		data, err := os.ReadFile(path)
		check(t, err)
		for _, damage := range []func() error{func() error { return os.Truncate(path, int64(len(data)/2)) }, func() error { return os.Remove(path) }} {
			check(t, damage())
			_, err := r.Query(ctx, "FROM t")
			refused(t, err, nil, filepath.Base(path))
			r.refuses((*Run).Merge, "t", "FROM range(5) r(id)", byID, nil, filepath.Base(path))
		}
		check(t, os.WriteFile(path, data, 0o666))
	}
}

// Other clients give columns defaults and constraints, and expire snapshots.
func TestOtherClientsRulesAreKept(t *testing.T) {
	r := newRig(t)
	r.write((*Run).Merge, "t", "SELECT 1 AS id, 'x' AS s, 5 AS n", "id")
	r.consume(reader, "t")
	_, err := r.catalog().Exec(`UPDATE ducklake_column SET default_value = 'eu' WHERE column_name = 's';
		UPDATE ducklake_column SET nulls_allowed = false, default_value = '6 * 7', default_value_type = 'expression' WHERE column_name = 'n'`)
	check(t, err)
	r.write((*Run).Upsert, "t", "SELECT unnest([1, 2]) AS id")
	r.holds("FROM t", "1 x 5; 2 eu 42")
	r.refuses((*Run).Upsert, "t", "SELECT 3 AS id, NULL::INTEGER AS n", byID, nil, "column n may not be NULL")
	_, err = r.catalog().Exec("DELETE FROM ducklake_snapshot WHERE snapshot_id < 2")
	check(t, err)
	equal(t, "behind an expired snapshot", r.consume(reader, "t"), "full: 1 x 5 1; 2 eu 42 1")
	r.holds("SELECT id FROM t__base", "1; 2")
}
