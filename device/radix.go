package device

import (
	"cmp"
	"context"
	"math/bits"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/alloc"
	"github.com/ducksplit/ducksplit/internal/view"
	"github.com/ducksplit/ducksplit/kernels"
)

// pairBytes is what the radix sort takes for each record: a key and a number, twice.
const pairBytes = 2 * (8 + 4)

// radix is one sort, as kernels/src/radix.h describes it.
type radix struct {
	workers []*worker
	entries map[string]backend.Kernel
	// concurrent says that one launch uses the whole device. Otherwise the workers share each out.
	concurrent bool
	digitBits  int
	args       kernels.RadixArgs
	records    alloc.Buffer
	words      int
}

// sortRecords returns the last word of each record, in the order of the records. That word is a
// row's position, and the segments are in the order of theirs.
func (s *sorter) sortRecords(ctx context.Context, workers []*worker) (_ []int64, err error) {
	r, words, count := s.run, s.words, s.count
	target := r.device.backend.Target()
	x := radix{workers: workers, concurrent: r.device.isGPU(), digitBits: kernels.RadixBits(target), records: s.records, words: words}
	x.entries, err = r.load(ctx, kernels.RadixSource(target),
		kernels.Extent, kernels.List, kernels.PackDigits, kernels.CountDigits, kernels.SumCounts, kernels.ScatterDigit)
	if err != nil {
		return nil, err
	}
	// A tile has pairs enough to pay for its counts. This many warps fill the largest GPU.
	const tilePairs, maxWarps = 1 << 11, 1 << 13
	mostTiles := len(workers)
	if x.concurrent {
		mostTiles = maxWarps
	}
	tiles := min(count/tilePairs+1, mostTiles)
	var keys, toKeys, order, toOrder, counts, extents alloc.Buffer
	m, w := r.device.memory, workers[0]
	defer func() { err = cmp.Or(err, w.queue.Wait(), m.Free(&keys, &toKeys, &order, &toOrder, &counts, &extents)) }()
	if err := cmp.Or(m.Ensure(&keys, 8*count), m.Ensure(&toKeys, 8*count), m.Ensure(&order, 4*count), m.Ensure(&toOrder, 4*count),
		m.Ensure(&counts, 4*(tiles+1)<<x.digitBits), m.Ensure(&extents, 16*words)); err != nil {
		return nil, err
	}
	x.args = kernels.RadixArgs{
		Keys: keys.Address(), Order: order.Address(), ToKeys: toKeys.Address(), ToOrder: toOrder.Address(),
		Count: uint64(count), Tiles: uint64(tiles), Counts: counts.Address(),
	}
	var listed uint64
	for _, part := range s.segments {
		frame := kernels.RadixFrame{Begin: listed, End: listed + uint64(part.count), Base: uint64(part.at)}
		if listed = frame.End; err == nil {
			err = x.launch(w, kernels.List, part.count, frame)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := x.sort(ctx, extents); err != nil {
		return nil, err
	}
	if err := x.pack(ctx, words-1, 0, 0); err != nil {
		return nil, err
	}
	positions := r.device.scratch.Take(count)
	return view.As[int64](positions), w.download(view.As[byte](positions), alloc.Buffer{At: backend.Address(x.args.Keys)})
}

func (x *radix) launch(w *worker, kernel string, threads int, frame kernels.RadixFrame) error {
	return w.queue.Launch(x.entries[kernel], threads, view.Words(&x.args), view.Words(&frame))
}

// over runs a kernel on some items, each of which has use for a number of threads.
func (x *radix) over(ctx context.Context, kernel string, items uint64, threads int, frame kernels.RadixFrame) error {
	if frame.End = items; x.concurrent {
		return cmp.Or(ctx.Err(), x.launch(x.workers[0], kernel, int(items)*threads, frame))
	}
	return inParallel(ctx, x.workers, int(x.args.Tiles), func(w *worker, tile int) error {
		frame := frame
		frame.Begin, frame.End = items*uint64(tile)/x.args.Tiles, items*uint64(tile+1)/x.args.Tiles
		return cmp.Or(x.launch(w, kernel, 1, frame), w.queue.Wait())
	})
}

func (x *radix) word(word int) kernels.RadixFrame {
	return kernels.RadixFrame{Records: x.records.Address() + uint64(8*word), Stride: uint64(x.words)}
}

func (x *radix) pack(ctx context.Context, word, shift int, least uint64) error {
	frame := x.word(word)
	frame.Shift, frame.Base = uint64(shift), least
	return x.over(ctx, kernels.PackDigits, x.args.Count, 1, frame)
}

// sort orders the pairs. On the host they start in the order of their positions, so being stable
// breaks ties.
func (x *radix) sort(ctx context.Context, extents alloc.Buffer) error {
	const extentRows = 64 // for each thread, so that they end in few atomics
	w, words := x.workers[0], x.words
	if !x.concurrent {
		words--
	}
	ranges := make([]struct{ notLeast, greatest uint64 }, words)
	err := w.queue.Zero(extents.At, 16*words)
	for word := 0; word < words && err == nil; word++ {
		frame := x.word(word)
		frame.End, frame.Extent = x.args.Count, extents.Address()+uint64(16*word)
		err = x.launch(w, kernels.Extent, int(x.args.Count)/extentRows+1, frame)
	}
	if err := cmp.Or(err, w.queue.Read(view.As[byte](ranges), extents.At)); err != nil {
		return err
	}
	used := 0
	for word := words - 1; word >= 0 && err == nil; word-- {
		least := ^ranges[word].notLeast
		size := bits.Len64(ranges[word].greatest - least)
		if used+size > 64 {
			err, used = x.passes(ctx, used), 0
		}
		if size > 0 && err == nil {
			err, used = x.pack(ctx, word, used, least), used+size
		}
	}
	if err != nil {
		return err
	}
	return x.passes(ctx, used)
}

// passes sorts the pairs by the low bits of their keys.
func (x *radix) passes(ctx context.Context, keyBits int) error {
	const warp = 32
	for shift := 0; shift < keyBits; shift += x.digitBits {
		frame, w := kernels.RadixFrame{Shift: uint64(shift)}, x.workers[0]
		if err := x.over(ctx, kernels.CountDigits, x.args.Tiles, warp, frame); err != nil {
			return err
		}
		if err := x.launch(w, kernels.SumCounts, warp<<x.digitBits, kernels.RadixFrame{End: 1 << x.digitBits}); err != nil {
			return err
		}
		if err := x.over(ctx, kernels.ScatterDigit, x.args.Tiles, warp, frame); err != nil {
			return err
		}
		a := &x.args
		a.Keys, a.ToKeys, a.Order, a.ToOrder = a.ToKeys, a.Keys, a.ToOrder, a.Order
	}
	return nil
}
