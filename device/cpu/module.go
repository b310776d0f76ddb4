package cpu

import (
	"fmt"

	"github.com/ebitengine/purego"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/cache"
	"github.com/ducksplit/ducksplit/device/internal/native"
)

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
