package bind

import (
	"slices"
	"testing"

	"github.com/ducksplit/ducksplit/internal/bind/bound"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck/ducktest"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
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

func TestEveryAggregateOfDuckDBsIsKnownByItsName(t *testing.T) {
	functions, err := openCatalog(t, catalog.Options{}).Texts(t.Context(), "SELECT DISTINCT function_name, function_type, macro_definition FROM duckdb_functions()")
	ducktest.Check(t, err)
	for _, f := range functions {
		aggregates := f[1] == "aggregate" || f[1] == "macro" && slices.ContainsFunc(sqlparse.Calls(f[2]), func(name string) bool {
			return sqlparse.MayMerge(sqltext.Name(name) + "()")
		})
		if aggregates && !sqlparse.MayMerge(sqltext.Name(f[0])+"()") {
			t.Errorf("%s is not listed", f[0])
		}
	}
}
