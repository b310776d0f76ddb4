// Command dsrun runs SQL over Parquet, Arrow and text files on a device and on DuckDB at once, and
// writes change-tracked tables. docs/cli.md is its reference.
package main

import (
	"github.com/spf13/cobra"

	_ "github.com/ducksplit/ducksplit/drivers/postgres"
	_ "github.com/ducksplit/ducksplit/drivers/s3"
	"github.com/ducksplit/ducksplit/internal/cli"
)

// The groups of commands in the help.
const (
	queryGroup = "queries"
	tableGroup = "tables"
	shardGroup = "shards"
)

func main() {
	root := &cobra.Command{
		Use:   "dsrun",
		Short: "Run SQL over Parquet, Arrow, CSV and JSON files on a GPU and on DuckDB at once",
	}
	root.AddGroup(&cobra.Group{ID: queryGroup, Title: "Queries:"}, &cobra.Group{ID: tableGroup, Title: "Change-tracked tables:"},
		&cobra.Group{ID: shardGroup, Title: "Several machines:"})
	for _, cmd := range []*cobra.Command{demoCommand(), queryCommand(), explainCommand(), doctorCommand()} {
		cmd.GroupID = queryGroup
		root.AddCommand(cmd)
	}
	root.AddCommand(writeCommand(), appendCommand(), mergeCommand(), upsertCommand(), deleteCommand(), updateCommand(),
		deltaCommand(), tablesCommand(), snapshotsCommand(), alterCommand(), setCommand(),
		flushCommand(), compactCommand(), checkpointCommand(), checkCommand())
	for _, cmd := range shardCommands() {
		cmd.GroupID = shardGroup
		root.AddCommand(cmd)
	}
	root.SetArgs(cli.Arguments())
	cli.Main(root)
}
