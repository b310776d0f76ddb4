package bind

import (
	"slices"
	"testing"

	"github.com/ducksplit/ducksplit/internal/bind/bound"
	"github.com/ducksplit/ducksplit/internal/catalog"
)

// The lists save each query a look at DuckDB's catalogue, which takes tens of milliseconds.
func TestListsOfUnstableFunctionsAreDuckDBs(t *testing.T) {
	db := openCatalog(t, catalog.Options{})
	for stability, listed := range map[string][]string{"VOLATILE": bound.Volatile, "CONSISTENT_WITHIN_QUERY": catalog.Momentary} {
		rows, err := db.Query(t.Context(), "SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type = 'scalar' AND stability = '"+stability+"' ORDER BY 1")
		if err != nil {
			t.Fatal(err)
		}
		if names := slices.Concat(rows.Texts()...); !slices.Equal(names, listed) {
			t.Errorf("DuckDB's %s functions are %q", stability, names)
		}
		rows.Release()
	}
}
