package ducksplit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/join"
	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/exec"
)

// Query runs one statement to its end, with values for its parameters. If it fails there is no
// result, and so no partial answer.
func (e *Engine) Query(ctx context.Context, sql string, opts QueryOptions, args ...Arg) (*Result, error) {
	if result, err := e.analyse(ctx, sql, opts, args); result != nil || err != nil {
		return result, err
	}
	start := time.Now()
	sql, release, err := e.lake.Resolve(ctx, e.db, sql)
	if err != nil {
		return nil, err
	}
	defer release()
	prepare := e.executor.PrepareBriefly
	if e.insists(opts) {
		prepare = e.executor.Prepare
	}
	if len(args) == 0 {
		sql = e.closePivots(ctx, sql, opts, prepare)
	}
	for {
		p, err := e.prepare(ctx, sql, opts, args, prepare)
		if err != nil {
			return nil, err
		}
		rows, report, err := e.execute(ctx, p, opts, start)
		if err == nil {
			if !p.Query { // it may have lowered the limit, or filled a table
				e.executor.Sweep()
				e.db.Budget().Rebalance()
			}
			return newResult(rows, report)
		}
		// A text file's types come from a sample, which a later row may not fit.
		if err := p.Reinfer(ctx, err); err != nil {
			return nil, e.db.Unmask(err)
		}
	}
}

// closePivots returns a statement with the values of each PIVOT written out, if their queries can be split.
func (e *Engine) closePivots(ctx context.Context, sql string, opts QueryOptions, prepare preparer) string {
	if opts.Strict = false; cmp.Or(opts.Device, e.opts.Device) == None {
		return sql
	}
	return exec.ClosePivots(sql, func(values string) (*duck.Rows, error) {
		p, err := e.prepare(ctx, values, opts, nil, prepare)
		if err != nil || !p.Splittable() {
			return nil, err
		}
		rows, _, err := e.execute(ctx, p, opts, time.Now())
		return rows, err
	})
}

// execute runs a prepared statement, whose report counts its time from start.
func (e *Engine) execute(ctx context.Context, p *exec.Prepared, opts QueryOptions, start time.Time) (*duck.Rows, Report, error) {
	rows, outcomes, err := e.executor.Execute(ctx, p, func(part *exec.Prepared, follows bool) (exec.Options, error) {
		choice, err := e.choose(part, opts, follows)
		return e.execOptions(choice, opts), err
	})
	if err != nil {
		return nil, Report{}, err
	}
	for _, outcome := range outcomes {
		e.warnOfHandover(ctx, outcome)
	}
	return rows, newReport(p, outcomes, time.Since(start)), nil
}

func (e *Engine) choose(p *exec.Prepared, opts QueryOptions, follows bool) (exec.Choice, error) {
	return exec.Choose(e.devices, p, exec.Request{
		Device: pool.Name(cmp.Or(opts.Device, e.opts.Device)), Share: opts.Share, Strict: opts.Strict, Transient: opts.Transient, Follows: follows, Threads: e.opts.Threads,
	})
}

func (e *Engine) execOptions(c exec.Choice, opts QueryOptions) exec.Options {
	return exec.Options{
		Choice: c, Share: opts.Share, Threads: e.opts.Threads,
		Keep: !opts.Transient, KeepBuilds: !opts.Transient && !opts.Rebuild,
		Rerun: opts.OnDeviceError == RerunOnHost, Verify: opts.Verify, Progress: opts.Progress,
	}
}

// warnOfHandover logs a device's failure that DuckDB has made good. A value that a kernel could not
// compute is no failure of the device's, and nor is being slower, having to compile, or a build side that it cannot have.
func (e *Engine) warnOfHandover(ctx context.Context, outcome exec.Outcome) {
	harmless := []error{device.ErrValue, exec.ErrBehind, device.ErrCompiling, exec.ErrUnfit, join.ErrTooLarge}
	if cause := outcome.Handover; cause != nil && !slices.ContainsFunc(harmless, func(other error) bool { return errors.Is(cause, other) }) {
		e.opts.Logger.WarnContext(ctx, "DuckDB has done the device's rows", "cause", cause.Error())
	}
}

// insists reports whether the caller has asked for a device, and not left it to the engine.
func (e *Engine) insists(opts QueryOptions) bool {
	return opts.Strict || opts.Share != nil || pool.Name(cmp.Or(opts.Device, e.opts.Device)).Specific()
}

// preparer is one of the executor's ways to prepare a statement.
type preparer func(ctx context.Context, sql string, args ...duck.Arg) (*exec.Prepared, error)

// prepare binds a statement, with its text files stored as the options call for.
func (e *Engine) prepare(ctx context.Context, sql string, opts QueryOptions, args []Arg, prepare preparer) (*exec.Prepared, error) {
	if err := opts.validate(); err != nil {
		return nil, err
	}
	p, err := prepare(ctx, sql, hostArgs(args)...)
	if err != nil {
		return nil, err
	}
	use := catalog.TextUse{Split: e.insists(opts), Again: !opts.Transient}
	rebind, err := p.PrepareText(ctx, use)
	if rebind && err == nil {
		p, err = prepare(ctx, sql, hostArgs(args)...)
	}
	if err == nil && opts.Strict && p.Query && !p.Splittable() {
		return nil, e.refuse(ctx, p, p.Refusal)
	}
	return p, err
}

// refuse returns ErrRefused for a reason, unless the query is wrong, which is an error of its own.
func (e *Engine) refuse(ctx context.Context, p *exec.Prepared, reason error) error {
	return cmp.Or(p.Validate(ctx), fmt.Errorf("%w: %w", ErrRefused, reason))
}
