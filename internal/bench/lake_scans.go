package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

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
	db, err := openStock(0)
	if err != nil {
		return err
	}
	defer db.close()
	deleted := uniform(2) + " < 0.01"
	count, err := db.integer(ctx, "SELECT count(*) FROM "+source.scan()+" WHERE "+deleted)
	if err != nil {
		return err
	}
	l, err := r.openLake(ctx, folder, nil)
	if err != nil {
		return err
	}
	if _, err = l.write(ctx, (*trickle.Run).Replace, trickle.File(source.path), nil, trickle.Result{Inserted: c.Rows}); err == nil {
		_, err = l.write(ctx, (*trickle.Run).Delete, trickle.SQL("SELECT i FROM t WHERE "+deleted), []string{"i"}, trickle.Result{Deleted: count})
	}
	if l.close(); err != nil {
		return err
	}
	var sides []side
	for i, state := range []struct{ what, where string }{{"clean", "true"}, {"1% deleted", "NOT " + deleted}} {
		s := &scanner{opts: r.opts.Engine, mode: mode}
		defer s.close()
		s.opts.Lake = ducksplit.LakeOptions{Folder: folder, Snapshot: new(int64(1 + i))}
		s.want, err = db.integer(ctx, fmt.Sprintf("SELECT sum((category + 1) * (total + 7 * n))::BIGINT FROM ("+scanSQL+")", source.scan()+" WHERE "+state.where))
		if err == nil {
			err = s.warm(ctx, r.device)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", state.what, err)
		}
		sides = append(sides, side{state.what, func(ctx context.Context) (sideSample, error) {
			run, err := s.run(ctx, ducksplit.QueryOptions{})
			return sideSample{sample: run}, err
		}})
	}
	return c.compare(ctx, r.opts.Repeat, sides[1], sides[0])
}

// scanner runs scanSQL on one snapshot.
type scanner struct {
	opts ducksplit.Options
	mode Mode
	// want is a weighted sum over stock DuckDB's answer.
	want int64
	// engine is nil between cold runs.
	engine *ducksplit.Engine
}

// warm compiles the device's kernels by giving it every row, and lets residency settle.
func (s *scanner) warm(ctx context.Context, d ducksplit.Device) (err error) {
	runs := map[Mode]int{Cold: 1, Resident: maxWarmUps}[s.mode]
	for i := 0; i < 2*runs && err == nil; i++ {
		var opts ducksplit.QueryOptions
		if i < runs && d != ducksplit.None {
			opts.Device, opts.Share = d, ducksplit.Share(1)
		}
		_, err = s.run(ctx, opts)
	}
	return err
}

func (s *scanner) run(ctx context.Context, opts ducksplit.QueryOptions) (_ sample, err error) {
	if s.engine == nil {
		if s.engine, err = ducksplit.Open(ctx, s.opts); err != nil {
			return sample{}, err
		}
	}
	if opts.Transient = s.mode == Cold; opts.Transient {
		defer s.close()
	}
	start := time.Now()
	result, err := s.engine.Query(ctx, fmt.Sprintf(scanSQL, "t"), opts)
	elapsed := time.Since(start)
	if err != nil {
		return sample{}, err
	}
	defer result.Release()
	rows, err := result.Text(ctx, 0, result.NumRows())
	var got int64
	for _, row := range rows {
		var values [3]int64
		for i := range values {
			values[i], _ = strconv.ParseInt(row[i].String, 10, 64) // anything else spoils the sum
		}
		got += (values[0] + 1) * (values[2] + 7*values[1])
	}
	return sample{elapsed, result.NumRows(), result.Report()}, cmp.Or(err, expect("the answer's checksum", got, s.want))
}

func (s *scanner) close() {
	if s.engine != nil {
		_ = s.engine.Close() // a device's failure has already failed a run
		s.engine = nil
	}
}
