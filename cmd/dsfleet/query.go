package main

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/fleet"
	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/cli/display"
)

func queryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "query [SQL] --store PATH",
		Short: "Run a query on the workers",
		Long: `Cut the last statement of the SQL into shards, have the workers compute them, and print the result.
Statements before it, such as SET and CREATE VIEW, run here first.`,
		Example: `  dsfleet query --store s3://scratch/ducksplit --shards 400 \
    "SELECT city, avg(fare) FROM 's3://warehouse/trips/' GROUP BY city"`,
	}
	var opts fleet.QueryOptions
	flags := cmd.Flags()
	m, planning, to := addMeetingFlags(flags), cli.AddPlanFlags(flags), cli.AddOutputFlags(flags)
	flags.Var(cli.Value(&opts.MergeBytes, "SIZE", cli.ParseSize), "merge-size", "partition partials so that a merge reads about this much (default 256MiB)")
	flags.Var(cli.Value(&opts.LostAfter, "DURATION", func(text string) (time.Duration, error) {
		d, err := cli.ParseDuration(text)
		if err == nil && d < time.Second {
			err = errors.New("use a second or more")
		}
		return d, err
	}), "lost-after", "give a silent worker's task to another after this long (default 30s)")
	progress := flags.Bool("progress", display.IsTerminal(os.Stderr), "count the shards on standard error")
	cmd.Args = func(_ *cobra.Command, args []string) error { return cmp.Or(planning.CheckScript(args), m.check()) }
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		return to.With(ctx, func(out *cli.Output) error {
			return planning.WithPlan(ctx, args, func(engine *ducksplit.Engine, plan *ducksplit.Plan) error {
				c, err := m.dial(ctx, slog.New(slog.DiscardHandler))
				if err != nil {
					return err
				}
				defer c.Close()
				meter := meter{cmd: cmd, queue: m.taskQueue, counts: *progress, inPlace: display.CanRedraw(os.Stderr)}
				opts.Store, opts.TaskQueue, opts.Progress = m.store, m.taskQueue, meter.show
				result, err := fleet.Query(ctx, c, engine, plan, opts)
				if meter.clear(); err != nil {
					return err
				}
				return out.Only(ctx, result)
			})
		})
	}
	return cmd
}

// meter tells of a run's progress.
type meter struct {
	cmd   *cobra.Command
	queue string
	// counts says that the shards are to be counted, and inPlace that one line does for all counts.
	counts, inPlace bool
	last            fleet.Progress
}

func (m *meter) show(p fleet.Progress) {
	switch {
	case p == m.last:
	case p.Unreachable:
		m.clear()
		m.cmd.PrintErrln("note: waiting for Temporal, which does not answer")
	case p.Workers == 0:
		m.clear()
		m.cmd.PrintErrf("note: waiting for a worker on the task queue %s\n", display.Escape(m.queue))
	case m.counts:
		m.clear()
		m.cmd.PrintErrf("%s: %d of %s, on %s", p.Run, p.Done, display.Count(p.Shards, "shard"), display.Count(p.Workers, "worker"))
		if !m.inPlace {
			m.cmd.PrintErrln()
		}
	}
	m.last = p
}

func (m *meter) clear() {
	if m.counts && m.inPlace && m.last.Workers > 0 && !m.last.Unreachable {
		m.cmd.PrintErr(display.EraseLine)
	}
}
