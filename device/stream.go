package device

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/kernels"
)

// smallTableRows is the size up to which any text is worth coding, to be kept.
const smallTableRows = 1 << 16

// scan gives a span's rows to a sink.
func (w *worker) scan(ctx context.Context, p span, to sink) error {
	if p.resident {
		w.point(p)
		return w.deliver(ctx, to)
	}
	_, rehearsing := to.(rehearsal)
	return w.stream(p, !rehearsing, func() error { return w.deliver(ctx, to) })
}

// stream reads a span, and calls deliver to upload and use each chunk. If the span is a whole unit,
// and mayKeep holds, it stays in the columns that have room for it.
func (w *worker) stream(p span, mayKeep bool, deliver func() error) error {
	mayKeep = mayKeep && p.Range == w.run.table.units[p.firstUnit].Range
	keeping := each.Of(w.run.feed.columns, func(c *feedColumn) bool {
		return mayKeep && !c.loaded[p.firstUnit] && p.End() <= c.keepRows
	})
	err := w.read(p, func(batch *source.Batch) error {
		if err := w.stage(batch, keeping); err != nil {
			return err
		}
		err := deliver()
		if err == nil || errors.Is(err, ErrValue) { // which may come of damage
			err = cmp.Or(w.checkUnpacked(batch), err)
		}
		if err != nil {
			return err
		}
		return w.keep(batch, keeping)
	})
	for i, kept := range keeping {
		if kept && err == nil {
			w.run.feed.columns[i].arrived[p.firstUnit] = true
		}
	}
	return err
}

func (w *worker) newReader() *source.Reader {
	shapes := each.Of(w.run.feed.columns, func(c *feedColumn) source.Shape { return c.read })
	return w.run.table.NewReader(shapes, w.run.limits.chunkRows)
}

func (w *worker) read(p span, use func(*source.Batch) error) error {
	if w.reader == nil {
		if w.reader = w.newReader(); w.unpacker.kernel != 0 {
			w.reader.LeavePacked()
		}
	}
	w.reader.Range(p.First, p.Rows)
	for {
		batch, err := w.reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = use(batch)
		}
		if err != nil {
			return err
		}
	}
}

// point makes the chunk a span of the resident columns.
func (w *worker) point(p span) {
	f := w.run.feed
	w.chunk.First, w.chunk.rows = p.First, int(p.Rows)
	for i, index := range f.inputs {
		c := f.columns[index]
		w.chunk.widths[i] = c.width
		w.chunk.Columns[i] = kernels.Column{
			Data: c.data.address() + uint64(p.First)*uint64(c.width), Valid: c.valid.address() + uint64(p.First),
			Offsets: c.offsets.address(), Bytes: c.bytes.address(),
		}
	}
}

// stage makes the chunk a batch, and lists its parts for the upload.
func (w *worker) stage(batch *source.Batch, keeping []bool) error {
	f := w.run.feed
	w.chunk.First, w.chunk.rows = batch.First, batch.Rows
	for i, c := range f.columns {
		read := &batch.Columns[i]
		if c.read.Name != c.shape.Name {
			read = w.coders[i].bytes.of(read, batch.Rows)
		}
		if keeping[i] && !c.coded && c.dictionary != nil && read.Dictionary == 0 && w.run.table.Rows() > smallTableRows {
			keeping[i] = false
			c.mu.Lock()
			c.unkeepable = true
			c.mu.Unlock()
		}
		var codes *coder
		if c.dictionary != nil && (c.coded || keeping[i]) {
			c.mu.Lock()
			width := c.width
			c.mu.Unlock()
			if err := w.coders[i].code(c.dictionary, read, batch.Rows, width); err != nil {
				return err
			}
			codes = &w.coders[i]
		}
		if keeping[i] || c.coded || c.plain && c.dictionary == nil {
			w.sendRows(read, batch.Rows, codes, &w.stored[i].Data)
		}
		if keeping[i] || c.coded || c.plain {
			w.send(read.Valid, &w.stored[i].Valid)
		}
	}
	for i, input := range w.run.inputs {
		read, to := &batch.Columns[f.inputs[i]], &w.chunk.Columns[i]
		*to, w.chunk.widths[i] = kernels.Column{}, read.Width
		switch {
		case input.Coded:
			w.chunk.widths[i] = w.coders[f.inputs[i]].width
		case read.Offsets != nil:
			w.sendRows(read, batch.Rows, nil, &to.Data)
			w.send(view[byte](read.Offsets), &to.Offsets)
			w.send(read.Bytes, &to.Bytes)
		}
	}
	w.chunk.staged = true
	return nil
}

// deliver uploads what the chunk still lacks, and has the sink consume it.
func (w *worker) deliver(ctx context.Context, to sink) error {
	r, c := w.run, &w.chunk
	if err := ctx.Err(); err != nil {
		return err
	}
	for i, l := range r.lookups {
		if err := l.send(ctx, w, &c.Lookups[i]); err != nil {
			return err
		}
	}
	p, err := r.generate(c)
	if err != nil {
		return err
	}
	c.Deleted = r.feed.deleted
	w.send(p.Pool, &c.Pool)
	if r.ranking != nil {
		w.send(view[byte](r.ranking.currentBar()), &c.bar)
	}
	if err := w.upload(); err != nil {
		return err
	}
	rowBytes := 0
	for i, index := range r.feed.inputs {
		if c.staged {
			c.Columns[i].Data, c.Columns[i].Valid = cmp.Or(c.Columns[i].Data, w.stored[index].Data), w.stored[index].Valid
		}
		if rowBytes += c.widths[i]; r.feed.columns[index].shape.Nullable {
			rowBytes++
		}
	}
	if _, rehearsing := to.(rehearsal); !rehearsing {
		if r.scannedBytes.Add(int64(rowBytes) * int64(c.rows)); !c.staged {
			r.residentRows.Add(int64(c.rows))
		}
	}
	c.staged = false
	return to.consume(ctx, w, c)
}

// keep copies the uploaded batch into the columns that are keeping it.
func (w *worker) keep(batch *source.Batch, keeping []bool) error {
	copied := false
	for i, c := range w.run.feed.columns {
		if !keeping[i] {
			continue
		}
		width := cmp.Or(c.shape.Width, w.coders[i].width)
		var err error
		if keeping[i], err = c.admit(&w.run.device.memory, width); err != nil {
			return err
		}
		if !keeping[i] {
			continue
		}
		first := Address(batch.First)
		err = w.queue.Copy(c.data.at+first*Address(width), Address(w.stored[i].Data), batch.Rows*width)
		if err == nil && c.shape.Nullable {
			err = w.queue.Copy(c.valid.at+first, Address(w.stored[i].Valid), batch.Rows)
		}
		if copied = true; err != nil {
			return err
		}
	}
	if !copied {
		return nil
	}
	return w.queue.Wait()
}

// admit reports whether the column takes values of a width. The first to come decide it.
func (c *feedColumn) admit(m *memory, width int) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.rows == 0 {
		err := m.ensure(&c.data, int(c.keepRows)*width)
		if err == nil && c.shape.Nullable {
			err = m.ensure(&c.valid, int(c.keepRows))
		}
		if err != nil {
			return false, err
		}
		c.rows, c.width = c.keepRows, width
	}
	c.outgrown = c.outgrown || width > c.width
	return width == c.width, nil
}
