package cluster

import (
	"cmp"
	"fmt"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/cuda"
	"github.com/ducksplit/ducksplit/device/pool"
)

// The least rows, times the cluster columns, for which auto uses a device.
const (
	// DuckDB keys this many in a tenth of the time that compiling the kernel takes.
	minCPUValues = 1 << 18
	// Two cores key this many in about half a second, which a GPU may take to start.
	minGPUValues = 1 << 28
)

func (o Options) check() error { return pool.Name(o.Device).Check() }

// open returns the device for so many values, which the caller closes, or nil if DuckDB is to take
// them all. A GPU takes no self-test, since keys cannot change a file's contents.
func (o Options) open(values int64, threads int) (*device.Device, error) {
	name, pinned := cmp.Or(pool.Name(o.Device), pool.Auto), o.Share != nil && *o.Share > 0
	optional := !pinned && !name.Specific()
	if optional && (o.Share != nil || values < minCPUValues) {
		return nil, nil
	}
	devices := pool.New(pool.Options{
		Device: device.Options{Memory: o.DeviceMemory, Threads: threads},
		CUDA:   cuda.Options{CacheDir: o.CacheDir, Ordinal: o.GPU, NVRTC: o.NVRTC},
	})
	if optional && name == pool.Auto && values < minGPUValues {
		name = devices.Quickest()
	}
	switch d, err := devices.Best(name); {
	case err == nil:
		return d.Device, nil // it is all that the pool has opened
	case optional:
		return nil, nil
	default:
		return nil, fmt.Errorf("cluster on a device: %w", err)
	}
}
