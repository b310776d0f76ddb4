package ducksplit_test

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	_ "github.com/duckdb/duckdb-go/v2"

	"github.com/ducksplit/ducksplit"
)

// answer is a result as text, in the form in which the engine's and the oracle's are compared.
type answer struct {
	names, types []string
	rows         [][]string
}

const null = "NULL"

// oracle is a stock DuckDB that shares no code with the engine's host. It has one thread, so that
// first, last and any_value go by row position.
type oracle struct {
	t  testing.TB
	db *sql.DB
}

func newOracle(t testing.TB) *oracle {
	db, err := sql.Open("duckdb", "?threads=1")
	must(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { must(t, db.Close()) })
	return &oracle{t, db}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (o *oracle) exec(statement string) {
	o.t.Helper()
	_, err := o.db.Exec(statement)
	must(o.t, err)
}

// write makes a Parquet file of a query's rows.
func (o *oracle) write(path, query string, options ...string) string {
	o.t.Helper()
	o.exec(fmt.Sprintf("COPY (%s) TO '%s' (%s)", query, path, strings.Join(append(options, "FORMAT parquet"), ", ")))
	return path
}

// view makes t the table at a path.
func (o *oracle) view(path string) {
	o.t.Helper()
	o.viewAs("t", path)
}

func (o *oracle) viewAs(name, path string) {
	o.t.Helper()
	o.exec(fmt.Sprintf("CREATE OR REPLACE VIEW %s AS FROM read_parquet('%s', can_have_nan = true)", name, path))
}

func (o *oracle) texts(query string) ([][]string, error) {
	rows, err := o.db.Query(query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all [][]string
	for rows.Next() {
		var row string
		if err := rows.Scan(&row); err != nil {
			return nil, err
		}
		all = append(all, strings.Split(row, "\x1f"))
	}
	return all, rows.Err()
}

func (o *oracle) try(query string) (a answer, err error) {
	described, err := o.texts("SELECT column_name || chr(31) || column_type FROM (DESCRIBE " + query + ")")
	if err != nil {
		return a, err
	}
	var cells []string
	for i, column := range described {
		a.names, a.types = append(a.names, column[0]), append(a.types, column[1])
		cells = append(cells, fmt.Sprintf("coalesce(#%d::VARCHAR, '%s')", i+1, null))
	}
	a.rows, err = o.texts("SELECT concat_ws(chr(31), " + strings.Join(cells, ", ") + ") FROM (" + query + ")")
	return a, err
}

func (o *oracle) answer(query string) answer {
	o.t.Helper()
	a, err := o.try(query)
	must(o.t, err)
	return a
}

// ask runs a query on the engine.
func ask(engine asker, query string, opts ducksplit.QueryOptions) (a answer, report ducksplit.Report, err error) {
	ctx := context.Background()
	result, err := engine.Query(ctx, query, opts)
	if err != nil {
		return a, report, err
	}
	defer result.Release()
	if result.Schema().NumFields() == 0 {
		return a, result.Report(), nil
	}
	for _, field := range result.Schema().Fields() {
		a.names = append(a.names, field.Name)
	}
	if a.types, err = result.Types(ctx); err != nil {
		return a, report, err
	}
	rows, err := result.Text(ctx, 0, result.NumRows())
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = cell.String; !cell.Valid {
				cells[i] = null
			}
		}
		a.rows = append(a.rows, cells)
	}
	return a, result.Report(), err
}

// comparison says how closely two answers must agree.
type comparison struct {
	ordered bool
	// slack is how far the DOUBLE in a column may be off. Nil allows nothing.
	slack func(row []string, column int) float64
}

// difference describes how got differs from want, or is empty.
func (c comparison) difference(got, want answer) string {
	switch {
	case !slices.Equal(got.names, want.names) || !slices.Equal(got.types, want.types):
		return fmt.Sprintf("columns %q %q, want %q %q", got.names, got.types, want.names, want.types)
	case len(got.rows) != len(want.rows):
		return fmt.Sprintf("%d rows, want %d: %.200q", len(got.rows), len(want.rows), fmt.Sprint(got.rows))
	}
	if !c.ordered {
		got.rows, want.rows = slices.Clone(got.rows), slices.Clone(want.rows)
		slices.SortFunc(got.rows, slices.Compare)
		slices.SortFunc(want.rows, slices.Compare)
	}
	for i, row := range want.rows {
		for j := range want.names {
			if !c.same(got.rows[i][j], row, j, want.types[j]) {
				return fmt.Sprintf("row %d, column %s: %q, want %q, in %q", i, want.names[j], got.rows[i][j], row[j], row)
			}
		}
	}
	return ""
}

func (c comparison) same(got string, want []string, column int, sqlType string) bool {
	if got == want[column] || sqlType != "DOUBLE" && sqlType != "FLOAT" {
		return got == want[column]
	}
	if strings.HasSuffix(got, "nan") { // a NaN's sign is the processor's business
		return strings.HasSuffix(want[column], "nan")
	}
	x, errX := strconv.ParseFloat(got, 64)
	y, errY := strconv.ParseFloat(want[column], 64)
	return c.slack != nil && errX == nil && errY == nil && math.Abs(x-y) <= c.slack(want, column)
}

// devices calls test for the cpu device and for the simulated GPU, in parallel.
func devices(t *testing.T, test func(t *testing.T, device ducksplit.Device)) {
	for _, device := range []ducksplit.Device{ducksplit.CPU, ducksplit.CUDA} {
		t.Run(string(device), func(t *testing.T) {
			if device == ducksplit.CUDA {
				needCUDA(t)
			}
			t.Parallel()
			test(t, device)
		})
	}
}

func needCUDA(t *testing.T) {
	if os.Getenv("DUCKSPLIT_TEST_CUDA") == "" {
		t.Skip("skipped: DUCKSPLIT_TEST_CUDA names no CUDA toolkit")
	}
}

// open returns an engine whose table t is at the path, if one is given.
func open(t testing.TB, opts ducksplit.Options, path string) *ducksplit.Engine {
	t.Helper()
	engine, err := ducksplit.Open(context.Background(), opts)
	must(t, err)
	t.Cleanup(func() { must(t, engine.Close()) })
	if path != "" {
		must(t, engine.Register(context.Background(), "t", path))
	}
	return engine
}

// pinned returns strict options that give the device the first rows of a table.
func pinned(rows, of int64) ducksplit.QueryOptions {
	return ducksplit.QueryOptions{Strict: true, Share: ducksplit.Share(float64(rows) / float64(max(of, 1)))}
}

// checkArms makes sure that the device did take its rows, and DuckDB the others.
func checkArms(t *testing.T, report ducksplit.Report, device ducksplit.Device, boundary, rows int64) {
	t.Helper()
	var want []ducksplit.ArmReport
	if boundary > 0 {
		want = append(want, ducksplit.ArmReport{Engine: string(device), Rows: boundary})
	}
	if boundary < rows || rows == 0 {
		want = append(want, ducksplit.ArmReport{Engine: "duckdb", FirstRow: boundary, Rows: rows - boundary})
	}
	same := slices.EqualFunc(report.Arms, want, func(a, b ducksplit.ArmReport) bool { a.Seconds = 0; return a == b })
	if !same || report.Split != (boundary > 0) || report.Split == (report.Reason != "") || report.Rows != rows {
		t.Fatalf("report %+v, want the arms %+v", report, want)
	}
}

// joinsRun returns the joins that a device has run.
func joinsRun(report ducksplit.Report) (joins []string) {
	for _, part := range report.Parts {
		if part.Split {
			joins = append(joins, part.Joins...)
		}
	}
	return joins
}

// asker is an engine or a session.
type asker interface {
	Query(context.Context, string, ducksplit.QueryOptions, ...ducksplit.Arg) (*ducksplit.Result, error)
}
