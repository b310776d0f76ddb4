package cpu

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/ebitengine/purego"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/cache"
	"github.com/ducksplit/ducksplit/device/internal/native"
)

const compilerFix = "install g++ or clang++, or set CXX to a C++17 compiler"

// compiler is a command that turns C++ into a shared library.
type compiler struct {
	command []string
	// identity covers the programs' files and the options. Asking for a version would take a
	// process, which costs more than all the rest of a cache hit.
	identity string
}

// findCompiler resolves the user's choice, or failing one looks on the PATH.
func findCompiler(choice string) (compiler, error) {
	if choice = strings.TrimSpace(cmp.Or(choice, os.Getenv("CXX"))); choice != "" {
		if cxx, err := newCompiler(choice); err == nil { // a path, perhaps with spaces
			return cxx, nil
		}
		return newCompiler(strings.Fields(choice)...)
	}
	for _, name := range []string{"c++", "g++", "clang++"} {
		if cxx, err := newCompiler(name); err == nil {
			return cxx, nil
		}
	}
	return compiler{}, errors.New("no C++ compiler: none of c++, g++ and clang++ is on the PATH")
}

func newCompiler(command ...string) (compiler, error) {
	// Links stay unresolved, as ccache and clang go by the name that they are called by.
	path, err := exec.LookPath(command[0])
	if err == nil {
		command[0], err = filepath.Abs(path)
	}
	if err != nil {
		return compiler{}, fmt.Errorf("no C++ compiler: %w", err)
	}
	identity := slices.Concat(command, flags())
	for _, word := range command { // in "ccache g++", both are programs
		path, _ := exec.LookPath(word)
		if info, err := os.Stat(path); err == nil {
			identity = append(identity, fmt.Sprint(info.Size(), info.ModTime().UnixNano()))
		}
	}
	return compiler{command: command, identity: strings.Join(identity, " ")}, nil
}

func (c compiler) String() string { return strings.Join(c.command, " ") }

// flags never allow a floating-point result to change: no fused multiply-add, and no fast-math.
func flags() []string {
	flags := []string{
		"-std=c++17", "-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math",
		"-fno-strict-aliasing", "-fno-exceptions", "-fno-rtti", "-shared", "-fPIC", "-pipe",
	}
	if runtime.GOARCH == "amd64" {
		// The preference has no effect on a processor with narrower vectors.
		return append(flags, "-march=native", "-mprefer-vector-width=512")
	}
	return append(flags, "-mcpu=native")
}

// These scripts are given the output's path, a niceness, and then the compiler's command. A compiler that may be
// detached needs nobody to finish or clean up after it.
const (
	backgroundScript = `out=$1; shift; command -p nice -n "$@" -o "$out"`
	detachedScript   = `out=$1 draft=$1.$$.kernel; shift; umask 077
command -p nice -n "$@" -o "$draft" && command -p sync "$draft" && command -p mv "$draft" "$out" || { command -p rm -f "$draft"; exit 1; }`
)

// compile returns the shared library for a task's source.
func (c compiler) compile(task cache.Task) ([]byte, error) {
	dir, err := os.MkdirTemp("", "ducksplit-compile-")
	if err != nil {
		return nil, fmt.Errorf("compile a kernel: %w", err)
	}
	defer os.RemoveAll(dir)
	library := cmp.Or(task.Output, filepath.Join(dir, "kernel.so"))
	command := slices.Concat(c.command, flags(), []string{"-x", "c++", "-"})
	niceness := "0"
	if task.Idle {
		niceness = "19"
	}
	switch {
	case task.Output != "":
		command = append([]string{"/bin/sh", "-c", detachedScript, "sh", library, niceness}, command...)
	case task.Background:
		command = append([]string{"/bin/sh", "-c", backgroundScript, "sh", library, niceness}, command...)
	default:
		command = append(command, "-o", library)
	}
	if log, err := run(command, task, dir); err != nil {
		return nil, fmt.Errorf("compile a kernel with %s: %w\n%.4000s", c, err, strings.TrimSpace(log))
	}
	code, err := os.ReadFile(library)
	if err != nil {
		return nil, fmt.Errorf("compile a kernel with %s: %w", c, err)
	}
	return code, nil
}

// run gives a command the source in a file. A pipe would cut that short if this process ended first.
func run(command []string, task cache.Task, dir string) (log string, err error) {
	path := filepath.Join(dir, "kernel.cc")
	if err := os.WriteFile(path, []byte(task.Source), 0o600); err != nil {
		return "", err
	}
	source, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer source.Close()
	var output strings.Builder
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = source, &output, &output
	if task.Output != "" {
		cmd.Env = append(os.Environ(), "TMPDIR="+filepath.Dir(task.Output))
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	select {
	case err = <-ended:
		return output.String(), err
	case <-task.Closing:
		return "", cache.ErrDetached
	}
}

// module is the dynamic loader's handle for a compiled translation unit.
type module uintptr

func openModule(entry cache.Entry) (module, error) {
	handle, err := native.Load(entry.Path)
	if err != nil {
		return 0, fmt.Errorf("load a kernel: %w (if its folder is mounted noexec, set DUCKSPLIT_CACHE to another)", err)
	}
	return module(handle), nil
}

func (m module) Kernel(name string) (backend.Kernel, error) {
	function, err := purego.Dlsym(uintptr(m), name)
	if err != nil {
		return 0, fmt.Errorf("%w: find kernel %s: %w", backend.ErrUnavailable, name, err)
	}
	return backend.Kernel(function), nil
}

func (m module) close() error { return purego.Dlclose(uintptr(m)) }
