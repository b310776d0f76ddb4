package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/ducksplit/ducksplit"
)

// Arm is a configuration that is measured.
type Arm string

// The arms.
const (
	// Stock is the baseline, a separate DuckDB with its default settings.
	Stock Arm = "stock"
	// Auto is the engine as a user would run it: with the chosen device, and nothing pinned.
	Auto Arm = "auto"
	// Host is the engine with no device.
	Host Arm = "host"
	// DeviceAlone pins every row to the device.
	DeviceAlone Arm = "device"
	// Split has the device and DuckDB race for the rows.
	Split Arm = "split"
)

// allArms lists the arms in the order of a report.
func allArms() []Arm { return []Arm{Stock, Auto, Host, DeviceAlone, Split} }

// Mode says where a case's rows are when the clock starts.
type Mode string

// The modes.
const (
	// Cold has the files in the page cache and the kernels compiled, and a new database for each run.
	Cold Mode = "cold"
	// Resident has the columns on the device, or for the baseline in a table of its own.
	Resident Mode = "resident"
)

// allModes lists the modes in the order of a report.
func allModes() []Mode { return []Mode{Cold, Resident} }

// sample is one run of a statement, or of a write.
type sample struct {
	elapsed time.Duration
	// rows is the size of the result.
	rows int64
	// report is the engine's, and zero for the baseline.
	report ducksplit.Report
	// These are of the Parquet that it wrote, and of the resident memory that it added.
	parquetBytes, peakBytes int64
}

// work returns the device's account, which is zero if it took no rows.
func (s sample) work() ducksplit.DeviceReport {
	if s.report.Device == nil {
		return ducksplit.DeviceReport{}
	}
	return *s.report.Device
}

// contender is one of the things that a case times. A run checks its own answer.
type contender struct {
	name string
	run  func(context.Context) (sample, error)
}

// byTurns returns the runs of each contender. Taking turns has a change in the machine's speed fall on all alike.
func byTurns(ctx context.Context, rounds int, contenders ...contender) ([][]sample, error) {
	samples := make([][]sample, len(contenders))
	for round := range rounds {
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			run, err := contenders[i].run(ctx)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", contenders[i].name, err)
			}
			samples[i] = append(samples[i], run)
		}
	}
	return samples, nil
}

// timedEngine times statements on an engine, which it opens when that is needed.
type timedEngine struct {
	opts   ducksplit.Options
	tables []table
	// cold gives each run a new engine, which is told that no query will follow unless keep is set.
	cold, keep bool
	// check, if not nil, fails for a wrong result.
	check  func(context.Context, *ducksplit.Result) error
	engine *ducksplit.Engine
}

func (e *timedEngine) open(ctx context.Context) (err error) {
	if e.engine != nil {
		return nil
	}
	e.engine, err = ducksplit.Open(ctx, e.opts)
	for i := 0; i < len(e.tables) && err == nil; i++ {
		err = e.define(ctx, e.tables[i])
	}
	if err != nil {
		e.close()
	}
	return err
}

func (e *timedEngine) define(ctx context.Context, t table) error {
	if !t.view {
		return e.engine.Register(ctx, t.name, t.path)
	}
	for _, sql := range t.definitions("VIEW") {
		result, err := e.engine.Query(ctx, sql, ducksplit.QueryOptions{})
		if err != nil {
			return err
		}
		result.Release()
	}
	return nil
}

func (e *timedEngine) run(ctx context.Context, sql string, opts ducksplit.QueryOptions) (sample, error) {
	if err := e.open(ctx); err != nil {
		return sample{}, err
	}
	if e.cold {
		opts.Transient = !e.keep
		defer e.close()
	}
	return e.query(ctx, sql, opts)
}

// query times a statement on the open engine.
func (e *timedEngine) query(ctx context.Context, sql string, opts ducksplit.QueryOptions) (sample, error) {
	start := time.Now()
	result, err := e.engine.Query(ctx, sql, opts)
	elapsed := time.Since(start)
	if err != nil {
		return sample{}, err
	}
	defer result.Release()
	if e.check != nil {
		err = e.check(ctx, result)
	}
	return sample{elapsed: elapsed, rows: result.NumRows(), report: result.Report()}, err
}

func (e *timedEngine) close() {
	if e.engine != nil {
		_ = e.engine.Close() // a device's failure has already failed a run, or will fail the next
		e.engine = nil
	}
}
