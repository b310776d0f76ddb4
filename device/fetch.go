package device

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/ducksplit/ducksplit/kernels"
	"github.com/ducksplit/ducksplit/plan"
	"github.com/ducksplit/ducksplit/source"
)

// fetchRanked returns the best rows. Each column comes from the device if all those rows are
// resident there, and otherwise from the files.
func (r *run) fetchRanked(ctx context.Context, w *worker) (Partial, error) {
	positions := r.ranking.positions()
	if len(positions) == 0 {
		return Partial{Distinct: true}, nil
	}
	var units []int
	for rest := positions; len(rest) > 0; {
		unit := r.table.unitAt(rest[0])
		after, _ := slices.BinarySearch(rest, r.table.units[unit].End())
		units, rest = append(units, unit), rest[after:]
	}
	batch := &source.Batch{Rows: len(positions), Columns: make([]source.Column, len(r.query.Columns), len(r.query.Columns)+1)}
	var absent []int
	for i, wanted := range r.query.Columns {
		c := r.device.resident.find(r.table, wanted.Name)
		if c == nil || slices.ContainsFunc(units, func(unit int) bool { return !c.loaded[unit] && !c.arrived[unit] }) {
			absent = append(absent, i)
			continue
		}
		var err error
		if batch.Columns[i], err = r.fetchResident(ctx, w, c, positions); err != nil {
			return Partial{}, err
		}
	}
	if len(absent) > 0 {
		names := each(absent, func(i int) string { return r.query.Columns[i].Name })
		read, err := r.table.Gather(ctx, names, positions, r.device.opts.Threads)
		if err != nil {
			return Partial{}, err
		}
		for from, to := range absent {
			batch.Columns[to] = read.Columns[from]
		}
	}
	batch.Columns = append(batch.Columns, source.Column{Type: plan.Type{Kind: plan.Int64}, Width: 8, Data: view[byte](positions)})
	return Partial{Batches: []*source.Batch{batch}, Distinct: true}, nil
}

func (r *run) fetchResident(ctx context.Context, w *worker, c *column, positions []int64) (fetched source.Column, err error) {
	entries, err := r.load(ctx, kernels.GatherSource(r.device.backend.Target()), kernels.Gather)
	if err != nil {
		return fetched, err
	}
	var out buffer
	defer func() { err = cmp.Or(err, w.queue.Wait(), r.device.memory.free(&out)) }()
	gather := func(from buffer, width int) ([]byte, error) {
		values := view[byte](make([]uint64, (len(positions)*width+7)/8))[:len(positions)*width]
		rest := values
		for some := range slices.Chunk(positions, r.limits.chunkRows) {
			var rows uint64
			w.send(view[byte](some), &rows)
			if err := cmp.Or(w.upload(), r.device.memory.ensure(&out, len(some)*width)); err != nil {
				return nil, err
			}
			err := w.queue.Launch(entries[kernels.Gather], len(some), []uint64{from.address(), uint64(width)}, []uint64{rows, uint64(len(some)), out.address()})
			if err = cmp.Or(err, w.download(rest[:len(some)*width], out)); err != nil {
				return nil, err
			}
			rest = rest[len(some)*width:]
		}
		return values, nil
	}
	fetched = source.Column{Type: c.shape.Type, Width: c.width}
	if fetched.Data, err = gather(c.data, c.width); err == nil && c.shape.Nullable {
		fetched.Valid, err = gather(c.valid, 1)
	}
	switch {
	case err != nil:
	case c.dictionary != nil:
		fetched.Offsets, fetched.Bytes = c.dictionary.entries()
	case c.shape.Narrow:
		widen(&fetched, c.shape.Base, len(positions))
	}
	return fetched, err
}

// widen turns distances from a base into values of the column's type.
func widen(c *source.Column, base int64, rows int) {
	size := c.Type.Size()
	wide := make([]byte, rows*size)
	for i := range rows {
		var value [16]byte
		copy(value[:], c.Data[i*c.Width:][:c.Width])
		n := base + int64(binary.LittleEndian.Uint64(value[:]))
		binary.LittleEndian.PutUint64(value[:], uint64(n))
		binary.LittleEndian.PutUint64(value[8:], uint64(n>>63))
		copy(wide[i*size:][:size], value[:])
	}
	c.Data, c.Width = wide, size
}
