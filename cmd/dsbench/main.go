// Dsbench compares ducksplit with stock DuckDB: for speed, or for the answers of a device's kernels.
package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/cli/display"
)

func main() {
	root := &cobra.Command{Use: "dsbench", Short: "Time ducksplit against DuckDB, and check its kernels"}
	root.CompletionOptions.HiddenDefaultCmd = true
	root.AddCommand(runCommand(), checkCommand(), doctorCommand())
	cli.Main(root)
}

func asJSON[T any](value T) func(io.Writer) error {
	return func(to io.Writer) error { return display.WriteJSON(to, value, "  ") }
}
