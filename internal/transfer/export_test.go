package transfer

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/duck/ducktest"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

func TestParquetKeepsIntervalsThatCompareEqual(t *testing.T) {
	db := ducktest.Open(t, duck.Options{})
	for _, column := range []string{"v", "[v]", "{x: v}"} {
		query := "SELECT " + column + " AS c FROM (SELECT if(i % 2 = 0, INTERVAL 2 MONTH, INTERVAL 60 DAY) AS v FROM range(1000) r(i))"
		reader, err := NewReader(ducktest.Query(t, db, query))
		ducktest.Check(t, err)
		var file bytes.Buffer
		ducktest.Check(t, reader.Export(t.Context(), &file, "parquet"))
		path := filepath.Join(t.TempDir(), "result.parquet")
		ducktest.Check(t, os.WriteFile(path, file.Bytes(), 0o600))
		if kept := ducktest.Query(t, db, "SELECT DISTINCT CAST(c AS VARCHAR) FROM "+sqltext.Text(path)).Texts(); len(kept) != 2 {
			t.Errorf("%s: the file has only %s", column, kept)
		}
	}
}
