package bind

import (
	"testing"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/duck/ducktest"
)

// runWhole runs a statement in the session, on DuckDB alone.
func runWhole(t *testing.T, db *catalog.DB, sql string, args ...duck.Arg) *duck.Rows {
	t.Helper()
	statement, err := Bind(t.Context(), db, sql, args...)
	ducktest.Check(t, err)
	rows, err := statement.Run(t.Context())
	ducktest.Check(t, err)
	t.Cleanup(rows.Release)
	return rows
}

func openCatalog(t *testing.T, opts catalog.Options) *catalog.DB {
	t.Helper()
	db, err := catalog.Open(opts)
	ducktest.Check(t, err)
	t.Cleanup(db.Close)
	return db
}
