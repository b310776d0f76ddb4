package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/cli/display"
	"github.com/ducksplit/ducksplit/trickle"
)

func setCommand() *cobra.Command {
	c := newLakeCommand("set LAKE [TABLE] KEY[=VALUE]", "Show or change a setting of a lake or a table",
		`  dsrun set shop orders data_inlining_row_limit=100
  dsrun set shop expire_older_than`)
	c.Long = `KEY prints the value in force, KEY=VALUE stores one, and KEY= removes it.

  data_inlining_row_limit  a write of fewer rows goes into the catalog; 10 by default, 0 for never
  parquet_compression      of new files, as are parquet_compression_level, parquet_version and parquet_row_group_size
  target_file_size         the size, such as 512MB, above which a new file is cut into several
  expire_older_than        of a lake: the age, such as 30d, at which a checkpoint expires snapshots
  delete_older_than        of a lake: the age at which it deletes files that no snapshot needs
  ducksplit_location       of a lake: where its catalog is; remove it after moving the catalog away from its files`
	return c.runs(func(ctx context.Context, args []string) error {
		table := strings.Join(args[1:len(args)-1], "")
		key, value, stores := cutName(args[len(args)-1], "=")
		if err := checkAge(value); err != nil && strings.HasSuffix(key, "_older_than") {
			return cli.Usage(fmt.Errorf("%s=%s: %w", key, value, err))
		}
		return c.withLake(ctx, args[0], table == "" && value != "", func(lake *trickle.Lake) error {
			if stores {
				return lake.Set(ctx, table, key, value)
			}
			value, err := lake.Setting(ctx, table, key)
			if err == nil {
				_, err = fmt.Fprintln(c.OutOrStdout(), display.Escape(value))
			}
			return err
		})
	})
}
