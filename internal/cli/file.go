package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// File is an output that replaces what was at its path only on Commit. What cannot be replaced, such
// as a pipe, a terminal or /dev/stdout, is written as it goes.
type File struct {
	*os.File
	path string
	// target is what Commit renames the file to: path with its links followed. It is empty for a
	// file that is written in place.
	target string
}

// Create starts an output file. The path "-" is standard output. The caller defers Close.
func Create(path string) (*File, error) {
	f := &File{path: path}
	if err := f.open(); err != nil {
		return nil, f.failure(err)
	}
	return f, nil
}

func (f *File) open() error {
	old, err := os.Stat(f.path)
	if f.path == "-" {
		f.File = os.Stdout
		return nil
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A stream that the shell has redirected keeps its position, and goes on to take more.
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := stream.Stat(); err == nil && os.SameFile(old, info) {
			f.File = stream
			return nil
		}
	}
	target := followLinks(f.path)
	if old != nil {
		// This also refuses a folder, and a file that is protected from writing.
		f.File, err = os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil || !old.Mode().IsRegular() || strings.HasPrefix(f.path, "/dev/fd/") {
			return err
		}
		f.File.Close()
	}
	folder, _ := filepath.Split(target)
	if f.File, err = os.OpenFile(folder+".ducksplit-"+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
		return err
	}
	if f.target = target; old != nil {
		_ = f.Chmod(old.Mode().Perm()) // some file systems have no modes
	}
	return nil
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

// Commit puts the file in place.
func (f *File) Commit() error {
	if f.target == "" {
		return nil
	}
	err := cmp.Or(f.Sync(), f.File.Close())
	if err == nil {
		err = os.Rename(f.Name(), f.target)
	}
	return f.failure(err)
}

// Close discards a file that has not been committed.
func (f *File) Close() {
	if f.File != os.Stdout && f.File != os.Stderr {
		f.File.Close()
	}
	if f.target != "" {
		os.Remove(f.Name())
	}
}

// WriteFile creates a file, and commits it if write succeeds.
func WriteFile(path string, write func(io.Writer) error) error {
	f, err := Create(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := write(f); err != nil {
		return err
	}
	return f.Commit()
}
