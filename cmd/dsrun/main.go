// Command dsrun is ducksplit's command line. It has a subcommand for each thing that the library does with
// queries, change-tracked tables or shards. docs/cli.md is its reference.
package main

import (
	"github.com/spf13/cobra"

	_ "github.com/ducksplit/ducksplit/drivers/postgres"
	_ "github.com/ducksplit/ducksplit/drivers/s3"
	"github.com/ducksplit/ducksplit/internal/cli"
)

func main() {
	root := &cobra.Command{
		Use:   "dsrun",
		Short: "Run SQL over Parquet, Arrow, CSV and JSON files on a GPU and on DuckDB at once",
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Queries", demoCommand(), queryCommand(), explainCommand(), serveCommand(), doctorCommand())
	group("Change-tracked tables", writeCommand(), appendCommand(), mergeCommand(), upsertCommand(), deleteCommand(), updateCommand(),
		deriveCommand(), refreshCommand(), deltaCommand(), tablesCommand(), snapshotsCommand(), consumersCommand(), alterCommand(), dropCommand(), restoreCommand(), setCommand(),
		flushCommand(), compactCommand(), checkpointCommand(), checkCommand())
	group("Several machines", planCommand(), partialCommand(), combineCommand())
	cli.Main(root)
}
