package cuda

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/cache"
	"github.com/ducksplit/ducksplit/device/internal/driver"
	"github.com/ducksplit/ducksplit/device/internal/nvrtc"
	"github.com/ducksplit/ducksplit/device/internal/support"
	"github.com/ducksplit/ducksplit/kernels"
)

// loader compiles and loads modules, and knows their kernels.
type loader struct {
	*primary
	compiler     *nvrtc.Compiler
	architecture string

	mu     sync.RWMutex
	blocks map[backend.Kernel]int // how many of a kernel's blocks the GPU runs at once
}

func (l *loader) toolchain() cache.Toolchain[*module] {
	return cache.Toolchain[*module]{
		Identity: fmt.Sprintf("NVRTC %s %s %s", l.compiler.Version, l.compiler.Library.Identity(), nvrtc.Options(l.architecture)),
		Compile:  l.compile,
		Load:     l.load,
		Unload:   l.unload,
	}
}

// compile returns the PTX, the zero byte that ends it for the driver, and the cubin.
func (l *loader) compile(task cache.Task) ([]byte, error) {
	out, err := l.compiler.Compile(task.Source, l.architecture)
	if err != nil {
		return nil, fmt.Errorf("compile a kernel for %s with NVRTC %s: %w", l.architecture, l.compiler.Version, err)
	}
	return slices.Concat(out.PTX, []byte{0}, out.Cubin), nil
}

// load prefers the cubin, which needs no assembling, and which unlike the PTX suits a driver that
// is a few minor versions older than NVRTC.
func (l *loader) load(entry cache.Entry) (*module, error) {
	end := bytes.IndexByte(entry.Code, 0) + 1
	ptx, cubin := entry.Code[:end], slices.Clone(entry.Code[end:]) // the copy is aligned, as ELF should be
	m := &module{loader: l, kernels: map[string]backend.Kernel{}}
	err := l.do(backend.ErrUnavailable, func() error {
		result := driver.NoBinaryForGPU
		if len(cubin) > 0 {
			result = l.ModuleLoadData(&m.handle, cubin)
		}
		if result == driver.NoBinaryForGPU {
			result = l.ModuleLoadData(&m.handle, ptx)
		}
		err := l.Check("cuModuleLoadData", result)
		if errors.Is(err, driver.UnsupportedPTXVersion) {
			return support.WithFix(err, fmt.Sprintf("NVRTC %s is newer than the driver: upgrade the driver, or use NVRTC %s",
				l.compiler.Version, l.version))
		}
		return err
	})
	return m, err
}

func (l *loader) unload(m *module) error {
	l.mu.Lock()
	for _, kernel := range m.kernels { // the driver may give a later kernel the same handle
		delete(l.blocks, kernel)
	}
	l.mu.Unlock()
	return l.dismantle(func() error { return l.Check("cuModuleUnload", l.ModuleUnload(m.handle)) })
}

// grid returns the number of blocks to launch: enough for the threads, but no more than run at once.
func (l *loader) grid(kernel backend.Kernel, threads int) (uint32, error) {
	l.mu.RLock()
	most, ok := l.blocks[kernel]
	l.mu.RUnlock()
	if !ok {
		return 0, fmt.Errorf("launch %#x, which is no kernel of this back end", kernel)
	}
	return uint32(min((max(threads, 1)-1)/kernels.BlockThreads+1, most)), nil
}

// module is a translation unit on the GPU.
type module struct {
	loader *loader
	handle driver.Module

	mu      sync.Mutex
	kernels map[string]backend.Kernel
}

// Kernel asks the driver only once for each name, as every query and every worker would.
func (m *module) Kernel(name string) (kernel backend.Kernel, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if kernel = m.kernels[name]; kernel == 0 {
		kernel, err = m.find(name)
		m.kernels[name] = kernel
	}
	return kernel, err
}

func (m *module) find(name string) (backend.Kernel, error) {
	l := m.loader
	var function driver.Function
	var blocks int32 // for each multiprocessor
	err := l.do(backend.ErrUnavailable, func() error {
		err := l.Check("cuModuleGetFunction", l.ModuleGetFunction(&function, m.handle, name))
		if err == nil {
			err = l.Check("cuOccupancyMaxActiveBlocksPerMultiprocessor",
				l.OccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, kernels.BlockThreads, 0))
		}
		if err == nil && blocks == 0 {
			err = errors.New("a block of it needs more registers or shared memory than the GPU has")
		}
		if err != nil {
			return fmt.Errorf("find kernel %s: %w", name, err)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.blocks[backend.Kernel(function)] = int(blocks) * l.multiprocessors
	return backend.Kernel(function), nil
}
