// Package cuda is the back end that runs kernels on one NVIDIA GPU. It opens the driver and NVRTC
// at run time, so a program that imports it builds and runs on a machine with neither.
//
// A kernel is `extern "C" __global__ void name(const Args, const Frame)`, with static shared
// memory only. It is launched with kernels.BlockThreads threads a block, and with no more blocks
// than the GPU runs at once.
//
// The back end shares the GPU's primary context with the rest of the process. It never resets that
// context or changes its flags, and each call leaves its thread's current context as it found it.
package cuda

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/cache"
	"github.com/ducksplit/ducksplit/device/internal/driver"
	"github.com/ducksplit/ducksplit/device/internal/nvrtc"
	"github.com/ducksplit/ducksplit/device/internal/support"
	"github.com/ducksplit/ducksplit/kernels"
)

// Options configure a back end. The zero value works.
type Options struct {
	// CacheDir holds compiled kernels. The default is $DUCKSPLIT_CACHE, else "ducksplit" in the
	// user's cache folder.
	CacheDir string
	// Ordinal chooses among the GPUs that CUDA_VISIBLE_DEVICES leaves visible, counting from 0.
	Ordinal int
	// NVRTC is the file of libnvrtc, or a folder that holds it. The default is $DUCKSPLIT_NVRTC,
	// else a search of the loader's path, CUDA toolkits, the conda environment and pip's wheels.
	NVRTC string
}

// CacheFolder returns the private folder in which a back end with these options keeps what outlasts
// the process, or the empty string if there can be none.
func (o Options) CacheFolder() (string, error) { return cache.Folder(o.CacheDir) }

// Backend implements backend.Backend on a GPU.
type Backend struct {
	life
	cacheDir string
	gpu      gpu
	compiler *nvrtc.Compiler
}

// life supplies Load, Alloc, Free, Queue and Close.
type life = support.Life

var _ backend.Backend = (*Backend)(nil)

// New finds the driver, the GPU and NVRTC, or returns backend.ErrUnavailable with the cause. It
// returns at once if there is no driver. Otherwise it initialises the driver, but holds nothing on
// the GPU until Start.
func New(options Options) (*Backend, error) {
	b, err := find(options)
	return b, support.Classify(backend.ErrUnavailable, err)
}

// Count returns the number of GPUs that are visible, which is at least 1, or else backend.ErrUnavailable with the cause.
func Count() (int, error) {
	system, err := openSystem()
	count := 0
	if err == nil {
		count, err = system.count()
	}
	return count, support.Classify(backend.ErrUnavailable, err)
}

func find(options Options) (*Backend, error) {
	system, err := openSystem()
	if err != nil {
		return nil, err
	}
	gpu, err := system.choose(options.Ordinal)
	if err != nil {
		return nil, err
	}
	compiler, err := findCompiler(options.NVRTC, nvrtc.Machine{Driver: system.version, GPU: gpu.capability})
	if err != nil {
		return nil, err
	}
	return &Backend{cacheDir: options.CacheDir, gpu: gpu, compiler: compiler}, nil
}

func findCompiler(choice string, machine nvrtc.Machine) (*nvrtc.Compiler, error) {
	compiler, err := nvrtc.Find(choice, machine)
	return compiler, support.WithFix(err, machine.Fix())
}

// Name returns "cuda".
func (*Backend) Name() string { return "cuda" }

// Target returns kernels.CUDA.
func (*Backend) Target() kernels.Target { return kernels.CUDA }

// Start retains the GPU's primary context and opens the kernel cache. It fails for good once the
// GPU has had a sticky fault.
func (b *Backend) Start() (backend.Info, error) {
	if err := b.gpu.health.check(); err != nil {
		return backend.Info{}, support.Classify(backend.ErrUnavailable, err)
	}
	return b.life.Start(b.start)
}

func (b *Backend) start() (*support.Running, error) {
	p, err := retain(b.gpu)
	if err != nil {
		return nil, err
	}
	var free, total uint64
	err = p.do(backend.ErrUnavailable, func() error { return p.Check("cuMemGetInfo", p.MemGetInfo(&free, &total)) })
	if err != nil {
		return nil, cmp.Or(err, p.release())
	}
	loader := &loader{
		primary:      p,
		compiler:     b.compiler,
		architecture: b.compiler.Architecture(p.capability),
		blocks:       map[backend.Kernel]int{},
	}
	tools := loader.toolchain()
	modules, err := support.OpenCache(b.cacheDir, tools)
	if err != nil {
		return nil, cmp.Or(err, p.release())
	}
	memory := &allocator{primary: p, live: map[backend.Address]struct{}{}}
	queues := &streamPool{primary: p, loader: loader, all: map[*stream]struct{}{}}
	return &support.Running{
		Info: backend.Info{
			Description: fmt.Sprintf("%s, with CUDA %s and NVRTC %s", b.gpu, b.gpu.version, b.compiler.Version),
			Identity: fmt.Sprintf("cuda %s; driver %s %s through %s; %s",
				b.gpu, b.gpu.version, b.gpu.Library.Identity(), driver.Binding, tools.Identity),
			Memory: int64(free),
		},
		Load: func(ctx context.Context, source string) (backend.Module, error) {
			if err := p.health.check(); err != nil {
				return nil, support.Classify(backend.ErrUnavailable, err)
			}
			return support.Load(ctx, modules, source)
		},
		Prepare: modules.Prepare,
		Alloc:   memory.alloc,
		Free:    memory.free,
		Queue:   queues.take,
		Close: func() error {
			p.shut()
			return errors.Join(queues.close(), modules.Close(), memory.close(), p.release())
		},
	}, nil
}
