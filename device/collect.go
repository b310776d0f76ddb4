package device

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/kernels"
	"github.com/ducksplit/ducksplit/source"
)

// batchRows is the number of groups that one thread decodes at a time.
const batchRows = 1 << 16

// collect merges the workers' tables where that is possible, and decodes the groups.
func (r *run) collect(ctx context.Context, workers []*worker, tables []*groups) (Partial, error) {
	w := workers[0]
	tables = slices.DeleteFunc(slices.Clone(tables), func(g *groups) bool { return g.program == nil })
	// The table with the widest keys takes in the others.
	slices.SortStableFunc(tables, func(a, b *groups) int { return cmp.Compare(b.program.Layout.KeyBits, a.program.Layout.KeyBits) })
	var spills []spill
	for i, g := range slices.Backward(tables) {
		merged, err := false, ctx.Err()
		if err == nil && i > 0 {
			merged, err = tables[0].merge(w, g)
		}
		if err == nil && !merged {
			err = g.finish(w)
		}
		if err = cmp.Or(err, w.queue.Wait(), g.free()); err != nil {
			return Partial{}, err
		}
		spills = append(spills, g.spilled...)
	}
	batches, err := r.decode(ctx, spills)
	return Partial{Batches: batches, Distinct: len(spills) == 0 || len(spills) == 1 && !spills[0].layout.Repeats}, err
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

func (r *run) decode(ctx context.Context, spills []spill) ([]*source.Batch, error) {
	var pieces []spill
	for _, s := range spills {
		for words := range slices.Chunk(s.words, batchRows*s.layout.RecordWords) {
			pieces = append(pieces, spill{s.layout, words, s.arena})
		}
	}
	batches := make([]*source.Batch, len(pieces))
	var team errgroup.Group
	team.SetLimit(r.device.opts.Threads)
	for i, piece := range pieces {
		team.Go(func() (err error) {
			if err := ctx.Err(); err != nil {
				return err
			}
			batches[i], err = piece.layout.Decode(kernels.Records{Words: piece.words, Arena: piece.arena, Dictionary: r.dictionaryOf})
			if err != nil {
				return valueError(err.Error())
			}
			return nil
		})
	}
	return batches, team.Wait()
}

func (r *run) dictionaryOf(column int) (offsets []uint32, bytes []byte) {
	input := slices.Index(r.inputs, kernels.Input{Column: column, Coded: true})
	return r.feed.columns[r.feed.inputs[input]].dictionary.entries()
}
