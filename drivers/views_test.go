package drivers

import (
	"testing"

	"github.com/ducksplit/ducksplit"
)

func TestSavedViewsOfObjectsServeALaterEngine(t *testing.T) {
	w := newTwins(t)
	write := func(n string) {
		w.write("p/a.parquet", "SELECT "+n+" AS n FROM range(100)", "")
		w.write("a.csv", "SELECT "+n+" AS n FROM range(100)", "")
	}
	write("1")
	w.ask(onDuckDB, "ATTACH '%s/a.duckdb' AS db", w.local)
	w.ask(onDuckDB, "CREATE VIEW db.named AS FROM '%s/p/'", w.remote)
	w.ask(onDuckDB, "CREATE VIEW db.called AS SELECT read_parquet.n FROM read_parquet('%s/p/*.parquet')", w.remote)
	w.ask(onDuckDB, "CREATE VIEW db.text AS FROM '%s/a.csv'", w.remote)
	w.ask(onDuckDB, "CREATE MACRO db.rows_of() AS TABLE FROM read_parquet('%s/p/a.parquet') x", w.remote)
	_, err := w.try(onDuckDB, "CREATE VIEW db.lost AS FROM read_csv('%s/a.csv')", w.remote)
	refused(t, err, nil, "db.lost", "name it as a table")
	w.ask(onDuckDB, "DETACH db")

	later := newSession(t, ducksplit.Options{})
	later.ask(onDuckDB, "ATTACH '%s/a.duckdb' AS db", w.local)
	for _, n := range []string{"1", "2"} {
		write(n)
		for _, table := range []string{"named", "called", "text", "rows_of()"} {
			for way, opts := range ways {
				equal(t, table+" on "+way, later.ask(opts, "SELECT sum(n) FROM db.%s", table), n+"00")
			}
		}
	}
}
