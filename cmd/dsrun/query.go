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
)

func queryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "query [SQL]",
		Short: "Run SQL statements, or start a shell",
		Long: `Run the statements in SQL, in a file or on standard input, up to the first that fails.
With none of them, start a shell.`,
		Example: `  dsrun query "SELECT city, avg(fare) FROM 'trips/*.parquet' GROUP BY city"
  dsrun query --table trips=trips/ -f daily.sql -o daily.parquet`,
	}
	flags := cmd.Flags()
	session, onError := addSessionFlags(flags), "fail"
	flags.Var(cli.Choice(&onError, "fail", "host"), "on-device-error", "host has DuckDB do the rows of a device that fails")
	flags.BoolVar(&session.query.Verify, "verify", false, "also run on DuckDB alone, and fail if the answers differ")
	to := addOutputFlags(flags)
	to.addReportFlag(flags, "write a JSON line on how each statement ran")

	cmd.Args = func(_ *cobra.Command, args []string) error { return session.check(args) }
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if onError == "host" {
			session.query.OnDeviceError = ducksplit.RerunOnHost
		}
		ctx, interactive := cmd.Context(), len(args) == 0 && session.file == "" && cli.IsTerminal(os.Stdin)
		var script []string
		var err error
		if !interactive {
			script, err = session.script(args)
		} else if to.path != "" || isBinary(to.format) {
			err = cli.Usage(errors.New("the shell prints text only: for -o or a binary format, give SQL or --file"))
		}
		if err != nil {
			return err
		}
		if !interactive && len(script) == 0 {
			cmd.PrintErrln("note: there is no statement to run")
			return nil
		}
		out, err := to.open(ctx)
		if err != nil {
			return err
		}
		defer out.close()
		return session.withEngine(ctx, func(engine *ducksplit.Engine) error {
			r := runner{cmd, engine, session.query, session.params, out, interactive}
			if interactive {
				return r.shell(ctx)
			}
			if err := r.script(ctx, script, true); err != nil {
				return err
			}
			return out.commit(ctx)
		})
	}
	return cmd
}

// runner runs statements on one engine, so that later ones find the columns of earlier ones resident.
type runner struct {
	cmd    *cobra.Command
	engine *ducksplit.Engine
	opts   ducksplit.QueryOptions
	params params
	out    *output
	// interactive is for the shell, which times every statement.
	interactive bool
}

// script runs statements up to the first that fails. final says that no others will follow them.
func (r runner) script(ctx context.Context, statements []string, final bool) error {
	for i, sql := range statements {
		r.opts.Transient = final && i == len(statements)-1
		var where string
		if len(statements) > 1 {
			where = fmt.Sprintf("statement %d: ", i+1)
		}
		if err := r.statement(ctx, sql, where); err != nil {
			return fmt.Errorf("%s%w", where, err)
		}
	}
	return nil
}

func (r runner) statement(ctx context.Context, sql, where string) error {
	progress := cli.StartProgress()
	r.opts.Progress = func(done, total int64) { progress.Show("", done, total) }
	result, err := r.engine.Query(ctx, sql, r.opts, r.params.of(sql)...)
	if progress.Stop(); err != nil {
		return err
	}
	defer result.Release()
	report := result.Report()
	if result.Schema().NumFields() > 0 {
		if report.Rule == "" {
			r.cmd.PrintErrf("note: %sran on DuckDB alone: %s\n", where, cli.OneLine(report.Reason))
		}
		err = r.out.add(ctx, result)
	}
	if err == nil && (r.interactive || report.Split && cli.IsTerminal(os.Stderr)) {
		r.cmd.PrintErrln(account(report))
	}
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		return err
	}
	return cmp.Or(r.out.record(report), err)
}
