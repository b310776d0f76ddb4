package device

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/kernels"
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
	if slices.ContainsFunc(tables, func(g *groups) bool { return g.partitions.begun || len(tables) > 1 && g.mergesByPartition() }) {
		merge = r.mergePartitioned
	}
	var arena jointArena
	var err error
	if tables[0].joint == nil { // tables of counts have that of the tables which they count
		err = arena.join(workers[0], tables)
	}
	if err == nil {
		err = merge(ctx, workers, tables)
	}
	err = cmp.Or(err, r.device.memory.Free(&arena.buffer))
	return Partial{Final: r.emissions.Load() <= 1 && !tables[0].program.Layout.Repeats, Reduced: r.reduced}, err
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
	g, w := tables[0], workers[0]
	reducer := r.newReducer(g.program, workers, g.mostRecords(), g.joint)
	if reducer == nil {
		return g.finish(w)
	}
	err := reducer.take(w, g)
	if err == nil {
		err = reducer.finish(ctx)
	}
	return cmp.Or(err, reducer.free())
}

// reducer takes all of a query's groups, each once, and leaves fewer to be put out.
type reducer interface {
	// take adds a table's groups. Several workers may call it at once.
	take(w *worker, g *groups) error
	// finish puts out what is left.
	finish(ctx context.Context) error
	free() error
}

// newReducer returns nil unless the groups that are about to be put out, in at most so many records, are all
// that the query has, and can be reduced.
func (r *run) newReducer(p *program, workers []*worker, records int, arena *jointArena) reducer {
	if !r.whole || r.emissions.Load() > 0 {
		return nil
	}
	if counter := r.newDistinctCounter(p, workers, records, arena); counter != nil {
		r.reduced = true
		return counter
	}
	if p.Layout.Leaders > 0 && p.Layout.Leaders <= maxLeaders {
		r.reduced = true
		return newLeaders(r, p.Layout, arena.text)
	}
	return nil
}

// merge adds another table's groups to this one, if there is room.
func (g *groups) merge(w *worker, other *groups) (bool, error) {
	layout := g.program.Layout
	if err := other.adopt(w, g.program); err != nil {
		return false, err
	}
	count, err := other.gather(w)
	if err != nil {
		return false, err
	}
	total := int(g.seen.Groups) + count
	if !g.hasEverySlot() && total > capacityOf(g.slotBits) && !g.fits(layout, slotBitsFor(total)) {
		return false, nil
	}
	if err := g.grow(w, count); err != nil {
		return false, err
	}
	g.incoming = other.arenaShift - g.arenaShift
	defer func() { g.incoming = 0 }()
	return true, g.absorb(w, other.export, count)
}

// batchRows is the number of groups that one thread decodes at a time: few enough for the cache.
const batchRows = 1 << 13

// decode puts records out, in parallel if they are many.
func (r *run) decode(layout *kernels.Layout, words []uint64, arena []byte) error {
	step := batchRows / layout.GroupsPerRecord() * layout.RecordWords
	threads := min(r.opts.Threads, len(words)/step/2+1)
	var team errgroup.Group
	share := func(first int) error {
		decoder, _ := r.decoders.Get().(*kernels.Decoder)
		if decoder == nil {
			decoder = &kernels.Decoder{Dictionary: r.textsOf}
		}
		defer r.decoders.Put(decoder)
		for at := first * step; at < len(words); at += threads * step {
			if err := r.running.Err(); err != nil {
				return err
			}
			batch, err := decoder.Decode(layout, words[at:min(at+step, len(words))], arena)
			if errors.Is(err, kernels.ErrImprecise) {
				return err
			} else if err != nil {
				return valueError(err.Error())
			}
			r.output.Add(batch)
		}
		return nil
	}
	for first := 1; first < threads; first++ {
		team.Go(func() error { return share(first) })
	}
	return cmp.Or(share(0), team.Wait())
}

// textsOf returns the texts that the codes of a column, of a look-up's results or of a build side's column stand for.
func (r *run) textsOf(ref plan.Ref) (offsets []uint32, bytes []byte) {
	switch ref.From {
	case plan.FromLookups:
		return r.lookups[ref.Column].texts.Entries()
	case plan.FromJoins:
		return r.joinedTexts(ref)
	}
	return r.dictionaryOf(ref).Entries()
}
