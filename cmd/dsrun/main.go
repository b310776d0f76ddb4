// Command dsrun runs SQL over Parquet, Arrow and text files on a device and on DuckDB at once.
// docs/cli.md is its reference.
package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit/internal/cli"
)

func main() {
	root := &cobra.Command{
		Use:   "dsrun",
		Short: "Run SQL over Parquet, Arrow, CSV and JSON files on a GPU and on DuckDB at once",
	}
	root.AddCommand(demoCommand(), queryCommand(), explainCommand(), doctorCommand())
	args := os.Args[1:]
	for i, arg := range args {
		// SQL that opens with a comment is not a flag.
		if strings.HasPrefix(arg, "--") && strings.Contains(arg, "\n") {
			args[i] = " " + arg
		}
	}
	root.SetArgs(args)
	cli.Main(root)
}
