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
	session := cli.AddSessionFlags(flags)
	cli.OnDeviceErrorFlag(flags, &session.Query.OnDeviceError)
	flags.BoolVar(&session.Query.Verify, "verify", false, "also run on DuckDB alone, and fail if the answers differ")
	to := cli.AddOutputFlags(flags)
	to.AddReportFlag(flags, "write a JSON line on how each statement ran")

	cmd.Args = func(_ *cobra.Command, args []string) error { return session.Check(args) }
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, interactive := cmd.Context(), session.Interactive(args)
		var script []string
		var err error
		if !interactive {
			script, err = session.Script(args)
		} else if !to.ForPeople() {
			err = cli.Usage(errors.New("the shell prints text only: for -o or a binary format, give SQL or --file"))
		}
		if err != nil {
			return err
		}
		if !interactive && len(script) == 0 {
			cmd.PrintErrln("note: there is no statement to run")
			return nil
		}
		return to.With(ctx, func(out *cli.Output) error {
			return session.WithEngine(ctx, func(engine *ducksplit.Engine) error {
				r := runner{cmd, engine, session.Query, session.Params, out, interactive}
				if interactive {
					return r.shell(ctx)
				}
				if err := r.script(ctx, script, true); err != nil {
					return err
				}
				return out.Commit(ctx)
			})
		})
	}
	return cmd
}

// runner runs statements on one engine, so that later ones find the columns of earlier ones resident.
type runner struct {
	cmd    *cobra.Command
	engine *ducksplit.Engine
	opts   ducksplit.QueryOptions
	params cli.Params
	out    *cli.Output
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
	progress := display.StartProgress()
	r.opts.Progress = func(done, total int64) { progress.Show("", done, total) }
	result, err := r.engine.Query(ctx, sql, r.opts, r.params.Of(sql)...)
	if progress.Stop(); err != nil {
		return err
	}
	defer result.Release()
	report := result.Report()
	if result.Schema().NumFields() > 0 {
		if report.Rule == "" {
			r.cmd.PrintErrf("note: %sran on DuckDB alone: %s\n", where, display.OneLine(report.Reason))
		}
		err = r.out.Add(ctx, result)
	}
	if err == nil && (r.interactive || report.Split && display.IsTerminal(os.Stderr)) {
		r.cmd.PrintErrln(account(report))
	}
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		return err
	}
	return cmp.Or(r.out.Record(report), err)
}
