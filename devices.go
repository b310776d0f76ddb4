package ducksplit

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/cpu"
	"github.com/ducksplit/ducksplit/device/cuda"
	"github.com/ducksplit/ducksplit/internal/selftest"
)

// devices holds an engine's devices, each looked for when it is first wanted.
type devices struct {
	opts Options

	mu     sync.Mutex
	found  map[Device]*engineDevice
	closed bool
}

// engineDevice is a device, or the reason that there is none.
type engineDevice struct {
	*device.Device
	absence error
	// trial is the self-test of a GPU, and nil for the host's cores.
	trial *selftest.Trial
}

// admit returns once the device is known to give right answers.
func (d *engineDevice) admit(ctx context.Context) error {
	if d.trial == nil {
		return nil
	}
	return d.trial.Wait(ctx)
}

// failure returns why the device is of no use, if that is known by now.
func (d *engineDevice) failure() error {
	if d.trial == nil {
		return nil
	}
	return d.trial.Failure()
}

func newDevices(opts Options) *devices {
	return &devices{opts: opts, found: map[Device]*engineDevice{}}
}

func (o Options) cuda() cuda.Options {
	return cuda.Options{CacheDir: o.CacheDir, Ordinal: o.GPU, NVRTC: o.NVRTC}
}

func (o Options) cpu() cpu.Options { return cpu.Options{CacheDir: o.CacheDir} }

// find returns the CUDA or the CPU device.
func (ds *devices) find(name Device) (*engineDevice, error) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if ds.closed {
		return nil, ErrClosed
	}
	d := ds.found[name]
	if d == nil {
		d = ds.open(name)
		ds.found[name] = d
	}
	if d.absence != nil {
		return nil, fmt.Errorf("%s: %w", name, d.absence)
	}
	return d, nil
}

func (ds *devices) open(name Device) *engineDevice {
	var backend device.Backend
	var err error
	if name == CUDA {
		backend, err = cuda.New(ds.opts.cuda())
	} else {
		backend, err = cpu.New(ds.opts.cpu())
	}
	if err != nil {
		return &engineDevice{absence: err}
	}
	d := &engineDevice{Device: device.New(backend, device.Options{Memory: ds.opts.DeviceMemory, Threads: ds.opts.Threads})}
	if name == CUDA {
		folder, _ := ds.opts.cuda().CacheFolder() // the back end reports a bad one when it starts
		d.trial = selftest.NewTrial(backend, folder, ds.opts.Logger)
	}
	return d
}

// best returns the named device, or for Auto the best that there is.
func (ds *devices) best(name Device) (*engineDevice, error) {
	switch name {
	case None:
		return nil, fmt.Errorf("%w: the device is none", ErrUnavailable)
	case CUDA, CPU:
		return ds.find(name)
	}
	gpu, noGPU := ds.find(CUDA)
	if noGPU == nil {
		if noGPU = gpu.failure(); noGPU == nil {
			return gpu, nil
		}
	}
	cores, noCores := ds.find(CPU)
	if noCores != nil {
		return nil, fmt.Errorf("%w; %w", noGPU, noCores)
	}
	return cores, nil
}

// sought reports whether a device has been looked for, so that finding it again costs nothing.
func (ds *devices) sought(name Device) bool {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	return ds.found[name] != nil
}

// opened returns the devices that have been found, the best first.
func (ds *devices) opened() []*engineDevice {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	var opened []*engineDevice
	for _, name := range []Device{CUDA, CPU} {
		if d := ds.found[name]; d != nil && d.absence == nil {
			opened = append(opened, d)
		}
	}
	return opened
}

func (ds *devices) close() error {
	ds.mu.Lock()
	ds.closed = true
	ds.mu.Unlock()
	var errs []error
	for _, d := range ds.opened() {
		if d.trial != nil {
			d.trial.Close()
		}
		errs = append(errs, d.Close())
	}
	return errors.Join(errs...)
}
