package trickle

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/lake/datafile"
)

// shared spares each test the start of a database.
var shared *catalog.DB

func TestMain(m *testing.M) {
	var err error
	if shared, err = catalog.Open(catalog.Options{}); err != nil {
		panic(err)
	}
	ctx = lake.WithHost(context.Background(), shared)
	var code int
	if folder := os.Getenv(writerVariable); folder != "" {
		code = writerProcess(folder)
	} else {
		code = runTests(m)
	}
	shared.Close()
	os.Exit(code)
}

// ctx has every lake use the shared database.
var ctx context.Context

// tester is what both testing and rapid give a test.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// rig is a lake under test.
type rig struct {
	*Lake
	t      tester
	folder string
	site
}

func newRig(t testing.TB) *rig { return openRig(t, t.TempDir(), Options{}, nil) }

func openRig(t tester, folder string, opts Options, store datafile.Store) *rig {
	t.Helper()
	return openRigWith(t, folder, opts, lake.Options{Store: store})
}

func openRigWith(t tester, folder string, opts Options, format lake.Options) *rig {
	t.Helper()
	l, s, err := openAtSite(folder, opts, format)
	check(t, err)
	t.Cleanup(func() { check(t, l.Close()) })
	return &rig{l, t, folder, s}
}

func openAtSite(folder string, opts Options, format lake.Options) (*Lake, site, error) {
	s, err := siteOf(folder, opts)
	if err != nil {
		return nil, s, err
	}
	opts.Catalog = cmp.Or(s.postgres, opts.Catalog)
	l, err := open(ctx, cmp.Or(s.url, folder), opts, format)
	return l, s, err
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T comparable](t tester, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func refused(t tester, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want %v with %q", err, kind, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("the error lacks %q: %v", word, err)
		}
	}
}

// texts returns each row as its values with spaces between.
func texts(t tester, rows *Rows, err error) []string {
	t.Helper()
	check(t, err)
	defer rows.Release()
	cells, err := rows.Text(ctx, 0, rows.NumRows())
	check(t, err)
	return each.Of(cells, func(row []sql.NullString) string {
		return strings.Join(each.Of(row, func(v sql.NullString) string {
			if !v.Valid {
				return "NULL"
			}
			return v.String
		}), " ")
	})
}

// sorted joins rows in the order of their text.
func sorted(rows []string) string { return strings.Join(slices.Sorted(slices.Values(rows)), "; ") }

type querier interface {
	Query(context.Context, string) (*Rows, error)
}

func query(t tester, q querier, sql string) []string {
	t.Helper()
	rows, err := q.Query(ctx, sql)
	return texts(t, rows, err)
}

func (r *rig) holds(sql, want string) {
	r.t.Helper()
	equal(r.t, sql, sorted(query(r.t, r, sql)), want)
}

func (r *rig) at(snapshot int64) *View {
	r.t.Helper()
	v, err := r.At(ctx, snapshot)
	check(r.t, err)
	return v
}

func (r *rig) head() int64 { return r.at(Latest).Snapshot().ID }

// verb is one of a run's writes.
type verb func(*Run, context.Context, string, Input, WriteOptions) (Result, error)

// try makes one write in a run of its own.
func (r *rig) try(run RunOptions, v verb, table, sql string, opts WriteOptions) (result Result, err error) {
	_, err = r.Run(ctx, run, func(run *Run) (err error) {
		result, err = v(run, ctx, table, SQL(sql), opts)
		return err
	})
	return result, err
}

func (r *rig) write(v verb, table, sql string, key ...string) Result {
	r.t.Helper()
	result, err := r.try(RunOptions{}, v, table, sql, WriteOptions{Key: key})
	check(r.t, err)
	return result
}

func (r *rig) parquetFiles() (paths []string) {
	r.download()
	check(r.t, filepath.WalkDir(r.folder, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".parquet") {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// catalog opens the lake's catalog as another client would.
func (r *rig) catalog() *sql.DB {
	driver := "sqlite3"
	if r.postgres != "" {
		driver = catalogdb.PostgresDriver
	}
	db, err := sql.Open(driver, cmp.Or(r.postgres, filepath.Join(r.folder, "catalog.sqlite")))
	check(r.t, err)
	r.t.Cleanup(func() { check(r.t, db.Close()) })
	return db
}

func day(n int) time.Time { return time.Date(2025, 1, n, 0, 0, 0, 0, time.UTC) }

func values(rows, columns string) string { return fmt.Sprintf("FROM (VALUES %s) v(%s)", rows, columns) }
