package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit/internal/cli"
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
	consumer, view   string
	advance, refresh bool
	since            *cli.Moment
	out              *cli.Output
}

func deltaCommand() *cobra.Command {
	r := &deltaReader{view: "zset", lakeCommand: newLakeCommand("delta LAKE TABLE", "Print the net change to a table since a consumer's last read, or a snapshot",
		`  dsrun delta shop products --consumer search --advance --view upserts -o changed.parquet --report delta.json
  dsrun delta shop products --since 5`)}
	flags := r.Flags()
	flags.Var(cli.Value(&r.consumer, "NAME", cli.ParseWord), "consumer", "read from this consumer's position")
	flags.BoolVar(&r.advance, "advance", false, "move the consumer's position, once the output is written")
	flags.BoolVar(&r.refresh, "refresh", false, "forget the consumer's position first, so that the delta is the whole table")
	flags.Var(cli.Value(&r.since, "SNAPSHOT|TIME", cli.ParseMoment), "since", "read from this snapshot")
	flags.Var(cli.Choice(&r.view, "zset", "upserts", "deletes"), "view", "the rows with their _weight, the new and updated rows, or the deleted keys")
	to := cli.AddOutputFlags(flags)
	to.AddReportFlag(flags, "write as JSON whether the delta is full, and its two snapshots")
	r.PreRunE = func(*cobra.Command, []string) error {
		switch {
		case (r.consumer == "") == (r.since == nil):
			return errors.New("give either --consumer or --since")
		case r.consumer == "" && (r.advance || r.refresh):
			return errors.New("--advance and --refresh are for a --consumer")
		case strings.HasPrefix(r.consumer, stepPrefix):
			return errors.New("names that start with " + stepPrefix + " are those of writes: choose another --consumer")
		}
		return nil
	}
	return r.runs(func(ctx context.Context, args []string) error {
		return to.With(ctx, func(out *cli.Output) error {
			r.out, out.Whole = out, r.advance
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
	return r.print(ctx, delta)
}

// consume moves the consumer last, so that after any failure it is given the same changes again.
func (r *deltaReader) consume(ctx context.Context, lake *trickle.Lake, table string) error {
	if r.refresh {
		if err := lake.Refresh(ctx, r.consumer, table); err != nil {
			return err
		}
	}
	run, err := lake.Begin(ctx, trickle.RunOptions{Step: r.consumer})
	if err != nil {
		return err
	}
	defer run.Rollback()
	delta, err := run.Delta(ctx, table)
	if err == nil {
		err = r.print(ctx, delta)
	}
	if err != nil || !r.advance {
		return err
	}
	if _, err := run.Commit(ctx); err != nil {
		return fmt.Errorf("the delta is written, but %s has not advanced, and may be given it again: %w", r.consumer, err)
	}
	return nil
}

func (r *deltaReader) print(ctx context.Context, delta *trickle.Delta) error {
	read := map[string]func(context.Context) (*trickle.Rows, error){"zset": delta.ZSet, "upserts": delta.Upserts, "deletes": delta.Deletes}
	rows, err := read[r.view](ctx)
	if err != nil {
		return err
	}
	defer rows.Release()
	if delta.IsFull {
		r.PrintErrln("note: the delta is full: it is the whole table, and takes the place of all that was read before")
	}
	if r.out.Reports() != nil {
		err = cli.WriteJSON(r.out.Reports(), deltaReport{delta.IsFull, delta.From, delta.To}, "")
	}
	if err = cmp.Or(err, r.out.Add(ctx, lakeRows{rows})); err != nil {
		return err
	}
	return r.out.Commit(ctx)
}
