package cluster

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/cpu"
	"github.com/ducksplit/ducksplit/device/cuda"
)

// The least rows, times the cluster columns, for which auto uses a device.
const (
	// DuckDB keys this many in a tenth of the time that compiling the kernel takes.
	minCPUValues = 1 << 18
	// Two cores key this many in about half a second, which a GPU may take to start.
	minGPUValues = 1 << 28
)

func (o Options) check() error {
	if !slices.Contains([]string{"", "auto", "cuda", "cpu", "none"}, o.Device) {
		return fmt.Errorf("there is no device %q; use auto, cuda, cpu or none", o.Device)
	}
	return nil
}

// open returns the device for so many values, which the caller closes, or nil if DuckDB is to take
// them all.
func (o Options) open(values int64, threads int) (*device.Device, error) {
	pinned, auto := o.Share != nil && *o.Share > 0, cmp.Or(o.Device, "auto") == "auto"
	names := []string{o.Device}
	switch {
	case o.Device == "none", auto && !pinned && (o.Share != nil || values < minCPUValues):
		names = nil
	case auto && !pinned && values < minGPUValues:
		names = []string{"cpu", "cuda"}
	case auto:
		names = []string{"cuda", "cpu"}
	}
	absence := fmt.Errorf("%w: the device is none", device.ErrUnavailable)
	for _, name := range names {
		var backend device.Backend
		if name == "cuda" {
			backend, absence = cuda.New(cuda.Options{CacheDir: o.CacheDir, Ordinal: o.GPU, NVRTC: o.NVRTC})
		} else {
			backend, absence = cpu.New(cpu.Options{CacheDir: o.CacheDir})
		}
		if absence == nil {
			return device.New(backend, device.Options{Memory: o.DeviceMemory, Threads: threads}), nil
		}
	}
	if pinned || !auto && names != nil {
		return nil, fmt.Errorf("cluster on the device %s: %w", cmp.Or(o.Device, "auto"), absence)
	}
	return nil, nil
}
