package ducksplit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	duckdb "github.com/duckdb/duckdb-go/v2"

	"github.com/ducksplit/ducksplit/internal/device"
	"github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/internal/host"
	"github.com/ducksplit/ducksplit/internal/kernels"
)

// Engine is an in-memory DuckDB database with the devices that help it. It is safe for concurrent
// use. Its statements share one session, as on a single DuckDB connection: what one sets or
// creates, later ones see, and those that run wholly on DuckDB take turns.
type Engine struct {
	opts     Options
	db       *host.DB
	executor *exec.Executor
	devices  *devices
	lake     *lakeTables // nil without a lake
}

// Open starts an engine. It starts no device before a query needs one.
func Open(ctx context.Context, opts Options) (*Engine, error) { return open(ctx, opts, nil) }

// open starts an engine in a database of its own, or else in duckdb-go's.
func open(ctx context.Context, opts Options, within *duckdb.Connector) (*Engine, error) {
	if err := cmp.Or(ctx.Err(), opts.Device.validate()); err != nil {
		return nil, err
	}
	if opts.GPU < 0 || opts.DeviceMemory < 0 || opts.Threads < 0 {
		return nil, errors.New("the GPU ordinal, the device memory and the threads may not be negative")
	}
	threads := opts.Threads
	opts = opts.withDefaults()
	db, err := host.Open(host.Options{Threads: threads, Within: within, Text: opts.Text, Noted: func(note TextNote) {
		opts.Logger.Warn("reading text", "note", note)
	}})
	if err != nil {
		return nil, err
	}
	if within != nil && threads == 0 {
		if opts.Threads, err = db.Threads(ctx); err != nil {
			db.Close()
			return nil, err
		}
	}
	e := &Engine{opts: opts, db: db, executor: exec.New(db), devices: newDevices(opts)}
	if opts.Device == CUDA || opts.Device == CPU {
		_, err = e.devices.find(opts.Device)
	}
	if err == nil {
		e.lake, err = openLake(ctx, db, opts.Lake)
	}
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// Close releases the engine, after any kernel that is being compiled has reached the cache. Results
// stay usable until they are released.
func (e *Engine) Close() error {
	err := e.lake.close()
	e.db.Close()
	return errors.Join(err, e.devices.close())
}

// Statements cuts a script into the statements that Query takes. It also reports whether the last
// of them ends in a semicolon, which tells a shell whether more is to come.
func Statements(script string) (statements []string, terminated bool) { return host.Statements(script) }

// Query runs one statement to its end, with values for its parameters. If it fails there is no
// result, and so no partial answer.
func (e *Engine) Query(ctx context.Context, sql string, opts QueryOptions, args ...Arg) (*Result, error) {
	start := time.Now()
	release, err := e.lake.hold(ctx, sql)
	if err != nil {
		return nil, err
	}
	defer release()
	for {
		p, err := e.prepare(ctx, sql, opts, args)
		if err != nil {
			return nil, err
		}
		rows, report, err := e.execute(ctx, p, opts, start)
		if err == nil {
			return newResult(rows, report)
		}
		// A text file's types come from a sample, which a later row may not fit.
		if err := e.db.Mend(ctx, p.Statement, err); err != nil {
			return nil, e.db.Unmask(err)
		}
	}
}

func (e *Engine) execute(ctx context.Context, p *exec.Prepared, opts QueryOptions, start time.Time) (*host.Rows, Report, error) {
	choices := make([]choice, len(p.Planned()))
	rows, outcomes, err := e.executor.Execute(ctx, p, func(i int) (run exec.Options, err error) {
		choices[i], err = e.choose(p.Planned()[i], opts)
		run = exec.Options{
			Share: opts.Share, Alone: choices[i].alone, Threads: e.opts.Threads,
			Keep: !opts.Transient, Rerun: opts.OnDeviceError == RerunOnHost, Verify: opts.Verify, Progress: opts.Progress,
		}
		if d := choices[i].device; d != nil {
			run.Device, run.Admit = d.Device, d.admit
		}
		return run, err
	})
	if err != nil {
		return nil, Report{}, err
	}
	for _, outcome := range outcomes {
		if outcome.Handover != nil && !errors.Is(outcome.Handover, device.ErrValue) {
			e.opts.Logger.WarnContext(ctx, "DuckDB has done the device's rows", "cause", outcome.Handover.Error())
		}
	}
	return rows, newReport(p, choices, outcomes, time.Since(start)), nil
}

func (e *Engine) prepare(ctx context.Context, sql string, opts QueryOptions, args []Arg) (*exec.Prepared, error) {
	if err := opts.validate(); err != nil {
		return nil, err
	}
	p, err := e.executor.Prepare(ctx, sql, hostArgs(args)...)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(opts.Device, e.opts.Device)
	use := host.Use{Split: opts.Strict || opts.Share != nil || name == CPU || name == CUDA, Again: !opts.Transient}
	rebind, err := e.db.Settle(ctx, p.Statement, use)
	if rebind && err == nil {
		p, err = e.executor.Prepare(ctx, sql, hostArgs(args)...)
	}
	if err == nil && opts.Strict && p.Query && !p.Splittable() {
		// A query that is wrong is an error, not a refusal.
		return nil, cmp.Or(e.db.Validate(ctx, p.Statement), fmt.Errorf("%w: %w", ErrRefused, p.Refusal))
	}
	return p, err
}

func (e *Engine) choose(p *exec.Prepared, opts QueryOptions) (choice, error) {
	name := cmp.Or(opts.Device, e.opts.Device)
	c, err := e.devices.choose(p, name, opts.Share)
	if c.device == nil || opts.Share != nil || opts.Strict {
		return c, err
	}
	if p.Narrowed {
		return choice{grounds: "an outer condition on a key may let DuckDB skip most of the rows"}, err
	}
	if drawback := p.Job.Drawback(kernels.Target(c.device.Name())); drawback != "" && name == Auto {
		return choice{grounds: drawback}, err
	}
	return c, err
}

// wantsDevice reports whether a device would take part in a statement.
func (e *Engine) wantsDevice(p *exec.Prepared) bool {
	return slices.ContainsFunc(p.Planned(), func(part *exec.Prepared) bool {
		c, _ := e.choose(part, QueryOptions{})
		return c.device != nil
	})
}

// Pin reads columns of a table, given by its name or path, onto the engine's device. They stay until
// Unpin, or until the table's files change. With no columns it takes all that kernels can read. It
// returns the number of leading rows that fit.
func (e *Engine) Pin(ctx context.Context, table string, columns ...string) (rows int64, err error) {
	release, err := e.lake.hold(ctx, table)
	if err != nil {
		return 0, err
	}
	defer release()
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
	release, err := e.lake.hold(ctx, table)
	if err != nil {
		return err
	}
	defer release()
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
