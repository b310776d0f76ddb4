package device

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/dictionary"
	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/view"
	"github.com/ducksplit/ducksplit/kernels"
	"github.com/ducksplit/ducksplit/split"
)

// smallTableRows is the size up to which any text is cheap to code.
const smallTableRows = 1 << 16

// cheapToCode reports whether a chunk of text is worth coding only to be kept, by a query that may never
// come again. An entry takes some 50 ns, and a row a tenth of that to read.
func (r *run) cheapToCode(text *source.Column) bool {
	return r.table.Rows() <= smallTableRows || text.Dictionary != 0 && len(text.Offsets) <= source.FewEntries
}

// scan gives a span's rows to a sink.
func (w *worker) scan(ctx context.Context, p span, to sink) error {
	if p.resident {
		w.point(p)
		return w.deliver(ctx, to)
	}
	_, rehearsing := to.(rehearsal)
	return w.stream(p, !rehearsing, func() error { return w.deliver(ctx, to) })
}

// stream reads those of a span's columns that are not resident, and calls deliver to upload and use each chunk. If the
// span is a whole unit, and mayKeep holds, it stays in the columns that have room for it.
func (w *worker) stream(p span, mayKeep bool, deliver func() error) error {
	mayKeep = mayKeep && p.Range == w.run.table.Units[p.firstUnit].Range
	keeping := each.Of(w.run.feed.Columns, func(c *resident.FeedColumn) bool {
		return mayKeep && w.run.feed.Wants(c, p.firstUnit)
	})
	err := w.read(p, keeping, func(batch *source.Batch) error {
		if err := w.stage(batch, p.firstUnit, keeping); err != nil {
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
			w.run.feed.Columns[i].Stored(p.firstUnit)
		}
	}
	return err
}

func (w *worker) newReader() *source.Reader {
	w.run.readFiles.Store(true)
	shapes := each.Of(w.run.feed.Columns, func(c *resident.FeedColumn) source.Shape { return c.Read })
	reader := w.run.table.NewReader(shapes, w.run.limits.chunkRows)
	reader.UseThreads(w.run.limits.readerThreads)
	reader.SupplyBy(w.run.supplier())
	return reader
}

func (w *worker) read(p span, keeping []bool, use func(*source.Batch) error) error {
	r := w.run
	if w.reader == nil {
		if w.reader = w.newReader(); w.unpacker.kernel != 0 {
			w.reader.LeavePacked()
		}
		if queue, pins := w.queue.(backend.Pinning); pins {
			w.reader.ReadPagesInto(queue.Pinned)
		}
	}
	onDevice, start := r.decoding.next(), time.Now()
	w.aim(p, keeping, onDevice)
	for {
		batch, err := w.reader.Next()
		if errors.Is(err, io.EOF) {
			r.decoding.record(onDevice, p.Rows, time.Since(start))
			return nil
		} else if err != nil {
			return err
		}
		decoded := true
		if onDevice {
			decoded, err = w.decodePages(batch)
		}
		if err == nil && decoded {
			err = use(batch)
		}
		if err != nil {
			return err
		} else if !decoded {
			w.aim(span{Range: split.Range{First: batch.First, Rows: p.End() - batch.First}, firstUnit: p.firstUnit}, keeping, false)
		}
	}
}

// aim has the reader start on a span. The host needs the entries of any text that it may code.
func (w *worker) aim(p span, keeping []bool, onDevice bool) {
	for i, c := range w.run.feed.Columns {
		how := source.LeftEncoded
		switch {
		case c.Spares(p.firstUnit):
			how = source.Omitted
		case !onDevice || c.Read.Name != c.Shape.Name:
			how = source.Decoded
		case c.Dictionary != nil && (c.Coded || keeping[i] && c.TakesText(w.run.table.Rows() <= smallTableRows)):
			how = source.LeftEncodedButEntries
		}
		w.reader.Treat(i, how)
	}
	w.reader.Range(p.First, p.Rows)
}

// point makes the chunk a span of the resident columns.
func (w *worker) point(p span) {
	f := w.run.feed
	w.chunk.First, w.chunk.rows, w.chunk.resident = p.First, int(p.Rows), true
	w.chunk.EntryResults = w.run.entryResults.addresses
	for i, index := range w.run.columnOf {
		c := f.Columns[index]
		w.chunk.Columns[i], w.chunk.widths[i] = c.From(p.First), c.Width()
		w.chunk.entries[i] = entries{count: c.UploadedEntries()}
	}
}

// stage makes the chunk a batch of a unit, and lists its arrays for the upload.
func (w *worker) stage(batch *source.Batch, unit int, keeping []bool) error {
	f := w.run.feed
	w.chunk.First, w.chunk.rows = batch.First, batch.Rows
	for i, c := range f.Columns {
		read := &batch.Columns[i]
		if c.Spares(unit) {
			w.stored[i] = c.From(batch.First)
			continue
		}
		if c.Read.Name != c.Shape.Name {
			read = w.coders[i].AsText(read, batch.Rows)
		}
		if keeping[i] && !c.Coded && c.Dictionary != nil {
			keeping[i] = c.TakesText(w.run.cheapToCode(read))
		}
		var codes *dictionary.Coder
		if c.Late { // the host's kernels read the codes where they lie, so those can follow the upload
			codes = &w.coders[i]
			codes.Postpone(read, batch.Rows)
		} else if c.Dictionary != nil && (c.Coded || keeping[i]) {
			if err := w.coders[i].Code(c.Dictionary, read, batch.Rows, c.Width()); err != nil {
				return err
			}
			codes = &w.coders[i]
		}
		if keeping[i] || c.Coded || c.Plain && c.Dictionary == nil {
			w.sendRows(i, read, batch.Rows, codes, &w.stored[i].Data)
		}
		if keeping[i] || c.Coded || c.Plain {
			if w.send(read.Valid, &w.stored[i].Valid); read.Encoded != nil {
				w.stored[i].Valid = w.pages.decoded[i].Valid
			}
		}
	}
	for i, input := range w.run.inputs {
		column := w.run.columnOf[i]
		read, to := &batch.Columns[column], &w.chunk.Columns[i]
		*to, w.chunk.widths[i] = kernels.Column{}, read.Width
		switch {
		case input.Coded:
			w.chunk.widths[i] = w.coders[column].Width
		case read.Offsets != nil:
			w.sendRows(column, read, batch.Rows, nil, &to.Data)
			w.send(view.As[byte](read.Offsets), &to.Offsets)
			w.send(read.Bytes, &to.Bytes)
			w.chunk.entries[i] = entries{len(read.Offsets) - 1, read.Dictionary}
		case read.Encoded != nil:
			*to, w.chunk.entries[i] = w.pages.decoded[column].Column, entries{count: w.pages.decoded[column].entries}
		}
	}
	w.chunk.resident = false
	return nil
}

// complete uploads and computes what the chunk still lacks.
func (w *worker) complete(ctx context.Context) error {
	r, c := w.run, &w.chunk
	if err := cmp.Or(ctx.Err(), r.checkMemory()); err != nil {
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
	c.Deleted = r.feed.Deleted
	w.send(p.Pool, &c.Pool)
	if r.ranking != nil {
		w.send(view.As[byte](r.ranking.Threshold()), &c.threshold)
	}
	if err := w.upload(); err != nil || c.resident || len(p.EntryFunctions) == 0 {
		return err
	}
	return w.tabulateRead(ctx)
}

// deliver completes the chunk, and has the sink consume it.
func (w *worker) deliver(ctx context.Context, to sink) error {
	r, c := w.run, &w.chunk
	if err := w.complete(ctx); err != nil {
		return err
	}
	rowBytes := 0
	for i, index := range r.columnOf {
		if !c.resident {
			c.Columns[i].Data, c.Columns[i].Valid = cmp.Or(c.Columns[i].Data, w.stored[index].Data), w.stored[index].Valid
		}
		if rowBytes += c.widths[i]; r.feed.Columns[index].Shape.Nullable {
			rowBytes++
		}
	}
	if _, rehearsing := to.(rehearsal); !rehearsing {
		if r.scannedBytes.Add(int64(rowBytes) * int64(c.rows)); c.resident {
			r.residentRows.Add(int64(c.rows))
		}
	}
	return to.consume(ctx, w, c)
}

// keep copies the uploaded batch into the columns that are keeping it.
func (w *worker) keep(batch *source.Batch, keeping []bool) error {
	copied := false
	for i, c := range w.run.feed.Columns {
		if !keeping[i] {
			continue
		}
		var err error
		rows, width := split.Range{First: batch.First, Rows: int64(batch.Rows)}, cmp.Or(c.Shape.Width, w.coders[i].Width)
		if keeping[i], err = w.run.feed.Store(w.queue, c, rows, width, w.stored[i]); err != nil {
			return err
		}
		copied = copied || keeping[i]
	}
	if !copied {
		return nil
	}
	return w.queue.Wait()
}
