// Command dsrun runs SQL over Parquet, Arrow and text files on a device and on DuckDB at once, and
// writes change-tracked tables. docs/cli.md is its reference.
package main

import (
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	_ "github.com/ducksplit/ducksplit/drivers/postgres"
	_ "github.com/ducksplit/ducksplit/drivers/s3"
	"github.com/ducksplit/ducksplit/internal/cli"
)

// The groups of commands in the help.
const (
	queryGroup = "queries"
	tableGroup = "tables"
)

var flagWithValue = regexp.MustCompile(`^--[a-z][a-z-]*=`)

func main() {
	root := &cobra.Command{
		Use:   "dsrun",
		Short: "Run SQL over Parquet, Arrow, CSV and JSON files on a GPU and on DuckDB at once",
	}
	root.AddGroup(&cobra.Group{ID: queryGroup, Title: "Queries:"}, &cobra.Group{ID: tableGroup, Title: "Change-tracked tables:"})
	for _, cmd := range []*cobra.Command{demoCommand(), queryCommand(), explainCommand(), doctorCommand()} {
		cmd.GroupID = queryGroup
		root.AddCommand(cmd)
	}
	root.AddCommand(writeCommand(), appendCommand(), mergeCommand(), upsertCommand(), deleteCommand(), updateCommand(),
		deltaCommand(), tablesCommand(), snapshotsCommand(), alterCommand(), setCommand(),
		flushCommand(), compactCommand(), checkpointCommand(), checkCommand())
	args := os.Args[1:]
	for i, arg := range args {
		// SQL that opens with a comment is not a flag, though a flag's value may have lines.
		if strings.HasPrefix(arg, "--") && strings.Contains(arg, "\n") && !flagWithValue.MatchString(arg) {
			args[i] = " " + arg
		}
	}
	root.SetArgs(args)
	cli.Main(root)
}
