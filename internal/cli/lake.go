package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/ducksplit/ducksplit/internal/storage"
)

// CatalogFlag adds --catalog.
func CatalogFlag(flags *pflag.FlagSet, catalog *string) {
	flags.Var(Value(catalog, "URL", ParseWord), "catalog", "the lake's catalog, as postgres://USER@HOST/DATABASE, sqlite:PATH or duckdb:PATH (default catalog.sqlite in its folder)")
}

// Moment is a snapshot's number, or else a time.
type Moment struct {
	Snapshot int64
	Time     time.Time
}

// ParseMoment reads one.
func ParseMoment(text string) (*Moment, error) {
	if snapshot, err := strconv.ParseUint(text, 10, 63); err == nil {
		return &Moment{Snapshot: int64(snapshot)}, nil
	}
	at, err := ParseTime(text)
	if err != nil {
		return nil, fmt.Errorf("give a snapshot's number, or %w", err)
	}
	return &Moment{Time: at}, nil
}

// MakeLake has fill make a folder under another name, and then moves it into place, so that a
// failure leaves none. Removing it afterwards instead might take another process's writes with it.
// If such a process has made the folder first, nothing is made and there is no error.
func MakeLake(ctx context.Context, folder string, fill func(draft string) error) (made bool, err error) {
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
	if err := cmp.Or(storage.MakeFolder(filepath.Dir(folder)), os.Rename(draft, folder)); errors.Is(err, fs.ErrExist) {
		return false, nil
	} else if err != nil {
		return false, failure(err)
	}
	if err := storage.Sync(filepath.Dir(folder)); err != nil {
		return true, failure(err)
	}
	return true, nil
}
