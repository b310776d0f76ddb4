package bench

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/ducksplit/ducksplit"
)

// maxWarmUps bounds the runs that residency gets to settle in.
const maxWarmUps = 4

// bout measures the cases of one workload.
type bout struct {
	*runner
	tables []table
	// loaded is the baseline with the tables in memory, from the first resident case on.
	loaded *stock
}

func (b *bout) close() {
	if b.loaded != nil {
		b.loaded.close()
	}
}

// survey fills in what is known of a case before it runs, and compiles its kernels. It returns the
// arms that apply to it.
func (b *bout) survey(ctx context.Context, c *Case) ([]Arm, error) {
	opts := b.opts.Engine
	engine, err := openEngine(ctx, opts, b.tables)
	if err != nil {
		return nil, err
	}
	defer engine.Close()
	plan, err := engine.Explain(ctx, c.SQL, ducksplit.QueryOptions{})
	if err != nil {
		return nil, err
	}
	c.Rows, c.Grounds, c.Splittable = plan.Rows, plan.Grounds, plan.Splittable
	if !plan.Splittable {
		arms := slices.DeleteFunc(slices.Clone(b.arms), func(arm Arm) bool { return arm == DeviceAlone })
		if len(arms) == 0 {
			return nil, fmt.Errorf("no device can run it: %s", plan.Grounds)
		}
		return arms, nil
	}
	if len(b.tables) == 1 {
		db, err := openStock(1)
		if err != nil {
			return nil, err
		}
		defer db.close()
		if c.StoredBytes, err = db.storedBytes(ctx, b.tables[0], plan.Columns); err != nil {
			return nil, err
		}
	}
	// In a race DuckDB might be done before a kernel is, so each device first takes every row.
	for _, d := range []ducksplit.Device{ducksplit.CUDA, ducksplit.CPU} {
		chosen := slices.Contains(b.arms, Auto) && slices.Contains(plan.Arms, string(d))
		if chosen || d == b.device && slices.ContainsFunc(b.arms, needsDevice) {
			c.FirstCompileSeconds += b.compile(ctx, engine, d, c.SQL)
		}
	}
	return b.arms, ctx.Err()
}

// compile has a device take every row in each way that the modes will, since each may have kernels
// of its own. It returns the seconds spent compiling.
func (b *bout) compile(ctx context.Context, engine *ducksplit.Engine, d ducksplit.Device, sql string) (seconds float64) {
	for _, mode := range b.opts.Modes {
		pinned := engineContender{engine, sql, ducksplit.QueryOptions{Device: d, Share: ducksplit.Share(1), Transient: mode == Cold}}
		for range map[Mode]int{Cold: 1, Resident: 2}[mode] {
			run, _ := pinned.run(ctx, false) // an arm that fails too will say why
			seconds += run.work().CompileSeconds
		}
	}
	return seconds
}

func needsDevice(arm Arm) bool { return arm == DeviceAlone || arm == Split }

func (b *bout) contender(ctx context.Context, arm Arm, mode Mode, sql string) (contender, error) {
	tables := b.tables
	if mode == Cold {
		sql, tables = inline(sql, tables)
	}
	opts, query := b.opts.Engine, ducksplit.QueryOptions{Transient: mode == Cold}
	open := fresh(func(ctx context.Context) (contender, error) {
		engine, err := openEngine(ctx, opts, tables)
		return engineContender{engine, sql, query}, err
	})
	switch arm {
	case Stock:
		if mode == Resident {
			return stockContender{b.loaded, sql, true}, nil
		}
		open = func(ctx context.Context) (contender, error) {
			return openStockContender(ctx, opts.Threads, tables, sql)
		}
	case Host:
		opts.Device = ducksplit.None
	case DeviceAlone:
		opts.Device, query.Share = b.device, ducksplit.Share(1)
	case Split:
		opts.Device = b.device
	}
	if mode == Cold {
		return open, nil
	}
	return open(ctx)
}

// load gives the baseline its tables in memory.
func (b *bout) load(ctx context.Context) error {
	if b.loaded != nil {
		return nil
	}
	db, err := openStock(b.opts.Engine.Threads)
	if err != nil {
		return err
	}
	if err := db.create(ctx, "TABLE", b.tables); err != nil {
		db.close()
		return err
	}
	b.loaded = db
	return nil
}

// warm gives a contender up to the given number of untimed runs, and checks its answer in the last,
// when it is in the state in which it will be timed.
func warm(ctx context.Context, c contender, runs int) (sample, error) {
	for range runs - 1 {
		run, err := c.run(ctx, false)
		if err != nil {
			return run, err
		}
		if run.work().ResidentRows == run.report.Rows {
			break
		}
	}
	return c.run(ctx, true)
}

// measure times a case's arms by turns, so that a change in the machine's speed falls on all alike.
func (b *bout) measure(ctx context.Context, c *Case, arms []Arm) error {
	if c.Mode == Resident && slices.Contains(arms, Stock) {
		if err := b.load(ctx); err != nil {
			return fmt.Errorf("%s: %w", Stock, err)
		}
	}
	contenders := make([]contender, len(arms))
	agrees := func(run sample) error {
		if run.rows != c.ResultRows {
			return fmt.Errorf("%w: it has %d rows, and the first run of %s had %d", ducksplit.ErrMismatch, run.rows, arms[0], c.ResultRows)
		}
		return nil
	}
	for i, arm := range arms {
		next, err := b.contender(ctx, arm, c.Mode, c.SQL)
		if err != nil {
			return fmt.Errorf("%s: %w", arm, err)
		}
		defer next.close()
		runs := 1
		if c.Mode == Resident && arm != Host {
			runs = maxWarmUps
		}
		run, err := warm(ctx, next, runs)
		if contenders[i] = next; i == 0 {
			c.ResultRows = run.rows
		}
		if err == nil {
			err = agrees(run)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", arm, err)
		}
	}
	samples := make([][]sample, len(arms))
	for round := range b.opts.Repeat {
		for turn := range arms {
			i := (round + turn) % len(arms)
			runtime.GC() // so that no arm pays for another's garbage
			run, err := contenders[i].run(ctx, false)
			if err == nil {
				err = agrees(run)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", arms[i], err)
			}
			samples[i] = append(samples[i], run)
		}
	}
	for i, arm := range arms {
		c.Timings = append(c.Timings, newTiming(arm, samples[i]))
	}
	return nil
}
