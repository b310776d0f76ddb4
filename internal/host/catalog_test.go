package host

import (
	"slices"
	"testing"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// DuckDB ignores the case of ASCII letters alone, so "É" and "é" are two names.
func TestNamesDifferByTheCaseOfOtherLetters(t *testing.T) {
	db, folder := openDB(t, Options{}), t.TempDir()
	for name, file := range map[string]string{"é": "/meant.parquet", "other": "/other.parquet"} {
		runWhole(t, db, "COPY (SELECT 1 AS i) TO "+sqltext.Text(folder+file))
		check(t, db.Register(t.Context(), name, folder+file))
	}
	runWhole(t, db, `CREATE SCHEMA "É"`)
	runWhole(t, db, `CREATE VIEW "É".v AS FROM other`)
	for sql, want := range map[string][]string{
		`WITH "É" AS (FROM other) SELECT sum(i) FROM "é"`: {folder + "/meant.parquet"},
		`SELECT sum(i) FROM "É".V`:                        {folder + "/other.parquet"},
		`SELECT sum(i) FROM "é".v`:                        nil,
	} {
		statement, err := db.Bind(t.Context(), sql)
		check(t, err)
		var files []string
		if statement.Origin != nil {
			files = statement.Origin.Files
		}
		if !slices.Equal(files, want) {
			t.Errorf("%s reads %q, want %q", sql, files, want)
		}
	}
}
