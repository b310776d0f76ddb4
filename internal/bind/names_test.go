package bind

import (
	"slices"
	"testing"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck/ducktest"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// DuckDB ignores the case of ASCII letters alone, so "É" and "é" are two names.
func TestNamesDifferByTheCaseOfOtherLetters(t *testing.T) {
	db, folder := openCatalog(t, catalog.Options{}), t.TempDir()
	for name, file := range map[string]string{"é": "/meant.parquet", "other": "/other.parquet"} {
		runWhole(t, db, "COPY (SELECT 1 AS i) TO "+sqltext.Text(folder+file))
		ducktest.Check(t, db.Register(t.Context(), name, folder+file))
	}
	runWhole(t, db, `CREATE SCHEMA "É"`)
	runWhole(t, db, `CREATE VIEW "É".v AS FROM other`)
	for sql, want := range map[string][]string{
		`WITH "É" AS (FROM other) SELECT sum(i) FROM "é"`: {folder + "/meant.parquet"},
		`SELECT sum(i) FROM "É".V`:                        {folder + "/other.parquet"},
		`SELECT sum(i) FROM "é".v`:                        nil,
	} {
		statement, err := Bind(t.Context(), db, sql)
		ducktest.Check(t, err)
		var files []string
		if statement.Origin != nil {
			files = statement.Origin.Files
		}
		if !slices.Equal(files, want) {
			t.Errorf("%s reads %q, want %q", sql, files, want)
		}
	}
}

func TestExecuteFindsItsStatementAsDuckDBDoes(t *testing.T) {
	db, path := openCatalog(t, catalog.Options{}), sqltext.Text(t.TempDir()+"/t.parquet")
	runWhole(t, db, "COPY (SELECT 1 AS i) TO "+path)
	runWhole(t, db, "PREPARE été AS SELECT sum(i) FROM "+path)
	for sql, want := range map[string]bool{"EXECUTE éTé": true, "EXECUTE Été": false} {
		statement, err := Bind(t.Context(), db, sql)
		ducktest.Check(t, err)
		rows, err := statement.Run(t.Context())
		rows.Release()
		if planned := statement.Plan != nil || statement.Parts != nil; planned != want || (err == nil) != want {
			t.Errorf("%s: planned is %t, and DuckDB's error %v", sql, planned, err)
		}
	}
}
