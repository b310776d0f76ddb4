package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/trickle"
)

// scanSQL does little with each row, so that the cost of leaving some out shows.
const scanSQL = "SELECT category, count(*) AS n, sum(amount) AS total FROM %s GROUP BY category"

func scanTrials(o Options) (trials []pairTrial) {
	for _, mode := range allModes() {
		if len(o.Modes) == 0 || slices.Contains(o.Modes, mode) {
			c := Pair{Name: "lake/scan/" + string(mode), Rows: o.size(standardRows, 1000)}
			trials = append(trials, pairTrial{c, func(r *runner, ctx context.Context, c *Pair, folder string) error {
				return r.compareScans(ctx, c, folder, mode)
			}})
		}
	}
	return trials
}

// compareScans has the engine read the same file at two snapshots: before and after the deletion of
// one row in a hundred, at random.
func (r *runner) compareScans(ctx context.Context, c *Pair, folder string, mode Mode) error {
	source := generated("t", "lake-scan", fmt.Sprintf("SELECT i, floor(%s * 100)::INTEGER AS category, floor(%s * 10000)::INTEGER AS amount FROM range(%d) r(i)",
		uniform(0), uniform(1), c.Rows))
	if err := source.locate(ctx, r.opts.Data, r.announce); err != nil {
		return err
	}
	deleted := uniform(2) + " < 0.01"
	count, err := stockInteger(ctx, "SELECT count(*) FROM "+source.scan()+" WHERE "+deleted)
	if err != nil {
		return err
	}
	l, err := r.openLake(ctx, folder, nil)
	if err != nil {
		return err
	}
	if _, err = l.write(ctx, (*trickle.Run).Replace, trickle.File(source.path), trickle.WriteOptions{}, trickle.Result{Inserted: c.Rows}); err == nil {
		_, err = l.write(ctx, (*trickle.Run).Delete, trickle.SQL("SELECT i FROM t WHERE "+deleted), trickle.WriteOptions{Key: []string{"i"}}, trickle.Result{Deleted: count})
	}
	if l.close(); err != nil {
		return err
	}
	var sides []contender
	for i, state := range []struct{ what, where string }{{"clean", "true"}, {"1% deleted", "NOT " + deleted}} {
		e := &timedEngine{opts: r.opts.Engine, cold: mode == Cold}
		defer e.close()
		e.opts.Lake = ducksplit.LakeOptions{Folder: folder, Snapshot: new(int64(1 + i))}
		if e.check, err = scanCheck(ctx, source.scan()+" WHERE "+state.where); err == nil {
			err = warmScan(ctx, e, r.device)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", state.what, err)
		}
		sides = append(sides, contender{state.what, func(ctx context.Context) (sample, error) {
			return e.run(ctx, fmt.Sprintf(scanSQL, "t"), ducksplit.QueryOptions{})
		}})
	}
	return c.compare(ctx, r.opts.Repeat, sides[1], sides[0])
}

// warmScan compiles the device's kernels by giving it every row, and lets the columns become resident.
func warmScan(ctx context.Context, e *timedEngine, d ducksplit.Device) (err error) {
	runs := maxWarmUps
	if e.cold {
		runs = 1
	}
	for i := 0; i < 2*runs && err == nil; i++ {
		var opts ducksplit.QueryOptions
		if i < runs && d != ducksplit.None {
			opts.Device, opts.Share = d, ducksplit.Share(1)
		}
		_, err = e.run(ctx, fmt.Sprintf(scanSQL, "t"), opts)
	}
	return err
}

// scanCheck returns the check of an answer to scanSQL, by a weighted sum over stock DuckDB's.
func scanCheck(ctx context.Context, from string) (func(context.Context, *ducksplit.Result) error, error) {
	want, err := stockInteger(ctx, fmt.Sprintf("SELECT sum((category + 1) * (total + 7 * n))::BIGINT FROM ("+scanSQL+")", from))
	return func(ctx context.Context, result *ducksplit.Result) error {
		rows, err := result.Text(ctx, 0, result.NumRows())
		var got int64
		for _, row := range rows {
			var values [3]int64
			for i := range values {
				values[i], _ = strconv.ParseInt(row[i].String, 10, 64) // anything else spoils the sum
			}
			got += (values[0] + 1) * (values[2] + 7*values[1])
		}
		return cmp.Or(err, expect("the answer's checksum", got, want))
	}, err
}
