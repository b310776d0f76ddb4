package exec

import (
	"fmt"
	"math"
	"slices"

	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/kernels"
)

// The least rows, times the columns read, for which Auto uses a device that does not hold them.
const (
	// On two cores a cached kernel saves 1 to 3 ms up to this size, which a query's first run, with
	// 200 ms or more of compiling, would need a hundred others to repay.
	minCPUValues = 1 << 20
	// DuckDB reads this many in about 0.25 s on two cores, the time that a GPU is expected to take
	// to start. It is an estimate: no GPU's start has been timed.
	minColdGPUValues = 1 << 26
)

// Choice is what takes the leading rows of a query, and why.
type Choice struct {
	// Device is nil if DuckDB takes every row.
	Device *pool.Device
	// Alone leaves the rows to the device, unless it is slow to get ready or cannot do them.
	Alone   bool
	Grounds string
}

// Request is what a user has asked of the arms.
type Request struct {
	// Device is not empty.
	Device pool.Name
	// Share pins the device's part of the rows.
	Share *float64
	// Strict uses a device even where DuckDB alone may be faster.
	Strict bool
}

// Choose decides which arms run a statement that has no parts, or one part.
func Choose(devices *pool.Pool, p *Prepared, r Request) (Choice, error) {
	c, err := chooseByTable(devices, p, r.Device, r.Share)
	if err != nil || c.Device == nil || r.Share != nil || r.Strict {
		return c, err
	}
	if p.Narrowed {
		return Choice{Grounds: "an outer condition on a group key may let DuckDB skip most of the rows: pin a share, or ask for a strict split, to use the device all the same"}, nil
	}
	if drawback := p.Job.Drawback(kernels.Target(c.Device.Name())); drawback != "" && r.Device == pool.Auto {
		return Choice{Grounds: drawback}, nil
	}
	return c, nil
}

// WantsDevice reports whether a device would take part in a statement.
func WantsDevice(devices *pool.Pool, p *Prepared, name pool.Name) bool {
	return slices.ContainsFunc(p.Planned(), func(part *Prepared) bool {
		c, _ := Choose(devices, part, Request{Device: name})
		return c.Device != nil
	})
}

// chooseByTable goes by the devices and the table alone, whatever the shape of the query.
func chooseByTable(devices *pool.Pool, p *Prepared, name pool.Name, share *float64) (Choice, error) {
	if name.Specific() {
		if _, err := devices.Find(name); err != nil {
			return Choice{}, err
		}
	}
	switch {
	case p.Job == nil:
		return Choice{Grounds: p.Refusal.Error()}, nil
	case p.Table.Rows() == 0:
		return Choice{Grounds: "the table has no rows"}, nil
	case share != nil:
		return choosePinned(devices, name, *share, p.Table.Rows())
	case name == pool.None:
		return Choice{Grounds: "the device is none"}, nil
	}
	for _, d := range devices.Opened() {
		if name != pool.Auto && string(name) != d.Name() {
			continue
		}
		switch d.Residency(p.Job) {
		case resident.Wholly:
			return Choice{d, true, "its columns are resident on " + d.Name()}, nil
		case resident.Partly:
			return Choice{d, true, "its columns are partly resident on " + d.Name() + ", which reads the rest to keep them too"}, nil
		}
	}
	if name == pool.Auto {
		return chooseAuto(devices, p), nil
	}
	d, err := devices.Find(name)
	if err != nil {
		return Choice{}, err
	}
	if failure := d.Failure(); failure != nil {
		return Choice{Grounds: failure.Error()}, nil
	}
	return Choice{Device: d, Grounds: "the device was asked for"}, nil
}

func choosePinned(devices *pool.Pool, name pool.Name, share float64, tableRows int64) (Choice, error) {
	rows := int64(math.Round(share * float64(tableRows)))
	if rows == 0 {
		return Choice{Grounds: "the pinned share gives the device no rows"}, nil
	}
	d, err := devices.Best(name)
	if err != nil {
		return Choice{}, fmt.Errorf("a share of %v needs a device: %w", share, err)
	}
	return Choice{d, rows == tableRows, fmt.Sprintf("the share is pinned at %d of %d rows", rows, tableRows)}, nil
}

func chooseAuto(devices *pool.Pool, p *Prepared) Choice {
	values := p.Job.Values()
	if values < minCPUValues {
		return Choice{Grounds: fmt.Sprintf("the query reads %d values, and a device pays for its start from %d", values, minCPUValues)}
	}
	name := pool.Auto
	if values < minColdGPUValues {
		name = devices.Quickest()
	}
	d, err := devices.Best(name)
	switch {
	case err != nil:
		return Choice{Grounds: fmt.Sprintf("there is no device (%v)", err)}
	case d.Name() == string(pool.CUDA):
		return Choice{Device: d, Grounds: "there is a GPU, which works beside DuckDB"}
	case name == pool.CPU:
		return Choice{d, true, fmt.Sprintf("the query reads %d values, too few to look for a GPU (%d), and kernels do more with the host's cores than DuckDB does", values, minColdGPUValues)}
	}
	return Choice{d, true, "there is no GPU, and kernels do more with the host's cores than DuckDB does"}
}
