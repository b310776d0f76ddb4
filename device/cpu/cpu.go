// Package cpu is the back end that runs kernels on the host's cores. It compiles them with the
// system's C++ compiler, and opens the result as a shared library.
//
// A kernel is `extern "C" void name(const Args*, const Frame*)`. It runs on the goroutine that
// launches it, so parallelism comes from using several queues at once.
package cpu

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/cache"
	"github.com/ducksplit/ducksplit/device/internal/support"
	"github.com/ducksplit/ducksplit/kernels"
)

// Options configure a back end. The zero value works.
type Options struct {
	// CacheDir holds compiled kernels. The default is $DUCKSPLIT_CACHE, else "ducksplit" in the
	// user's cache folder.
	CacheDir string
	// Compiler is a C++17 compiler that takes GCC's options, with any arguments of its own. The
	// default is $CXX, else the first of c++, g++ and clang++ on the PATH.
	Compiler string
	// Detach lets Close leave a compiler that Prepare has started to finish by itself.
	Detach bool
}

// Backend implements backend.Backend on the host.
type Backend struct {
	life
	cacheDir string
	compiler compiler
	detach   bool
	// memory is nil before the start.
	memory atomic.Pointer[allocator]
}

// life supplies Load, Alloc, Free, Queue and Close.
type life = support.Life

var _ backend.Backend = (*Backend)(nil)

// New returns a back end, or backend.ErrUnavailable if there is no compiler. It starts no process.
func New(options Options) (*Backend, error) {
	cxx, err := findCompiler(options.Compiler)
	if err != nil {
		return nil, support.Classify(backend.ErrUnavailable, support.WithFix(err, compilerFix))
	}
	return &Backend{cacheDir: options.CacheDir, compiler: cxx, detach: options.Detach}, nil
}

// Name returns "cpu".
func (*Backend) Name() string { return "cpu" }

// Target returns kernels.CPU.
func (*Backend) Target() kernels.Target { return kernels.CPU }

// Start identifies the processor and opens the kernel cache.
func (b *Backend) Start() (backend.Info, error) { return b.life.Start(b.start) }

// LimitPool sets the most freed memory that is kept mapped.
func (b *Backend) LimitPool(bytes int64) error {
	a := b.memory.Load()
	if a == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.poolLimit = int(min(bytes, maxPoolBytes))
	return a.shrinkPool(a.poolLimit)
}

// Pooled returns the bytes of freed memory that are kept mapped.
func (b *Backend) Pooled() int64 {
	a := b.memory.Load()
	if a == nil {
		return 0
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return int64(a.poolBytes)
}

// View returns memory where it lies.
func (*Backend) View(at backend.Address, bytes int) []byte { return view(at, bytes) }

// host describes the machine.
type host struct {
	// name is the processor's, for people.
	name string
	// identity covers whatever decides the instructions that a native build may use. A home
	// folder, and so a cache, may be shared by unlike machines.
	identity string
	// memory is the number of bytes that this process could still take.
	memory int64
}

func (b *Backend) start() (*support.Running, error) {
	host, err := inspectHost()
	if err != nil {
		return nil, err
	}
	info := backend.Info{
		Description: fmt.Sprintf("%s, with %s", host.name, b.compiler),
		Identity:    fmt.Sprintf("cpu %s; %s", host.identity, b.compiler.identity),
		Memory:      host.memory,
	}
	modules, err := support.OpenCache(b.cacheDir, cache.Toolchain[module]{
		Identity: info.Identity,
		Compile:  b.compiler.compile,
		Detaches: b.detach,
		Load:     openModule,
		Unload:   module.close,
	})
	if err != nil {
		return nil, err
	}
	memory := newAllocator(host.memory)
	b.memory.Store(memory)
	return &support.Running{
		Info: info,
		Load: func(ctx context.Context, source string) (backend.Module, error) {
			return support.Load(ctx, modules, source)
		},
		Prepare: modules.Prepare,
		Alloc:   memory.alloc,
		Free:    memory.free,
		Queue:   func() (backend.Queue, error) { return &queue{}, nil },
		Close:   func() error { return errors.Join(modules.Close(), memory.close()) },
	}, nil
}

// Diagnose reports on all that the back end needs. If all is there, it compiles and runs a kernel.
func Diagnose(ctx context.Context, options Options) []backend.Finding {
	const name = "C++ compiler"
	folder := support.DiagnoseCache(options.CacheDir)
	b, err := New(options)
	if err != nil {
		return []backend.Finding{support.Failed(name, err), folder}
	}
	cxx := b.compiler.command
	output, err := exec.CommandContext(ctx, cxx[0], slices.Concat(cxx[1:], []string{"--version"})...).Output()
	if err != nil {
		err = support.WithFix(fmt.Errorf("%s --version: %w", b.compiler, err), compilerFix)
		return []backend.Finding{support.Failed(name, err), folder}
	}
	version, _, _ := strings.Cut(string(output), "\n")
	findings := []backend.Finding{support.Found(name, fmt.Sprintf("%s: %s", b.compiler, version)), folder}
	if folder.OK {
		findings = append(findings, support.DiagnoseKernel(ctx, b, compilerFix))
	}
	return findings
}
