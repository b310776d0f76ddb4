package device

import (
	"cmp"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/kernels"
)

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
			if err := r.cancelled(); err != nil {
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

// textsOf returns the texts that the codes of a column, or of a look-up's results, stand for.
func (r *run) textsOf(ref plan.Ref) (offsets []uint32, bytes []byte) {
	if ref.From == plan.FromLookups {
		return r.lookups[ref.Column].texts.Entries()
	}
	return r.dictionaryOf(ref).Entries()
}
