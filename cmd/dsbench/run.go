package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/bench"
	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/cli/display"
	"github.com/ducksplit/ducksplit/internal/cli/outfile"
	"github.com/ducksplit/ducksplit/internal/each"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Time the suites, or a query of your own, and check every answer",
		Example: `  dsbench run --scale 0.1 --data bench-data --chart ratios.svg
  dsbench run --only 'groupby/skewed' --mode resident --arms stock,auto
  dsbench run --table t=sales.parquet --query 'SELECT shop, sum(price) FROM t GROUP BY shop'`,
		Args: cobra.NoArgs,
	}
	var opts bench.Options
	var modes, arms, queries, tables []string
	var jsonPath, chartPath string
	flags := cmd.Flags()
	engine := cli.EngineFlags(flags)
	flags.StringSliceVar(&opts.Suites, "suite", nil, "the suites, as a `LIST` of "+strings.Join(bench.Suites(), ", ")+" (default all)")
	flags.StringSliceVar(&modes, "mode", nil, "the modes, as a `LIST` of cold, resident (default both)")
	flags.StringSliceVar(&arms, "arms", nil, "what to time, as a `LIST` of stock, auto, host, device, split (default all)")
	flags.Var(cli.Value(&opts.Only, "REGEX", regexp.Compile), "only", "only the cases whose names match")
	flags.Float64Var(&opts.Scale, "scale", 1, "the tables' sizes, as a multiple `F` of the standard ones")
	flags.IntVar(&opts.Repeat, "repeat", 5, "time each arm `N` times")
	flags.BoolVar(&opts.Rebuild, "rebuild", false, "keep no build side of a join from one run for the next")
	flags.DurationVar(&opts.Budget, "budget", 0, "stop after this `TIME`, such as 90s, and report what was done")
	flags.StringVar(&opts.Data, "data", "", "keep and reuse generated files in `DIR` (default a temporary folder)")
	flags.StringArrayVar(&queries, "query", nil, "time this `SQL` in place of the suites; repeatable")
	flags.StringArrayVar(&tables, "table", nil, "a file, glob or folder for --query, as `NAME=PATH`; repeatable")
	flags.StringVar(&jsonPath, "json", "", "write the report as JSON to `FILE`, or with - in place of the table")
	flags.StringVar(&chartPath, "chart", "", "draw the ratios as SVG in `FILE`")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		opts.Engine, opts.Modes, opts.Arms = *engine, convert[bench.Mode](modes), convert[bench.Arm](arms)
		if opts.Scale == 0 || opts.Repeat == 0 {
			return cli.Usage(errors.New("--scale and --repeat must be positive"))
		}
		if err := cmp.Or(addOwn(&opts, queries, tables), opts.Validate()); err != nil {
			return cli.Usage(err)
		}
		// The files are created before the work, so that a bad path costs no run.
		json, err := outfile.Create(jsonPath)
		if err != nil {
			return err
		}
		defer json.Close()
		chart, err := outfile.Create(chartPath)
		if err != nil {
			return err
		}
		defer chart.Close()
		if json != nil && jsonPath == chartPath || json.Replaces(chart) {
			return cli.Usage(errors.New("--json and --chart name the same file"))
		}
		progress := display.StartProgress()
		opts.Progress = func(done, total int, step string) { progress.Show(step, int64(done), int64(total)) }
		report, err := bench.Run(cmd.Context(), opts)
		if progress.Stop(); err != nil {
			return err
		}
		err = errors.Join(json.Fill(asJSON(report)), chart.Fill(report.WriteChart))
		var printing error
		if jsonPath != "-" && chartPath != "-" {
			printing = report.WriteTable(cmd.OutOrStdout())
		}
		return cmp.Or(errors.Join(report.Err(), err), printing)
	}
	return cmd
}

// addOwn adds the user's queries and tables.
func addOwn(opts *bench.Options, scripts, tables []string) error {
	for _, script := range scripts {
		statements, _ := ducksplit.Statements(script)
		if len(statements) != 1 {
			return fmt.Errorf("--query takes one statement, and %q has %d", script, len(statements))
		}
		opts.Queries = append(opts.Queries, statements[0])
	}
	opts.Tables = map[string]string{}
	for _, table := range tables {
		name, path, _ := strings.Cut(table, "=")
		if name == "" || path == "" || opts.Tables[name] != "" {
			return fmt.Errorf("--table %s: use NAME=PATH, and each name once", table)
		}
		opts.Tables[name] = path
	}
	return nil
}

func convert[T ~string](words []string) []T {
	return each.Of(words, func(word string) T { return T(word) })
}
