// Package ducktest gives tests a database.
package ducktest

import (
	"testing"

	"github.com/ducksplit/ducksplit/internal/duck"
)

// Check ends a test that has met an error.
func Check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Open returns a database that goes with the test.
func Open(t *testing.T, opts duck.Options) *duck.DB {
	t.Helper()
	db, err := duck.Open(opts)
	Check(t, err)
	t.Cleanup(db.Close)
	return db
}

// OpenScope returns a scope that goes with the test.
func OpenScope(t *testing.T, db *duck.DB) *duck.Scope {
	t.Helper()
	scratch, err := db.NewScratch(t.Context())
	Check(t, err)
	t.Cleanup(scratch.Close)
	scope := scratch.NewScope()
	t.Cleanup(scope.Close)
	return scope
}

// Query returns rows that go with the test.
func Query(t *testing.T, db *duck.DB, sql string) *duck.Rows {
	t.Helper()
	rows, err := db.Query(t.Context(), sql)
	Check(t, err)
	t.Cleanup(rows.Release)
	return rows
}
