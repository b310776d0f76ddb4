package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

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
	Stat(ctx context.Context, path string) (Entry, error)
	// List describes the files at any depth under a folder, whose path ends in a slash and starts
	// each of theirs. A folder that does not exist has none.
	List(ctx context.Context, folder string) ([]Entry, error)
}

// Entry describes a file of a Store.
type Entry struct {
	Path     string
	Size     int64
	Modified time.Time
}

// Disk is the Store of the local file system.
type Disk struct{}

// Put syncs the file and its folder.
func (Disk) Put(_ context.Context, path string, write func(string) error) error {
	if err := checkLocal(path); err != nil {
		return err
	}
	if err := storage.MakeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := write(path); err != nil {
		return err
	}
	return errors.Join(storage.Sync(path), storage.Sync(filepath.Dir(path)))
}

// Get returns path itself.
func (Disk) Get(_ context.Context, path string) (string, error) { return path, checkLocal(path) }

// Remove deletes the file.
func (Disk) Remove(_ context.Context, path string) error {
	if err := os.Remove(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// Stat follows links.
func (Disk) Stat(_ context.Context, path string) (Entry, error) {
	if err := checkLocal(path); err != nil {
		return Entry{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return Entry{}, err
	}
	return Entry{path, info.Size(), info.ModTime()}, nil
}

// List leaves out links under the folder, and what lies behind them.
func (Disk) List(ctx context.Context, folder string) (entries []Entry, err error) {
	if err := checkLocal(folder); err != nil {
		return nil, err
	}
	err = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				entries = append(entries, Entry{folder + name, info.Size(), info.ModTime()})
			}
		}
		if errors.Is(err, fs.ErrNotExist) { // another process has removed it
			err = nil
		}
		return cmp.Or(err, ctx.Err())
	})
	return entries, err
}

func checkLocal(path string) error {
	if storage.IsRemote(path) {
		return fmt.Errorf("%s is not a local file: %w", path, errors.ErrUnsupported)
	}
	return nil
}
