package exec

import (
	"fmt"
	"math"
	"slices"

	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/kernels"
)

// Choice is what takes the leading rows of a query, and why.
type Choice struct {
	// Device is nil if DuckDB takes every row.
	Device *pool.Device
	// Alone leaves the rows to the device, unless it is slow to get ready or cannot do them.
	Alone   bool
	Grounds string
	// Way is how the query runs, for the record of its shape's speeds. It is nil unless Auto has chosen, and no GPU takes part.
	Way *resident.Way
	// Impatient has DuckDB do all the rows, in one statement, unless the kernels are in the cache.
	Impatient bool
	// Watch, if not nil, has DuckDB take over from a device that proves slower.
	Watch *Watch
}

// compilePostponed is for the end of a statement, in which an impatient device may have lacked kernels.
func (c Choice) compilePostponed() {
	if c.Impatient && c.Device != nil {
		for _, d := range c.Device.Members() {
			d.CompilePostponed()
		}
	}
}

// Request is what a user has asked of the arms.
type Request struct {
	// Device is not empty.
	Device pool.Name
	// Share pins the device's part of the rows.
	Share *float64
	// Strict uses a device even where DuckDB alone may be faster.
	Strict bool
	// Transient says that the columns will not stay on the device.
	Transient bool
	// Optional says that the caller, if no device takes part, will not even bind the query the next time.
	Optional bool
	// Follows says that the plan is a step of a statement in which a device takes part.
	Follows bool
	// Threads is the number that DuckDB has.
	Threads int
}

// Choose decides which arms run a statement that has no parts, one part, or one step.
func Choose(devices *pool.Pool, p *Prepared, r Request) (Choice, error) {
	insists, whole := r.Share != nil || r.Strict || r.Device.Specific(), r.Share != nil && *r.Share == 1
	if r.Follows && p.Step.Minor && insists && !whole && p.Job != nil && len(p.Plan.Joins) == 0 && p.Job.Values() < minCPUValues {
		return Choice{Grounds: "it is a small build side, which is not worth a kernel"}, nil
	}
	c, err := chooseByTable(devices, p, r)
	if err != nil || c.Device == nil || r.Share != nil || r.Strict {
		return c, err
	}
	if p.Narrowed {
		return Choice{Grounds: "an outer condition on a group key may let DuckDB skip most of the rows: pin a share, or ask for a strict split, to use the device all the same"}, nil
	}
	if p.Step != nil && p.Step.Drawback != "" && r.Device == pool.Auto {
		return Choice{Grounds: p.Step.Drawback}, nil
	}
	if drawback := p.Job.Drawback(kernels.Target(c.Device.Name())); drawback != "" && r.Device == pool.Auto {
		return Choice{Grounds: drawback}, nil
	}
	c.Impatient = r.Device == pool.Auto && p.Job.Values() < maxImpatientValues*int64(r.Threads)
	return c, nil
}

// WantsDevice reports whether a device would take part in a statement. If not, the caller runs it on DuckDB, which
// counts as a use of its columns.
func WantsDevice(devices *pool.Pool, p *Prepared, name pool.Name) bool {
	wanted := slices.ContainsFunc(p.Leads(), func(part *Prepared) bool {
		c, _ := Choose(devices, part, Request{Device: name, Optional: true})
		return c.Device != nil
	})
	for _, part := range p.Planned() {
		if !wanted && part.Job != nil {
			part.Job.Use()
		}
	}
	return wanted
}

// chooseByTable goes by the devices and the table alone, whatever the shape of the query.
func chooseByTable(devices *pool.Pool, p *Prepared, r Request) (Choice, error) {
	name, share := r.Device, r.Share
	if name.Specific() {
		if _, err := devices.Find(name); err != nil {
			return Choice{}, err
		}
	}
	switch {
	case p.Steps != nil:
		return Choice{Grounds: "each of its steps has arms of its own"}, nil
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
			return chooseResident(d, p, r), nil
		case resident.Partly:
			return Choice{Device: d, Alone: true, Grounds: "its columns are partly resident on " + d.Name() + ", which reads the rest to keep them too"}, nil
		}
	}
	if name == pool.Auto {
		return chooseAuto(devices, p, r), nil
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
	return Choice{Device: d, Alone: rows == tableRows, Grounds: fmt.Sprintf("the share is pinned at %d of %d rows", rows, tableRows)}, nil
}
