package bench

import (
	"context"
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

// sample is one run of a statement.
type sample struct {
	elapsed time.Duration
	// rows is the size of the result.
	rows int64
	// report is the engine's, and zero for the baseline.
	report ducksplit.Report
}

// work returns the device's account, which is zero if it took no rows.
func (s sample) work() ducksplit.DeviceReport {
	if s.report.Device == nil {
		return ducksplit.DeviceReport{}
	}
	return *s.report.Device
}

// contender runs one statement again and again, in one configuration and mode.
type contender interface {
	// run runs it once. With verify it fails unless the answer is DuckDB's, and its time means nothing.
	run(ctx context.Context, verify bool) (sample, error)
	close()
}

// fresh makes a contender cold: it opens one for each run.
type fresh func(context.Context) (contender, error)

func (open fresh) run(ctx context.Context, verify bool) (sample, error) {
	c, err := open(ctx)
	if err != nil {
		return sample{}, err
	}
	defer c.close()
	return c.run(ctx, verify)
}

func (fresh) close() {}

type stockContender struct {
	db  *stock
	sql string
	// borrowed says that the database is someone else's to close.
	borrowed bool
}

func (c stockContender) run(ctx context.Context, _ bool) (sample, error) { return c.db.run(ctx, c.sql) }

func (c stockContender) close() {
	if !c.borrowed {
		c.db.close()
	}
}

func openStockContender(ctx context.Context, threads int, views []table, sql string) (contender, error) {
	db, err := openStock(threads)
	if err != nil {
		return nil, err
	}
	if err := db.create(ctx, "VIEW", views); err != nil {
		db.close()
		return nil, err
	}
	return stockContender{db: db, sql: sql}, nil
}

type engineContender struct {
	engine *ducksplit.Engine
	sql    string
	opts   ducksplit.QueryOptions
}

func openEngine(ctx context.Context, opts ducksplit.Options, tables []table) (*ducksplit.Engine, error) {
	engine, err := ducksplit.Open(ctx, opts)
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		if err := engine.Register(ctx, t.name, t.path); err != nil {
			_ = engine.Close() // it has run nothing
			return nil, err
		}
	}
	return engine, nil
}

func (c engineContender) run(ctx context.Context, verify bool) (sample, error) {
	c.opts.Verify = verify
	start := time.Now()
	result, err := c.engine.Query(ctx, c.sql, c.opts)
	elapsed := time.Since(start)
	if err != nil {
		return sample{}, err
	}
	defer result.Release()
	return sample{elapsed, result.NumRows(), result.Report()}, nil
}

// close ignores a device's failure, which has already failed a run or will fail the next.
func (c engineContender) close() { _ = c.engine.Close() }
