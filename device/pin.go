package device

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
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
	if err != nil || len(job.inputs) == 0 {
		return Absent
	}
	residency := Wholly
	for _, input := range job.inputs {
		c := d.resident.find(job.table, job.query.Columns[input.Column].Name)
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
// is retired. No names mean all that it can read. If they do not all fit, their leading rows are kept. It returns how many those are.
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
			r := &run{Job: &Job{table: table}, device: d, opts: RunOptions{Threads: d.opts.Threads}}
			r.feed = &feed{store: &d.resident, table: table}
			for _, f := range facts {
				c := r.feed.columns[r.feed.add(f.shape)]
				c.coded, c.unkeepable = c.dictionary != nil, false
			}
			if err := r.feed.open(true); err != nil {
				return err
			}
			r.limits, rows = r.share(squeeze), table.Rows()
			for _, c := range r.feed.columns {
				rows = min(rows, c.keepRows)
			}
			if err := r.fill(ctx, rows); err != nil {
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

// fill reads the leading rows only to keep them.
func (r *run) fill(ctx context.Context, rows int64) error {
	team, ctx := errgroup.WithContext(ctx)
	for first := range r.limits.workers {
		team.Go(func() error {
			w, err := r.feed.newWorker(r)
			if err != nil {
				return err
			}
			for i := first; err == nil && i < len(r.table.units) && r.table.units[i].End() <= rows; i += r.limits.workers {
				if !r.isResident(i) {
					err = w.stream(span{Range: r.table.units[i].Range, firstUnit: i, lastUnit: i}, true,
						func() error { return cmp.Or(ctx.Err(), w.upload()) })
				}
			}
			return cmp.Or(err, w.close())
		})
	}
	err := team.Wait()
	return cmp.Or(err, r.feed.close(err == nil))
}

// Unpin frees a table's columns, pinned or not.
func (d *Device) Unpin(ctx context.Context, table *Table) error {
	if err := d.acquire(ctx); err != nil {
		return err
	}
	defer d.release()
	return d.resident.drop(func(c *column) bool { return c.table == table })
}
