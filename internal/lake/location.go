package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/ducksplit/ducksplit/internal/storage"
)

// A copy of a catalog that is given no copy of the files shares them with the original, and neither knows
// which the other needs. So a catalog records where it is, in the setting Location, and one that finds
// itself elsewhere deletes no files. Its own lack the mark, so the original takes none for an orphan.

// locationOf returns the place of a catalog's file: relative to the data, so that they can move together.
func locationOf(catalog, dataPath string) string {
	if storage.IsRemote(dataPath) {
		return resolved(catalog)
	}
	if relative, err := filepath.Rel(resolved(filepath.Dir(filepath.Clean(dataPath))), resolved(catalog)); err == nil {
		return relative
	}
	return catalog
}

// resolved follows the links in as much of a path as exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	} else if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}

// locations returns where the catalog is, and where it has recorded that it is, if it has.
func (l *Lake) locations(t Tx) (now, recorded string) {
	t.One(`SELECT "value" FROM ducklake_metadata WHERE "key" = ? AND scope IS NULL`, []any{Location}, &recorded)
	if !t.Remote() {
		return locationOf(l.catalog.Address, l.DataPath), recorded
	}
	return t.ServerLocation(), recorded
}

// readLocation finds out whether the catalog has recorded where it is, and whether it is still there. If
// it is not, it may have been named with the wrong folder, where a write would strand its files.
func (l *Lake) readLocation(ctx context.Context) error {
	var newest []FileRef
	err := l.Read(ctx, func(t Tx) {
		now, recorded := l.locations(t)
		l.located.Store(recorded != "")
		if l.moved.Store(recorded != "" && recorded != now); l.moved.Load() {
			newest = l.FileRefs(t, "data", "f.data_file_id = (SELECT max(data_file_id) FROM ducklake_data_file WHERE end_snapshot IS NULL)")
		}
	})
	if err != nil || newest == nil {
		return err
	}
	if _, err = l.Store.Stat(ctx, newest[0].Path); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("its catalog is that of another folder, since %s is missing; name the lake that has the files", newest[0].Path)
	}
	return err
}

// recordLocation has a commit record where the catalog is, unless one has.
func (l *Lake) recordLocation(t Tx) {
	if l.located.Load() {
		return
	}
	now, recorded := l.locations(t)
	if l.located.Store(recorded != ""); recorded == "" {
		t.Exec(`INSERT INTO ducklake_metadata("key", "value") VALUES (?, ?)`, Location, now)
	}
}

// CheckLocation fails if the catalog may be a copy that shares its files.
func (l *Lake) CheckLocation(t Tx) {
	if now, recorded := l.locations(t); recorded != "" && recorded != now {
		t.Fail(fmt.Errorf("the catalog was at %s and is now at %s, so another copy of it may need its files; if none does, remove the setting %s",
			recorded, now, Location))
	}
}
