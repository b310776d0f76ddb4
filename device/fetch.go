package device

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/ducksplit/ducksplit/device/internal/alloc"
	"github.com/ducksplit/ducksplit/device/internal/ranking"
	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/view"
	"github.com/ducksplit/ducksplit/kernels"
)

// fetch puts out the rows at some positions, in that order. Each column comes from the device if
// all those rows are resident there, and otherwise from the files. With keep, which is for when no
// worker is scanning, the columns may be made resident first.
func (r *run) fetch(ctx context.Context, workers []*worker, positions []int64, keep bool) error {
	if len(positions) == 0 {
		return nil
	}
	units := unitsOf(r.table, positions)
	present := func(name string) *resident.Column {
		c := r.device.cache.Find(r.table, name)
		if c == nil || slices.ContainsFunc(units, func(unit int) bool { return !c.Has(unit) }) {
			return nil
		}
		return c
	}
	if keep {
		if err := r.keepOutputs(ctx, units, present); err != nil {
			return err
		}
	}
	columns := make([]source.Column, len(r.query.Scan.Columns), len(r.query.Scan.Columns)+1)
	var absent []int
	for i, wanted := range r.query.Scan.Columns {
		if present(wanted.Name) == nil {
			absent = append(absent, i)
		}
	}
	err := inParallel(ctx, workers, len(columns), func(w *worker, i int) (err error) {
		if !slices.Contains(absent, i) {
			columns[i], err = r.fetchResident(ctx, w, present(r.query.Scan.Columns[i].Name), positions)
		}
		return err
	})
	if err == nil && len(absent) > 0 {
		err = r.fetchFromFiles(ctx, positions, absent, columns)
	}
	if err != nil {
		return err
	}
	columns = append(columns, source.Column{Type: plan.Type{Kind: plan.Int64}, Width: 8, Data: view.As[byte](positions)})
	r.output.Add(&source.Batch{Rows: len(positions), Columns: columns})
	return nil
}

// keepOutputs makes the columns that are put out resident, in the units that hold the
// rows. Fetching a row from a file means expanding its page, but coding text costs much more, so a large
// table's columns wait for their second use.
func (r *run) keepOutputs(ctx context.Context, units []int, present func(name string) *resident.Column) error {
	if err := r.feed.Close(true); err != nil {
		return err
	}
	wanted := slices.DeleteFunc(slices.Clone(r.analysis.facts[:len(r.query.Scan.Columns)]), func(f *resident.Facts) bool { return present(f.Shape.Name) != nil })
	if len(wanted) == 0 || !r.Used() && r.table.Rows() > smallTableRows {
		return nil
	}
	fill, err := r.device.newFill(r.table, wanted, false, 0)
	if err != nil {
		return err
	}
	if r.table.Units[units[len(units)-1]].End() > fill.feed.KeptRows() {
		units = nil
	}
	r.readFiles.Store(true)
	fill.opts.Compute, fill.running = r.opts.Compute, r.running
	return fill.fill(ctx, units)
}

// fetchFromFiles fills in some of the columns. Files give rows in the table's order.
func (r *run) fetchFromFiles(ctx context.Context, positions []int64, which []int, columns []source.Column) error {
	r.readFiles.Store(true)
	sorted, ranks := ranking.InRowOrder(positions)
	read, err := r.table.Gather(ctx, each.Of(which, func(i int) string { return r.query.Scan.Columns[i].Name }), sorted, r.opts.Threads, r.supplier())
	if err != nil {
		return err
	}
	byRank := func(values []byte, width int) []byte {
		moved := r.device.scratch.Values(len(positions), width)
		for i, rank := range ranks {
			copy(moved[int(rank)*width:], values[i*width:][:width])
		}
		return moved
	}
	for from, to := range which {
		c := read.Columns[from]
		if c.Data, c.Dictionary = byRank(c.Data, c.Width), 0; c.Valid != nil {
			c.Valid = byRank(c.Valid, 1)
		}
		columns[to] = c
	}
	return nil
}

func (r *run) fetchResident(ctx context.Context, w *worker, c *resident.Column, positions []int64) (fetched source.Column, err error) {
	entries, err := r.load(ctx, kernels.ColumnSource(r.device.backend.Target()), kernels.Gather)
	if err != nil {
		return fetched, err
	}
	var out alloc.Buffer
	defer func() { err = cmp.Or(err, w.queue.Wait(), r.device.memory.Free(&out)) }()
	gather := func(from alloc.Buffer, width int) ([]byte, error) {
		values := r.device.scratch.Values(len(positions), width)
		rest := values
		for some := range slices.Chunk(positions, r.limits.chunkRows) {
			var rows uint64
			w.send(view.As[byte](some), &rows)
			if err := cmp.Or(w.upload(), r.device.memory.Ensure(&out, len(some)*width)); err != nil {
				return nil, err
			}
			args := kernels.ColumnArgs{Values: from.Address() - uint64(c.First)*uint64(width), Width: uint64(width), To: out.Address(), Count: uint64(len(some))}
			err := w.queue.Launch(entries[kernels.Gather], len(some), view.Words(&args), view.Words(&kernels.ColumnFrame{Rows: rows}))
			if err = cmp.Or(err, w.download(rest[:len(some)*width], out)); err != nil {
				return nil, err
			}
			rest = rest[len(some)*width:]
		}
		return values, nil
	}
	fetched = source.Column{Type: c.Shape.Type, Width: c.Width()}
	if fetched.Data, err = gather(c.Data, c.Width()); err == nil && c.Shape.Nullable {
		fetched.Valid, err = gather(c.Valid, 1)
	}
	switch {
	case err != nil:
	case c.Dictionary != nil:
		r.widen(&fetched, 4, 0)
		fetched.Offsets, fetched.Bytes = c.Dictionary.Entries()
		fetched.Dictionary = uint64(slices.IndexFunc(r.query.Scan.Columns, func(q plan.Column) bool { return q.Name == c.Shape.Name }))<<32 |
			uint64(len(fetched.Offsets))
	case c.Shape.Narrow:
		r.widen(&fetched, c.Shape.Type.Size(), c.Shape.Base)
	}
	return fetched, err
}

// widen turns distances from a base into values of a size.
func (r *run) widen(c *source.Column, size int, base int64) {
	rows := len(c.Data) / c.Width
	wide, mask := r.device.scratch.Values(rows, size), uint64(math.MaxUint64)>>(64-8*c.Width)
	from, to := c.Data[:cap(c.Data)], wide[:cap(wide)]
	for i := range rows { // whole words are read and written, and the next value covers the excess
		n := base + int64(binary.LittleEndian.Uint64(from[i*c.Width:])&mask)
		if binary.LittleEndian.PutUint64(to[i*size:], uint64(n)); size > 8 {
			binary.LittleEndian.PutUint64(to[i*size+8:], uint64(n>>63))
		}
	}
	c.Data, c.Width = wide, size
}

// unitsOf returns the units that hold some rows, in order.
func unitsOf(t *resident.Table, rows []int64) []int {
	held := make([]bool, len(t.Units))
	for _, row := range rows {
		// Units are mostly of one size, which makes a good guess.
		i := int(min(row/t.Units[0].Rows, int64(len(held)-1)))
		if u := t.Units[i]; row < u.First || row >= u.End() {
			i = t.UnitAt(row)
		}
		held[i] = true
	}
	return marked(held)
}

// marked returns the indexes of the true elements.
func marked(flags []bool) (indexes []int) {
	for i, flag := range flags {
		if flag {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
