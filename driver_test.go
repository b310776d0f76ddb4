package ducksplit_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	duckdb "github.com/duckdb/duckdb-go/v2"

	"github.com/ducksplit/ducksplit"
)

// querier is a pool, a connection or a transaction.
type querier interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
}

// spell returns all that a caller can learn from a query: columns, Go types, values or the error.
func spell(rows *sql.Rows, err error) string {
	if failure, ok := errors.AsType[*duckdb.Error](err); ok {
		return fmt.Sprint(failure.Type, failure.Msg)
	} else if err != nil {
		return err.Error()
	}
	defer rows.Close()
	var text strings.Builder
	columns, _ := rows.ColumnTypes()
	cells := make([]any, len(columns))
	for i, column := range columns {
		fmt.Fprintln(&text, column.Name(), column.DatabaseTypeName(), column.ScanType())
		cells[i] = new(any)
	}
	for rows.Next() {
		err = errors.Join(err, rows.Scan(cells...))
		for _, cell := range cells {
			fmt.Fprintf(&text, "%T %[1]v\n", *cell.(*any))
		}
	}
	return fmt.Sprint(&text, err, rows.Err())
}

// drivers is the same thing in each driver.
type drivers struct {
	*testing.T
	stock, ours querier
}

func (t drivers) exec(statement string) {
	t.Helper()
	for _, q := range []querier{t.stock, t.ours} {
		_, err := q.ExecContext(t.Context(), statement)
		must(t.T, err)
	}
}

func (t drivers) agree(split bool, query string, args ...any) {
	t.Helper()
	var report ducksplit.Report
	got := spell(t.ours.QueryContext(ducksplit.WithReport(t.Context(), &report), query, args...))
	if want := spell(t.stock.QueryContext(t.Context(), query, args...)); got != want || (report.Rows > 0) != split {
		t.Errorf("%s gave\n%s\nwith %+v, and duckdb-go\n%s", query, got, report, want)
	}
}

func TestDriverIsDuckDBGo(t *testing.T) {
	t.Parallel()
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "sales.parquet")
	stock, err := sql.Open("duckdb", "?threads=2")
	must(t, err)
	defer stock.Close()
	connector, err := ducksplit.NewConnector("?threads=2", ducksplit.Options{Device: ducksplit.CPU})
	must(t, err)
	ours := sql.OpenDB(connector)
	defer ours.Close()
	_, err = stock.Exec(`COPY (SELECT 's' || i % 3 AS shop, i::INTEGER AS n, (i / 4)::DECIMAL(9,2) AS price, DATE '2025-01-01' + i::INTEGER AS day,
		TIMESTAMP '2025-01-01' + to_hours(i) AS sold FROM range(100) r(i)) TO '` + path + "'")
	must(t, err)
	pool := drivers{t, stock, ours}
	pool.exec("CREATE VIEW sales AS FROM '" + path + "'; CREATE TABLE names AS SELECT 's1' AS shop, 'Ada' AS owner")

	const totals = "SELECT shop, sum(n), sum(price) AS shop, max(day) FROM sales GROUP BY 1 ORDER BY 1"
	late := time.Date(2025, 1, 3, 23, 30, 0, 0, time.FixedZone("west", -5*3600))
	pool.agree(true, totals)
	pool.agree(true, "SELECT owner, s FROM names JOIN (SELECT shop, sum(n) AS s FROM '"+path+"' GROUP BY 1) USING (shop);")
	pool.agree(true, "SELECT count(*) FROM sales WHERE day > ? AND sold > ? AND shop <> ?", late, late, "s1")
	pool.agree(true, "SELECT count(*) FROM sales WHERE day > $day AND sold > $sold AND shop <> $shop",
		sql.Named("shop", "s1"), sql.Named("sold", late), sql.Named("day", late))
	pool.agree(false, "SELECT count(*) FROM sales WHERE n IN ?", []int32{1, 2})
	pool.agree(false, "SELECT count(*) FROM sales WHERE n > ?")
	pool.agree(false, "SELECT sum(n * 2000000000) FROM sales")
	pool.agree(false, "SELECT sum(absent) FROM sales")
	pool.agree(false, "SELECT count(*) FROM 'absent.parquet'")
	pool.agree(false, "SELECT [1, 2], {'a': 1.5}, MAP {1: 2} FROM names")
	pool.agree(false, "INSERT INTO names VALUES ('s2', 'Bo'); SELECT count(*) FROM sales, names")

	prepared, err := ours.Prepare("SELECT count(*) FROM sales WHERE n >= ?")
	must(t, err)
	defer prepared.Close()
	var report ducksplit.Report
	var count int
	if err := prepared.QueryRowContext(ducksplit.WithReport(ctx, &report), 90).Scan(&count); err != nil || count != 10 || report.Rows != 100 {
		t.Errorf("a prepared statement gave %d, %+v, %v", count, report, err)
	}

	// The engine stands back from a connection that sees things in its own way, and then returns.
	stockConn, err := stock.Conn(ctx)
	must(t, err)
	defer stockConn.Close()
	ourConn, err := ours.Conn(ctx)
	must(t, err)
	defer ourConn.Close()
	conn, few := drivers{t, stockConn, ourConn}, " VIEW sales AS FROM '"+path+"' WHERE n < 10"
	for _, c := range [][2]string{
		{"CREATE TEMP" + few, "DROP VIEW temp.sales"},
		{"BEGIN; CREATE OR REPLACE" + few, "ROLLBACK"},
		{"CREATE TEMP MACRO sum(x) AS min(x)", "DROP MACRO temp.sum"},
		{"CREATE SCHEMA s; USE s; CREATE" + few, "RESET search_path"},
		{"SET SESSION default_order = 'DESC'", "RESET SESSION default_order"},
	} {
		if _, err := stockConn.ExecContext(ctx, c[0]+";"+c[1]+"; DROP SCHEMA IF EXISTS s CASCADE"); err != nil {
			t.Fatal(c, err)
		}
		conn.exec(c[0])
		conn.agree(false, totals)
		conn.exec(c[1])
		conn.agree(true, totals)
	}
	stockTx, err := stock.Begin()
	must(t, err)
	ourTx, err := ours.Begin()
	must(t, err)
	tx := drivers{t, stockTx, ourTx}
	tx.exec("CREATE OR REPLACE" + few)
	tx.agree(false, totals)
	pool.agree(true, totals)
	must(t, errors.Join(stockTx.Commit(), ourTx.Commit()))
	pool.agree(true, totals)

	must(t, ourConn.Raw(func(raw any) error {
		appender, err := duckdb.NewAppenderFromConn(raw.(driver.Conn), "", "names")
		if err != nil {
			return err
		}
		return errors.Join(appender.AppendRow("s0", "Cy"), appender.Close())
	}))
	if err := ours.QueryRow("SELECT count(*) FROM names").Scan(&count); err != nil || count != 3 {
		t.Errorf("the appender left %d rows, %v", count, err)
	}
}

// Databases that leave the engine no room still answer, and their restrictions hold.
func TestDriverOpensWhatDuckDBGoDoes(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	file, query := filepath.Join(folder, "a.duckdb"), "SELECT sum(i) FROM '"+folder+"/a.parquet'"
	for i, dsn := range []string{file, file, "?lock_configuration=true", "?enable_external_access=false", ":memory:"} {
		stock, err := sql.Open("duckdb", dsn)
		must(t, err)
		defer stock.Close()
		ours, err := sql.Open("ducksplit", dsn)
		must(t, err)
		defer ours.Close()
		if i == 0 {
			_, err := ours.Exec("COPY (FROM range(2000000) r(i)) TO '" + folder + "/a.parquet'")
			must(t, err)
		}
		drivers{t, stock, ours}.agree(i == 0 || i == 4, query)
	}
}

func TestDriverSplitsAfterAPivotOrATimeZone(t *testing.T) {
	t.Parallel()
	path := newOracle(t).write(filepath.Join(t.TempDir(), "t.parquet"), "SELECT i % 3 AS k, i % 2 AS side, to_timestamp(1700000000 + i * 1000) AS tz FROM range(500) r(i)")
	connect := func(db *sql.DB, err error) *sql.Conn {
		must(t, err)
		t.Cleanup(func() { db.Close() })
		conn, err := db.Conn(t.Context())
		must(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	connector, err := ducksplit.NewConnector("", ducksplit.Options{Device: ducksplit.CPU})
	both := drivers{t, connect(sql.Open("duckdb", "")), connect(sql.OpenDB(connector), err)}
	hours := "SELECT hour(tz), count(*) FROM '" + path + "' GROUP BY 1 ORDER BY 1"
	both.agree(true, "PIVOT '"+path+"' ON side IN (0, 1) USING count(*) GROUP BY k ORDER BY k")
	both.agree(false, "PIVOT (FROM range(3)) ON range USING count(*)")
	both.agree(true, hours)
	for _, zone := range []string{"Asia/Kolkata", "America/Lima"} {
		both.exec("SET TimeZone = '" + zone + "'")
		both.agree(true, hours)
	}
}
