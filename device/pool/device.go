package pool

import (
	"cmp"
	"context"
	"errors"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/internal/each"
)

// Device is a device of a pool, or several GPUs that each have a portion of every table. Work that they do not share goes
// to the first. Closing the pool closes them.
type Device struct {
	*device.Device
	// GPU is the ordinal of a GPU.
	GPU     int
	test    SelfTest // may be nil
	members []*Device
}

// Members returns the several GPUs in the order of their portions, or else the device itself.
func (d *Device) Members() []*Device {
	if d.members == nil {
		return []*Device{d}
	}
	return d.members
}

// Admit returns once the device is known to give right answers.
func (d *Device) Admit(ctx context.Context) error {
	if d.test == nil {
		return nil
	}
	return d.test.Wait(ctx)
}

// Failure returns why no member is of any use, if that is known by now.
func (d *Device) Failure() (first error) {
	for _, m := range d.Members() {
		if m.test == nil {
			return nil
		}
		failure := m.test.Failure()
		if failure == nil {
			return nil
		}
		first = cmp.Or(first, failure)
	}
	return first
}

// Residency is the least that any member has of its portion.
func (d *Device) Residency(job *device.Job) resident.Residency {
	least := resident.Wholly
	for _, m := range d.Members() {
		least = min(least, m.Device.Residency(job))
	}
	return least
}

// Pin has each member pin its portion, and returns the rows that they hold.
func (d *Device) Pin(ctx context.Context, table *resident.Table, names []string) (all int64, err error) {
	members := d.Members()
	rows := make([]int64, len(members))
	err = each.InParallel(ctx, len(members), len(members), func(ctx context.Context, i int) (err error) {
		if err = members[i].Admit(ctx); err == nil {
			rows[i], err = members[i].Device.Pin(ctx, table, names)
		}
		return err
	})
	for _, held := range rows {
		all += held
	}
	return all, err
}

// Unpin frees a table's columns on each member, pinned or not.
func (d *Device) Unpin(ctx context.Context, table *resident.Table) error {
	return errors.Join(each.Of(d.Members(), func(m *Device) error { return m.Device.Unpin(ctx, table) })...)
}

// Forget frees some of a table's columns on each member, unless they are pinned.
func (d *Device) Forget(ctx context.Context, table *resident.Table, columns []string) error {
	return errors.Join(each.Of(d.Members(), func(m *Device) error { return m.Device.Forget(ctx, table, columns) })...)
}

func (d *Device) close() error {
	return errors.Join(each.Of(d.Members(), func(m *Device) error {
		if m.test != nil {
			m.test.Close()
		}
		return m.Close()
	})...)
}
