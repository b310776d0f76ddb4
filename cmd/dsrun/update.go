package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/trickle"
)

func updateCommand() *cobra.Command {
	w := &writer{lakeCommand: newLakeCommand("update LAKE TABLE", "Set columns to SQL expressions",
		`  dsrun update shop products --set 'price=price * 1.1' --where "category = 'tools'"`)}
	columns, where := w.addColumnFlag("set", "'COL=EXPR'", "=", "a column and its new value"), ""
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

func alterCommand() *cobra.Command {
	w := &writer{lakeCommand: newLakeCommand("alter LAKE TABLE", "Add columns to a table, without rewriting its rows",
		`  dsrun alter shop products --add-column 'weight DECIMAL(9,3)'`)}
	columns := w.addColumnFlag("add-column", "'NAME TYPE'", " ", "a new column, which is NULL in the present rows")
	w.addRunFlags()
	return w.runs(func(ctx context.Context, args []string) error {
		// It is apart from the step of the table's rows, whose last write it must neither outdate nor retry.
		if !w.run.Freshness.IsZero() {
			w.run.Step = stepOf(args[1]) + "/columns"
		}
		return w.commit(ctx, args, false, func(run *trickle.Run) (result trickle.Result, err error) {
			for i := 0; i < len(*columns) && err == nil; i++ {
				result, err = run.AddColumn(ctx, args[1], (*columns)[i].name, (*columns)[i].sql)
			}
			return result, err
		})
	})
}
