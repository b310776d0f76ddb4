package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/cli/display"
	"github.com/ducksplit/ducksplit/trickle"
)

// deltaReport is what --report gets.
type deltaReport struct {
	IsFull bool  `json:"is_full"`
	From   int64 `json:"from"`
	To     int64 `json:"to"`
}

// deltaReader is the delta command.
type deltaReader struct {
	*lakeCommand
	consumer, view string
	refresh        bool
	opts           trickle.ConsumeOptions
	since          *cli.Moment
	out            *cli.Output
}

func deltaCommand() *cobra.Command {
	r := &deltaReader{view: "zset", lakeCommand: newLakeCommand("delta LAKE TABLE", "Print the net change to a table since a consumer's last read, or a snapshot",
		`  dsrun delta shop products --consumer search --advance -o changes.parquet --report delta.json
  dsrun delta shop products --consumer cache --view deletes -o gone.csv
  dsrun delta shop products --consumer cache --view upserts -o changed.csv --advance
  dsrun delta shop products --since 5`)}
	flags := r.Flags()
	flags.Var(cli.Value(&r.consumer, "NAME", cli.ParseWord), "consumer", "read from this consumer's position")
	flags.BoolVar(&r.opts.Advance, "advance", false, "move the consumer's position, once it has been given all of the delta")
	flags.BoolVar(&r.opts.SkipRest, "skip-rest", false, "advance also past the changes that this --view leaves out")
	flags.BoolVar(&r.refresh, "refresh", false, "forget the consumer's position first, so that the delta is the whole table")
	flags.Var(cli.Value(&r.since, "SNAPSHOT|TIME", cli.ParseMoment), "since", "read from this snapshot")
	flags.Var(cli.Choice(&r.view, "zset", "upserts", "deletes"), "view", "the rows with their _weight, the new and updated rows, or the deleted keys")
	to := cli.AddOutputFlags(flags)
	to.AddReportFlag(flags, "write as JSON whether the delta is full, and its two snapshots")
	r.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case (r.consumer == "") == (r.since == nil):
			return errors.New("give either --consumer or --since")
		case r.consumer == "" && (r.opts.Advance || r.refresh):
			return errors.New("--advance and --refresh are for a --consumer")
		case r.opts.SkipRest && (!r.opts.Advance || r.view == "zset"):
			return errors.New("--skip-rest is for --advance with --view upserts or deletes")
		case strings.HasPrefix(r.consumer, stepPrefix):
			return errors.New("names that start with " + stepPrefix + " are those of writes: choose another --consumer")
		}
		return nil
	}
	return r.runs(func(ctx context.Context, args []string) error {
		return to.With(ctx, func(out *cli.Output) error {
			r.out, out.Whole, r.opts.Discards = out, r.opts.Advance, discards(flags.Lookup("output").Value.String())
			r.opts.Relation = map[string]trickle.Relation{"zset": trickle.ZSet, "upserts": trickle.Upserts, "deletes": trickle.Deletes}[r.view]
			return r.withLake(ctx, args[0], false, func(lake *trickle.Lake) error {
				if r.since != nil {
					return r.readSince(ctx, lake, args[1])
				}
				return r.consume(ctx, lake, args[1])
			})
		})
	})
}

func (r *deltaReader) readSince(ctx context.Context, lake *trickle.Lake, table string) error {
	if !r.since.Time.IsZero() {
		then, err := viewAt(ctx, lake, r.since)
		if err != nil {
			return err
		}
		r.since.Snapshot = then.Snapshot().ID
	}
	now, err := lake.At(ctx, trickle.Latest)
	if err != nil {
		return err
	}
	delta, err := now.Delta(ctx, table, r.since.Snapshot)
	if err != nil {
		return err
	}
	rows, err := delta.Read(ctx, r.opts.Relation)
	if err != nil {
		return err
	}
	defer rows.Release()
	return r.print(ctx, delta, rows)
}

// discards reports whether the output at a path, or standard output, is the null device.
func discards(path string) bool {
	out, err1 := os.Stat(path)
	if path == "" || path == "-" {
		out, err1 = os.Stdout.Stat()
	}
	null, err2 := os.Stat(os.DevNull)
	return err1 == nil && err2 == nil && os.SameFile(out, null)
}

func (r *deltaReader) consume(ctx context.Context, lake *trickle.Lake, table string) error {
	if r.refresh {
		if err := lake.Refresh(ctx, r.consumer, table); err != nil {
			return err
		}
	}
	var to int64
	done, err := lake.Consume(ctx, r.consumer, table, r.opts, func(delta *trickle.Delta, rows *trickle.Rows) error {
		to = delta.To
		return r.print(ctx, delta, rows)
	})
	other := map[string]string{"upserts": "deletes", "deletes": "upserts"}[r.view]
	switch {
	case errors.Is(err, trickle.ErrUnread):
		return fmt.Errorf("%w; read them with --view %s, or pass them with --skip-rest", err, other)
	case err != nil:
		return err
	case done.Waiting > 0:
		r.PrintErrf("note: %s advances once it has also read --view %s, which has %s\n", display.Escape(r.consumer), other, display.Count(int(done.Waiting), "row"))
	}
	if done.Behind {
		r.PrintErrf("note: the delta ends at snapshot %d, as the consumer's last read did; the next delta has the later changes\n", to)
	}
	return nil
}

func (r *deltaReader) print(ctx context.Context, delta *trickle.Delta, rows *trickle.Rows) (err error) {
	// Only the report can tell a script that the rows which are gone are not among the deletes.
	if delta.IsFull && !delta.IsFirst && r.out.Reports == nil && !r.opts.SkipRest && (r.view == "deletes" || r.view == "upserts" && r.opts.Advance) {
		remedy := "with --refresh"
		if r.since != nil {
			remedy = "with --view upserts"
		}
		return fmt.Errorf("the delta is full, and so does not list what was deleted since snapshot %d: "+
			"discard what was read and start again %s, or give --report and heed its is_full", delta.From, remedy)
	}
	if delta.IsFull {
		r.PrintErrln("note: the delta is full: it is the whole table, and takes the place of all that was read before")
	}
	if r.out.Reports != nil {
		err = display.WriteJSON(r.out.Reports, deltaReport{delta.IsFull, delta.From, delta.To}, "")
	}
	if err = cmp.Or(err, r.out.Add(ctx, lakeRows{rows})); err != nil {
		return err
	}
	return r.out.Commit(ctx)
}
