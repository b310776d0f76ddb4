// Package pool opens a machine's devices, each when it is first wanted.
package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/cpu"
	"github.com/ducksplit/ducksplit/device/cuda"
	"github.com/ducksplit/ducksplit/device/resident"
)

// Name asks for a device. The zero value means Auto.
type Name string

// The names.
const (
	Auto Name = "auto"
	CUDA Name = "cuda"
	CPU  Name = "cpu"
	None Name = "none"
)

// Specific reports whether n asks for one device, whose absence is then an error.
func (n Name) Specific() bool { return n == CUDA || n == CPU }

// Check returns an error unless n is one of the names.
func (n Name) Check() error {
	switch n {
	case "", Auto, CUDA, CPU, None:
		return nil
	}
	return fmt.Errorf("unknown device %q: use auto, cuda, cpu or none", string(n))
}

// Options configure a Pool. The zero value works.
type Options struct {
	// Device applies to each device.
	Device device.Options
	// CUDA configures the GPU. Its CacheDir also holds the kernels of the host's cores.
	CUDA cuda.Options
	// GPUs lists the ordinals to use in place of CUDA.Ordinal. AllGPUs uses each one that can run kernels.
	GPUs    []int
	AllGPUs bool
	// DetachCompiler is cpu.Options.Detach.
	DetachCompiler bool
	// SelfTest, if not nil, returns the test that a GPU must pass, which may keep its verdict in the folder.
	SelfTest func(gpu backend.Backend, folder string) SelfTest
}

// SelfTest checks that a back end gives right answers.
type SelfTest interface {
	// Wait begins the test if need be, and returns its outcome.
	Wait(context.Context) error
	// Failure returns why the back end is of no use, if that is known by now.
	Failure() error
	// Close waits for a test that has begun.
	Close()
}

// Pool holds the devices that have been looked for. It is safe for concurrent use.
type Pool struct {
	opts Options

	mu sync.Mutex
	// A device that has been looked for is in found or in absent.
	found  map[Name]*Device
	absent map[Name]error
	closed error
}

// New returns a pool, and looks for nothing.
func New(opts Options) *Pool {
	return &Pool{opts: opts, found: map[Name]*Device{}, absent: map[Name]error{}}
}

// Find returns the CUDA or the CPU device, even if it has failed.
func (p *Pool) Find(name Name) (*Device, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed != nil {
		return nil, p.closed
	}
	if p.found[name] == nil && p.absent[name] == nil {
		p.open(name)
	}
	return p.found[name], p.absent[name]
}

func (p *Pool) open(name Name) {
	open := p.openCores
	if name == CUDA {
		open = p.openGPUs
	}
	if d, err := open(); err != nil {
		p.absent[name] = fmt.Errorf("%s: %w", name, err)
	} else {
		p.found[name] = d
	}
}

func (p *Pool) openCores() (*Device, error) {
	cores, err := cpu.New(cpu.Options{CacheDir: p.opts.CUDA.CacheDir, Detach: p.opts.DetachCompiler})
	if err != nil {
		return nil, err
	}
	return &Device{Device: device.New(cores, p.opts.Device)}, nil
}

// ordinals returns those of the GPUs that are asked for.
func (p *Pool) ordinals() (ordinals []int, err error) {
	switch {
	case p.opts.AllGPUs:
		count, err := cuda.Count()
		for ordinal := range count {
			ordinals = append(ordinals, ordinal)
		}
		return ordinals, err
	case len(p.opts.GPUs) > 0:
		return p.opts.GPUs, nil
	}
	return []int{p.opts.CUDA.Ordinal}, nil
}

func (p *Pool) openGPUs() (*Device, error) {
	ordinals, failure := p.ordinals()
	var members []*Device
	var gpus []backend.Backend // which hold nothing until they start
	for _, ordinal := range ordinals {
		options := p.opts.CUDA
		options.Ordinal = ordinal
		if gpu, err := cuda.New(options); err != nil {
			failure = cmp.Or(failure, err)
		} else {
			gpus, members = append(gpus, gpu), append(members, &Device{GPU: ordinal})
		}
	}
	if len(gpus) == 0 || failure != nil && !p.opts.AllGPUs {
		return nil, failure
	}
	folder, _ := p.opts.CUDA.CacheFolder() // the back end reports a bad one when it starts
	for i, m := range members {
		options := p.opts.Device
		options.Portion = resident.Portion{Index: i, Count: len(members)}
		if m.Device = device.New(gpus[i], options); p.opts.SelfTest != nil {
			m.test = p.opts.SelfTest(gpus[i], folder)
		}
	}
	all := *members[0]
	all.members = members
	return &all, nil
}

// Best returns the named device, or for Auto the best that works.
func (p *Pool) Best(name Name) (*Device, error) {
	switch name {
	case None:
		return nil, fmt.Errorf("%w: the device is none", backend.ErrUnavailable)
	case CUDA, CPU:
		return p.Find(name)
	}
	gpu, noGPU := p.Find(CUDA)
	if noGPU == nil {
		if noGPU = gpu.Failure(); noGPU == nil {
			return gpu, nil
		}
	}
	cores, noCores := p.Find(CPU)
	if noCores != nil {
		return nil, fmt.Errorf("%w; %w", noGPU, noCores)
	}
	return cores, nil
}

// Quickest returns what to ask for when the work is too small to repay looking for a GPU. That is
// CPU, unless there is none or the looking has been done, and otherwise Auto.
func (p *Pool) Quickest() Name {
	p.mu.Lock()
	sought := p.found[CUDA] != nil || p.absent[CUDA] != nil
	p.mu.Unlock()
	if !sought {
		if _, err := p.Find(CPU); err == nil {
			return CPU
		}
	}
	return Auto
}

// Opened returns the devices that have been found, the best first.
func (p *Pool) Opened() (opened []*Device) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, name := range []Name{CUDA, CPU} {
		if d := p.found[name]; d != nil {
			opened = append(opened, d)
		}
	}
	return opened
}

// Diagnose returns a finding for each thing that the GPU needs, its self-test included, and for each
// that the host's cores need.
func (p *Pool) Diagnose(ctx context.Context) (gpu, cores []backend.Finding) {
	gpu, cores = cuda.Diagnose(ctx, p.opts.CUDA), cpu.Diagnose(ctx, cpu.Options{CacheDir: p.opts.CUDA.CacheDir})
	if d, err := p.Find(CUDA); err == nil && d.test != nil {
		finding := backend.Finding{Name: "self-test", OK: true, Detail: "the kernels give DuckDB's answers"}
		if err := d.Admit(ctx); err != nil {
			finding = backend.Finding{Name: "self-test", Detail: err.Error(), Fix: "update the NVIDIA driver or NVRTC; `dsbench check --device cuda` shows what differs"}
		}
		gpu = append(gpu, finding)
	}
	return gpu, cores
}

// Close releases the devices. Looking for one then fails with the cause, or if that is nil with
// backend.ErrUnavailable.
func (p *Pool) Close(cause error) error {
	p.mu.Lock()
	p.closed = cmp.Or(cause, backend.ErrUnavailable)
	p.mu.Unlock()
	var errs []error
	for _, d := range p.Opened() {
		errs = append(errs, d.close())
	}
	return errors.Join(errs...)
}
