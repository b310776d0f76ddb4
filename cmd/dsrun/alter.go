package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/trickle"
)

// columnsSuffix makes the step of a table's added columns. It is apart from the step of the table's rows,
// whose last write it must neither outdate nor retry.
const columnsSuffix = "/columns"

// alteration is the alter command.
type alteration struct {
	*writer
	added, renamed, retyped *[]columnSQL
	dropped, key            []string
	noKey                   bool
	name                    string
}

func alterCommand() *cobra.Command {
	a := &alteration{writer: &writer{lakeCommand: newLakeCommand("alter LAKE TABLE", "Change a table's columns, key or name",
		`  dsrun alter shop products --add-column 'weight DECIMAL(9,3)'
  dsrun alter shop products --rename-column cost=price --set-type 'stock BIGINT' --drop-column note
  dsrun alter shop products --pk shop,sku --rename-to items`)}}
	a.Long = a.Short + ".\n\nAll the changes are one commit. They are made in the order of the flags below, so a later one uses the new names."
	a.renamed = a.addColumnFlag("rename-column", "OLD=NEW", "=", "a column and its new name")
	a.added = a.addColumnFlag("add-column", "'NAME TYPE'", " ", "a new column, which is NULL in the present rows")
	a.retyped = a.addColumnFlag("set-type", "'NAME TYPE'", " ", "a column and its new type, which must hold all its values")
	a.addListFlag(&a.key, "pk", "the table's new key")
	a.Flags().BoolVar(&a.noKey, "no-pk", false, "take away the key of a plain or an append table")
	a.addListFlag(&a.dropped, "drop-column", "remove these, which earlier snapshots keep")
	a.Flags().Var(cli.Value(&a.name, "NAME", cli.ParseWord), "rename-to", "the table's new name")
	a.addRunFlags()
	a.PreRunE = func(*cobra.Command, []string) error {
		onlyAdds := len(*a.renamed)+len(*a.retyped)+len(a.dropped)+len(a.key) == 0 && !a.noKey && a.name == ""
		switch {
		case onlyAdds && len(*a.added) == 0:
			return errors.New("give --add-column, --rename-column, --set-type, --drop-column, --pk or --rename-to")
		case a.noKey && a.key != nil:
			return errors.New("give either --pk or --no-pk")
		case !onlyAdds && !a.run.Freshness.IsZero():
			return errors.New("--freshness is only for --add-column, since no other change can be retried")
		case !onlyAdds:
			a.did = "altered"
		}
		return nil
	}
	return a.runs(func(ctx context.Context, args []string) error {
		if !a.run.Freshness.IsZero() {
			a.run.Step = stepOf(args[1]) + columnsSuffix
		}
		return a.commit(ctx, args, false, func(run *trickle.Run) (trickle.Result, error) { return trickle.Result{}, a.apply(ctx, run, args[1]) })
	})
}

// apply returns the first failure, which a run repeats for each later write.
func (a *alteration) apply(ctx context.Context, run *trickle.Run, table string) (err error) {
	for _, c := range *a.renamed {
		_, err = run.RenameColumn(ctx, table, c.name, unquoted(c.sql))
	}
	for _, c := range *a.added {
		_, err = run.AddColumn(ctx, table, c.name, c.sql)
	}
	for _, c := range *a.retyped {
		_, err = run.SetType(ctx, table, c.name, c.sql)
	}
	if a.key != nil || a.noKey {
		_, err = run.SetKey(ctx, table, a.key...)
	}
	for _, name := range a.dropped {
		_, err = run.DropColumn(ctx, table, name)
	}
	if a.name == "" {
		return err
	}
	_, err = run.RenameTable(ctx, table, a.name)
	// The table's last freshness follows it, so that a load which is repeated is still known.
	renamed := a.name
	if old := lake.Unqualified(table); !strings.Contains(renamed, ".") {
		renamed = old[:strings.LastIndex(old, ".")+1] + renamed
	}
	run.RenameStep(stepOf(table), stepOf(renamed))
	run.RenameStep(stepOf(table)+columnsSuffix, stepOf(renamed)+columnsSuffix)
	return err
}

// unquoted returns a column's name, which may be in SQL's quotes.
func unquoted(text string) string {
	name, _, _ := cutName(text, "\x00")
	return name
}

func dropCommand() *cobra.Command {
	w := &writer{did: "dropped", lakeCommand: newLakeCommand("drop LAKE TABLE", "Remove a table, which earlier snapshots keep", "  dsrun drop shop drafts")}
	w.addCommitFlags()
	return w.runs(func(ctx context.Context, args []string) error {
		return w.commit(ctx, args, false, func(run *trickle.Run) (trickle.Result, error) {
			run.ForgetStep(stepOf(args[1])) // a new table of its name may start at any freshness
			run.ForgetStep(stepOf(args[1]) + columnsSuffix)
			return run.Drop(ctx, args[1])
		})
	})
}

func restoreCommand() *cobra.Command {
	w := &writer{did: "restored", lakeCommand: newLakeCommand("restore LAKE TABLE", "Give a table the rows and columns that it had, as a new snapshot",
		`  dsrun restore shop products --at 41 --dry-run
  dsrun restore shop products --at '2025-03-27 14:30'`)}
	var at *cli.Moment
	w.Flags().Var(cli.Value(&at, "SNAPSHOT|TIME", cli.ParseMoment), "at", "the state to bring back, also of a table that has been dropped")
	_ = w.MarkFlagRequired("at") // it is there
	w.addLimitFlag()
	w.addCommitFlags()
	return w.runs(func(ctx context.Context, args []string) error {
		var snapshot int64
		err := w.withLake(ctx, args[0], false, func(lake *trickle.Lake) error {
			then, err := viewAt(ctx, lake, at)
			if err == nil {
				snapshot = then.Snapshot().ID
			}
			return err
		})
		if err != nil {
			return err
		}
		return w.commit(ctx, args, false, func(run *trickle.Run) (trickle.Result, error) {
			return run.Restore(ctx, args[1], snapshot, trickle.RestoreOptions{MaxDeletes: w.opts.MaxDeletes})
		})
	})
}
