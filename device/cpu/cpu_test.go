//go:build linux

package cpu

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/conformance"
)

var check, wantError = conformance.Check, conformance.WantError

func open(t testing.TB, options Options) *Backend {
	t.Helper()
	if options.CacheDir == "" {
		options.CacheDir = filepath.Join(t.TempDir(), "cache")
	}
	b, err := New(options)
	check(t, err)
	t.Cleanup(func() { check(t, b.Close()) })
	return b
}

func TestConformance(t *testing.T) {
	conformance.Run(t, func(t *testing.T, dir string) backend.Backend { return open(t, Options{CacheDir: dir}) })
}

// wrapper writes a compiler that passes its work on, and returns it and a count of its runs.
func wrapper(t *testing.T, dir, name string) (path string, runs func() int) {
	t.Helper()
	cxx, err := findCompiler("")
	check(t, err)
	path = filepath.Join(dir, name)
	script := fmt.Sprintf("#!/bin/sh\nprintf . >>\"$0.runs\"\nexec %s \"$@\"\n", cxx)
	check(t, errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(path, []byte(script), 0o700)))
	return path, func() int {
		dots, _ := os.ReadFile(path + ".runs")
		return len(dots)
	}
}

func TestCompilerRunsOnlyOnAMiss(t *testing.T) {
	path, runs := wrapper(t, t.TempDir()+"/with space", "cxx")
	options := Options{Compiler: path, CacheDir: t.TempDir() + "/cache"}
	work := func(when string, want int) {
		t.Helper()
		b := open(t, options)
		check(t, errors.Join(conformance.Workload(t.Context(), b), b.Close()))
		if runs() != want {
			t.Fatalf("%s: the compiler has run %d times, want %d", when, runs(), want)
		}
	}
	work("at first", 1)
	work("on a hit", 1)

	entries, _ := filepath.Glob(options.CacheDir + "/*")
	check(t, os.Truncate(entries[0], 2000))
	work("after damage", 2)

	script, _ := os.ReadFile(path)
	check(t, os.WriteFile(path, append(script, '\n'), 0))
	work("after an upgrade", 3)
}

func TestChoiceOfCompiler(t *testing.T) {
	dir := t.TempDir()
	clang, _ := wrapper(t, dir, "clang++")
	gnu, _ := wrapper(t, dir, "g++")
	t.Setenv("PATH", dir)
	for _, c := range []struct{ option, variable, want string }{
		{"", "", gnu},
		{"", "clang++", clang},
		{"", " clang++ -g ", clang + " -g"},
		{"g++", "clang++", gnu},
	} {
		t.Setenv("CXX", c.variable)
		if got := open(t, Options{Compiler: c.option}).compiler.String(); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
	t.Setenv("CXX", "absent++")
	_, err := New(Options{})
	wantError(t, err, backend.ErrUnavailable, "absent++", "set CXX")
	t.Setenv("CXX", "")
	t.Setenv("PATH", t.TempDir())
	_, err = New(Options{})
	wantError(t, err, backend.ErrUnavailable, "no C++ compiler", "install g++")
}

func TestKernelsMayCallTheCLibrary(t *testing.T) {
	r := conformance.NewRig(t, open(t, Options{}))
	module, err := r.Backend.Load(t.Context(), `extern "C" void k(const long* x, long* const* frame) {
		__builtin_memcpy(frame[1], x, x[0]);
		frame[1][1] = __builtin_memcmp(x, frame[1], x[0]) + __builtin_fmod(x[1], x[0]);
		frame[1][2] = (static_cast<__int128>(x[1]) << 64) / x[2] >> 64;
	}`)
	check(t, err)
	kernel, err := module.Kernel("k")
	check(t, err)
	out := r.Alloc(24)
	r.Launch(kernel, []uint64{8, 29, 4}, 0, out, 1)
	r.WantWords(out, 8, 5, 7)
}

func TestUploadLendsArraysInPlace(t *testing.T) {
	r := conformance.NewRig(t, open(t, Options{}))
	array := make([]byte, 8)
	at, err := r.Queue.Upload(0, [][]byte{array}, nil)
	check(t, err)
	if &view(at[0], 8)[0] != &array[0] {
		t.Error("the array was copied")
	}
}

func launcher(r conformance.Rig) func() error {
	kernel, args, frame := r.Kernel("ramp"), make([]uint64, 3), []uint64{0, uint64(r.Alloc(8)), 1}
	return func() error { return r.Queue.Launch(kernel, 1, args, frame) }
}

func TestLaunchAllocatesNothing(t *testing.T) {
	r := conformance.NewRig(t, open(t, Options{}))
	r.WantNoGarbage(launcher(r))
}

func TestPool(t *testing.T) {
	a := newAllocator(8 * 10 << 20)
	defer func() { check(t, a.close()) }()
	alloc := func(bytes int) backend.Address {
		at, err := a.alloc(bytes)
		check(t, err)
		view(at, bytes)[bytes-1] = 1
		return at
	}
	first, second, third, large := alloc(4<<20), alloc(4<<20), alloc(4<<20), alloc(11<<20)
	if first%hugePage != 0 {
		t.Errorf("a large block is at %#x", first)
	}
	check(t, errors.Join(a.free(first), a.free(second), a.free(third), a.free(large)))
	if a.poolBytes != 8<<20 || alloc(4<<20-100) != third || alloc(4<<20) != second || len(a.pool) != 0 {
		t.Errorf("the pool did not keep just the two latest blocks that fit")
	}

	var small []backend.Address
	for range maxPoolBlocks + 5 {
		small = append(small, alloc(1))
	}
	a.poolLimit = maxPoolBytes
	for _, at := range small {
		check(t, a.free(at))
	}
	if len(a.pool) != maxPoolBlocks {
		t.Errorf("the pool holds %d blocks", len(a.pool))
	}
}

func TestReadHost(t *testing.T) {
	read := func(changes map[string]string) host {
		t.Helper()
		root := fstest.MapFS{
			"proc/cpuinfo": {Data: []byte("model name\t: Chip\ncpu MHz\t: 100\nflags\t: sse2\n\nmodel name\t: Other\n")},
			"proc/meminfo": {Data: []byte("MemTotal:  9000 kB\nMemAvailable:  8000 kB\n")},
		}
		for name, text := range changes {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		h, err := readHost(root)
		check(t, err)
		return h
	}
	plain := read(nil)
	if plain.name != "Chip" || plain.memory != 8000<<10 {
		t.Errorf("got %+v", plain)
	}
	if h := read(map[string]string{"proc/cpuinfo": "model name: Chip\ncpu MHz: 200\nflags: sse2\n"}); h != plain {
		t.Errorf("the clock changed %+v to %+v", plain, h)
	}
	if h := read(map[string]string{"proc/cpuinfo": "model name: Chip\nflags: sse2 avx2\n"}); h.identity == plain.identity {
		t.Error("other instructions gave the same identity")
	}
	for _, files := range []map[string]string{
		{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "4096\n"},
		{"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "max\n", "sys/fs/cgroup/a/memory.max": "4096\n"},
		{"proc/self/cgroup": "5:cpu:/x\n4:memory:/x\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "4096\n"},
	} {
		if h := read(files); h.memory != 4096 {
			t.Errorf("%q: %d bytes", files, h.memory)
		}
	}
}

func TestDiagnose(t *testing.T) {
	dir := t.TempDir() + "/cache"
	diagnose := func(compiler string, want ...string) []backend.Finding {
		t.Helper()
		findings := Diagnose(t.Context(), Options{CacheDir: dir, Compiler: compiler})
		conformance.WantFindings(t, findings, want...)
		return findings
	}
	diagnose("", "C++ compiler", "kernel cache", "cpu kernel")
	diagnose("absent++", "!C++ compiler", "kernel cache")
	diagnose("false", "!C++ compiler", "kernel cache")
	diagnose("true", "C++ compiler", "kernel cache", "!cpu kernel") // succeeds, but compiles nothing
	check(t, os.Chmod(dir, 0o777))
	if f := diagnose("", "C++ compiler", "!kernel cache")[1]; !strings.Contains(f.Fix, "DUCKSPLIT_CACHE") {
		t.Errorf("got %+v", f)
	}
	_, err := open(t, Options{CacheDir: dir}).Start()
	wantError(t, err, backend.ErrUnavailable, "other users can write", "DUCKSPLIT_CACHE")
}

func BenchmarkLaunch(b *testing.B) {
	launch := launcher(conformance.NewRig(b, open(b, Options{})))
	for b.Loop() {
		if err := launch(); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkCacheHit goes from nothing to a loaded module and back.
func BenchmarkCacheHit(b *testing.B) {
	options := Options{CacheDir: b.TempDir() + "/cache"}
	load := func() {
		backend, err := New(options)
		check(b, err)
		_, start := backend.Start()
		_, err = backend.Load(b.Context(), `extern "C" void k() {}`)
		check(b, errors.Join(start, err, backend.Close()))
	}
	load()
	for b.Loop() {
		load()
	}
}

// A compiler that waits for its gate stands for one that is still at work when its process ends.
func TestADetachedCompilerFillsTheCacheAfterClose(t *testing.T) {
	const source = `extern "C" void nothing(const void*, const void*) {}`
	path, runs := wrapper(t, t.TempDir(), "cxx")
	gated, gate := path+"-gated", path+".gate"
	script := fmt.Sprintf("#!/bin/sh\nuntil [ -e %q ]; do sleep 0.01; done\nexec %q \"$@\"\n", gate, path)
	check(t, os.WriteFile(gated, []byte(script), 0o700))
	options := Options{Compiler: gated, CacheDir: t.TempDir() + "/cache", Detach: true}
	started := func() *Backend {
		b := open(t, options)
		_, err := b.Start()
		check(t, err)
		return b
	}
	left := func(stage string) []string {
		paths, _ := filepath.Glob(options.CacheDir + "/*." + stage + ".kernel")
		return paths
	}
	first := started()
	if first.Prepare(source, backend.WhenIdle) {
		t.Fatal("an empty cache has the kernel")
	}
	check(t, errors.Join(first.Close(), os.WriteFile(gate, nil, 0o600)))
	for len(left("compiled")) == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	second := started()
	ready := second.Prepare(source, backend.WhenIdle)
	if _, err := second.Load(t.Context(), source); err != nil || !ready || runs() != 1 || len(left("*")) > 0 {
		t.Errorf("ready is %t after %d runs of the compiler, which have left %s: %v", ready, runs(), left("*"), err)
	}

	// One that is killed has no second chance to outlive its process.
	const other = source + "\n"
	check(t, os.Remove(gate))
	third := started()
	third.Prepare(other, backend.Urgent)
	check(t, errors.Join(third.Close(), os.WriteFile(gate, nil, 0o600)))
	for len(left("compiled")) == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	check(t, os.Remove(left("compiled")[0]))
	fourth := started()
	fourth.Prepare(other, backend.Urgent)
	if check(t, fourth.Close()); !started().Prepare(other, backend.Urgent) {
		t.Error("Close has not waited for the second try")
	}
}
