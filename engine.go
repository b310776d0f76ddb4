package ducksplit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/exec"
)

// Engine is an in-memory DuckDB database with the devices that help it. It is safe for concurrent
// use. Its statements share one session, as on a single DuckDB connection: what one sets or
// creates, later ones see, and those that run wholly on DuckDB take turns.
type Engine struct {
	opts     Options
	db       *host.DB
	executor *exec.Executor
	devices  *devices
}

// Open starts an engine. It starts no device before a query needs one.
func Open(ctx context.Context, opts Options) (*Engine, error) {
	if err := cmp.Or(ctx.Err(), opts.Device.validate()); err != nil {
		return nil, err
	}
	if opts.GPU < 0 || opts.DeviceMemory < 0 || opts.Threads < 0 {
		return nil, errors.New("the GPU ordinal, the device memory and the threads may not be negative")
	}
	db, err := host.Open(host.Options{Threads: opts.Threads})
	if err != nil {
		return nil, err
	}
	opts = opts.withDefaults()
	e := &Engine{opts: opts, db: db, executor: exec.New(db), devices: newDevices(opts)}
	if opts.Device == CUDA || opts.Device == CPU {
		if _, err := e.devices.find(opts.Device); err != nil {
			db.Close()
			return nil, err
		}
	}
	return e, nil
}

// Close releases the engine, after any kernel that is being compiled has reached the cache. Results
// stay usable until they are released.
func (e *Engine) Close() error {
	e.db.Close()
	return e.devices.close()
}

// Register makes the Parquet files at path a table. The path is a file, a glob, or a folder with
// its subfolders, and is expanded again for each query.
func (e *Engine) Register(ctx context.Context, name, path string) error {
	return e.db.Register(ctx, name, path)
}

// Statements cuts a script into the statements that Query takes. It also reports whether the last
// of them ends in a semicolon, which tells a shell whether more is to come.
func Statements(script string) (statements []string, terminated bool) { return host.Statements(script) }

// Query runs one statement to its end. If it fails there is no result, and so no partial answer.
func (e *Engine) Query(ctx context.Context, sql string, opts QueryOptions) (*Result, error) {
	start := time.Now()
	p, c, err := e.prepare(ctx, sql, opts)
	if err != nil {
		return nil, err
	}
	run := exec.Options{
		Share: opts.Share, Alone: c.alone, Threads: e.opts.Threads,
		Keep: !opts.Transient, Rerun: opts.OnDeviceError == RerunOnHost, Verify: opts.Verify,
	}
	if c.device != nil {
		run.Device, run.Admit = c.device.Device, c.device.admit
	}
	rows, outcome, err := e.executor.Run(ctx, p, run)
	if err != nil {
		return nil, err
	}
	if outcome.Handover != nil && !errors.Is(outcome.Handover, device.ErrValue) {
		e.opts.Logger.WarnContext(ctx, "DuckDB has done the device's rows", "cause", outcome.Handover.Error())
	}
	return newResult(rows, newReport(p, c, outcome, time.Since(start)))
}

func (e *Engine) prepare(ctx context.Context, sql string, opts QueryOptions) (*exec.Prepared, choice, error) {
	if err := opts.validate(); err != nil {
		return nil, choice{}, err
	}
	p, err := e.executor.Prepare(ctx, sql)
	if err != nil {
		return nil, choice{}, err
	}
	if opts.Strict && p.Query && p.Job == nil {
		// A query that is wrong is an error, not a refusal.
		return nil, choice{}, cmp.Or(e.db.Validate(ctx, p.Statement), fmt.Errorf("%w: %w", ErrRefused, p.Refusal))
	}
	c, err := e.devices.choose(p, cmp.Or(opts.Device, e.opts.Device), opts.Share)
	return p, c, err
}

// Pin reads columns of a table, given by its name or path, onto the engine's device. They stay until
// Unpin, or until the table's files change. With no columns it takes all that kernels can read. It
// returns the number of leading rows that fit.
func (e *Engine) Pin(ctx context.Context, table string, columns ...string) (rows int64, err error) {
	d, err := e.devices.best(e.opts.Device)
	var t *device.Table
	if err == nil {
		t, err = e.executor.Hold(ctx, table, true)
	}
	if err == nil {
		err = d.admit(ctx)
	}
	if err == nil {
		rows, err = d.Pin(ctx, t, columns)
	}
	if err != nil {
		return 0, fmt.Errorf("pin %s: %w", table, err)
	}
	return rows, nil
}

// Unpin frees all that the devices hold of a table, pinned or not.
func (e *Engine) Unpin(ctx context.Context, table string) error {
	t, err := e.executor.Hold(ctx, table, false)
	for _, d := range e.devices.opened() {
		if err == nil {
			err = d.Unpin(ctx, t)
		}
	}
	if err != nil {
		return fmt.Errorf("unpin %s: %w", table, err)
	}
	return nil
}
