package cluster

import (
	"cmp"
	"fmt"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/pool"
)

// The least rows, times the cluster columns, for which auto uses a device.
const (
	// DuckDB keys this many in a tenth of the time that compiling the kernel takes.
	minCPUValues = 1 << 18
	// Two cores key this many in about half a second, which a GPU may take to start.
	minGPUValues = 1 << 28
)

// choose returns the device for so many values, or nil if DuckDB is to take them all. A GPU takes no
// self-test, since keys cannot change a file's contents.
func (o Options) choose(values int64) (*device.Device, error) {
	if o.Devices == nil {
		return nil, nil
	}
	name, pinned := cmp.Or(o.Device, pool.Auto), o.Share != nil && *o.Share > 0
	optional := !pinned && !name.Specific()
	if optional && (o.Share != nil || values < minCPUValues) {
		return nil, nil
	}
	if optional && name == pool.Auto && values < minGPUValues {
		name = o.Devices.Quickest()
	}
	switch d, err := o.Devices.Best(name); {
	case err == nil:
		return d.Device, nil
	case optional:
		return nil, nil
	default:
		return nil, fmt.Errorf("cluster on a device: %w", err)
	}
}
