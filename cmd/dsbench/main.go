// Dsbench times ducksplit against stock DuckDB, and checks a device's kernels against it.
package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit/internal/cli"
)

func main() {
	root := &cobra.Command{Use: "dsbench", Short: "Time ducksplit against DuckDB, and check its kernels"}
	root.CompletionOptions.HiddenDefaultCmd = true
	root.AddCommand(runCommand(), checkCommand(), doctorCommand())
	cli.Main(root)
}

// output is a file that a flag may name. It is created before the work, so that a bad path costs
// no run.
type output struct {
	path string
	file *cli.File
}

func (o *output) create() (err error) {
	if o.path != "" {
		o.file, err = cli.Create(o.path)
	}
	return err
}

func (o *output) commit(write func(io.Writer) error) error {
	if o.file == nil {
		return nil
	}
	if err := write(o.file); err != nil {
		return err
	}
	return o.file.Commit()
}

func (o *output) close() {
	if o.file != nil {
		o.file.Close()
	}
}

func asJSON[T any](value T) func(io.Writer) error {
	return func(to io.Writer) error { return cli.WriteJSON(to, value, "  ") }
}
