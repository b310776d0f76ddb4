package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/trickle"
)

// columnSQL is a column's name, and its expression or its type.
type columnSQL struct{ name, sql string }

// addColumnFlag adds a flag that is required and repeatable. Its form shows the separator.
func (w *writer) addColumnFlag(name, form, separator, usage string) *[]columnSQL {
	var columns []columnSQL
	w.Flags().Var(cli.Value(&columns, form, func(text string) ([]columnSQL, error) {
		name, sql, _ := cutName(text, separator)
		if name == "" || sql == "" {
			return nil, errors.New("use " + form)
		}
		if slices.ContainsFunc(columns, func(c columnSQL) bool { return strings.EqualFold(c.name, name) }) {
			return nil, fmt.Errorf("the column %s is given twice", name)
		}
		return append(columns, columnSQL{name, sql}), nil
	}), name, usage+"; repeatable")
	_ = w.MarkFlagRequired(name) // it is there
	return &columns
}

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
		w.run.Step = stepPrefix + strings.ToLower(args[1])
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
			w.run.Step = stepPrefix + strings.ToLower(args[1]) + "/columns"
		}
		return w.commit(ctx, args, false, func(run *trickle.Run) (result trickle.Result, err error) {
			for i := 0; i < len(*columns) && err == nil; i++ {
				result, err = run.AddColumn(ctx, args[1], (*columns)[i].name, (*columns)[i].sql)
			}
			return result, err
		})
	})
}

func setCommand() *cobra.Command {
	c := newLakeCommand("set LAKE [TABLE] KEY[=VALUE]", "Show or change a setting of a lake or a table",
		`  dsrun set shop orders data_inlining_row_limit=100
  dsrun set shop expire_older_than`)
	c.Long = `KEY prints the value in force, KEY=VALUE stores one, and KEY= removes it.

  data_inlining_row_limit  a write of fewer rows goes into the catalog; 10 by default, 0 for never
  expire_older_than        of a lake: the age, such as 30d, at which a checkpoint expires snapshots
  delete_older_than        of a lake: the age at which it deletes files that no snapshot needs`
	return c.runs(func(ctx context.Context, args []string) error {
		table := strings.Join(args[1:len(args)-1], "")
		key, value, stores := cutName(args[len(args)-1], "=")
		return c.withLake(ctx, args[0], table == "" && value != "", func(lake *trickle.Lake) error {
			if stores {
				return lake.Set(ctx, table, key, value)
			}
			value, err := lake.Setting(ctx, table, key)
			if err == nil {
				_, err = fmt.Fprintln(c.OutOrStdout(), cli.Escape(value))
			}
			return err
		})
	})
}
