package exec

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/device/resident"
)

// The least rows, times the columns read, for which Auto uses a device that does not hold them.
const (
	// On two cores a cached kernel saves 1 to 3 ms up to this size, which a query's first run, with
	// 200 ms or more of compiling, would need a hundred others to repay.
	minCPUValues = 1 << 20
	// A query that comes again may come many times, and resident columns spare it a footer and a few pages.
	minRepeatedValues = 1 << 17
	// DuckDB takes 2 ms for the smallest of a join's steps, and kernels a tenth of that.
	minFollowingValues = 1 << 12
	// DuckDB reads this many in about 0.25 s on two cores, the time that a GPU is expected to take
	// to start. It is an estimate: no GPU's start has been timed.
	minColdGPUValues = 1 << 26
)

// manyChunks is the number of column chunks whose footers take DuckDB some milliseconds.
const manyChunks = 512

// maxImpatientValues is as many as one of DuckDB's threads reads while a kernel is compiled, which takes about a second.
const maxImpatientValues = 1 << 26

func onDuckDB(grounds string, args ...any) Choice {
	return Choice{Grounds: fmt.Sprintf(grounds, args...), Way: new(resident.OnHost)}
}

// slower reports whether one way has been seen to take longer than another.
func slower(a, b resident.Speed) bool { return a.Runs > 0 && b.Runs > 0 && a.Best > b.Best }

// chooseResident gives the rows to the device that holds their columns, unless DuckDB has been faster even so.
func chooseResident(d *pool.Device, p *Prepared, r Request) Choice {
	c := Choice{Device: d, Alone: true, Grounds: "its columns are resident on " + d.Name()}
	if r.Device != pool.Auto || r.Strict || d.Name() != string(pool.CPU) {
		return c
	}
	if seen := p.Job.Speeds(); seen[resident.InPlace].Runs > 1 && slower(seen[resident.InPlace], seen[resident.OnHost]) {
		return onDuckDB("DuckDB has been faster at this query than the kernels, although its columns are resident")
	}
	c.Way = new(resident.InPlace)
	return c
}

// chooseAuto decides for columns that are not resident.
func chooseAuto(devices *pool.Pool, p *Prepared, r Request) Choice {
	values, seen := p.Job.Values(), p.Job.Speeds()
	// Making columns resident is an investment, which is made when they are used again. It is given up
	// once the device has twice read them for this query, since they then do not stay.
	invest := !r.Transient && p.Job.Used() && seen[resident.Reading].Runs < 2
	repeated := invest && seen[resident.OnHost].Runs > 0
	// DuckDB would first have to read a large table's footers again, which is most of the time for a few row groups.
	described := !r.Optional && p.Job.Chunks() >= manyChunks
	// Once a device has a query's largest step, any other would cost DuckDB a statement, and each of its joins a hash table.
	follows := r.Follows && (values >= minFollowingValues || len(p.Plan.Joins) > 0 || invest)
	if values < minCPUValues && !follows && (!repeated && !described || values < minRepeatedValues) {
		return onDuckDB("the query reads %d values, and a device pays for its start from %d", values, minCPUValues)
	}
	if !r.Strict && p.Job.InFooters() {
		return onDuckDB("DuckDB answers the query from the files' statistics")
	}
	if supplied := p.Job.Supplied(); len(supplied) > 0 && !r.Strict && !invest {
		return onDuckDB("DuckDB would have to give the device %s: it does so once that is used again, for the device to keep", supplied[0])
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
	}
	c := Choice{Device: d, Alone: true, Way: new(resident.Reading), Grounds: "there is no GPU, and kernels do more with the host's cores than DuckDB does"}
	if name == pool.CPU {
		c.Grounds = fmt.Sprintf("the query reads %d values, too few to look for a GPU (%d), and kernels do more with the host's cores than DuckDB does", values, minColdGPUValues)
	}
	switch {
	case r.Strict:
		c.Way = nil
	case d.Busy():
		return Choice{Grounds: "another statement has the cpu device, and DuckDB need not wait for it"}
	case invest:
	case slower(seen[resident.Reading], seen[resident.OnHost]):
		return onDuckDB("DuckDB has been faster at this query than the kernels")
	case seen[resident.Reading].Runs == 0:
		c.Watch = &defaultWatch
	}
	return c
}

// stepRace holds the times of a statement in steps, as resident.InPlace, and as it is written. Each step's own choice
// cannot see what the steps cost together. It is safe for concurrent use.
type stepRace struct {
	mu     sync.Mutex
	speeds resident.Speeds
}

func (r *stepRace) record(way resident.Way, elapsed time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &r.speeds[way]
	if s.Runs++; s.Runs == 1 || elapsed.Seconds() < s.Best {
		s.Best = elapsed.Seconds()
	}
}

// lost reports whether the steps have stayed the slower, after runs enough for their columns and kernels to be at hand.
func (r *stepRace) lost() bool {
	const settled = 4
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.speeds[resident.InPlace].Runs >= settled && slower(r.speeds[resident.InPlace], r.speeds[resident.OnHost])
}

// remember records a run that has succeeded, if its time is that of one way over the whole table.
func (x *execution) remember(elapsed time.Duration) {
	if x.Job == nil || x.rows != x.allRows() {
		return
	}
	x.Job.Use()
	_, onHost := x.hostRows()
	switch way := x.opts.Way; {
	case way == nil || x.opts.Verify:
	case errors.Is(x.outcome.Handover, device.ErrCompiling): // which says nothing of the device's speed
		x.Job.Record(resident.OnHost, x.outcome.Arms[0].Elapsed)
	case x.outcome.Handover != nil: // the time that the device has cost is added to DuckDB's, so the next run does without it
		x.Job.Record(*way, elapsed)
		x.Job.Record(resident.OnHost, x.outcome.Arms[0].Elapsed)
	case onHost == (*way == resident.OnHost):
		x.Job.Record(*way, max(elapsed-x.outcome.Work.Compiling/time.Duration(x.opts.Threads), 0))
	}
}
