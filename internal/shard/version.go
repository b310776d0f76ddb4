package shard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// tailBytes of a local file's end, where Parquet and Arrow describe it, are part of its version.
const tailBytes = 64 << 10

// version is a file as it was when the plan was made.
type version struct {
	// Path is absolute, or a URL.
	Path string `json:"path,omitempty"`
	Size int64  `json:"size,omitempty"`
	// Version is an object's ETag, or a local file's time and the hash of its tail, which a faithful
	// copy has too.
	Version string `json:"version,omitempty"`
	// Inode and Changed show that the very file has been written in place, whatever its time says.
	Inode   uint64 `json:"inode,omitempty"`
	Changed int64  `json:"changed,omitempty"`
}

func versionOf(ctx context.Context, store *storage.Store, path string) (version, error) {
	if storage.IsRemote(path) {
		o, err := store.Stat(ctx, path)
		return version{Path: path, Size: o.Size, Version: o.Version}, err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0) // or a pipe would block
	if err != nil {
		return version{}, err
	}
	defer file.Close()
	var info unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &info); err != nil || info.Mode&unix.S_IFMT != unix.S_IFREG {
		return version{Path: path}, err
	}
	hash := xxh3.New()
	_, err = io.Copy(hash, io.NewSectionReader(file, max(0, info.Size-tailBytes), tailBytes))
	return version{path, info.Size, fmt.Sprintf("%d-%016x", info.Mtim.Nano(), hash.Sum64()), info.Ino, info.Ctim.Nano()}, err
}

func (v version) object() storage.Object {
	return storage.Object{Path: v.Path, Size: v.Size, Version: v.Version}
}

// check makes sure that the file at a path, which is where v.Path leads, is of this version.
func (v version) check(ctx context.Context, store *storage.Store, path string) error {
	now, err := versionOf(ctx, store, path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("the input %s is gone, or this machine does not see it: plan the query again%.0w", v.Path, source.ErrChanged)
	case err == nil && (now.Version == "" || now.Size != v.Size || now.Version != v.Version || now.Inode == v.Inode && now.Changed != v.Changed):
		return fmt.Errorf("the input %s has changed since the plan was made: plan the query again%.0w", v.Path, source.ErrChanged)
	}
	return err
}
