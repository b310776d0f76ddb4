package bench

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/ducksplit/ducksplit"
)

// maxWarmUps bounds the runs in which columns may become resident.
const maxWarmUps = 4

// scripted is the grounds of a case that a script runs, of which the engine explains nothing.
const scripted = "it times more than one statement"

// bout measures the cases of one workload.
type bout struct {
	*runner
	workload
	// loaded is the baseline with the tables in memory, from the first resident case on.
	loaded *stock
}

func (b *bout) close() {
	if b.loaded != nil {
		b.loaded.close()
	}
}

// inspect fills in what is known of a case before it runs, and compiles its kernels. It returns the
// arms that apply to it.
func (b *bout) inspect(ctx context.Context, c *Case) ([]Arm, error) {
	if b.script != nil {
		c.Grounds = scripted
		return b.unpinnedArms(c)
	}
	if b.lookUp != nil {
		var err error
		if c.SQL, err = b.lookUp(ctx, c.Name); err != nil {
			return nil, err
		}
	}
	e := &timedEngine{opts: b.opts.Engine, tables: b.tables}
	if err := e.open(ctx); err != nil {
		return nil, err
	}
	defer e.close()
	plan, err := e.engine.Explain(ctx, c.SQL, ducksplit.QueryOptions{})
	if err != nil {
		return nil, err
	}
	c.Rows, c.Grounds, c.Splittable = plan.Rows, plan.Grounds, plan.Splittable
	for _, part := range plan.Parts {
		c.Rows = max(c.Rows, part.Rows)
	}
	if !plan.Splittable {
		return b.unpinnedArms(c)
	}
	if len(b.tables) == 1 && !b.tables[0].text() {
		if c.StoredBytes, err = b.tables[0].storedBytes(ctx, plan.Columns); err != nil {
			return nil, err
		}
	}
	// In a race DuckDB might be done before a kernel is, so each device first takes every row. Auto may choose one only for a later run.
	for _, d := range []ducksplit.Device{ducksplit.CUDA, ducksplit.CPU} {
		chosen := slices.Contains(b.arms, Auto) && slices.Contains(plan.Arms, string(d))
		if later := slices.Contains(b.arms, Auto) && len(plan.Arms) == 1 && plan.Arms[0] == "duckdb"; chosen || d == b.device && (later || slices.ContainsFunc(b.arms, needsDevice)) {
			c.FirstCompileSeconds += b.compile(ctx, e, d, c.SQL)
		}
	}
	return b.arms, ctx.Err()
}

// unpinnedArms returns the arms of a case that the device cannot take alone.
func (b *bout) unpinnedArms(c *Case) ([]Arm, error) {
	arms := slices.DeleteFunc(slices.Clone(b.arms), func(arm Arm) bool { return arm == DeviceAlone })
	if len(arms) == 0 {
		return nil, fmt.Errorf("no device can run it: %s", c.Grounds)
	}
	return arms, nil
}

// compile has a device take every row in each way that the modes will, since each may have kernels
// of its own. It returns the seconds spent compiling.
func (b *bout) compile(ctx context.Context, e *timedEngine, d ducksplit.Device, sql string) (seconds float64) {
	for _, mode := range b.modes(b.opts.Modes) {
		pinned := ducksplit.QueryOptions{Device: d, Share: ducksplit.Share(1), Rebuild: true, Transient: mode == Cold && !b.asUser()}
		for range map[Mode]int{Cold: 1, Resident: 2}[mode] {
			run, _ := e.run(ctx, sql, pinned) // an arm that fails too will say why
			seconds += run.work().CompileSeconds
		}
	}
	return seconds
}

func needsDevice(arm Arm) bool { return arm == DeviceAlone || arm == Split }

// statement runs a case's SQL once. With verify it fails unless the answer is DuckDB's, and its time means nothing.
type statement func(ctx context.Context, verify bool) (sample, error)

// statement returns a case's SQL as an arm runs it, and the function to call after its last run.
func (b *bout) statement(c *Case, arm Arm) (_ statement, done func()) {
	sql, e := c.SQL, &timedEngine{opts: b.opts.Engine, tables: b.tables, cold: c.Mode == Cold, keep: b.asUser()}
	if e.cold {
		sql, e.tables = inline(sql, e.tables)
	}
	var share *float64
	switch arm {
	case Host:
		e.opts.Device = ducksplit.None
	case DeviceAlone:
		e.opts.Device, share = b.device, ducksplit.Share(1)
	case Split:
		e.opts.Device = b.device
	}
	return func(ctx context.Context, verify bool) (_ sample, err error) {
		if e.check = nil; verify && b.asUser() && b.suite != analystSuite {
			e.check = func(ctx context.Context, result *ducksplit.Result) error {
				return checkAnswer(ctx, b.tables, c.SQL, result)
			}
		}
		switch {
		case b.script != nil:
			return b.script(ctx, arm, e, sql)
		case arm != Stock:
			return e.run(ctx, sql, ducksplit.QueryOptions{Share: share, Verify: verify, Rebuild: b.opts.Rebuild})
		case e.cold:
			return runOnStock(ctx, e.opts, sql, e.tables...)
		case b.loaded == nil:
			if b.loaded, err = openStock(ctx, e.opts, "TABLE", b.tables); err != nil {
				return sample{}, err
			}
		}
		return b.loaded.run(ctx, sql)
	}, e.close
}

// warm gives a statement up to the given number of untimed runs, and checks its answer in the last,
// when it is in the state in which it will be timed.
func (s statement) warm(ctx context.Context, runs int) (sample, error) {
	for range runs - 1 {
		run, err := s(ctx, false)
		if err != nil {
			return run, err
		}
		if run.work().ResidentRows == run.report.Rows {
			break
		}
	}
	return s(ctx, true)
}

// measure times a case's arms.
func (b *bout) measure(ctx context.Context, c *Case, arms []Arm) error {
	agrees := func(run sample, err error) (sample, error) {
		if err == nil && run.rows != c.ResultRows {
			err = fmt.Errorf("%w: it has %d rows, and the first run of %s had %d", ducksplit.ErrMismatch, run.rows, arms[0], c.ResultRows)
		}
		return run, err
	}
	contenders := make([]contender, len(arms))
	for i, arm := range arms {
		statement, done := b.statement(c, arm)
		defer done()
		runs := 1
		if c.Mode == Resident && arm != Host {
			runs = maxWarmUps
		}
		run, err := statement.warm(ctx, runs)
		if i == 0 {
			c.ResultRows = run.rows
		}
		if _, err := agrees(run, err); err != nil {
			return fmt.Errorf("%s: %w", arm, err)
		}
		contenders[i] = contender{string(arm), func(ctx context.Context) (sample, error) {
			runtime.GC() // so that no arm pays for another's garbage
			return agrees(statement(ctx, false))
		}}
	}
	samples, err := byTurns(ctx, b.opts.Repeat, contenders...)
	for i := range samples {
		c.Timings = append(c.Timings, newTiming(arms[i], samples[i]))
	}
	return err
}
