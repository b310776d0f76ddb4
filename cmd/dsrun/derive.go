package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit/internal/cli/display"
	"github.com/ducksplit/ducksplit/trickle"
)

// refreshedTable is what derive and refresh print of each table with --json.
type refreshedTable struct {
	Table    string              `json:"table"`
	Mode     trickle.RefreshMode `json:"mode"`
	Reason   string              `json:"reason"`
	Inserted int64               `json:"inserted"`
	Updated  int64               `json:"updated"`
	Deleted  int64               `json:"deleted"`
}

// refreshes finishes a command that brings derived tables up to date.
func (c *lakeCommand) refreshes(describe func(trickle.Refreshed) string, work func(ctx context.Context, lake *trickle.Lake, args []string) ([]trickle.Refreshed, error)) *cobra.Command {
	asJSON := c.Flags().Bool("json", false, "print what was done as JSON")
	c.addDeviceFlags()
	return c.runs(func(ctx context.Context, args []string) error {
		var all []trickle.Refreshed
		failure := c.withLake(ctx, args[0], false, func(lake *trickle.Lake) (err error) {
			all, err = work(ctx, lake, args[1:])
			return err
		})
		tables := []refreshedTable{}
		var text strings.Builder
		for _, r := range all {
			if r.Upkeep != nil {
				c.warn(fmt.Sprintf("%s is up to date, but its compaction failed: %v", r.Table, r.Upkeep))
			}
			tables = append(tables, refreshedTable{r.Table, r.Mode, r.Reason, r.Inserted, r.Updated, r.Deleted})
			text.WriteString(display.Escape(r.Table+": "+describe(r)) + "\n")
		}
		if failure != nil {
			c.PrintErr(text.String())
			return failure
		}
		if *asJSON {
			return display.WriteJSON(c.OutOrStdout(), map[string][]refreshedTable{"tables": tables}, "")
		}
		_, err := fmt.Fprint(c.OutOrStdout(), cmp.Or(text.String(), "the lake has no derived tables\n"))
		return err
	})
}

func countsOf(r trickle.Result) string {
	return fmt.Sprintf("%s inserted, %s updated, %s deleted", humanize.Comma(r.Inserted), humanize.Comma(r.Updated), humanize.Comma(r.Deleted))
}

func deriveCommand() *cobra.Command {
	c := newLakeCommand("derive LAKE TABLE SQL", "Define a table as a query of others, and fill it",
		`  dsrun derive shop revenue "SELECT p.kind, sum(s.qty * p.price) AS total FROM sale s JOIN product p USING (pid) GROUP BY 1"`)
	c.Long = `Define a table as a SELECT of the lake's tables, and fill it. From then on, refresh keeps it up to date.

If the table is derived already, the query takes the place of its definition.`
	describe := func(r trickle.Refreshed) string {
		if r.Obstacle == "" {
			return countsOf(r.Result) + "; it is kept up to date incrementally"
		}
		return countsOf(r.Result) + "; it is always computed in full, because " + r.Obstacle
	}
	return c.refreshes(describe, func(ctx context.Context, lake *trickle.Lake, args []string) ([]trickle.Refreshed, error) {
		done, err := lake.Derive(ctx, args[0], args[1])
		if err != nil {
			return nil, err
		}
		return []trickle.Refreshed{done}, nil
	})
}

func refreshCommand() *cobra.Command {
	c := newLakeCommand("refresh LAKE [TABLE]", "Bring all derived tables up to date, or one and those that it reads", "  dsrun refresh shop --json")
	describe := func(r trickle.Refreshed) string {
		switch r.Mode {
		case trickle.RefreshSkipped:
			return "skipped, because " + r.Reason
		case trickle.RefreshFull:
			return countsOf(r.Result) + " in full, because " + r.Reason
		}
		return countsOf(r.Result) + " incrementally"
	}
	return c.refreshes(describe, func(ctx context.Context, lake *trickle.Lake, args []string) ([]trickle.Refreshed, error) {
		return lake.RefreshDerived(ctx, args...)
	})
}
