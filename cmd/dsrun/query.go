package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli"
)

func queryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "query [FILE.duckdb] [SQL]",
		Short: "Run SQL statements, or start a shell",
		Long: `Run the statements in SQL, in a file or on standard input, up to the first that fails.
With none of them, start a shell.`,
		Example: `  dsrun query "SELECT city, avg(fare) FROM 'trips/*.parquet' GROUP BY city"
  dsrun query --table trips=trips/ -f daily.sql -o daily.parquet
  dsrun query shop.duckdb
  dsrun query --server grpc://127.0.0.1:31337 "SELECT count(*) FROM trips"`,
	}
	flags := cmd.Flags()
	session := cli.AddSessionFlags(flags)
	cli.OnDeviceErrorFlag(flags, &session.Query.OnDeviceError)
	flags.BoolVar(&session.Query.Verify, "verify", false, "also run on DuckDB alone, and fail if the answers differ")
	to := cli.AddOutputFlags(flags)
	to.AddReportFlag(flags, "write a JSON line on how each statement ran")
	server := addServerFlags(flags)

	var sql []string
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if sql = args; len(args) > 0 && session.Database.Path == "" && cli.IsDatabaseFile(args[0]) {
			session.Database.Path, sql = args[0], args[1:]
		}
		if err := server.check(flags, session); err != nil {
			return err
		}
		return session.Check(sql)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, interactive := cmd.Context(), session.Interactive(sql)
		var script []string
		var err error
		if !interactive {
			script, err = session.Commands(sql)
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
			run := func(b backend) error {
				r := &runner{cmd: cmd, backend: b, opts: session.Query, params: session.Params, out: out}
				defer r.endDiversion()
				if interactive {
					r.timer = timeAll
					return r.shell(ctx)
				}
				if err := r.script(ctx, script, true); err != nil && !errors.Is(err, errQuit) {
					return err
				}
				return out.Commit(ctx)
			}
			if server.url != "" {
				return server.with(run)
			}
			return session.WithEngine(ctx, func(engine *ducksplit.Engine) error { return run(&local{engine, session.Database}) })
		})
	}
	return cmd
}
