package main

import (
	"cmp"
	"context"
	"crypto/rand"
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
	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/host"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/storage"
	"github.com/ducksplit/ducksplit/trickle"
)

// lakeCommand is a command whose first argument is a lake.
type lakeCommand struct {
	*cobra.Command
	catalog string
	text    ducksplit.TextOptions
	// device is for clustering.
	device ducksplit.Options
	share  *float64
	// db runs the lake's SQL while the command runs.
	db *host.DB
}

// newLakeCommand returns a command that takes the arguments in use, such as "snapshots LAKE [TABLE]".
func newLakeCommand(use, short, example string) *lakeCommand {
	c := &lakeCommand{Command: &cobra.Command{Use: use, Short: short, Example: example, GroupID: tableGroup}}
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
		return fmt.Errorf("expected %s, and found %s", expected, cli.Count(len(args), "argument"))
	}
	if i := slices.IndexFunc(args, func(arg string) bool { return strings.TrimSpace(arg) == "" }); i >= 0 {
		return fmt.Errorf("%s is empty", strings.Trim(names[i], "[]"))
	}
	return nil
}

// addDeviceFlags is for a command that may write an interleaved file.
func (c *lakeCommand) addDeviceFlags() {
	flags := c.Flags()
	c.device.Device = ducksplit.Auto
	flags.Var(cli.Choice(&c.device.Device, ducksplit.Auto, ducksplit.CUDA, ducksplit.CPU, ducksplit.None), "device", "what computes the leading rows' clustering keys")
	flags.Var(cli.Value(&c.share, "F", cli.ParseShare), "share", "the device's part of those rows, from 0 to 1")
	cli.GPUFlag(flags, &c.device)
	flags.Var(cli.Value(&c.device.DeviceMemory, "SIZE", cli.ParseSize), "device-memory", "a cap on the device's memory, such as 512MiB")
}

// runs gives the command its work, and its last flag.
func (c *lakeCommand) runs(work func(ctx context.Context, args []string) error) *cobra.Command {
	cli.CatalogFlag(c.Flags(), &c.catalog)
	c.RunE = func(cmd *cobra.Command, args []string) (err error) {
		noted := func(note ducksplit.TextNote) { _ = cli.PrintNote(cmd.ErrOrStderr(), note) } // there is nowhere else to tell
		if c.db, err = host.Open(host.Options{Text: c.text, Noted: noted}); err != nil {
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
		var line *cli.Progress
		start := sync.OnceFunc(func() { line = cli.StartProgress() })
		defer func() {
			if line != nil {
				line.Stop()
			}
		}()
		lake, err := trickle.Open(lake.WithHost(ctx, c.db), folder, trickle.Options{
			Catalog: c.catalog, MustExist: !create, Postpone: true,
			Clustering: trickle.DeviceOptions{Device: string(c.device.Device), GPU: c.device.GPU, DeviceMemory: c.device.DeviceMemory, Share: c.share},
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
	if _, err := os.Lstat(filepath.Clean(folder)); create && c.catalog == "" && !storage.IsRemote(folder) && errors.Is(err, fs.ErrNotExist) {
		if made, err := makeWhole(ctx, filepath.Clean(folder), in); made || err != nil {
			return err
		}
	}
	return in(folder)
}

// makeWhole has fill make a folder under another name, and then moves it into place, so that a
// failure leaves none. Removing it afterwards instead might take another process's writes with it.
// If such a process has made the folder first, nothing is made and there is no error.
func makeWhole(ctx context.Context, folder string, fill func(draft string) error) (made bool, err error) {
	above := filepath.Dir(folder)
	for _, err := os.Stat(above); errors.Is(err, fs.ErrNotExist) && above != filepath.Dir(above); _, err = os.Stat(above) {
		above = filepath.Dir(above)
	}
	failure := func(err error) error {
		return fmt.Errorf("make the lake %s: %w", folder, cmp.Or(errors.Unwrap(err), err))
	}
	draft := filepath.Join(above, ".ducksplit-"+rand.Text())
	if err := os.Mkdir(draft, 0o777); err != nil {
		return false, failure(err)
	}
	// Whichever of the two renames comes first has the whole folder.
	discard := func() {
		_ = os.Rename(draft, draft+"-failed") // it may have gone
		os.RemoveAll(draft + "-failed")
	}
	defer discard()
	defer context.AfterFunc(ctx, discard)() // the process may have to exit before fill returns
	if err := fill(draft); err != nil {
		return false, err
	}
	if err := cmp.Or(os.MkdirAll(filepath.Dir(folder), 0o777), os.Rename(draft, folder)); errors.Is(err, fs.ErrExist) {
		return false, nil
	} else if err != nil {
		return false, failure(err)
	}
	for path := folder; path != above; {
		path = filepath.Dir(path)
		parent, err := os.Open(path)
		if err == nil {
			err = cmp.Or(parent.Sync(), parent.Close())
		}
		if err != nil {
			return true, failure(err)
		}
	}
	return true, nil
}

func viewAt(ctx context.Context, lake *trickle.Lake, m *cli.Moment) (*trickle.View, error) {
	if m.Time.IsZero() {
		return lake.At(ctx, m.Snapshot)
	}
	return lake.AtTime(ctx, m.Time)
}
