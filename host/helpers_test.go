package host

import "testing"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openDB(t *testing.T, opts Options) *DB {
	t.Helper()
	db, err := Open(opts)
	check(t, err)
	t.Cleanup(db.Close)
	return db
}

func openScope(t *testing.T, db *DB) *Scope {
	t.Helper()
	scratch, err := db.NewScratch(t.Context())
	check(t, err)
	t.Cleanup(scratch.Close)
	scope := scratch.NewScope()
	t.Cleanup(scope.Close)
	return scope
}

// runWhole runs a statement in the session, on DuckDB alone.
func runWhole(t *testing.T, db *DB, sql string, args ...Arg) *Rows {
	t.Helper()
	statement, err := db.Bind(t.Context(), sql, args...)
	check(t, err)
	rows, err := db.Run(t.Context(), statement)
	check(t, err)
	t.Cleanup(rows.Release)
	return rows
}
