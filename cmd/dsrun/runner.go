package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/cli/display"
)

// runner runs statements in one session, so that later ones find the columns of earlier ones resident.
type runner struct {
	cmd     *cobra.Command
	backend backend
	opts    ducksplit.QueryOptions
	params  cli.Params
	// out has the reports. It has the results too, unless .output has diverted them.
	out, diverted *cli.Output
	timer         timing
	// reading counts the files that .read has open.
	reading int
}

// timing says after which statements the time is printed.
type timing int

const (
	timeSplit timing = iota // those that are split, on a terminal
	timeAll
	timeNone
)

// script runs statements and commands up to the first that fails. final says that no others will follow them.
func (r *runner) script(ctx context.Context, commands []string, final bool) error {
	for i, command := range commands {
		var where string
		if len(commands) > 1 {
			where = fmt.Sprintf("statement %d: ", i+1)
		}
		var err error
		if isDotCommand(command) {
			err = r.dotCommand(ctx, command)
		} else {
			err = r.statement(ctx, command, where, final && i == len(commands)-1)
		}
		if err != nil {
			return fmt.Errorf("%s%w", where, err)
		}
	}
	return nil
}

func (r *runner) statement(ctx context.Context, sql, where string, last bool) error {
	progress, opts := display.StartProgress(), r.opts
	opts.Transient, opts.Progress = last, func(done, total int64) { progress.Show("", done, total) }
	result, err := r.backend.query(ctx, sql, opts, r.params)
	if progress.Stop(); err != nil {
		return err
	}
	defer result.Release()
	report := result.Report()
	if result.Schema().NumFields() > 0 {
		if report.Rule == "" {
			r.cmd.PrintErrf("note: %sran on DuckDB alone: %s\n", where, display.OneLine(report.Reason))
		}
		err = r.write(ctx, func(out *cli.Output) error { return out.Add(ctx, result) })
	}
	if err == nil && (r.timer == timeAll || r.timer == timeSplit && report.Split && display.IsTerminal(os.Stderr)) {
		r.cmd.PrintErrln(account(report))
	}
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		return err
	}
	return cmp.Or(r.out.Record(report), err)
}

// write adds to the present output. A file of .output is complete after each time.
func (r *runner) write(ctx context.Context, add func(*cli.Output) error) error {
	if r.diverted == nil {
		return add(r.out)
	} else if err := add(r.diverted); err != nil {
		return err
	}
	return r.diverted.Commit(ctx)
}

func (r *runner) endDiversion() {
	if r.diverted != nil {
		r.diverted.Close()
		r.diverted = nil
	}
}
