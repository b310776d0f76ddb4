package device

import (
	"cmp"
	"fmt"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/internal/memory"
)

// hostMemory is a device's standing with the budget for the host's memory. That covers its dictionaries, and on
// the cpu back end all that the back end allocates too.
type hostMemory struct {
	// account is nil without a budget.
	account *memory.Account
	// squeezed says that the run is a further attempt, for which resident columns have already made way.
	squeezed bool
}

// errTextOverBudget is the ErrNoRoom that smaller batches and tables would not cure.
var errTextOverBudget = fmt.Errorf("%w: the distinct texts do not fit in the device's part of memory_limit", backend.ErrNoRoom)

// setBudget sets the limits of a turn, given the back end's free memory, and evicts the columns that are beyond them.
func (d *Device) setBudget(free int64) error {
	account := d.host.account
	account.Refresh()
	allowance := account.Allowance()
	switch {
	case d.isGPU():
		limit := min(cmp.Or(d.opts.Memory, free/8*7), free)
		d.memory.SetLimit(limit, limit/32)
		return d.cache.ShrinkDictionaries(allowance / 4 * 3)
	case account == nil: // the host's back end has a pool of its own, so no buffers are kept spare
		d.memory.SetLimit(min(cmp.Or(d.opts.Memory, free/2), free), 0)
		return nil
	}
	var err error
	if d.cache.Bytes() > allowance/8*7 { // a cache that is merely full stays as it is
		err = d.cache.Shrink(allowance / 4 * 3)
		allowance = max(allowance, d.cache.Bytes()+account.Least()) // what is pinned must leave room for work
	}
	d.memory.SetLimit(min(cmp.Or(d.opts.Memory, free), free, allowance), 0)
	return cmp.Or(err, d.limitPool(allowance/4))
}

func (d *Device) limitPool(bytes int64) error {
	if pool, ok := d.backend.(backend.Pooling); ok {
		return pool.LimitPool(bytes)
	}
	return nil
}

// usedBytes returns the host's memory that is in use. It may be called during a scan.
func (d *Device) usedBytes() int64 {
	if d.isGPU() {
		return d.cache.DictionaryBytes()
	}
	return d.cache.DictionaryBytes() + d.memory.Used()
}

// heldBytes also counts what the back end keeps for later.
func (d *Device) heldBytes() int64 {
	if pool, ok := d.backend.(backend.Pooling); ok {
		return d.usedBytes() + pool.Pooled()
	}
	return d.usedBytes()
}

// yield gives memory up for DuckDB's sake, unless the device is at work. A run looks to the budget itself.
func (d *Device) yield(bytes int64) {
	select {
	case d.turn <- struct{}{}:
		defer d.release()
		_ = d.shrink(bytes) // a back end that cannot free fails the next run too
	default:
	}
}

// shrink frees what the device only keeps for later, until it holds at most some bytes of the host's memory.
func (d *Device) shrink(bytes int64) error {
	if d.host.account == nil {
		return nil
	}
	if d.isGPU() {
		return d.cache.ShrinkDictionaries(bytes)
	}
	return cmp.Or(d.limitPool(0), d.cache.Shrink(bytes))
}

// growingBytes returns the memory of the dictionaries that the run needs, and that its rows add to. Text that is coded only to
// be kept is not part of it. It may be called during a scan.
func (r *run) growingBytes() (bytes int64) {
	for _, c := range r.feed.Columns {
		if c.Coded && c.Dictionary != nil && r.feed.Reads {
			bytes += c.Dictionary.Size()
		}
	}
	for _, l := range r.lookups {
		if l.texts != nil {
			bytes += l.texts.Size()
		}
	}
	return bytes
}

// checkMemory stops a run that has passed its part of the budget, because it has grown or because DuckDB has.
func (r *run) checkMemory() error {
	d, account := r.device, r.device.host.account
	if account == nil {
		return nil
	}
	used, most := d.usedBytes(), account.Most()
	account.Hold(used)
	switch {
	case r.growingBytes() > most/2: // the groups need about as much again
		return errTextOverBudget
	case !d.host.squeezed && used > account.Allowance()+most/4: // the slack spares a run that is only just over
		return fmt.Errorf("%w: the device needs %d bytes, and memory_limit leaves it %d", backend.ErrNoRoom, used, account.Allowance())
	}
	return nil
}
