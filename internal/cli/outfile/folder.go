package outfile

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ducksplit/ducksplit/internal/storage"
)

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
