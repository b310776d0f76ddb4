package device

import (
	"cmp"
	"context"
	"slices"

	"github.com/ducksplit/ducksplit/device/internal/alloc"
	"github.com/ducksplit/ducksplit/internal/view"
	"github.com/ducksplit/ducksplit/kernels"
	"github.com/ducksplit/ducksplit/split"
)

// entries describes those of a chunk's text input.
type entries struct {
	count int
	// dictionary is their source.Column.Dictionary.
	dictionary uint64
}

// entryResults holds what each of a program's EntryFunctions gives for the entries of its input. A run
// has one for the dictionaries of resident columns, and each worker one for the chunks that it reads.
type entryResults struct {
	buffers      []*alloc.Buffer
	addresses    []uint64
	dictionaries []uint64
}

// reserve makes room for the results of a chunk's entries, and returns the functions that lack them.
func (e *entryResults) reserve(memory *alloc.Allocator, p *program, c *chunk) (lacking []int, err error) {
	for i, function := range p.EntryFunctions {
		if i == len(e.buffers) {
			e.buffers, e.addresses, e.dictionaries = append(e.buffers, &alloc.Buffer{}), append(e.addresses, 0), append(e.dictionaries, 0)
		}
		of := c.entries[function.Input]
		if of.dictionary != 0 && of.dictionary == e.dictionaries[i] {
			continue
		}
		if err := memory.Ensure(e.buffers[i], of.count*function.Width); err != nil {
			return nil, err
		}
		e.addresses[i], e.dictionaries[i], lacking = e.buffers[i].Address(), of.dictionary, append(lacking, i)
	}
	return lacking, nil
}

// tabulate computes a function for one of some equal parts of the entries in the worker's chunk.
func (w *worker) tabulate(p *program, function, part, parts int) error {
	c, input := &w.chunk, p.EntryFunctions[function].Input
	count := c.entries[input].count
	begin, end := count*part/parts, count*(part+1)/parts
	frame := kernels.EntryFrame{
		Function: uint64(function), Offsets: c.Columns[input].Offsets, Bytes: c.Columns[input].Bytes,
		Begin: uint64(begin), End: uint64(end), Results: c.EntryResults[function],
	}
	return w.launch(p, kernels.Tabulate, max(end-begin, 1), c, view.Words(&frame))
}

// tabulateRead computes the functions for a chunk that has been read and uploaded.
func (w *worker) tabulateRead(ctx context.Context) error {
	p, err := w.run.programFor(ctx, &w.chunk)
	if err != nil {
		return err
	}
	lacking, err := w.entryResults.reserve(w.run.device.memory, p, &w.chunk)
	w.chunk.EntryResults = w.entryResults.addresses
	for _, function := range lacking {
		err = cmp.Or(err, w.tabulate(p, function, 0, 1))
	}
	return err
}

// tabulateResident computes the functions for the dictionaries of the resident columns, if the scan
// may come to any of their rows.
func (r *run) tabulateResident(ctx context.Context, workers []*worker) error {
	const partEntries = 1 << 16 // a few hundred microseconds of searching on one core
	units := slices.DeleteFunc(marked(r.feed.Resident), func(unit int) bool { return r.analysis.rejected[r.table.Units[unit].Group] })
	if len(units) == 0 || !slices.ContainsFunc(r.inputs, r.analysis.readsText) {
		return nil
	}
	row := span{Range: split.Range{First: r.table.Units[units[0]].First, Rows: 1}}
	w := workers[0]
	w.point(row)
	if err := w.complete(ctx); err != nil {
		return err
	}
	p, err := r.programFor(ctx, &w.chunk)
	if err != nil {
		return err
	}
	functions, err := r.entryResults.reserve(r.device.memory, p, &w.chunk)
	if err != nil || len(functions) == 0 {
		return cmp.Or(err, w.queue.Wait())
	}
	parts := 1
	if !r.device.isGPU() {
		parts += slices.MaxFunc(w.chunk.entries, func(a, b entries) int { return cmp.Compare(a.count, b.count) }).count / partEntries
	}
	return inParallel(ctx, workers[:min(parts, len(workers))], parts, func(w *worker, part int) error {
		w.point(row)
		err := w.complete(ctx)
		for _, function := range functions {
			if err == nil {
				err = w.tabulate(p, function, part, parts)
			}
		}
		return cmp.Or(err, w.queue.Wait())
	})
}
