// Package sparsefile makes local files whose bytes come from elsewhere when they are read.
//
// On disk a sparse file is a mark and then a hole of the right size, so that it can be listed,
// globbed and compared like any file. The mark says which of this process's readers has its
// contents. Go code finds that with [Contents], and DuckDB through the package intercept. To any
// other reader the file is plainly not Parquet.
//
// The table of marks is global because a file descriptor is all that DuckDB's reads bring along.
package sparsefile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
)

// magic starts a Mark. intercept.c has it too.
const magic = "ducksplit sparse"

// Mark starts a sparse file: magic, and then random bytes.
type Mark [2 * len(magic)]byte

var (
	readers     sync.Map // an io.ReaderAt for each Mark
	intercepted atomic.Bool
)

// Intercepted records that DuckDB's reads now go through Find.
func Intercepted() { intercepted.Store(true) }

// Possible reports whether a file of a size can be sparse in this process.
func Possible(size int64) bool { return intercepted.Load() && size > int64(2*len(Mark{})) }

// Create makes a sparse file. After release, reading it fails as if it did not exist.
func Create(path string, size int64, contents io.ReaderAt) (release func(), err error) {
	var mark Mark
	rand.Read(mark[copy(mark[:], magic):])
	if err := errors.Join(os.WriteFile(path, mark[:], 0o600), os.Truncate(path, size)); err != nil {
		return nil, err
	}
	readers.Store(mark, contents)
	return func() { readers.Delete(mark) }, nil
}

// Find returns the contents of the file that has a mark.
func Find(mark Mark) io.ReaderAt {
	if contents, found := readers.Load(mark); found {
		return contents.(io.ReaderAt)
	}
	return released{}
}

type released struct{}

func (released) ReadAt([]byte, int64) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: "an object", Err: fs.ErrNotExist}
}

// Name returns what messages should call a file: the String of its contents if it is sparse.
func Name(path string) string {
	if info, err := os.Stat(path); intercepted.Load() && err == nil && info.Mode().IsRegular() {
		if file, err := os.Open(path); err == nil {
			defer file.Close()
			if named, is := Contents(file).(fmt.Stringer); is {
				return named.String()
			}
		}
	}
	return path
}

// Contents returns what an open file holds, whether it is sparse or not.
func Contents(file *os.File) io.ReaderAt {
	var mark Mark
	if intercepted.Load() {
		if _, err := file.ReadAt(mark[:], 0); err == nil && string(mark[:len(magic)]) == magic {
			return Find(mark)
		}
	}
	return file
}

// Sparse is Contents for a reader that wants only a few bytes here and there, so that nothing around
// them should be fetched.
func Sparse(file *os.File) io.ReaderAt {
	contents := Contents(file)
	if remote, is := contents.(interface{ Sparse() io.ReaderAt }); is {
		return remote.Sparse()
	}
	return contents
}
