package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit/internal/bind"
	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/cli/display"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/trickle"
)

// stepPrefix starts the names of the steps that write tables. Each table has its own, so that a
// freshness is compared with that of the table's last write.
const stepPrefix = "dsrun:"

func stepOf(table string) string { return stepPrefix + sqltext.Fold(lake.Unqualified(table)) }

// writer is a command that makes one change to a table, as one run.
type writer struct {
	*lakeCommand
	run    trickle.RunOptions
	opts   trickle.WriteOptions
	retry  bool
	asJSON bool
	// did says what a change that counts no rows has done.
	did string
}

// written is what a write prints.
type written struct {
	Changed  bool  `json:"changed"`
	Snapshot int64 `json:"snapshot"`
	Inserted int64 `json:"inserted"`
	Updated  int64 `json:"updated"`
	Deleted  int64 `json:"deleted"`
	DryRun   bool  `json:"dry_run,omitempty"`
}

func (w *writer) addRunFlags() {
	flags := w.Flags()
	flags.Var(cli.Value(&w.run.Freshness, "TIME", cli.ParseTime), "freshness", "the time that the data is as of (default now)")
	flags.BoolVar(&w.retry, "retry", false, "take the place of the table's last write, if that has the same --freshness")
	w.addCommitFlags()
}

// addCommitFlags is for every command that makes a snapshot.
func (w *writer) addCommitFlags() {
	flags := w.Flags()
	flags.BoolVar(&w.run.DryRun, "dry-run", false, "print what would change, and change nothing")
	flags.StringVar(&w.run.Author, "author", "", "the `NAME` that the snapshot records")
	flags.StringVar(&w.run.Message, "message", "", "the `TEXT` that the snapshot records")
	flags.BoolVar(&w.asJSON, "json", false, "print what was done as JSON")
}

func (w *writer) addLimitFlag() {
	w.Flags().Var(cli.Value(&w.opts.MaxDeletes, "N|P%", parseDeleteLimit), "max-deletes", "refuse to remove more rows than this, or than this part of the table")
}

func (w *writer) addRowFlags() {
	flags := w.Flags()
	w.addLimitFlag()
	flags.Var(cli.Value(&w.opts.PartitionBy, "KEYS", func(text string) ([]string, error) {
		keys, err := parsePartitionKeys(text)
		return append(w.opts.PartitionBy, keys...), err
	}), "partition-by", "keep apart the rows that differ in these, such as 'region,month(day),bucket(8,id)'; the table remembers them")
	flags.BoolVar(&w.opts.NoPartition, "no-partition", false, "end the table's partitioning")
	flags.Var(cli.Value(&w.opts.RetainRuns, "N", parsePositive), "retain-runs", "keep the changes of only the last N runs; an append table loses older rows")
	flags.Var(cli.Value(&w.opts.RetainFor, "DURATION", parseAge), "retain-for", "keep the changes of only this long, such as 30d; an append table loses older rows")
	flags.Var(cli.Value(&w.opts.RowGroupRows, "N", parsePositive), "row-group-rows", "the rows in each row group of new files, which the table remembers")
	if w.addDeviceFlags(); w.Name() == "append" {
		return
	}
	w.addListFlag(&w.opts.ClusterBy, "cluster-by", "order the rows by these, which the table remembers: a plain table's now, a merge table's at its next compaction")
	flags.BoolVar(&w.opts.NoCluster, "no-cluster", false, "end the table's clustering")
	flags.BoolVar(&w.opts.NoInterleave, "no-interleave", false, "sort by those columns, in place of interleaving them")
	flags.Var(cli.Value(&w.opts.ClusterBits, "N", parsePositive), "cluster-bits", "the precision of interleaving, up to 64 (default by the number of row groups)")
	w.PreRunE = func(*cobra.Command, []string) error {
		switch o := w.opts; {
		case o.NoCluster && o.ClusterBy != nil:
			return errors.New("give either --cluster-by or --no-cluster")
		case o.NoSoftDelete && o.SoftDelete != "":
			return errors.New("give either --soft-delete or --no-soft-delete")
		case o.NoInterleave && o.ClusterBy == nil:
			return errors.New("--no-interleave needs --cluster-by")
		case o.ClusterBits > 0 && (o.NoInterleave || len(o.ClusterBy) < 2):
			return errors.New("--cluster-bits is for interleaving: give --cluster-by two columns or more, without --no-interleave")
		}
		return nil
	}
}

func (w *writer) addKeyFlag(usage string) { w.addListFlag(&w.opts.Key, "pk", usage) }

func (w *writer) addEmptyFlag() {
	w.Flags().BoolVar(&w.opts.AllowEmpty, "allow-empty", false, "take a file without rows, and so empty the table")
}

func (w *writer) addMissingFlag(usage string) {
	w.Flags().BoolVar(&w.opts.AllowMissingColumns, "allow-missing-columns", false, usage)
}

const renamedUsage = "take an input that both lacks a column and has a new one"

// parseAge reads the age beyond which data is let go.
func parseAge(text string) (time.Duration, error) {
	if err := checkAge(text); err != nil {
		return 0, err
	}
	return cli.ParseDuration(text)
}

var loneM = regexp.MustCompile(`^\s*[\d.]+\s*[mM]\s*$`)

// checkAge refuses an age such as 6m, which would keep minutes of what may be meant to last for months.
func checkAge(text string) error {
	if loneM.MatchString(text) {
		return errors.New("m may mean minutes or months: write min for minutes, or give the age in days, such as 180d")
	}
	return nil
}

// commit runs a change to the table that args name after the lake, and prints what it did.
func (w *writer) commit(ctx context.Context, args []string, create bool, change func(*trickle.Run) (trickle.Result, error)) error {
	if w.retry && w.run.Freshness.IsZero() {
		return cli.Usage(errors.New("--retry needs the --freshness of the write whose place it takes"))
	}
	if w.opts.NoPartition && w.opts.PartitionBy != nil {
		return cli.Usage(errors.New("give either --partition-by or --no-partition"))
	}
	w.run.ReplayOnly, w.dry = !w.retry, w.run.DryRun
	var result trickle.Result
	var outcome trickle.Outcome
	err := w.withLake(ctx, args[0], create, func(lake *trickle.Lake) (err error) {
		outcome, err = lake.Run(ctx, w.run, func(run *trickle.Run) (err error) {
			result, err = change(run)
			return err
		})
		return err
	})
	if err != nil {
		return reword(err)
	}
	if outcome.Upkeep != nil {
		w.warn(fmt.Sprint("the write is committed, but the compaction after it failed: ", outcome.Upkeep))
	}
	if w.asJSON {
		return display.WriteJSON(w.OutOrStdout(), written{outcome.Changed, outcome.Snapshot, result.Inserted, result.Updated, result.Deleted, w.dry}, "")
	}
	line := fmt.Sprintf("unchanged at snapshot %d", outcome.Snapshot)
	if outcome.Changed {
		did := cmp.Or(w.did, "altered")
		if result.Inserted+result.Updated+result.Deleted > 0 && w.Name() != "drop" {
			did = fmt.Sprintf("%s inserted, %s updated, %s deleted", humanize.Comma(result.Inserted), humanize.Comma(result.Updated), humanize.Comma(result.Deleted))
		} else if w.did == "" && w.opts.PartitionBy == nil && !w.opts.NoPartition {
			did = "new columns"
		}
		if line = fmt.Sprintf("%s in snapshot %d", did, outcome.Snapshot); w.dry {
			line = did
		}
	}
	if w.dry {
		line += " (dry run: nothing was written)"
	}
	_, err = fmt.Fprintf(w.OutOrStdout(), "%s: %s\n", display.Escape(args[1]), display.Escape(line))
	return err
}

const inputHelp = `LAKE is a folder, which the first write makes. INPUT is a file, a glob or a folder of Parquet,
Arrow, CSV, TSV or JSON; - for standard input; or a SELECT, which sees the lake's tables by name.`

// inputWrite is one of a run's writes that take rows.
type inputWrite func(*trickle.Run, context.Context, string, trickle.Input, trickle.WriteOptions) (trickle.Result, error)

// writes finishes a command that gives its INPUT to write.
func (w *writer) writes(write inputWrite, create bool) *cobra.Command {
	w.Long = w.Short + ".\n\n" + inputHelp
	w.addRunFlags()
	w.addRowFlags()
	cli.TextFlags(w.Flags(), &w.text)
	if create {
		w.version = "1.0"
		w.Flags().Var(cli.Choice(&w.version, "1.0", "1.1"), "ducklake-version", "the format of a lake that this write makes; DuckDB 1.5 attaches only 1.0")
	}
	return w.runs(func(ctx context.Context, args []string) error {
		in, err := w.input(ctx, args[2])
		if err != nil {
			return err
		}
		w.run.Step = stepOf(args[1])
		return w.commit(ctx, args, create, func(run *trickle.Run) (trickle.Result, error) {
			return write(run, ctx, args[1], in, w.opts)
		})
	})
}

var startOfQuery = regexp.MustCompile(`(?is)^(\s|\(|--[^\n]*\n|/\*.*?\*/)*(select|from|with|values|table|pivot|unpivot|describe|summarize)[\s(*'"]`)

// input returns the rows of an INPUT. A pipe is read before the lake is opened, since whatever fills
// it may need the lake, and the write may have to be made in a second one.
func (w *writer) input(ctx context.Context, input string) (trickle.Input, error) {
	switch info, absent := os.Stat(input); {
	case input == "-" && display.IsTerminal(os.Stdin):
		return trickle.Input{}, cli.Usage(errors.New("standard input is a terminal: pipe the rows in, or give their path"))
	case input == "-":
		return trickle.Stream("standard input", os.Stdin)
	case absent != nil && startOfQuery.MatchString(input):
		query, err := bind.Resolve(ctx, w.db, input)
		return trickle.SQL(query), err
	case absent == nil && !info.IsDir() && !info.Mode().IsRegular():
		pipe, err := os.Open(input)
		if err != nil {
			return trickle.Input{}, err
		}
		defer pipe.Close()
		return trickle.Stream(input, pipe)
	}
	return trickle.File(input), nil
}

func writeCommand() *cobra.Command {
	w := &writer{lakeCommand: newLakeCommand("write LAKE TABLE INPUT", "Replace a plain table's rows and columns",
		`  dsrun write shop regions regions.csv
  dsrun write shop totals "SELECT region, sum(amount) AS amount FROM orders GROUP BY region"`)}
	w.addEmptyFlag()
	return w.writes((*trickle.Run).Replace, true)
}

func appendCommand() *cobra.Command {
	w := &writer{lakeCommand: newLakeCommand("append LAKE TABLE INPUT", "Add rows to an append table",
		`  dsrun append shop orders 'orders/2025-03-27/*.parquet' --pk order_id --freshness 2025-03-27 --retain-for 90d`)}
	w.addKeyFlag("a key, which the table remembers; a row that repeats one is refused")
	w.Flags().BoolVar(&w.opts.SkipKeyCheck, "no-conflict-check", false, "trust that the keys are new")
	w.addMissingFlag(renamedUsage)
	return w.writes((*trickle.Run).Append, true)
}

func mergeCommand() *cobra.Command {
	w := &writer{lakeCommand: newLakeCommand("merge LAKE TABLE INPUT", "Make a merge table hold a whole state, and store only what differs",
		`  dsrun merge shop products products.csv --pk product_id --soft-delete discontinued`)}
	w.addKeyFlag(keyUsage)
	w.Flags().Var(cli.Value(&w.opts.SoftDelete, "COLUMN", cli.ParseWord), "soft-delete", "keep a row that has vanished, with this column true; the table remembers it")
	w.Flags().BoolVar(&w.opts.NoSoftDelete, "no-soft-delete", false, "end soft deletes, and delete the marked rows")
	w.addEmptyFlag()
	w.addMissingFlag("take an input that lacks columns, and set them to NULL in every row")
	return w.writes((*trickle.Run).Merge, true)
}

const keyUsage = "the columns that identify a row (default the table's key)"

func upsertCommand() *cobra.Command {
	w := &writer{lakeCommand: newLakeCommand("upsert LAKE TABLE INPUT", "Insert rows, or update those that have their keys",
		`  dsrun upsert shop products "SELECT 7 AS product_id, 9.50 AS price"`)}
	w.addKeyFlag(keyUsage)
	w.addMissingFlag(renamedUsage)
	return w.writes((*trickle.Run).Upsert, true)
}

func deleteCommand() *cobra.Command {
	w := &writer{lakeCommand: newLakeCommand("delete LAKE TABLE INPUT", "Delete the rows that have the input's keys",
		`  dsrun delete shop products "SELECT product_id FROM products WHERE price IS NULL"`)}
	w.addKeyFlag(keyUsage)
	return w.writes((*trickle.Run).Delete, false)
}

func updateCommand() *cobra.Command {
	w := &writer{lakeCommand: newLakeCommand("update LAKE TABLE", "Set columns to SQL expressions",
		`  dsrun update shop products --set 'price=price * 1.1' --where "category = 'tools'"`)}
	columns, where := w.addColumnFlag("set", "'COL=EXPR'", "=", "a column and its new value"), ""
	_ = w.MarkFlagRequired("set") // it is there
	w.Flags().Var(cli.Value(&where, "EXPR", cli.ParseWord), "where", "the rows to update (default all)")
	w.addRunFlags()
	w.addRowFlags()
	return w.runs(func(ctx context.Context, args []string) error {
		set := map[string]string{}
		for _, c := range *columns {
			set[c.name] = c.sql
		}
		w.run.Step = stepOf(args[1])
		return w.commit(ctx, args, false, func(run *trickle.Run) (trickle.Result, error) {
			return run.Update(ctx, args[1], set, where, w.opts)
		})
	})
}
