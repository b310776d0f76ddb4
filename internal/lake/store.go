package lake

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Store holds a lake's files, which never change once they are written. DuckDB reads and writes
// only local files, so a store elsewhere passes them through a local folder.
type Store interface {
	// Put has write make a local file, and returns once that is durable under path.
	Put(ctx context.Context, path string, write func(local string) error) error
	// Get returns a local path with the file's contents.
	Get(ctx context.Context, path string) (local string, err error)
	// Remove deletes a file, if there is one.
	Remove(ctx context.Context, path string) error
}

// Disk is the Store of the local file system.
type Disk struct{}

// Put syncs the file and its folder.
func (Disk) Put(_ context.Context, path string, write func(string) error) error {
	if err := checkLocal(path); err != nil {
		return err
	}
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := write(path); err != nil {
		return err
	}
	return errors.Join(syncPath(path), syncPath(filepath.Dir(path)))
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

func checkLocal(path string) error {
	if strings.Contains(path, "://") {
		return fmt.Errorf("%s is not a local file: %w", path, errors.ErrUnsupported)
	}
	return nil
}

// makeFolder makes a folder and those above it, durably.
func makeFolder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o777); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return syncPath(filepath.Dir(path))
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
