package device

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// Residency looks at what the device has of a job's columns. They count as absent while it is busy.
func (d *Device) Residency(job *Job) resident.Residency {
	select {
	case d.turn <- struct{}{}:
		defer d.release()
	default:
		return resident.Absent
	}
	s, err := job.analysed()
	if err != nil {
		return resident.Absent
	}
	return d.cache.Residency(job.table, each.Of(s.inputs, func(input plan.Ref) string { return s.shapeOf(input).Name }), s.rejected)
}

// Pin reads the named columns onto the device, and keeps them there until Unpin or until the table
// is retired. No names mean all that it can read. If they do not all fit, their leading rows are
// kept. It returns how many those are.
func (d *Device) Pin(ctx context.Context, table *resident.Table, names []string) (rows int64, err error) {
	if len(names) == 0 {
		names = slices.DeleteFunc(slices.Clone(table.Files()[0].Columns), func(name string) bool {
			_, err := table.Facts([]string{name})
			return err != nil
		})
	}
	portion := d.Portion(table)
	err = d.attempt(ctx, table, func(squeeze int) error {
		for again := true; again; { // a column that its dictionary outgrows is read again, wider
			facts, err := table.Facts(names)
			if err != nil {
				return err
			}
			r, err := d.newFill(table, facts, true, squeeze)
			if err != nil {
				return err
			}
			var units []int
			rows = r.feed.KeptRows() - portion.First
			for i := table.UnitAt(portion.First); i < table.UnitAt(portion.First+rows); i++ {
				units = append(units, i)
			}
			if err := r.fill(ctx, units); err != nil {
				return err
			}
			again = r.feed.Pin()
		}
		return nil
	})
	if err == nil && rows == 0 && portion.Rows > 0 {
		err = fmt.Errorf("%w: not one row group fits", backend.ErrNoRoom)
	}
	return rows, err
}

// Unpin frees a table's columns, pinned or not.
func (d *Device) Unpin(ctx context.Context, table *resident.Table) error {
	if err := d.acquire(ctx); err != nil {
		return err
	}
	defer d.release()
	return d.cache.DropTable(table)
}

// Forget frees some of a table's columns, unless they are pinned.
func (d *Device) Forget(ctx context.Context, table *resident.Table, columns []string) error {
	if err := d.acquire(ctx); err != nil {
		return err
	}
	defer d.release()
	return d.cache.DropColumns(table, columns)
}

// newFill returns a run that reads columns only to keep them. With anyText, it keeps even text that
// is costly to code, at its first use.
func (d *Device) newFill(table *resident.Table, columns []*resident.Facts, anyText bool, squeeze int) (*run, error) {
	feed, err := d.cache.NewFeed(table)
	if err != nil {
		return nil, err
	}
	r := &run{Job: &Job{table: table}, device: d, opts: RunOptions{Threads: d.opts.Threads}, feed: feed}
	for _, facts := range columns {
		i := r.feed.Add(facts.Shape)
		if c := r.feed.Columns[i]; anyText {
			c.Coded = c.Dictionary != nil
		}
	}
	err = r.feed.Open(true)
	r.limits = r.share(squeeze)
	return r, err
}

// fill reads those of the units that are not yet resident.
func (r *run) fill(ctx context.Context, units []int) error {
	workers, err := r.newWorkers(ctx)
	if err == nil {
		err = inParallel(ctx, workers, len(units), func(w *worker, i int) error {
			if i = units[i]; r.feed.Resident[i] {
				return nil
			}
			return w.stream(span{Range: r.table.Units[i].Range, firstUnit: i, lastUnit: i}, true, func() error { return cmp.Or(w.upload(), r.checkMemory()) })
		})
	}
	err = cmp.Or(err, closeWorkers(workers))
	return cmp.Or(err, r.feed.Close(err == nil))
}
