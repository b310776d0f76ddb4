package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit/internal/bench"
	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/cli/display"
	"github.com/ducksplit/ducksplit/internal/cli/outfile"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Check every kernel against DuckDB, at awkward sizes",
		Example: "  dsbench check --device cuda\n  dsbench check --only top-k --sizes 33,1025",
		Args:    cobra.NoArgs,
	}
	var opts bench.CheckOptions
	var jsonPath string
	flags := cmd.Flags()
	engine := cli.EngineFlags(flags)
	flags.Lookup("device-memory").Usage = "the cap under which the largest sizes are checked again (default 32MiB)"
	flags.Int64Var(&opts.MaxRows, "max-rows", bench.DefaultCheckRows, "the largest table has `N` rows")
	flags.Int64SliceVar(&opts.Sizes, "sizes", nil, "the tables' rows, as a `LIST`, in place of the usual ones")
	flags.Var(cli.Value(&opts.Only, "REGEX", regexp.Compile), "only", "only the cases whose names match")
	flags.StringVar(&jsonPath, "json", "", "write every outcome as JSON to `FILE`, or with - in place of the summary")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if opts.Engine = *engine; opts.MaxRows == 0 {
			return cli.Usage(errors.New("--max-rows must be positive"))
		}
		if err := opts.Validate(); err != nil {
			return cli.Usage(err)
		}
		json, err := outfile.Create(jsonPath) // before the work, so that a bad path costs no run
		if err != nil {
			return err
		}
		defer json.Close()
		out := cmd.OutOrStdout()
		if jsonPath == "-" {
			out = io.Discard
		}
		lines := &checkLines{out: out, progress: display.StartProgress(), failed: map[string]bool{}}
		opts.Progress = lines.add
		report, err := bench.Check(cmd.Context(), opts)
		lines.endTable()
		if lines.progress.Stop(); err != nil {
			return err
		}
		total := len(report.Outcomes)
		fmt.Fprintf(out, "%d of %d answers are right on %s\n", total-report.Failed, total, report.Machine)
		if report.Failed > 0 {
			err = fmt.Errorf("%d of %d checks failed", report.Failed, total)
		}
		return cmp.Or(json.Fill(asJSON(report)), err)
	}
	return cmd
}

// checkLines prints a line for each case's first failure, and one for each table as soon as it is
// done, so a run that is stopped still shows how far it got.
type checkLines struct {
	out      io.Writer
	progress *display.Progress
	failed   map[string]bool // by case
	// These are of the table in progress.
	table        string
	right, tried int
}

func (l *checkLines) add(done, total int, o bench.Outcome) {
	table := "rows: " + humanize.Comma(o.Rows)
	if o.Memory > 0 {
		table += ", within " + humanize.IBytes(uint64(o.Memory))
	}
	if table != l.table {
		l.endTable()
		l.table = table
	}
	if l.tried++; o.Error == "" {
		l.right++
	} else if !l.failed[o.Case] {
		l.failed[o.Case] = true
		l.print(fmt.Sprintf("FAIL  %s; %s; %s: %s", table, o.Case, o.Mode, display.OneLine(o.Error)))
	}
	l.progress.Show(table+"; "+o.Case, int64(done), int64(total))
}

func (l *checkLines) print(line string) {
	l.progress.Stop()
	fmt.Fprintln(l.out, line)
	l.progress = display.StartProgress()
}

func (l *checkLines) endTable() {
	verdict := "ok  "
	if l.right < l.tried {
		verdict = "FAIL"
	}
	if l.tried > 0 {
		l.print(fmt.Sprintf("%s  %s; %d of %d right", verdict, l.table, l.right, l.tried))
	}
	l.right, l.tried = 0, 0
}
