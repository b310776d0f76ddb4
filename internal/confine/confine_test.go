package confine_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/ducksplit/ducksplit"
)

// A new DuckDB may bring views and functions that read more than their arguments. Each must be refused, or listed here.
func TestWhatDuckDBOffersHasBeenJudged(t *testing.T) {
	harmless := []string{
		"current_connection_id", "current_database", "current_date", "current_query_id", "current_schema", "current_schemas", "current_transaction_id", "error",
		"format_type", "gen_random_uuid", "get_current_time", "get_current_timestamp", "getvariable", "in_search_path", "now", "random", "setseed", "sleep_ms", "stats", "today",
		"transaction_timestamp", "txid_current", "uuid", "uuidv4", "uuidv7", "vector_type",
	}
	engine, err := ducksplit.Open(t.Context(), ducksplit.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	session, err := engine.NewConfinedSession(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	offered, err := engine.Query(t.Context(), `SELECT view_name, 'FROM "' || view_name || '"' FROM duckdb_views() WHERE internal AND schema_name <> 'information_schema'
		UNION SELECT function_name, 'SELECT "' || function_name || '"()' FROM duckdb_functions()
		WHERE function_type = 'scalar' AND (stability <> 'CONSISTENT' OR has_side_effects)
			OR function_type = 'macro' AND regexp_matches(macro_definition, 'duckdb_|pragma_|current_setting|query|read_')`, ducksplit.QueryOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer offered.Release()
	rows, err := offered.Text(t.Context(), 0, offered.NumRows())
	if err != nil || len(rows) < 50 {
		t.Fatalf("got %d rows, %v", len(rows), err)
	}
	for _, row := range rows {
		if _, err := session.Prepare(t.Context(), row[1].String); errors.Is(err, ducksplit.ErrForbidden) == slices.Contains(harmless, row[0].String) {
			t.Errorf("%s: got %v", row[1].String, err)
		}
	}
}
