package host

import (
	"slices"
	"testing"

	"github.com/ducksplit/ducksplit/host/internal/bound"
)

// The lists save each query a look at DuckDB's catalogue, which takes tens of milliseconds.
func TestListsOfUnstableFunctionsAreDuckDBs(t *testing.T) {
	db := openDB(t, Options{})
	for stability, listed := range map[string][]string{"VOLATILE": bound.Volatile, "CONSISTENT_WITHIN_QUERY": momentary} {
		rows, err := db.onWorker(t.Context(), "SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type = 'scalar' AND stability = '"+stability+"' ORDER BY 1")
		if err != nil {
			t.Fatal(err)
		}
		if names := slices.Concat(rows.texts()...); !slices.Equal(names, listed) {
			t.Errorf("DuckDB's %s functions are %q", stability, names)
		}
		rows.Release()
	}
}
