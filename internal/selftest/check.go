// Package selftest checks a device against DuckDB on data of its own making: briefly before a GPU
// is first trusted, and at length for dsbench.
package selftest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ducksplit/ducksplit/internal/cluster"
	"github.com/ducksplit/ducksplit/internal/device"
	"github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/internal/host"
)

// clustering starts the name of a Case whose query gives every row, and is to be interleaved by all
// its columns. What is checked is the keys.
const clustering = "clustering"

// Case is a query over table t that exercises one family of kernels.
type Case struct{ Name, SQL string }

// quickCases has a query for each scan kernel.
func quickCases() []Case {
	return []Case{
		{"totals", "SELECT count(v), sum(v), sum(price * price), sum(x), min(x), max(name), last(v) FROM t WHERE few <> 3 OR v > 0"},
		{"direct groups", "SELECT few, tag, count(*), sum(v), max(x), first(name) FROM t GROUP BY ALL"},
		{"hashed groups", "SELECT sparse, sum(price), min(name), avg(x) FROM t GROUP BY ALL"},
		{"top-k", "SELECT id, name FROM t ORDER BY few DESC, name LIMIT 37"},
	}
}

// AllCases adds the other paths through each kernel.
func AllCases() []Case {
	return append(quickCases(),
		Case{"totals, wide", "SELECT sum(wide), min(wide), max(wide), sum(wide::DOUBLE), any_value(wide), sum(v // 7 + v % 5) FROM t"},
		Case{"totals, no row", "SELECT count(*), sum(v), first(name) FROM t WHERE name = 'absent'"},
		Case{"direct groups in global memory", "SELECT id // 3 AS k, count(*), sum(v), min(x) FROM t GROUP BY ALL"},
		Case{"hashed groups in shared memory", "SELECT few * 1e100 AS k, count(*), sum(x), sum(v), max(wide), last(id) FROM t GROUP BY ALL"},
		Case{"hashed groups, all distinct", "SELECT v, id, wide, count(*), sum(price) FROM t GROUP BY ALL"},
		Case{"text keys", "SELECT name, coalesce(tag, 'none'), count(*), max(price) FROM t GROUP BY ALL"},
		Case{"moments", "SELECT var_samp(x), corr(x, v), stddev(price), covar_pop(few, price) FROM t"},
		Case{"moments by group", "SELECT few, var_samp(x), corr(x, id), var_pop(price) FILTER (v > 0) FROM t GROUP BY ALL"},
		Case{"moments by many groups", "SELECT sparse, var_samp(x), arg_min(name, x), arg_max(id, few) FROM t GROUP BY ALL"},
		Case{"distinct values", "SELECT tag, count(DISTINCT name), bool_and(v > 0) FROM t GROUP BY ALL"},
		Case{"distinct numbers", "SELECT few, count(DISTINCT id) FROM t GROUP BY ALL"},
		Case{"look-ups", "SELECT upper(tag), sum(factorial(few)), max(reverse(tag)) FROM t GROUP BY ALL"},
		Case{"sort", "SELECT id, name FROM t WHERE few <> 2 ORDER BY tag DESC, x, wide"},
		Case{"top-k, ascending input", "SELECT id, v FROM t ORDER BY id DESC LIMIT 1000"},
		Case{"top-k, ties and NULLs", "SELECT id, wide FROM t WHERE few < 5 ORDER BY tag NULLS FIRST, x DESC LIMIT 20000 OFFSET 5"},
		Case{clustering + " keys", "SELECT few, x, v, name FROM t"},
		Case{clustering + " keys, narrow and wide", "SELECT x::FLOAT, price, (id % 9999)::SMALLINT, v > 0, (id % 7777)::USMALLINT, id::UINTEGER, hash(v), wide FROM t"},
	)
}

const tableSQL = `SELECT i AS id, (hash(i) % 7)::TINYINT AS few,
	CASE WHEN i % 11 <> 1 THEN (hash(i + 1) >> 1)::BIGINT - (1::BIGINT << 62) END AS v,
	(hash(i // 5) >> 1)::BIGINT AS sparse,
	((hash(i + 2) % 10000000)::BIGINT * 0.01)::DECIMAL(9, 2) AS price,
	(hash(i + 3)::HUGEINT * 1000000007 - 9000000000000000000000000000)::DECIMAL(38, 0) AS wide,
	CASE WHEN i % 13 <> 2 THEN (hash(i + 4) % 100000)::DOUBLE / 7 - 5000 END AS x,
	['red', 'green', NULL, ''][(hash(i + 5) % 4)::INTEGER + 1] AS tag,
	repeat('n', (i % 19)::INTEGER) || (hash(i + 6) % 50000) AS name
	FROM range(ROWS) r(i)`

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

// Plan says what to check.
type Plan struct {
	Cases []Case
	// Sizes are the numbers of rows of the tables to try.
	Sizes []int64
	// Resident runs each case a second time, on the columns that the first has left.
	Resident bool
}

// Check has a device take every row of each case at each size, and calls report with each outcome
// for as long as that returns true. Its own error means that it could not go on.
func Check(ctx context.Context, d *device.Device, plan Plan, report func(Outcome) bool) error {
	folder, err := os.MkdirTemp("", "ducksplit-check-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	db, err := host.Open(host.Options{})
	if err != nil {
		return err
	}
	defer db.Close()
	executor := exec.New(db)
	run := func(sql string, opts exec.Options) error {
		prepared, err := executor.Prepare(ctx, sql)
		if err != nil {
			return err
		}
		if opts.Device != nil && prepared.Job == nil {
			return prepared.Refusal
		}
		rows, _, err := executor.Run(ctx, prepared, opts)
		rows.Release()
		return err
	}
	passes := []string{"cold"}
	if plan.Resident {
		passes = append(passes, "resident")
	}
	everything := 1.0
	for _, rows := range plan.Sizes {
		path := filepath.Join(folder, fmt.Sprint(rows, ".parquet"))
		table := strings.Replace(tableSQL, "ROWS", fmt.Sprint(rows), 1)
		if err := run(fmt.Sprintf("COPY (%s) TO '%s'", table, strings.ReplaceAll(path, "'", "''")), exec.Options{}); err != nil {
			return err
		}
		if err := db.Register(ctx, "t", path); err != nil {
			return err
		}
		for _, c := range plan.Cases {
			for _, pass := range passes {
				start := time.Now()
				var err error
				if strings.HasPrefix(c.Name, clustering) {
					err = checkKeys(ctx, db, d, cluster.File{Query: "WITH t AS (FROM " + host.ReadParquet([]string{path}) + ") " + c.SQL, Rows: rows})
				} else {
					err = run(c.SQL, exec.Options{Device: d, Share: &everything, Keep: plan.Resident, Verify: true})
				}
				if ctx.Err() != nil || !report(Outcome{c, rows, pass, time.Since(start), err}) {
					return ctx.Err()
				}
			}
			if table, err := executor.Hold(ctx, "t", false); err == nil {
				_ = d.Unpin(ctx, table) // a device that cannot will fail the next case
			}
		}
	}
	return nil
}

func checkKeys(ctx context.Context, db *host.DB, d *device.Device, file cluster.File) error {
	scratch, err := db.NewScratch(ctx)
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
	return held.Check(ctx, d)
}
