package transfer

import (
	"errors"
	"fmt"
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
		path := export(t, db, query, "parquet")
		if kept := ducktest.Query(t, db, "SELECT DISTINCT CAST(c AS VARCHAR) FROM "+sqltext.Text(path)).Texts(); len(kept) != 2 {
			t.Errorf("%s: the file has only %s", column, kept)
		}
	}
}

// export returns the path of a file with a query's rows.
func export(t *testing.T, db *duck.DB, query, format string) string {
	t.Helper()
	reader, err := NewReader(ducktest.Query(t, db, query))
	ducktest.Check(t, err)
	file, err := os.Create(filepath.Join(t.TempDir(), "result."+format))
	ducktest.Check(t, err)
	ducktest.Check(t, errors.Join(reader.Export(t.Context(), file, format), file.Close()))
	return file.Name()
}

func TestALargeExportIsWhatOneCopyWrites(t *testing.T) {
	db := ducktest.Open(t, duck.Options{Threads: 2})
	const query = "SELECT i, 'row ' || i % 1000 AS s, if(i % 7 = 0, NULL, {x: [i]}) AS nested FROM range(400000) r(i) WHERE i % 11 > 0"
	for _, format := range []string{"csv", "json", "parquet"} {
		ours, theirs := export(t, db, query, format), filepath.Join(t.TempDir(), "copy."+format)
		ducktest.Query(t, db, fmt.Sprintf("COPY (%s) TO %s", query, sqltext.Text(theirs)))
		content := func(path string) string {
			if format == "parquet" {
				return ducktest.Query(t, db, fmt.Sprintf(`SELECT md5(string_agg(t::VARCHAR, '' ORDER BY file_row_number))
					|| (SELECT concat_ws(' ', num_rows, num_row_groups) FROM parquet_file_metadata(%s))
					|| (SELECT count(*) FROM %[1]s WHERE s = 'row 999' AND i > 300000)
					FROM read_parquet(%[1]s, file_row_number = true) t`, sqltext.Text(path))).Texts()[0][0]
			}
			data, err := os.ReadFile(path)
			ducktest.Check(t, err)
			return string(data)
		}
		if content(ours) != content(theirs) {
			t.Errorf("the %s files differ", format)
		}
	}
}

func TestALargeExportKeepsWhatDependsOnAllItsRows(t *testing.T) {
	db := ducktest.Open(t, duck.Options{Threads: 2})
	path := sqltext.Text(export(t, db, "SELECT if(i < 150000, i::VARIANT, 'text'::VARIANT) AS v FROM range(300000) r(i)", "parquet"))
	if texts := ducktest.Query(t, db, "SELECT count(*)::VARCHAR FROM "+path+" WHERE v::VARCHAR = 'text'").Texts()[0][0]; texts != "150000" {
		t.Errorf("%s variants are text", texts)
	}
}
