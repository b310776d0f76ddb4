package device

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/ducksplit/ducksplit/kernels"
)

// cutoff is a run's kernels.Cutoff. The groups within it get all their rows. Those beyond may have got some, and
// since enough groups come before them, no order and LIMIT will choose them. It is safe for concurrent use.
type cutoff struct{ value atomic.Uint64 }

func (c *cutoff) get() kernels.Cutoff { return kernels.Cutoff(c.value.Load()) }

func (c *cutoff) raise(to kernels.Cutoff) {
	for held := c.value.Load(); held < uint64(to) && !c.value.CompareAndSwap(held, uint64(to)); {
		held = c.value.Load()
	}
}

// cut raises the run's cutoff whenever the table's groups have doubled. Any part of the table will do for that.
func (g *groups) cut(w *worker) error {
	const leastGroups, mostSlots = 256, 1 << 17
	layout := g.program.Layout
	if !layout.Cuts || g.run.opts.Complete == nil || layout.Leaders > maxLeaders || int64(g.seen.Groups) < 2*max(g.cutAt, layout.Leaders, leastGroups) {
		return nil
	}
	g.cutAt, g.threshold = int64(g.seen.Groups), g.run.cutoff.get().Standing
	defer func() { g.threshold = nil }()
	words, err := g.readSlots(w, 0, min(g.slots(), mostSlots))
	if err != nil || len(words) < int(layout.Leaders)*layout.RecordWords {
		return err
	}
	var cutoffs []kernels.Cutoff
	for record := range slices.Chunk(words, layout.RecordWords) {
		cutoffs = append(cutoffs, layout.CutoffOf(record))
	}
	last := len(cutoffs) - int(layout.Leaders)
	partition(cutoffs, last, cmp.Compare)
	g.run.cutoff.raise(cutoffs[last])
	return nil
}
