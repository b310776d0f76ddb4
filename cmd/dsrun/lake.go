package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/compact"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/cli/display"
	"github.com/ducksplit/ducksplit/internal/cli/outfile"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/storage"
	"github.com/ducksplit/ducksplit/trickle"
)

// lakeCommand is a command whose first argument is a lake.
type lakeCommand struct {
	*cobra.Command
	catalog string
	text    ducksplit.TextOptions
	// device is for clustering, and for a SELECT.
	device ducksplit.Options
	share  *float64
	// version is the format's, for a lake that it makes.
	version string
	// dry keeps a missing lake from being made.
	dry bool
	// db runs the lake's SQL while the command runs.
	db *catalog.DB
}

// newLakeCommand returns a command that takes the arguments in use, such as "snapshots LAKE [TABLE]".
func newLakeCommand(use, short, example string) *lakeCommand {
	c := &lakeCommand{Command: &cobra.Command{Use: use, Short: short, Example: example}}
	c.Flags().SortFlags = false
	c.Args = func(_ *cobra.Command, args []string) error { return checkArguments(strings.Fields(use)[1:], args) }
	return c
}

// checkArguments holds arguments to their names. One name may be in brackets, and so optional.
func checkArguments(names, args []string) error {
	expected := strings.Join(names, " ")
	if len(args) < len(names) {
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name[0] == '[' })
	}
	switch {
	case len(args) > len(names) && slices.Contains(names, "INPUT"):
		return fmt.Errorf("expected %s, and found %d arguments: put a SELECT or a glob in quotes", expected, len(args))
	case len(args) != len(names):
		return fmt.Errorf("expected %s, and found %s", expected, display.Count(len(args), "argument"))
	}
	if i := slices.IndexFunc(args, func(arg string) bool { return strings.TrimSpace(arg) == "" }); i >= 0 {
		return fmt.Errorf("%s is empty", strings.Trim(names[i], "[]"))
	}
	return nil
}

// addDeviceFlags is for a command that may run a SELECT or write an interleaved file.
func (c *lakeCommand) addDeviceFlags() {
	cli.DeviceFlags(c.Flags(), &c.device, "what takes a part of a SELECT, and of clustering")
	cli.ShareFlag(c.Flags(), &c.share, "the device's part of those rows, from 0 to 1")
}

// runs gives the command its work, and its last flag.
func (c *lakeCommand) runs(work func(ctx context.Context, args []string) error) *cobra.Command {
	cli.CatalogFlag(c.Flags(), &c.catalog)
	c.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var told sync.Map // a write that starts again reads its input again
		noted := func(note ducksplit.TextNote) {
			if _, again := told.LoadOrStore(note, true); !again {
				_ = cli.PrintNote(cmd.ErrOrStderr(), note) // there is nowhere else to tell
			}
		}
		if c.db, err = catalog.Open(catalog.Options{Text: c.text, Noted: noted}); err != nil {
			return err
		}
		defer c.db.Close()
		return work(cmd.Context(), args)
	}
	return c.Command
}

// withLake calls use with the lake in a folder, which must be there unless create is set.
func (c *lakeCommand) withLake(ctx context.Context, folder string, create bool, use func(*trickle.Lake) error) error {
	in := func(folder string) error {
		// The line waits for maintenance, which most writes never start.
		var line *display.Progress
		start := sync.OnceFunc(func() { line = display.StartProgress() })
		defer func() {
			if line != nil {
				line.Stop()
			}
		}()
		device := trickle.DeviceOptions{Device: string(c.device.Device), GPU: c.device.GPU, DeviceMemory: c.device.DeviceMemory, Share: c.share}
		lake, err := trickle.Open(lake.WithHost(ctx, c.db), folder, trickle.Options{
			Catalog: c.catalog, MustExist: !create, Postpone: true, Version: c.version,
			Clustering: device, Queries: device,
			Progress: func(p compact.Progress) {
				start()
				line.Show(string(p.Step)+" "+p.Table, p.Done, p.Total)
			},
		})
		if err != nil {
			return err
		}
		return cmp.Or(use(lake), lake.Close())
	}
	if _, err := os.Lstat(filepath.Clean(folder)); create && !c.dry && c.catalog == "" && !storage.IsRemote(folder) && errors.Is(err, fs.ErrNotExist) {
		if made, err := outfile.MakeLake(ctx, filepath.Clean(folder), in); made || err != nil {
			return err
		}
	}
	return in(folder)
}

func viewAt(ctx context.Context, lake *trickle.Lake, m *cli.Moment) (*trickle.View, error) {
	if m.Time.IsZero() {
		return lake.At(ctx, m.Snapshot)
	}
	return lake.AtTime(ctx, m.Time)
}
