package device

import (
	"cmp"
	"context"
)

// newFill returns a run that reads columns only to keep them. With anyText, it keeps even text that
// the files do not hold in dictionaries.
func (d *Device) newFill(table *Table, columns []*columnFacts, anyText bool, squeeze int) (*run, error) {
	if err := d.resident.inherit(table); err != nil {
		return nil, err
	}
	r := &run{Job: &Job{table: table}, device: d, opts: RunOptions{Threads: d.opts.Threads}}
	r.feed = &feed{store: &d.resident, table: table}
	for _, facts := range columns {
		i := r.feed.add(facts.shape)
		if c := r.feed.columns[i]; anyText {
			c.coded, c.unkeepable = c.dictionary != nil, false
		}
	}
	err := r.feed.open(true)
	r.limits = r.share(squeeze)
	return r, err
}

// keptRows returns how many leading rows all the columns have room for.
func (r *run) keptRows() int64 {
	rows := r.table.Rows()
	for _, c := range r.feed.columns {
		rows = min(rows, c.keepRows)
	}
	return rows
}

// fill reads those of the units that are not yet resident.
func (r *run) fill(ctx context.Context, units []int) error {
	workers, err := r.newWorkers(ctx)
	if err == nil {
		err = inParallel(ctx, workers, len(units), func(w *worker, i int) error {
			if i = units[i]; r.isResident(i) {
				return nil
			}
			return w.stream(span{Range: r.table.units[i].Range, firstUnit: i, lastUnit: i}, true, w.upload)
		})
	}
	err = cmp.Or(err, closeWorkers(workers))
	return cmp.Or(err, r.feed.close(err == nil))
}
