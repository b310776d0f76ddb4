package catalogdb

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func attach(t *testing.T, url string, create, postpone bool) (*DB, error) {
	t.Helper()
	db, err := New(url, Version10, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	_, err = db.Attach(t.Context(), "data/", create, postpone)
	return db, err
}

func TestURLsNameTheirDatabase(t *testing.T) {
	for url, want := range map[string]struct {
		dialect dialect
		address string
	}{
		"sqlite:/a/b":               {sqlite{}, "/a/b"},
		"ducklake:sqlite:///a/b":    {sqlite{}, "/a/b"},
		"/a/b.ducklake":             {duckDB{}, "/a/b.ducklake"},
		"postgres://user@host/name": {postgres{}, "postgres://user@host/name"},
		"postgres:dbname=name":      {postgres{}, "dbname=name"},
	} {
		if d, address, err := locate(url); d != want.dialect || address != want.address || err != nil {
			t.Errorf("%s is %T at %s: %v", url, d, address, err)
		}
	}
	for _, url := range []string{"mysql://user:secret@host", "host=h password=secret:x", "sqlite:", "sqlite:s3://bucket/secret"} {
		if _, _, err := locate(url); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gives %v", url, err)
		}
	}
}

func TestFailureUndoesATransaction(t *testing.T) {
	for _, kind := range []string{"sqlite", "duckdb"} {
		db, err := attach(t, kind+":"+filepath.Join(t.TempDir(), "catalog"), true, false)
		if err != nil {
			t.Fatal(err)
		}
		refusal := errors.New("refused")
		err = db.WriteExtended(t.Context(), func(tx *Tx) {
			tx.Exec("INSERT INTO ducksplit_orphan VALUES (?)", "name")
			tx.Fail(refusal)
			if tx.Exec("not SQL"); tx.Finds("SELECT 1") {
				t.Errorf("%s runs statements after a failure", kind)
			}
		})
		if !errors.Is(err, refusal) {
			t.Errorf("%s fails with %v", kind, err)
		}
		err = db.Read(t.Context(), func(tx *Tx) {
			if tx.Finds("SELECT 1 FROM ducksplit_orphan") || tx.Additions() != additionsVersion {
				t.Errorf("%s has kept the row, or has version %d of our tables", kind, tx.Additions())
			}
		})
		if err != nil {
			t.Error(err)
		}
	}
}

func TestUnknownVersionsAreRefused(t *testing.T) {
	for _, change := range []string{"UPDATE ducksplit_version SET version = 99", `UPDATE ducklake_metadata SET "value" = '9.9' WHERE "key" = 'version'`} {
		url := "sqlite:" + filepath.Join(t.TempDir(), "catalog")
		db, err := attach(t, url, true, false)
		if err = errors.Join(err, db.WriteExtended(t.Context(), func(tx *Tx) { tx.Exec(change) })); err != nil {
			t.Fatal(err)
		}
		if _, err := attach(t, url, true, false); !errors.Is(err, ErrVersion) {
			t.Errorf("%s: %v", change, err)
		}
	}
}

func TestPostponedCatalogIsMadeByItsFirstWrite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "catalog.sqlite")
	db, err := attach(t, path, true, true)
	var empty bool
	err = errors.Join(err, db.Read(t.Context(), func(tx *Tx) { empty = tx.Finds("SELECT 1 FROM ducklake_snapshot WHERE snapshot_id = 0") }))
	if _, missing := os.Stat(path); err != nil || !empty || !errors.Is(missing, fs.ErrNotExist) {
		t.Fatalf("it reads as empty: %t, %v; its file: %v", empty, err, missing)
	}
	if err := db.Write(t.Context(), func(tx *Tx) { tx.Exec("not SQL") }); err == nil || !db.Postponed() {
		t.Fatalf("a bad write gives %v", err)
	}
	if _, err := attach(t, path, false, false); !errors.Is(err, ErrNotFound) {
		t.Fatalf("after a failed write, it opens with %v", err)
	}
	mark := db.Mark()
	if err := db.Write(t.Context(), func(*Tx) {}); err != nil || db.Postponed() {
		t.Fatalf("the write gives %v", err)
	}
	if other, err := attach(t, path, false, false); err != nil || other.Mark() != mark {
		t.Errorf("it opens with %v, or without the mark %s", err, mark)
	}
}

func TestPostgresNumbersParametersOutsideQuotes(t *testing.T) {
	if got := (postgres{}).spell(`SELECT ?, '?''"', "a?'" FROM t WHERE x = ?`); got != `SELECT $1, '?''"', "a?'" FROM t WHERE x = $2` {
		t.Error(got)
	}
}

// serverError has a code, and words that say nothing.
type serverError string

func (e serverError) SQLState() string { return string(e) }
func (serverError) Error() string      { return "failed" }

func TestPostgresErrorsAreKnownByTheirCodes(t *testing.T) {
	var p postgres
	const missingTable, deadlock, denied = serverError("42P01"), serverError("40P01"), serverError("42501")
	if !p.overtaken(missingTable, `SELECT 1 FROM "ducklake_inlined_data_1_1"`) || p.overtaken(missingTable, "SELECT 1 FROM ducklake_table") {
		t.Error("only an inlined table may have been dropped meanwhile")
	}
	if !p.busy(deadlock) || p.busy(denied) || p.busy(nil) || !IsReadOnly(denied) || IsReadOnly(deadlock) {
		t.Error("a lock is confused with a lack of permission")
	}
}
