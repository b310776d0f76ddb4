package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit/compact"
	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/cli/display"
	"github.com/ducksplit/ducksplit/trickle"
)

// maintained is what maintenance prints with --json.
type maintained struct {
	Tables           []maintainedTable `json:"tables"`
	ExpiredSnapshots int               `json:"expired_snapshots"`
	ReleasedFiles    int               `json:"released_files"`
	DeletedFiles     int               `json:"deleted_files"`
	DeletedOrphans   int               `json:"deleted_orphans"`
	DryRun           bool              `json:"dry_run,omitempty"`
}

type maintainedTable struct {
	Table          string `json:"table"`
	FlushedRows    int64  `json:"flushed_rows"`
	FlushedDeletes int64  `json:"flushed_deletes"`
	ReplacedFiles  int    `json:"replaced_files"`
	WrittenFiles   int    `json:"written_files"`
	WrittenRows    int64  `json:"written_rows"`
	WrittenBytes   int64  `json:"written_bytes"`
}

// maintains finishes a command that does some maintenance, to the table that it names or to all.
func (c *lakeCommand) maintains(work func(ctx context.Context, lake *trickle.Lake, table string) (compact.Report, error)) *cobra.Command {
	asJSON := c.Flags().Bool("json", false, "print what was done as JSON")
	return c.runs(func(ctx context.Context, args []string) error {
		var r compact.Report
		failure := c.withLake(ctx, args[0], false, func(lake *trickle.Lake) (err error) {
			r, err = work(ctx, lake, strings.Join(args[1:], ""))
			return err
		})
		done := maintained{[]maintainedTable{}, r.ExpiredSnapshots, r.ReleasedFiles, r.DeletedFiles, r.DeletedOrphans, c.dry}
		for _, t := range r.Tables {
			if t.Skipped != nil {
				c.warn(fmt.Sprintf("table %s was skipped: %v", t.Table, t.Skipped))
			}
			done.Tables = append(done.Tables, maintainedTable{t.Table, t.FlushedRows, t.FlushedDeletes, t.ReplacedFiles, t.WrittenFiles, t.WrittenRows, t.WrittenBytes})
		}
		if failure != nil {
			c.PrintErr(done.text())
			return failure
		}
		if *asJSON {
			return display.WriteJSON(c.OutOrStdout(), done, "")
		}
		_, err := fmt.Fprint(c.OutOrStdout(), cmp.Or(done.text(), "nothing to do\n"))
		return err
	})
}

// text has a line for each thing that was done.
func (m maintained) text() string {
	var text strings.Builder
	line := func(happened bool, format string, args ...any) {
		if happened {
			text.WriteString(display.Escape(fmt.Sprintf(format, args...)) + "\n")
		}
	}
	flushed, rewrote, expired, released, deleted := "flushed", "rewrote", "expired", "released", "deleted"
	if m.DryRun {
		flushed, rewrote, expired, released, deleted = "would flush", "would rewrite", "would expire", "would release", "would delete"
	}
	for _, t := range m.Tables {
		size := ""
		if !m.DryRun {
			size = " in " + humanize.IBytes(uint64(t.WrittenBytes))
		}
		line(t.FlushedRows+t.FlushedDeletes > 0, "%s: %s %s and %s", t.Table, flushed, display.Count(t.FlushedRows, "row"), display.Count(t.FlushedDeletes, "delete"))
		line(t.ReplacedFiles > 0, "%s: %s %s as %d, with %s%s", t.Table, rewrote, display.Count(t.ReplacedFiles, "file"), t.WrittenFiles,
			display.Count(t.WrittenRows, "row"), size)
	}
	line(m.ExpiredSnapshots > 0, "%s %s, which %s %s", expired, display.Count(m.ExpiredSnapshots, "snapshot"), released, display.Count(m.ReleasedFiles, "file"))
	line(m.DeletedFiles > 0, "%s %s", deleted, display.Count(m.DeletedFiles, "released file"))
	line(m.DeletedOrphans > 0, "%s %s", deleted, display.Count(m.DeletedOrphans, "orphan"))
	return text.String()
}

func (c *lakeCommand) warn(message string) { c.PrintErrln("warning:", display.OneLine(message)) }

func flushCommand() *cobra.Command {
	c := newLakeCommand("flush LAKE [TABLE]", "Move inlined rows from the catalog to Parquet", "  dsrun flush shop orders")
	return c.maintains(func(ctx context.Context, lake *trickle.Lake, table string) (compact.Report, error) {
		return lake.Flush(ctx, table)
	})
}

func compactCommand() *cobra.Command {
	c := newLakeCommand("compact LAKE [TABLE]", "Rewrite a table as one file, clustered as the table remembers",
		`  dsrun merge shop customers customers.csv --pk id --cluster-by region,signup_day
  dsrun compact shop customers`)
	var opts trickle.CompactOptions
	c.Flags().Var(cli.Value(&opts.RowGroupRows, "N", parsePositive), "row-group-rows", "the rows in each row group (default what the table remembers)")
	c.addDeviceFlags()
	return c.maintains(func(ctx context.Context, lake *trickle.Lake, table string) (compact.Report, error) {
		return lake.Compact(ctx, table, opts)
	})
}

func checkpointCommand() *cobra.Command {
	c := newLakeCommand("checkpoint LAKE", "Flush, merge small files, and let go of old snapshots and files",
		`  dsrun set shop expire_older_than=30d
  dsrun set shop delete_older_than=1d
  dsrun checkpoint shop`)
	c.Long = `Flush every table, merge its small files, and rewrite those that have lost half their rows.

Snapshots expire only once expire_older_than is set, and files are deleted only once delete_older_than is.`
	c.Flags().BoolVar(&c.dry, "dry-run", false, "print what would be done, and do nothing")
	c.addDeviceFlags()
	return c.maintains(func(ctx context.Context, lake *trickle.Lake, _ string) (compact.Report, error) {
		if c.dry {
			return lake.PreviewCheckpoint(ctx)
		}
		return lake.Checkpoint(ctx)
	})
}

func checkCommand() *cobra.Command {
	c := newLakeCommand("check LAKE", "Verify a lake's catalog against its files", "  dsrun check shop")
	return c.runs(func(ctx context.Context, args []string) error {
		var found compact.Findings
		err := c.withLake(ctx, args[0], false, func(lake *trickle.Lake) (err error) {
			found, err = lake.Check(ctx)
			return err
		})
		if err != nil {
			return err
		}
		for _, skipped := range found.Skipped {
			c.warn(fmt.Sprintf("table %s was not checked: %v", skipped.Table, skipped.Err))
		}
		if len(found.Problems) > 0 {
			message := "the lake has " + display.Count(len(found.Problems), "problem") + ":"
			for _, problem := range found.Problems {
				message += "\n  " + display.OneLine(problem.String())
			}
			return errors.New(message)
		}
		line := fmt.Sprintf("ok: %s and %s", display.Count(found.Tables, "table"), display.Count(found.Files, "file"))
		if len(found.Orphans) > 0 {
			line += fmt.Sprintf("; %s, which a checkpoint deletes once delete_older_than is set", display.Count(len(found.Orphans), "orphan"))
		}
		_, err = fmt.Fprintln(c.OutOrStdout(), line)
		return err
	})
}
