// Command dsfleet runs a query's shards on many machines, through Temporal. docs/fleet.md is its manual.
package main

import (
	"github.com/spf13/cobra"

	_ "github.com/ducksplit/ducksplit/drivers/postgres"
	_ "github.com/ducksplit/ducksplit/drivers/s3"
	"github.com/ducksplit/ducksplit/internal/cli"
)

func main() {
	root := &cobra.Command{Use: "dsfleet", Short: "Run the shards of a query on many machines, through Temporal"}
	root.AddCommand(workerCommand(), queryCommand())
	cli.Main(root)
}
