package cache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// tools compiles a source to its upper case, and loads an entry as itself.
type tools struct {
	identity           string
	before             func() error // runs at the start of each compilation
	compiled, unloaded atomic.Int32
}

func (f *tools) open(t *testing.T, dir string) *Cache[Entry] {
	t.Helper()
	c, err := Open(dir, Toolchain[Entry]{
		Identity: f.identity,
		Compile: func(task Task) (code []byte, err error) {
			source := task.Source
			f.compiled.Add(1)
			if f.before != nil {
				err = f.before()
			}
			return []byte(strings.ToUpper(source)), err
		},
		Load:   func(e Entry) (Entry, error) { return e, nil },
		Unload: func(Entry) error { f.unloaded.Add(1); return nil },
	})
	check(t, err)
	t.Cleanup(func() { check(t, c.Close()) })
	return c
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// load checks the entry for source, and how many compilations there have been after it.
func (f *tools) load(t *testing.T, c *Cache[Entry], source string, compiled int32) Entry {
	t.Helper()
	entry, release, err := c.Load(t.Context(), source)
	check(t, err)
	defer release()
	file, err := os.ReadFile(entry.Path)
	check(t, err)
	if string(entry.Code) != strings.ToUpper(source) || !bytes.HasPrefix(file, entry.Code) {
		t.Errorf("%q gave %q, and a file with %q", source, entry.Code, file)
	}
	if got := f.compiled.Load(); got != compiled {
		t.Errorf("after %.20q: %d compilations, want %d", source, got, compiled)
	}
	return entry
}

func private(t *testing.T) string { return filepath.Join(t.TempDir(), "cache") }

func TestKeyIsSourceAndIdentity(t *testing.T) {
	dir, f := private(t), &tools{identity: "a"}
	c := f.open(t, dir)
	f.load(t, c, "bc", 1)
	f.load(t, c, "bc", 1)
	f.load(t, c, "c", 2)
	f.load(t, f.open(t, dir), "bc", 2)
	f.identity = "ab"
	f.load(t, f.open(t, dir), "c", 3)
}

func TestIdleModulesAreUnloaded(t *testing.T) {
	f := &tools{}
	c := f.open(t, private(t))
	_, release, err := c.Load(t.Context(), "in use")
	check(t, err)
	var unloaded []string
	c.tools.Unload = func(e Entry) error { unloaded = append(unloaded, string(e.Code)); return nil }
	for i := range int32(maxIdle + 1) {
		f.load(t, c, fmt.Sprint(i), i+2)
		f.load(t, c, "0", i+2)
	}
	f.load(t, c, "1", maxIdle+2) // from the disk
	release()
	release()
	if want := []string{"1", "2", "3"}; !slices.Equal(unloaded, want) {
		t.Errorf("unloaded %q, want %q", unloaded, want)
	}
	if check(t, c.Close()); len(unloaded) != 3+maxIdle {
		t.Errorf("%d were unloaded in all", len(unloaded))
	}
}

func TestDamagedEntryIsCompiledAgain(t *testing.T) {
	for name, damage := range map[string]func(path, other string) error{
		"empty":     func(path, _ string) error { return os.Truncate(path, 0) },
		"short":     func(path, _ string) error { return os.Truncate(path, 34) },
		"misplaced": func(path, other string) error { return os.Rename(other, path) },
		"writable":  func(path, _ string) error { return os.Chmod(path, 0o666) },
		"flipped": func(path, _ string) error {
			data, _ := os.ReadFile(path)
			data[1] ^= 1
			return os.WriteFile(path, data, 0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir, f := private(t), &tools{}
			c := f.open(t, dir)
			check(t, damage(f.load(t, c, "kernel", 1).Path, f.load(t, c, "other", 2).Path))
			f.load(t, f.open(t, dir), "kernel", 3)
			f.load(t, f.open(t, dir), "kernel", 3)
		})
	}
}

func TestEntryEvictedUnderTheLoader(t *testing.T) {
	dir, f := private(t), &tools{}
	f.load(t, f.open(t, dir), "kernel", 1)
	c := f.open(t, dir)
	c.tools.Load = func(e Entry) (Entry, error) {
		if f.compiled.Load() == 1 {
			return e, errors.Join(os.ErrNotExist, os.Remove(e.Path))
		}
		return e, nil
	}
	f.load(t, c, "kernel", 2)
}

func TestEvictsLeastRecentlyUsed(t *testing.T) {
	dir, f := private(t), &tools{}
	c := f.open(t, dir)
	notes := filepath.Join(dir, "notes.txt")
	check(t, os.WriteFile(notes, make([]byte, 5000), 0o600))
	var paths []string
	for i, letter := range []string{"a", "b", "c"} {
		paths = append(paths, f.load(t, c, strings.Repeat(letter, 1000), int32(i+1)).Path)
		check(t, os.Chtimes(paths[i], time.Time{}, time.Unix(int64(1000+i), 0)))
	}
	c = f.open(t, dir)
	c.store.limit = 3500
	f.load(t, c, strings.Repeat("a", 1000), 3)
	f.load(t, c, strings.Repeat("d", 1000), 4)
	for path, want := range map[string]bool{paths[0]: true, paths[1]: false, paths[2]: true, notes: true} {
		if exists(path) != want {
			t.Errorf("%s: exists is %t", path, !want)
		}
	}
}

func TestFolder(t *testing.T) {
	base := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", base)
	for _, c := range []struct{ option, variable, want string }{
		{base + "/option", base + "/variable", base + "/option"},
		{"", base + "/variable", base + "/variable"},
		{"", "", base + "/ducksplit"},
	} {
		t.Setenv("DUCKSPLIT_CACHE", c.variable)
		dir, err := Folder(c.option)
		check(t, err)
		if info, err := os.Stat(c.want); dir != c.want || err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("got %q, want a private %q (%v)", dir, c.want, err)
		}
	}
}

func TestRefusesSharedFolder(t *testing.T) {
	refused := func(dir, want string) {
		t.Helper()
		if _, err := Open(dir, Toolchain[Entry]{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	dir := t.TempDir()
	for _, mode := range []os.FileMode{0o770, 0o707, 0o777 | os.ModeSticky} {
		check(t, os.Chmod(dir, mode))
		refused(dir, "other users can write")
	}
	check(t, os.Chmod(dir, 0o700))
	if os.Chown(dir, os.Geteuid()+1, -1) != nil {
		t.Skip("skipped the owner's half: only root can give a folder away")
	}
	refused(dir, "another user owns")
}

func TestFallsBackToTemporaryFolder(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(file, nil, 0o600))
	f, gone := &tools{}, private(t)
	caches := []*Cache[Entry]{f.open(t, filepath.Join(file, "cache")), f.open(t, gone)}
	check(t, os.Remove(gone))
	for i, c := range caches {
		spare := filepath.Dir(f.load(t, c, "kernel", int32(i+1)).Path)
		info, err := os.Stat(spare)
		check(t, err)
		check(t, errors.Join(checkPrivate(info), c.Close()))
		if exists(spare) {
			t.Errorf("%s outlived the cache", spare)
		}
	}
}

func TestFailureIsNotRemembered(t *testing.T) {
	failure := errors.New("killed")
	f := &tools{before: func() error { return failure }}
	c := f.open(t, private(t))
	if _, _, err := c.Load(t.Context(), "kernel"); !errors.Is(err, failure) {
		t.Errorf("got %v, want %v", err, failure)
	}
	f.before = nil
	f.load(t, c, "kernel", 2)
}

// held returns tools whose compilations wait until the channel is closed.
func held() (*tools, chan struct{}) {
	release := make(chan struct{})
	return &tools{before: func() error { <-release; return nil }}, release
}

func TestCallersShareOneCompilation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, release := held()
		c := f.open(t, private(t))
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() { f.load(t, c, "kernel", 1) })
		}
		synctest.Wait()
		close(release)
		callers.Wait()
	})
}

func TestCompilationOutlivesLoadButNotClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, release := held()
		dir := private(t)
		c := f.open(t, dir)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, _, err := c.Load(ctx, "kernel"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the context's error", err)
		}
		closed := make(chan error, 1)
		go func() { closed <- c.Close() }()
		synctest.Wait()
		if len(closed) > 0 {
			t.Error("Close did not wait")
		}
		close(release)
		check(t, <-closed)
		if _, _, err := c.Load(t.Context(), "kernel"); !errors.Is(err, errClosed) || f.unloaded.Load() != 1 {
			t.Errorf("after Close: %v, and %d modules unloaded", err, f.unloaded.Load())
		}
		f.load(t, f.open(t, dir), "kernel", 1)
	})
}
