package check

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/laketest"
)

func TestEachContradictionIsFound(t *testing.T) {
	for damage, want := range map[string]string{
		"SELECT 1": "[]",
		"UPDATE ducklake_data_file SET record_count = 21":             "it has 20 rows, and the catalog says 21",
		"UPDATE ducklake_data_file SET file_size_bytes = 1":           "bytes, and the catalog says 1",
		"UPDATE ducklake_data_file SET path = 'gone.parquet'":         "gone.parquet: file does not exist",
		"UPDATE ducklake_file_column_stats SET max_value = '5'":       "column n runs from 0 to 19, and the catalog says from 0 to 5",
		"UPDATE ducklake_table_column_stats SET min_value = '3'":      "the catalog says from 3 to 19",
		"UPDATE ducklake_table_stats SET next_row_id = 18":            "2 rows have ids that the next commit may give out again",
		"DELETE FROM ducklake_snapshot_changes WHERE snapshot_id = 1": "snapshot 1 has no record of its changes",
	} {
		t.Run(want, func(t *testing.T) {
			l := laketest.Open(t)
			table := laketest.Insert(t, l, 0, 20)
			if err := l.Write(t.Context(), func(tx lake.Tx) { tx.Exec(damage) }); err != nil {
				t.Fatal(err)
			}
			problems, files, err := Table(t.Context(), l, table, func(_, _ int64) {})
			problems = append(problems, laketest.Must(Catalog(t.Context(), l))...)
			if err != nil || files != 1 || len(problems) > 1 || !strings.Contains(fmt.Sprint(problems), want) {
				t.Errorf("%d files have the problems %v: %v", files, problems, err)
			}
		})
	}
}
