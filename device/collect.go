package device

import (
	"cmp"
	"context"
	"slices"
)

// collect merges the workers' tables where that is possible, and puts the groups out.
func (r *run) collect(ctx context.Context, workers []*worker, tables []*groups) (Partial, error) {
	tables = slices.DeleteFunc(slices.Clone(tables), func(g *groups) bool { return g.program == nil })
	if len(tables) == 0 {
		return Partial{Final: true}, nil
	}
	// The table with the widest keys takes in the others.
	slices.SortStableFunc(tables, func(a, b *groups) int { return cmp.Compare(b.program.Layout.KeyBits, a.program.Layout.KeyBits) })
	merge := r.mergeTables
	if slices.ContainsFunc(tables, func(g *groups) bool { return g.partitions.begun }) {
		merge = r.mergePartitioned
	}
	err := merge(ctx, workers, tables)
	return Partial{Final: r.emissions.Load() <= 1 && !tables[0].program.Layout.Repeats}, err
}

// mergeTables halves the tables in each round, pairs of them merging in parallel.
func (r *run) mergeTables(ctx context.Context, workers []*worker, tables []*groups) error {
	for len(tables) > 1 {
		kept := (len(tables) + 1) / 2
		err := inParallel(ctx, workers, len(tables)-kept, func(w *worker, i int) error {
			other := tables[kept+i]
			merged, err := tables[i].merge(w, other)
			if err == nil && !merged {
				err = other.finish(w)
			}
			return cmp.Or(err, w.queue.Wait(), other.free())
		})
		if tables = tables[:kept]; err != nil {
			return err
		}
	}
	return tables[0].finish(workers[0])
}

// merge adds another table's groups to this one, if their states combine and there is room.
func (g *groups) merge(w *worker, other *groups) (bool, error) {
	layout := g.program.Layout
	if layout.Picks {
		return false, nil
	}
	if err := other.adopt(w, g.program); err != nil {
		return false, err
	}
	count, err := other.gather(w)
	if err != nil {
		return false, err
	}
	if total := int(g.seen.Groups) + count; !layout.Direct && total > capacityOf(g.slotBits) {
		if !g.fits(layout, slotBitsFor(total)) {
			return false, nil
		}
		own, err := g.gather(w)
		if err == nil {
			err = g.rebuild(w, own, total)
		}
		if err != nil {
			return false, err
		}
	}
	return true, g.absorb(w, other.export, count)
}
