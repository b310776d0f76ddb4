package datafile

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/remotecache"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// Store holds a lake's files, which never change once they are written. DuckDB reads and writes
// only local files, so a store elsewhere passes them through a local folder.
type Store interface {
	// Put has write make a local file, and returns once that is durable under path.
	Put(ctx context.Context, path string, write func(local string) error) error
	// Get returns a local path from which DuckDB and the package source read the file.
	Get(ctx context.Context, path string) (local string, err error)
	// Remove deletes a file, if there is one.
	Remove(ctx context.Context, path string) error
	// Stat describes a file. It fails with fs.ErrNotExist if there is none.
	Stat(ctx context.Context, path string) (storage.Object, error)
	// List describes the files at any depth under a folder, whose path ends in a slash and starts
	// each of theirs. A folder that does not exist has none.
	List(ctx context.Context, folder string) ([]storage.Object, error)
}

// NewStore returns the Store for local paths and URLs alike, whose files db can read.
func NewStore(db *catalog.DB) Store { return store{db.RemoteCache()} }

type store struct{ remote *remotecache.Cache }

func (s store) Put(ctx context.Context, path string, write func(string) error) error {
	if storage.IsRemote(path) {
		return s.upload(ctx, path, write)
	}
	if err := storage.MakeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := write(path); err != nil {
		return err
	}
	return errors.Join(storage.Sync(path), storage.Sync(filepath.Dir(path)))
}

func (s store) upload(ctx context.Context, path string, write func(string) error) error {
	folder, err := os.MkdirTemp("", "ducksplit-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	local := filepath.Join(folder, "file.parquet")
	if err := write(local); err != nil {
		return err
	}
	file, err := os.Open(local)
	if err != nil {
		return err
	}
	defer file.Close()
	return s.remote.Store.Write(ctx, path, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}

func (s store) Get(ctx context.Context, path string) (string, error) {
	if storage.IsRemote(path) {
		return s.remote.Pin(ctx, path)
	}
	return path, nil
}

func (s store) Remove(ctx context.Context, path string) error {
	s.remote.Forget(path)
	return s.remote.Store.Remove(ctx, path)
}

func (s store) Stat(ctx context.Context, path string) (storage.Object, error) {
	return s.remote.Store.Stat(ctx, path)
}

// List leaves out local links, and what lies behind them, since what it finds may be deleted.
func (s store) List(ctx context.Context, folder string) (found []storage.Object, err error) {
	if storage.IsRemote(folder) {
		return s.remote.Store.List(ctx, folder)
	}
	err = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				found = append(found, storage.Object{Path: folder + name, Size: info.Size(), Modified: info.ModTime()})
			}
		}
		if errors.Is(err, fs.ErrNotExist) { // another process has removed it
			err = nil
		}
		return cmp.Or(err, ctx.Err())
	})
	return found, err
}
