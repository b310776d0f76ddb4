package ducksplit_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	duckdb "github.com/duckdb/duckdb-go/v2"

	"github.com/ducksplit/ducksplit"
)

type addendKey struct{}

// adder adds the number in the query's context to a BIGINT.
type adder struct{ bigint duckdb.TypeInfo }

func (a adder) Config() duckdb.ScalarFuncConfig {
	return duckdb.ScalarFuncConfig{InputTypeInfos: []duckdb.TypeInfo{a.bigint}, ResultTypeInfo: a.bigint}
}

func (adder) Executor() duckdb.ScalarFuncExecutor {
	return duckdb.ScalarFuncExecutor{RowContextExecutor: func(ctx context.Context, values []driver.Value) (any, error) {
		addend, _ := ctx.Value(addendKey{}).(int64)
		return values[0].(int64) + addend, nil
	}}
}

// oneRow is a table of the number 7.
type oneRow struct {
	bigint duckdb.TypeInfo
	given  bool
}

func (r *oneRow) ColumnInfos() []duckdb.ColumnInfo {
	return []duckdb.ColumnInfo{{Name: "n", T: r.bigint}}
}
func (*oneRow) Cardinality() *duckdb.CardinalityInfo { return nil }
func (*oneRow) Init()                                {}

func (r *oneRow) FillRow(row duckdb.Row) (bool, error) {
	if r.given {
		return false, nil
	}
	r.given = true
	return true, duckdb.SetRowValue(row, 0, int64(7))
}

// wrapped opens a database through a connector of the caller's own, with a view t of the numbers i below 10,000.
func wrapped(t *testing.T, stock *duckdb.Connector) *sql.DB {
	connector, err := ducksplit.WrapConnector(stock, ducksplit.Options{Device: ducksplit.CPU})
	must(t, err)
	db := sql.OpenDB(connector)
	t.Cleanup(func() { must(t, db.Close()) })
	_, err = db.Exec("CREATE VIEW t AS FROM '" + sample(t, newOracle(t)) + "'")
	must(t, err)
	return db
}

func expectRow(ctx context.Context, t *testing.T, q querier, query string, split bool, want string) {
	t.Helper()
	var report ducksplit.Report
	rows, err := q.QueryContext(ducksplit.WithReport(ctx, &report), query)
	if got := spell(rows, err); !strings.Contains(got, " "+want+"\n <nil> <nil>") || (report.Rows > 0) != split {
		t.Errorf("%s gave\n%.500s\nwith %+v, want %s", query, got, report, want)
	}
}

func TestFunctionsOfDuckDBGoTakeTheDriversConnections(t *testing.T) {
	t.Parallel()
	ctx := context.WithValue(t.Context(), addendKey{}, int64(5))
	stock, err := duckdb.NewConnector("", nil)
	must(t, err)
	duckdb.RegisterReplacementScan(stock, func(name string) (string, []any, error) {
		if !filepath.IsAbs(name) {
			return "", nil, nil
		}
		return "range", []any{int64(3)}, nil
	})
	conn, err := wrapped(t, stock).Conn(ctx)
	must(t, err)
	defer conn.Close()

	bigint, err := duckdb.NewTypeInfo(duckdb.TYPE_BIGINT)
	must(t, err)
	must(t, duckdb.RegisterScalarUDF(conn, "plus_addend", adder{bigint}))
	must(t, duckdb.RegisterScalarUDFSet(conn, "bit_count", adder{bigint}))
	must(t, duckdb.RegisterTableUDF(conn, "one_row", duckdb.RowTableFunction{
		BindArguments: func(map[string]any, ...any) (duckdb.RowTableSource, error) { return &oneRow{bigint: bigint}, nil },
	}))
	_, err = conn.ExecContext(ctx, "CREATE MACRO more(x) AS plus_addend(x); CREATE VIEW raised AS SELECT more(max(i)) FROM t")
	must(t, err)
	expectRow(ctx, t, conn, "SELECT max(i) FROM t", true, "9999")
	expectRow(ctx, t, conn, "SELECT max(plus_addend(i)) FROM t", false, "10004")
	expectRow(ctx, t, conn, "SELECT plus_addend(max(i)) FROM t", false, "10004")
	expectRow(ctx, t, conn, "FROM raised", false, "10004")
	expectRow(ctx, t, conn, "SELECT n + (SELECT max(i) FROM t) FROM one_row()", false, "10006")

	// A folder is the replacement scan's, though an engine of its own would read it.
	folder := filepath.Dir(sample(t, newOracle(t)))
	expectRow(ctx, t, conn, "SELECT count(*) + (SELECT max(i) FROM t) FROM '"+folder+"'", true, "10002")

	if names, err := duckdb.GetTableNames(conn, "FROM a, b", false); err != nil || !slices.Equal(slices.Sorted(slices.Values(names)), []string{"a", "b"}) {
		t.Errorf("the tables are %v, %v", names, err)
	}
	if id, err := duckdb.ConnId(conn); err != nil {
		t.Error(err)
	} else {
		expectRow(ctx, t, conn, "SELECT current_connection_id()", false, fmt.Sprint(id))
	}
	_, err = conn.ExecContext(ctx, "SET enable_profiling = 'no_output'")
	must(t, err)
	expectRow(ctx, t, conn, "SELECT sum(i) FROM t", false, "49995000")
	if info, err := duckdb.GetProfilingInfo(conn); err != nil || !strings.Contains(fmt.Sprint(info), "sum(i)") {
		t.Errorf("the profile is %v, %v", info, err)
	}
}

func TestDriverHonoursHowAConnectionIsSetUp(t *testing.T) {
	t.Parallel()
	stock, err := duckdb.NewConnector("", func(conn driver.ExecerContext) error {
		_, err := conn.ExecContext(t.Context(), "SET SESSION default_order = 'DESC'", nil)
		return err
	})
	must(t, err)
	expectRow(t.Context(), t, wrapped(t, stock), "SELECT i FROM t ORDER BY i LIMIT 1", false, "9999")
}

func TestDriverChangesNoSetting(t *testing.T) {
	t.Parallel()
	const settings = "SELECT name, value FROM duckdb_settings() ORDER BY name"
	stock, err := duckdb.NewConnector("?threads=4", nil)
	must(t, err)
	conn, err := stock.Connect(t.Context())
	must(t, err)
	list := func() string {
		rows, err := conn.(*duckdb.Conn).QueryContext(t.Context(), "SELECT list(s)::VARCHAR FROM ("+settings+") s", nil)
		must(t, err)
		row := make([]driver.Value, 1)
		must(t, errors.Join(rows.Next(row), rows.Close()))
		return row[0].(string)
	}
	before, db := list(), wrapped(t, stock)
	defer conn.Close()
	// Many groups of long text show that the rows outlive the engine's result.
	expectRow(t.Context(), t, db, "SELECT tag || repeat('.', 20) || i FROM t GROUP BY tag, i ORDER BY i", true, "tag 4....................9999")
	if after := list(); after != before {
		t.Errorf("the settings were\n%s\nand are\n%s", before, after)
	}
}

func TestDriverReportsADamagedPage(t *testing.T) {
	t.Parallel()
	for _, device := range []ducksplit.Device{ducksplit.CPU, ducksplit.None} {
		connector, err := ducksplit.NewConnector("", ducksplit.Options{Device: device})
		must(t, err)
		db := sql.OpenDB(connector)
		defer db.Close()
		if got := spell(db.Query("SELECT sum(v) FROM '" + damagedFile(t, 2e9+2501) + "'")); !strings.Contains(got, "checksum") {
			t.Errorf("on %s: %s", device, got)
		}
	}
}
