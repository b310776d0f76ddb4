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

// Device is a device of a pool. Closing the pool closes it.
type Device struct {
	*device.Device
	test SelfTest // may be nil
}

// Admit returns once the device is known to give right answers.
func (d *Device) Admit(ctx context.Context) error {
	if d.test == nil {
		return nil
	}
	return d.test.Wait(ctx)
}

// Failure returns why the device is of no use, if that is known by now.
func (d *Device) Failure() error {
	if d.test == nil {
		return nil
	}
	return d.test.Failure()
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
	var processor backend.Backend
	var err error
	if name == CUDA {
		processor, err = cuda.New(p.opts.CUDA)
	} else {
		processor, err = cpu.New(cpu.Options{CacheDir: p.opts.CUDA.CacheDir, Detach: p.opts.DetachCompiler})
	}
	if err != nil {
		p.absent[name] = fmt.Errorf("%s: %w", name, err)
		return
	}
	p.found[name] = &Device{Device: device.New(processor, p.opts.Device)}
	if name == CUDA && p.opts.SelfTest != nil {
		folder, _ := p.opts.CUDA.CacheFolder() // the back end reports a bad one when it starts
		p.found[name].test = p.opts.SelfTest(processor, folder)
	}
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
		if d.test != nil {
			d.test.Close()
		}
		errs = append(errs, d.Close())
	}
	return errors.Join(errs...)
}
