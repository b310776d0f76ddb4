package device

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/kernels"
)

// distinctCounter counts the distinct values of each group, as kernels/src/distinct.h describes. So the values
// themselves are never decoded, and DuckDB has nothing to merge.
type distinctCounter struct {
	run     *run
	program *program
	workers []*worker
	// tables holds one for each worker.
	tables []*groups
}

// newDistinctCounter returns nil unless the program counts distinct values, and the groups of so many records
// are sure to fit in one table.
func (r *run) newDistinctCounter(p *program, workers []*worker, records int, arena *jointArena) *distinctCounter {
	layout := p.Layout.Counted
	if layout == nil {
		return nil
	}
	counting := new(*p.Program)
	counting.Layout = layout
	c := &distinctCounter{run: r, program: &program{counting, p.entries}, workers: workers}
	slots := int64(layout.MostGroups())
	indexed := layout.Partitions && slots <= int64(4*records/len(workers)) && slots*int64(8*layout.SlotWords) <= r.limits.cachedBytes
	c.tables = each.Of(workers, func(*worker) *groups { return &groups{run: r, joint: arena, indexed: indexed} })
	// Two tables that merge have room for all their groups to differ.
	if !layout.Direct && !c.tables[0].fits(layout, slotBitsFor(min(records, 2*layout.MostGroups()))) {
		return nil
	}
	return c
}

func (c *distinctCounter) take(w *worker, from *groups) error {
	count, err := from.gather(w)
	if err != nil {
		return err
	}
	g := c.tables[slices.Index(c.workers, w)]
	if g.program == nil {
		if err = g.begin(w, c.program); err == nil {
			err = g.clear(w, min(count, c.program.Layout.MostGroups()))
		}
	} else {
		err = g.grow(w, count)
	}
	if err != nil {
		return err
	}
	return cmp.Or(g.launch(w, kernels.CountDistinct, nil, 0, count, from.export), g.readStatus(w))
}

// finish puts the counted groups out as complete.
func (c *distinctCounter) finish(ctx context.Context) error {
	c.run.output = c.run.opts.Complete
	partial, err := c.run.collect(ctx, c.workers, c.tables)
	if err == nil && !partial.Final {
		return fmt.Errorf("%w: the counts of distinct values do not fit in one table", backend.ErrNoRoom)
	}
	return err
}

func (c *distinctCounter) free() (err error) {
	for _, g := range c.tables {
		err = cmp.Or(err, g.free())
	}
	return err
}
