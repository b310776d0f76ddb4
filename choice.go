package ducksplit

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/internal/exec"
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

// choice is what takes the leading rows of a query, and why.
type choice struct {
	// device is nil if DuckDB takes every row.
	device *engineDevice
	// alone says that DuckDB takes rows only while the device is not ready.
	alone   bool
	grounds string
}

// choose decides which arms run a statement that has no parts, or one part.
func (e *Engine) choose(p *exec.Prepared, opts QueryOptions) (choice, error) {
	name := cmp.Or(opts.Device, e.opts.Device)
	c, err := e.devices.choose(p, name, opts.Share)
	if err != nil || c.device == nil || opts.Share != nil || opts.Strict {
		return c, err
	}
	if p.Narrowed {
		return choice{grounds: "an outer condition on a key may let DuckDB skip most of the rows"}, nil
	}
	if drawback := p.Job.Drawback(kernels.Target(c.device.Name())); drawback != "" && name == Auto {
		return choice{grounds: drawback}, nil
	}
	return c, nil
}

// wantsDevice reports whether a device would take part in a statement.
func (e *Engine) wantsDevice(p *exec.Prepared) bool {
	return slices.ContainsFunc(p.Planned(), func(part *exec.Prepared) bool {
		c, _ := e.choose(part, QueryOptions{})
		return c.device != nil
	})
}

// choose goes by the devices and the table alone, whatever the shape of the query.
func (ds *devices) choose(p *exec.Prepared, name Device, share *float64) (choice, error) {
	if name.specific() {
		if _, err := ds.find(name); err != nil {
			return choice{}, err
		}
	}
	switch {
	case p.Job == nil:
		return choice{grounds: p.Refusal.Error()}, nil
	case p.Table.Rows() == 0:
		return choice{grounds: "the table has no rows"}, nil
	case share != nil:
		return ds.pinned(name, *share, p.Table.Rows())
	case name == None:
		return choice{grounds: "the device is none"}, nil
	}
	for _, d := range ds.opened() {
		if name != Auto && string(name) != d.Name() {
			continue
		}
		switch d.Residency(p.Job) {
		case device.Wholly:
			return choice{d, true, "its columns are resident on " + d.Name()}, nil
		case device.Partly:
			return choice{d, true, "its columns are partly resident on " + d.Name() + ", which reads the rest to keep them too"}, nil
		}
	}
	if name == Auto {
		return ds.auto(p), nil
	}
	d, err := ds.find(name)
	if err != nil {
		return choice{}, err
	}
	if failure := d.failure(); failure != nil {
		return choice{grounds: failure.Error()}, nil
	}
	return choice{device: d, grounds: "the device was asked for"}, nil
}

func (ds *devices) pinned(name Device, share float64, tableRows int64) (choice, error) {
	rows := int64(math.Round(share * float64(tableRows)))
	if rows == 0 {
		return choice{grounds: "the pinned share gives the device no rows"}, nil
	}
	d, err := ds.best(name)
	if err != nil {
		return choice{}, fmt.Errorf("a share of %v needs a device: %w", share, err)
	}
	return choice{d, rows == tableRows, fmt.Sprintf("the share is pinned at %d of %d rows", rows, tableRows)}, nil
}

func (ds *devices) auto(p *exec.Prepared) choice {
	values := p.Job.Values()
	if values < minCPUValues {
		return choice{grounds: fmt.Sprintf("the query reads %d values, and a device pays for its start from %d", values, minCPUValues)}
	}
	name := Auto
	if values < minColdGPUValues && !ds.sought(CUDA) {
		if _, err := ds.find(CPU); err == nil {
			name = CPU
		}
	}
	d, err := ds.best(name)
	switch {
	case err != nil:
		return choice{grounds: fmt.Sprintf("there is no device (%v)", err)}
	case d.Name() == string(CUDA):
		return choice{device: d, grounds: "there is a GPU, which works beside DuckDB"}
	case name == CPU:
		return choice{d, true, fmt.Sprintf("the query reads %d values, too few to look for a GPU (%d), and kernels do more with the host's cores than DuckDB does", values, minColdGPUValues)}
	}
	return choice{d, true, "there is no GPU, and kernels do more with the host's cores than DuckDB does"}
}
