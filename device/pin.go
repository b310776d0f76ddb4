package device

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// Residency is how much of what a job would read a device has.
type Residency int

// The degrees of residency.
const (
	// Absent also stands for columns that are too large to be wholly resident, and for a device
	// that is busy.
	Absent Residency = iota
	// Partly means that some is there, and that the rest would fit.
	Partly
	Wholly
)

// Residency looks at what the device has of a job's columns.
func (d *Device) Residency(job *Job) Residency {
	select {
	case d.turn <- struct{}{}:
		defer d.release()
	default:
		return Absent
	}
	s, err := job.surveyed()
	if err != nil || len(s.inputs) == 0 || d.resident.inherit(job.table) != nil {
		return Absent
	}
	residency := Wholly
	for _, input := range s.inputs {
		c := d.resident.find(job.table, s.shapeOf(input).Name)
		if c == nil || c.rows == 0 {
			return Absent
		}
		for i, u := range job.table.units {
			switch {
			case c.loaded[i] || s.rejected[u.group]:
			case u.End() > c.rows:
				return Absent
			default:
				residency = Partly
			}
		}
	}
	return residency
}

// Pin reads the named columns onto the device, and keeps them there until Unpin or until the table
// is retired. No names mean all that it can read. If they do not all fit, their leading rows are
// kept. It returns how many those are.
func (d *Device) Pin(ctx context.Context, table *Table, names []string) (rows int64, err error) {
	if len(names) == 0 {
		names = slices.DeleteFunc(slices.Clone(table.Files()[0].Columns), func(name string) bool {
			_, err := table.facts([]string{name})
			return err != nil
		})
	}
	err = d.attempt(ctx, table, func(squeeze int) error {
		for again := true; again; { // a column that its dictionary outgrows is read again, wider
			facts, err := table.facts(names)
			if err != nil {
				return err
			}
			r, err := d.newFill(table, facts, true, squeeze)
			if err != nil {
				return err
			}
			rows = r.keptRows()
			units := make([]int, table.unitAt(rows))
			for i := range units {
				units[i] = i
			}
			if err := r.fill(ctx, units); err != nil {
				return err
			}
			again = slices.ContainsFunc(r.feed.columns, func(c *feedColumn) bool { return c.outgrown })
			for _, c := range r.feed.columns {
				c.pinned = true
			}
		}
		return nil
	})
	if err == nil && rows == 0 && table.Rows() > 0 {
		err = fmt.Errorf("%w: not one row group fits", ErrNoRoom)
	}
	return rows, err
}

// Unpin frees a table's columns, pinned or not.
func (d *Device) Unpin(ctx context.Context, table *Table) error {
	if err := d.acquire(ctx); err != nil {
		return err
	}
	defer d.release()
	return cmp.Or(d.resident.inherit(table), d.resident.drop(func(c *column) bool { return c.table == table }))
}
