// Package outfile makes the commands' output appear whole or not at all.
package outfile

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/ducksplit/ducksplit/internal/storage"
)

// File is an output that replaces what was at its path only on Commit. What cannot be replaced, such
// as a pipe, a terminal or /dev/stdout, is written as it goes. It is compressed if its name says so.
// The nil File is an output that no one has asked for, to which Fill, Commit and Close do nothing.
type File struct {
	file *os.File
	path string
	// target is what Commit renames the file to: path with its links followed. It is empty for a
	// file that is written in place.
	target    string
	committed bool
	codec     codec
	// compressor has what has been written since the last Commit. Each starts a member of gzip, or a frame of zstd.
	compressor io.WriteCloser
}

// Create starts an output file. The path "-" is standard output, and the empty one gives nil. The caller defers Close.
func Create(path string) (*File, error) {
	if path == "" {
		return nil, nil
	}
	codec, err := codecFor(path)
	if err != nil {
		return nil, err
	}
	f := &File{path: path, codec: codec}
	if err := f.open(); err != nil {
		return nil, f.failure(err)
	}
	f.compressor = codec.writer(f.file)
	return f, nil
}

func (f *File) open() error {
	if f.path == "-" {
		f.file, f.path = os.Stdout, "standard output"
		return nil
	}
	old, err := os.Stat(f.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A stream that the shell has redirected keeps its position, and goes on to take more.
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := stream.Stat(); err == nil && os.SameFile(old, info) {
			f.file = stream
			return nil
		}
	}
	target := followLinks(f.path)
	if old != nil {
		// This also refuses a folder, and a file that is protected from writing.
		f.file, err = os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil || !old.Mode().IsRegular() || strings.HasPrefix(f.path, "/dev/fd/") {
			return err
		}
		f.file.Close()
	}
	folder, _ := filepath.Split(target)
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = 0o600 // whoever opens it now could read it later
	}
	if f.file, err = os.OpenFile(folder+".ducksplit-"+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
		return err
	}
	if f.target = target; old != nil {
		inheritAccess(f.file, old)
	}
	return nil
}

// inheritAccess gives a file the owner, the group and the mode of the one that it is to replace, as far as the
// user and the file system allow. What one group was allowed does not pass to another.
func inheritAccess(file *os.File, old fs.FileInfo) {
	mode, owners := old.Mode().Perm(), old.Sys().(*syscall.Stat_t)
	if file.Chown(int(owners.Uid), int(owners.Gid)) != nil && file.Chown(-1, int(owners.Gid)) != nil {
		mode &= 0o707 | mode&0o007<<3
	}
	_ = file.Chmod(mode)
}

// followLinks returns the name that path's links end at, which need not exist. They have no loop, or
// Stat would have said so. Names are not cleaned, since .. after a link is not the lexical parent.
func followLinks(path string) string {
	link, err := os.Readlink(path)
	if err != nil {
		return path
	}
	if folder, _ := filepath.Split(path); !filepath.IsAbs(link) {
		link = folder + link
	}
	return followLinks(link)
}

// failure names the path that the user gave, and not the temporary one.
func (f *File) failure(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("write %s: %w", f.path, errno)
	}
	return err
}

func (f *File) Write(data []byte) (int, error) {
	var to io.Writer = f.file
	if f.codec != uncompressed {
		if f.compressor == nil {
			f.compressor = f.codec.writer(f.file)
		}
		to = f.compressor
	}
	n, err := to.Write(data)
	return n, f.failure(err)
}

// Stream returns what is being written to, so that a caller can tell whether that is a terminal.
func (f *File) Stream() *os.File { return f.file }

// Replaces reports whether committing both files would leave only one of them.
func (f *File) Replaces(other *File) bool {
	if f == nil || other == nil || f.target == "" || other.target == "" || filepath.Base(f.target) != filepath.Base(other.target) {
		return false
	}
	// They are in the same folder, by whatever path, if the other's temporary file is in this one's.
	folder, _ := filepath.Split(f.target)
	_, err := os.Stat(folder + filepath.Base(other.file.Name()))
	return err == nil
}

// Commit puts the file in place, if it is not there yet. Later writes add to it.
func (f *File) Commit() error {
	if f == nil {
		return nil
	}
	if compressor := f.compressor; compressor != nil {
		f.compressor = nil
		if err := compressor.Close(); err != nil {
			return f.failure(err)
		}
	}
	if f.target == "" || f.committed {
		return nil
	}
	err := f.file.Sync()
	if err == nil {
		err = os.Rename(f.file.Name(), f.target)
	}
	f.committed = err == nil
	return f.failure(err)
}

// Fill calls write with the file, and commits it if that succeeds.
func (f *File) Fill(write func(io.Writer) error) error {
	if f == nil {
		return nil
	}
	if err := write(f); err != nil {
		return err
	}
	return f.Commit()
}

// Close discards a file that has not been committed. It may be called again, and from any goroutine.
func (f *File) Close() {
	if f == nil {
		return
	}
	if f.file != os.Stdout && f.file != os.Stderr {
		f.file.Close()
	}
	if f.target != "" {
		os.Remove(f.file.Name())
	}
}

// Write creates a file, and commits it if write succeeds.
func Write(path string, write func(io.Writer) error) error {
	f, err := Create(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Fill(write)
}

// Save writes a file or an object, whole or not at all. It finds a bad path before it asks for the contents.
func Save(ctx context.Context, path string, contents func() []byte) error {
	write := func(to io.Writer) error {
		data := contents()
		if err := ctx.Err(); err != nil {
			return err
		}
		_, err := to.Write(data)
		return err
	}
	if !storage.IsRemote(path) {
		return Write(path, write)
	}
	codec, err := codecFor(path)
	if err != nil {
		return err
	}
	var store storage.Store
	defer store.Close()
	return store.Write(ctx, path, func(to io.Writer) error {
		compressor := codec.writer(to)
		if compressor == nil {
			return write(to)
		}
		return cmp.Or(write(compressor), compressor.Close())
	})
}
