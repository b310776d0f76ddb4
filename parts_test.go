package ducksplit_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit"
)

// testdata/queries/parts.txt has the values of parts, which DuckDB could also have supplied.
func TestPartsOfColumnsAreReadWithoutDuckDB(t *testing.T) {
	t.Parallel()
	o := newOracle(t)
	const rows = `SELECT {a: i % 7, b: CASE WHEN i % 5 > 0 THEN {c: 'c' || i % 3} END} AS s, ['t' || i % 4, NULL, 'u' || i % 9000][:i % 4] AS l,
		'x/' || i % 11 || '/ ' || i AS path FROM range(70000) r(i)`
	for _, options := range []string{"PARQUET_VERSION V1", "PARQUET_VERSION V2, COMPRESSION zstd", "DICTIONARY_SIZE_LIMIT 1"} {
		path := o.write(filepath.Join(t.TempDir(), "t.parquet"), rows, options)
		o.view(path)
		engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, path)
		for _, sql := range []string{
			"SELECT s.b.c, sum(s.a) FROM t GROUP BY 1 ORDER BY 1",
			"SELECT l::VARCHAR, count(*) FROM t GROUP BY 1 ORDER BY 1",
			"SELECT split_part(path, '/', 2), max(trim(right(path, 5))) FROM t WHERE path ILIKE 'X/1%' GROUP BY 1 ORDER BY 1",
		} {
			opts := ducksplit.QueryOptions{Share: ducksplit.Share(1)}
			plan, err := engine.Explain(t.Context(), sql, opts)
			must(t, err)
			if columns := strings.Join(plan.Columns, "; "); strings.Contains(columns, "by DuckDB") {
				t.Errorf("%s reads %s", sql, columns)
			}
			got, _, err := ask(engine, sql, opts)
			must(t, err)
			if difference := (comparison{}).difference(got, o.answer(sql)); difference != "" {
				t.Errorf("%s with %s: %s", sql, options, difference)
			}
		}
	}
}
