package main

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/cli/display"
	"github.com/ducksplit/ducksplit/internal/tpch"
)

// demoQueries each order their rows fully, so that two answers can be compared as text.
var demoQueries = []struct{ title, sql string }{
	{"TPC-H Q1: a few groups", tpch.Q1},
	{"TPC-H Q6: one total", tpch.Q6},
	{"Many groups: the largest orders", `SELECT l_orderkey, sum(l_quantity) AS quantity, count(*) AS items
FROM lineitem GROUP BY l_orderkey ORDER BY quantity DESC, l_orderkey LIMIT 5`},
	{"Top-k: the dearest items", `SELECT l_orderkey, l_linenumber, l_shipdate, l_extendedprice * (1 - l_discount) AS price
FROM lineitem ORDER BY price DESC, l_orderkey, l_linenumber LIMIT 5`},
	{"Joins: a year's revenue by the customer's nation", `SELECT n_name, sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM lineitem JOIN orders ON l_orderkey = o_orderkey
    JOIN customer ON o_custkey = c_custkey JOIN nation ON c_nationkey = n_nationkey
WHERE year(o_orderdate) = 1995 AND c_mktsegment = 'MACHINERY'
GROUP BY n_name ORDER BY revenue DESC, n_name LIMIT 5`},
}

var demoTables = []string{"lineitem", "orders", "customer", "nation"}

const demoRuns = 3

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Generate TPC-H's tables, and time a few queries beside DuckDB alone",
		Example: "  dsrun demo\n  dsrun demo --scale 10 --device cuda",
		Args:    cobra.NoArgs,
	}
	scale, opts := 1.0, cli.EngineFlags(cmd.Flags())
	cmd.Flags().Var(cli.Value(&scale, "SF", parseScale), "scale", "the TPC-H scale factor (default 1, six million rows)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return (&demo{cmd: cmd, opts: *opts}).run(cmd.Context(), scale)
	}
	return cmd
}

func parseScale(text string) (float64, error) {
	scale, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, errors.New("use a number, such as 0.1 or 10")
	}
	return scale, tpch.CheckScale(scale)
}

type demo struct {
	cmd  *cobra.Command
	opts ducksplit.Options
	// paths holds the tables' files by their names.
	paths map[string]string
	// engine serves all runs but the cold ones, and device is the one that it races.
	engine *ducksplit.Engine
	device ducksplit.Device
}

func (d *demo) run(ctx context.Context, scale float64) error {
	folder, err := os.MkdirTemp("", "demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	d.paths = map[string]string{}
	for _, name := range demoTables {
		d.paths[name] = filepath.Join(folder, name+".parquet")
	}
	// An engine of its own gives the generator's memory back before anything is timed.
	err = cli.WithEngine(ctx, d.opts, func(engine *ducksplit.Engine) error {
		d.cmd.PrintErrf("Generating TPC-H's tables at scale %v...\n", scale)
		return tpch.Generate(ctx, engine, scale, d.paths)
	})
	if err != nil {
		return err
	}
	return d.withEngine(ctx, d.opts.Device, func(engine *ducksplit.Engine) error {
		d.engine = engine
		if err := d.print(ctx, d.introduce); err != nil {
			return err
		}
		for _, query := range demoQueries {
			err := d.print(ctx, func(ctx context.Context, page io.Writer) error {
				fmt.Fprintf(page, "\n== %s\n\n%s\n\n", query.title, query.sql)
				return d.show(ctx, page, query.sql)
			})
			if err != nil {
				return fmt.Errorf("%s: %w", query.title, err)
			}
		}
		return nil
	})
}

// print shows a section only once all of it has succeeded.
func (d *demo) print(ctx context.Context, section func(context.Context, io.Writer) error) error {
	var page bytes.Buffer
	err := section(ctx, &page)
	if err == nil {
		_, err = page.WriteTo(d.cmd.OutOrStdout())
	}
	return err
}

func (d *demo) withEngine(ctx context.Context, device ducksplit.Device, use func(*ducksplit.Engine) error) error {
	opts := d.opts
	opts.Device = device
	return cli.WithEngine(ctx, opts, func(engine *ducksplit.Engine) error {
		for name, path := range d.paths {
			if err := engine.Register(ctx, name, path); err != nil {
				return err
			}
		}
		return use(engine)
	})
}

// introduce chooses the device, and says which it is.
func (d *demo) introduce(ctx context.Context, page io.Writer) error {
	diagnosis := ducksplit.Diagnose(ctx, d.opts)
	if d.device = d.opts.Device; d.device == ducksplit.Auto {
		d.device = diagnosis.Device
	}
	fmt.Fprintf(page, "The device is %s.\n", display.DescribeDevice(d.device))
	// The GPU that is used is named, and otherwise what stands in the way of each better device.
	say := func(findings []ducksplit.Finding, match func(ducksplit.Finding) bool) {
		if i := slices.IndexFunc(findings, match); i >= 0 {
			fmt.Fprintf(page, "  %s: %s\n", findings[i].Name, display.OneLine(findings[i].Detail))
		}
	}
	if d.device == ducksplit.CUDA {
		say(diagnosis.CUDA, func(f ducksplit.Finding) bool { return f.Name == fmt.Sprint("GPU ", d.opts.GPU) })
	} else if d.opts.Device == ducksplit.Auto {
		say(diagnosis.CUDA, failed)
		say(diagnosis.CPU, failed)
		fmt.Fprintln(page, "  `dsrun doctor` says how to get what is missing.")
	}
	fmt.Fprintf(page, "Each time is the median of %d runs, after a warm-up that reads the files and compiles any kernels.\n", demoRuns)
	if d.device != ducksplit.None {
		fmt.Fprintf(page, `  race      %s (%s) takes rows from the front and DuckDB (%s) from the back, until they meet
  auto      a new engine chooses its own arms, with no column on a device
  resident  the columns are on the device from an earlier query, as are a join's build sides
`, d.device, deviceCell, hostCell)
	}
	return ctx.Err()
}

// trial is one run of a query.
type trial struct {
	report ducksplit.Report
	answer [][]sql.NullString
}

func try(ctx context.Context, engine *ducksplit.Engine, query string, opts ducksplit.QueryOptions) (trial, error) {
	result, err := engine.Query(ctx, query, opts)
	if err != nil {
		return trial{}, err
	}
	defer result.Release()
	answer, err := result.Text(ctx, 0, result.NumRows())
	return trial{result.Report(), answer}, err
}

// mode is a way to run a query. A mode with no label is a warm-up, which is checked but not timed.
type mode struct {
	label string
	run   func() (trial, error)
}

func (d *demo) modes(ctx context.Context, query string) []mode {
	warm := func(opts ducksplit.QueryOptions) func() (trial, error) {
		return func() (trial, error) { return try(ctx, d.engine, query, opts) }
	}
	cold := func() (t trial, err error) {
		err = d.withEngine(ctx, ducksplit.Auto, func(engine *ducksplit.Engine) (err error) {
			t, err = try(ctx, engine, query, ducksplit.QueryOptions{Transient: true})
			return err
		})
		return t, err
	}
	modes := []mode{{"DuckDB alone", warm(ducksplit.QueryOptions{Device: ducksplit.None})}}
	if d.device == ducksplit.None {
		return modes
	}
	return append(modes,
		mode{"", warm(ducksplit.QueryOptions{Device: d.device, Share: ducksplit.Share(1), Transient: true})},
		mode{"race", warm(ducksplit.QueryOptions{Device: d.device, Transient: true})},
		mode{"", cold},
		mode{"auto", cold},
		mode{"", warm(ducksplit.QueryOptions{Device: d.device, Share: ducksplit.Share(1)})},
		mode{"resident", warm(ducksplit.QueryOptions{Device: d.device})},
	)
}

// show prints DuckDB's answer to a query, and a line for each mode that gives the same.
func (d *demo) show(ctx context.Context, page io.Writer, query string) error {
	result, err := d.engine.Query(ctx, query, ducksplit.QueryOptions{Device: ducksplit.None})
	if err != nil {
		return err
	}
	defer result.Release()
	want, err := result.Text(ctx, 0, result.NumRows())
	if err = cmp.Or(err, display.PrintTable(ctx, page, result, cli.TerminalRows, 0)); err != nil {
		return err
	}
	var lines [][]string
	var alone float64
	for _, m := range d.modes(ctx, query) {
		report, err := m.median(want)
		if err != nil {
			return err
		}
		if m.label != "" {
			alone = cmp.Or(alone, report.Seconds)
			device, host := bar(report)
			lines = append(lines, []string{m.label, device + host, elapsed(report), fmt.Sprintf("%.2fx", alone/report.Seconds), shares(report)})
		}
	}
	fmt.Fprint(page, "\n", display.Aligned(lines, 2, 3))
	if len(lines) == 1 {
		return nil
	}
	fmt.Fprintln(page, "Every run gave DuckDB's answer.")
	return d.engine.Unpin(ctx, "lineitem")
}

// median returns the report of the mode's middle run, provided that every run gives the answer.
func (m mode) median(want [][]sql.NullString) (ducksplit.Report, error) {
	reports := make([]ducksplit.Report, demoRuns)
	if m.label == "" {
		reports = reports[:1]
	}
	for i := range reports {
		t, err := m.run()
		if err == nil && !slices.EqualFunc(t.answer, want, slices.Equal) {
			err = fmt.Errorf("%w: %s gave %v, and DuckDB %v", ducksplit.ErrMismatch, shares(t.report), t.answer, want)
		}
		if err != nil {
			return ducksplit.Report{}, err
		}
		reports[i] = t.report
	}
	slices.SortFunc(reports, func(a, b ducksplit.Report) int { return cmp.Compare(a.Seconds, b.Seconds) })
	return reports[len(reports)/2], nil
}

func failed(f ducksplit.Finding) bool { return !f.OK }
