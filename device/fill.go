package device

import (
	"cmp"
	"context"

	"github.com/ducksplit/ducksplit/device/resident"
)

// newFill returns a run that reads columns only to keep them. With anyText, it keeps even text that
// the files do not hold in dictionaries.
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
			c.SetKeepable(true)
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
			return w.stream(span{Range: r.table.Units[i].Range, firstUnit: i, lastUnit: i}, true, w.upload)
		})
	}
	err = cmp.Or(err, closeWorkers(workers))
	return cmp.Or(err, r.feed.Close(err == nil))
}
