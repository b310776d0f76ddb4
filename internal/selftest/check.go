// Package selftest checks a device against DuckDB on data of its own making: briefly before a GPU
// is first trusted, and at length for dsbench.
package selftest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ducksplit/ducksplit/compact/cluster"
	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Outcome is how one case went.
type Outcome struct {
	Case Case
	Rows int64
	// Pass is "cold", or "resident" for the run that follows it.
	Pass    string
	Elapsed time.Duration
	// Err is nil if the device gave DuckDB's answer.
	Err error
}

// Options say what to check.
type Options struct {
	Cases []Case
	// Sizes are the numbers of rows of the tables to try.
	Sizes []int64
	// Resident runs each case a second time, on the columns that the first has left.
	Resident bool
	// Device configures the device that the check makes of the back end.
	Device device.Options
}

// Check has a back end, which stays the caller's, take every row of each case at each size. It calls
// report with each outcome for as long as that returns true. Its own error means that it could not go on.
func Check(ctx context.Context, processor backend.Backend, opts Options, report func(Outcome) bool) error {
	folder, err := os.MkdirTemp("", "ducksplit-check-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	db, err := catalog.Open(catalog.Options{})
	if err != nil {
		return err
	}
	defer db.Close()
	c := checker{opts: opts, folder: folder, db: db, executor: exec.New(db), device: device.New(backend.Borrow(processor), opts.Device)}
	onDevice := opts.Device
	onDevice.Decode = device.DecodeOnDevice
	c.decoder = device.New(backend.Borrow(processor), onDevice)
	failed := false
	err = c.run(ctx, func(o Outcome) bool {
		failed = failed || o.Err != nil
		return report(o)
	})
	if closing := errors.Join(c.device.Close(), c.decoder.Close()); !failed { // after a fault it only repeats that
		err = cmp.Or(err, closing)
	}
	return err
}

// checker is one call of Check.
type checker struct {
	opts     Options
	folder   string
	db       *catalog.DB
	executor *exec.Executor
	// decoder is the same back end, on which a GPU decodes all pages.
	device, decoder *device.Device
}

func (c checker) run(ctx context.Context, report func(Outcome) bool) error {
	passes := []string{"cold"}
	if c.opts.Resident {
		passes = append(passes, "resident")
	}
	for _, rows := range c.opts.Sizes {
		path, err := c.makeTable(ctx, rows)
		if err != nil {
			return err
		}
		for _, test := range c.opts.Cases {
			for _, pass := range passes {
				start := time.Now()
				err := c.try(ctx, test, path, rows)
				if ctx.Err() != nil || !report(Outcome{test, rows, pass, time.Since(start), err}) {
					return ctx.Err()
				}
			}
			if table, err := c.executor.Hold(ctx, "t", false); err == nil {
				_ = c.device.Unpin(ctx, table) // a device that cannot will fail the next case
			}
		}
	}
	return nil
}

// makeTable writes a file of so many rows, and registers it as table t.
func (c checker) makeTable(ctx context.Context, rows int64) (path string, err error) {
	path = filepath.Join(c.folder, fmt.Sprint(rows, ".parquet"))
	table := strings.Replace(tableSQL, "ROWS", fmt.Sprint(rows), 1)
	if err := c.execute(ctx, fmt.Sprintf("COPY (%s) TO %s", table, sqltext.Text(path)), exec.Options{}); err != nil {
		return "", err
	}
	return path, c.db.Register(ctx, "t", path)
}

// try runs a case once on table t, which is the file at path.
func (c checker) try(ctx context.Context, test Case, path string, rows int64) error {
	if test.clusters {
		return c.checkKeys(ctx, cluster.File{Query: "WITH t AS (FROM " + duck.ReadParquet([]string{path}) + ") " + test.SQL, Rows: rows})
	}
	if test.format != "" {
		return c.checkPages(ctx, test)
	}
	return c.execute(ctx, test.SQL, exec.Options{Choice: exec.Choice{Device: &pool.Device{Device: c.device}}, Share: new(1.0), Keep: c.opts.Resident, Verify: true})
}

// execute runs a statement and drops its result. With a device, one that cannot be split is an error.
func (c checker) execute(ctx context.Context, sql string, opts exec.Options) error {
	prepared, err := c.executor.Prepare(ctx, sql)
	if err != nil {
		return err
	}
	if opts.Device != nil && !prepared.Splittable() {
		return prepared.Refusal
	}
	if prepared.Steps == nil {
		rows, _, err := c.executor.Run(ctx, prepared, opts)
		rows.Release()
		return err
	}
	rows, outcomes, err := c.executor.Execute(ctx, prepared, func(*exec.Prepared, bool) (exec.Options, error) { return opts, nil })
	rows.Release()
	for _, outcome := range outcomes { // DuckDB's answer in the device's place would prove nothing
		err = cmp.Or(err, outcome.Handover)
	}
	return err
}

// checkPages runs a case on table paged, which is table t in the case's format.
func (c checker) checkPages(ctx context.Context, test Case) error {
	path := filepath.Join(c.folder, test.Name+".parquet")
	if err := c.execute(ctx, fmt.Sprintf("COPY t TO %s (%s)", sqltext.Text(path), test.format), exec.Options{}); err != nil {
		return err
	}
	if err := c.db.Register(ctx, "paged", path); err != nil {
		return err
	}
	prepared, err := c.executor.Prepare(ctx, test.SQL)
	if err != nil {
		return err
	}
	rows, outcome, err := c.executor.Run(ctx, prepared, exec.Options{Choice: exec.Choice{Device: &pool.Device{Device: c.decoder}}, Share: new(1.0), Verify: true})
	// The host decodes what the kernels refuse, which would hide their mistake. It also does so where memory is short.
	if rows.Release(); err == nil && outcome.Work.PagesDecoded == 0 && c.decoder.Name() == string(pool.CUDA) && c.opts.Device.Memory == 0 {
		return errors.New("the kernels have refused sound pages")
	}
	return err
}

func (c checker) checkKeys(ctx context.Context, file cluster.File) error {
	scratch, err := c.db.NewScratch(ctx)
	if err != nil {
		return err
	}
	defer scratch.Close()
	scope := scratch.NewScope()
	defer scope.Close()
	fields, err := scope.Describe(ctx, file.Query)
	if err != nil {
		return err
	}
	spec := cluster.Spec{Bits: 32}
	for _, f := range fields {
		spec.Columns = append(spec.Columns, f.Name)
	}
	held, err := cluster.Hold(ctx, scope, file, spec)
	if err != nil {
		return err
	}
	return held.Check(ctx, c.device)
}

// Case is a query over table t that exercises one family of kernels.
type Case struct {
	Name, SQL string
	// clusters says that the query gives every row, to be interleaved by all its columns. What is
	// checked is then the keys.
	clusters bool
	// format, if not empty, has the options of COPY with which the table is written again, as table paged.
	format string
}

// quickCases has a query for each scan kernel, and for each codec that kernels decompress.
func quickCases() []Case {
	return []Case{
		{Name: "totals", SQL: "SELECT count(v), sum(v), sum(price * price), sum(x), min(x), max(name), last(v) FROM t WHERE few <> 3 OR v > 0"},
		{Name: "direct groups", SQL: "SELECT few, tag, count(*), sum(v), max(x), first(name) FROM t GROUP BY ALL"},
		{Name: "hashed groups", SQL: "SELECT sparse, sum(price), min(name), avg(x) FROM t GROUP BY ALL"},
		{Name: "top-k", SQL: "SELECT id, name FROM t ORDER BY few DESC, name LIMIT 37"},
		{Name: "joins", SQL: "SELECT b.few, count(*), sum(a.v) FROM t a JOIN (FROM t WHERE id < 5000) b USING (sparse) GROUP BY ALL"},
		{Name: "pages, Snappy", format: "COMPRESSION snappy, PARQUET_VERSION v1", SQL: pagesSQL},
		{Name: "pages, LZ4 and deltas", format: "COMPRESSION lz4_raw, PARQUET_VERSION v2", SQL: pagesSQL},
	}
}

const pagesSQL = "SELECT tag, sum(id * few), sum(v), sum(price), sum(wide), max(x), count(x), sum(length(name)) FROM paged GROUP BY ALL"

// AllCases adds the other paths through each kernel.
func AllCases() []Case {
	return append(quickCases(),
		Case{Name: "totals, wide", SQL: "SELECT sum(wide), min(wide), max(wide), sum(wide::DOUBLE), any_value(wide), sum(v // 7 + v % 5) FROM t"},
		Case{Name: "totals, no row", SQL: "SELECT count(*), sum(v), first(name) FROM t WHERE name = 'absent'"},
		Case{Name: "direct groups in global memory", SQL: "SELECT id // 3 AS k, count(*), sum(v), min(x) FROM t GROUP BY ALL"},
		Case{Name: "hashed groups in shared memory", SQL: "SELECT few * 1e100 AS k, count(*), sum(x), sum(v), max(wide), last(id) FROM t GROUP BY ALL"},
		Case{Name: "hashed groups, all distinct", SQL: "SELECT v, id, wide, count(*), sum(price) FROM t GROUP BY ALL"},
		Case{Name: "text keys", SQL: "SELECT name, coalesce(tag, 'none'), count(*), max(price) FROM t GROUP BY ALL"},
		Case{Name: "text tests", SQL: "SELECT count(*), count(*) FILTER (name LIKE '%n12%3'), count(*) FILTER (contains(name, '77')), count(*) FILTER (name IN ('n7', 'nn81', '5', 'nnn12', 'x', 'y', 'z', '', 'nnnn4', '12')), sum(length(name)) FROM t WHERE name >= '2'"},
		Case{Name: "leading groups", SQL: "SELECT name, count(*) AS n FROM t GROUP BY ALL ORDER BY n DESC, name LIMIT 7"},
		Case{Name: "moments", SQL: "SELECT var_samp(x), corr(x, v), stddev(price), covar_pop(few, price) FROM t"},
		Case{Name: "moments by group", SQL: "SELECT few, var_samp(x), corr(x, id), var_pop(price) FILTER (v > 0) FROM t GROUP BY ALL"},
		Case{Name: "moments by many groups", SQL: "SELECT sparse, var_samp(x), arg_min(name, x), arg_max(id, few) FROM t GROUP BY ALL"},
		Case{Name: "distinct values", SQL: "SELECT tag, count(DISTINCT name), bool_and(v > 0) FROM t GROUP BY ALL"},
		Case{Name: "distinct numbers", SQL: "SELECT few, count(DISTINCT id) FROM t GROUP BY ALL"},
		Case{Name: "distinct wide numbers", SQL: "SELECT few, count(DISTINCT sparse) AS n, sum(price) FROM t GROUP BY ALL ORDER BY n DESC, few LIMIT 3"},
		Case{Name: "look-ups", SQL: "SELECT upper(tag), sum(factorial(few)), max(reverse(tag)) FROM t GROUP BY ALL"},
		Case{Name: "joins, direct", SQL: "SELECT b.tag, count(b.id), sum(b.price) FROM t a LEFT JOIN (FROM t WHERE id % 9 = 0) b ON a.id // 2 = b.id WHERE a.few <> 1 GROUP BY ALL"},
		Case{Name: "joins, marks and text", SQL: "SELECT count(*), count_if(name IN (SELECT name FROM t WHERE id < 900)) FROM t a " +
			"WHERE NOT EXISTS (FROM t b WHERE b.id < 3000 AND b.price = a.price AND b.x < a.x)"},
		Case{Name: "sort", SQL: "SELECT id, name FROM t WHERE few <> 2 ORDER BY tag DESC, x, wide"},
		Case{Name: "top-k, ascending input", SQL: "SELECT id, v FROM t ORDER BY id DESC LIMIT 1000"},
		Case{Name: "top-k, ties and NULLs", SQL: "SELECT id, wide FROM t WHERE few < 5 ORDER BY tag NULLS FIRST, x DESC LIMIT 20000 OFFSET 5"},
		Case{Name: "clustering keys", clusters: true, SQL: "SELECT few, x, v, name FROM t"},
		Case{Name: "clustering keys, narrow and wide", clusters: true, SQL: "SELECT x::FLOAT, price, (id % 9999)::SMALLINT, v > 0, (id % 7777)::USMALLINT, id::UINTEGER, hash(v), wide FROM t"},
	)
}

// tableSQL gives table t, once ROWS is replaced by their number.
const tableSQL = `SELECT i AS id, (hash(i) % 7)::TINYINT AS few,
	CASE WHEN i % 11 <> 1 THEN (hash(i + 1) >> 1)::BIGINT - (1::BIGINT << 62) END AS v,
	(hash(i // 5) >> 1)::BIGINT AS sparse,
	((hash(i + 2) % 10000000)::BIGINT * 0.01)::DECIMAL(9, 2) AS price,
	(hash(i + 3)::HUGEINT * 1000000007 - 9000000000000000000000000000)::DECIMAL(38, 0) AS wide,
	CASE WHEN i % 13 <> 2 THEN (hash(i + 4) % 100000)::DOUBLE / 7 - 5000 END AS x,
	['red', 'green', NULL, ''][(hash(i + 5) % 4)::INTEGER + 1] AS tag,
	repeat('n', (i % 19)::INTEGER) || (hash(i + 6) % 50000) AS name
	FROM range(ROWS) r(i)`
