package lake

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
)

// Retry calls try again, up to a limit, each time that it conflicts, or fails because maintenance has let
// go of what it was reading. It waits for a random fraction of a time that grows, so that writers fall
// out of step.
func (l *Lake) Retry(ctx context.Context, try func() error) error {
	const mostTries, longestWait = 100, 250 * time.Millisecond
	for tries, wait := 1, 4*time.Millisecond; ; tries, wait = tries+1, min(2*wait, longestWait) {
		superseded, err := l.attempt(ctx, try)
		if !superseded || tries == mostTries {
			return err
		}
		select {
		case <-time.After(rand.N(wait)):
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		}
	}
}

// Reclaimed reports whether maintenance has deleted one of some files: it is missing, and the catalog
// no longer names it.
func (l *Lake) Reclaimed(ctx context.Context, files ...string) bool {
	if age, err := l.Setting(ctx, nil, DeleteOlderThan); err != nil || age == "" {
		return false
	}
	var named map[string]bool
	err := l.Read(ctx, func(t Tx) { named = t.FileNames(DataFiles, DeleteFiles) })
	return err == nil && slices.ContainsFunc(files, func(file string) bool {
		if named[path.Base(file)] {
			return false
		}
		_, err := l.Store.Stat(ctx, file)
		return errors.Is(err, fs.ErrNotExist)
	})
}

// attempt calls try, and reports whether it failed in a way that it would not on the latest snapshot.
func (l *Lake) attempt(ctx context.Context, try func() error) (superseded bool, err error) {
	var read sync.Map
	l.tries.Store(&read, nil)
	defer l.tries.Delete(&read)
	err = try()
	if errors.Is(err, catalogdb.ErrConflict) || errors.Is(err, errExpired) {
		return true, err
	}
	if _, ofDuckDB := errors.AsType[*duck.Error](err); !ofDuckDB && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	var files []string
	for file := range read.Range {
		files = append(files, file.(string))
	}
	return files != nil && l.Reclaimed(ctx, files...), err
}

// Local returns a local path from which a file can be read. Each try that is under way notes the file.
// DuckDB's error for a missing one has no type of its own, so after a failure Retry looks at the files themselves.
func (l *Lake) Local(ctx context.Context, file string) (string, error) {
	for read := range l.tries.Range {
		read.(*sync.Map).Store(file, nil)
	}
	return l.Store.Get(ctx, file)
}
