package device

import (
	"cmp"
	"math"
	"math/big"
	"time"
	"unsafe"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/alloc"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/view"
	"github.com/ducksplit/ducksplit/kernels"
)

// pageDecoder has a GPU decompress and decode the Encoded columns of a worker's batches, with the kernels in
// kernels/src/pages. Each launch covers all the pages of a batch.
type pageDecoder struct {
	// room holds the uploads, the kernels' work and the columns. A batch needs its first `used` bytes.
	room alloc.Buffer
	used int

	arrays  [][]byte
	blocks  []kernels.PageBlock
	pages   []kernels.Page
	columns []kernels.PageColumn
	args    kernels.PageArgs
	// decoded has the result for each column of the batch.
	decoded []decodedColumn
}

type decodedColumn struct {
	kernels.Column
	// entries counts those of text that has none on the host.
	entries int
}

func (d *pageDecoder) take(bytes int) uint64 {
	at := d.room.Address() + uint64(d.used)
	d.used += backend.Aligned(bytes)
	return at
}

// send takes room for an array of the upload. Those come first.
func (d *pageDecoder) send(array []byte) uint64 {
	d.arrays = append(d.arrays, array)
	return d.take(len(array))
}

// layOut describes a batch to the kernels, as if the room were large enough.
func (d *pageDecoder) layOut(batch *source.Batch, shapeOf func(column int) source.Shape) {
	d.used, d.arrays, d.blocks, d.pages, d.columns = 0, d.arrays[:0], d.blocks[:0], d.pages[:0], d.columns[:0]
	d.args, d.decoded = kernels.PageArgs{In: d.room.Address(), Rows: uint64(batch.Rows)}, view.Resized(d.decoded, len(batch.Columns))
	a, slots := &d.args, 0
	var encoded []int
	for i, c := range batch.Columns {
		if d.decoded[i] = (decodedColumn{}); c.Encoded != nil {
			d.decoded[i].entries, slots = d.addPages(c.Encoded, slots)
			d.columns, encoded = append(d.columns, describe(c, shapeOf(i), d.send(c.Encoded.Table))), append(encoded, i)
		}
	}
	a.BlockCount, a.PageCount = uint64(len(d.blocks)), uint64(len(d.pages))
	a.Blocks, a.Pages, a.Columns = d.send(view.As[byte](d.blocks)), d.send(view.As[byte](d.pages)), d.send(view.As[byte](d.columns))

	const hopBytes = 8
	tiles, size := int(a.TileCount), int(a.OutSize)
	a.Exits, a.Entries = d.take(hopBytes*kernels.TileBytes*tiles), d.take(hopBytes*tiles)
	a.Sources, a.Out, a.Ranks, a.Numbers = d.take(4*size), d.take(size), d.take(4*slots), d.take(8*slots)
	for j, i := range encoded {
		c, to := &d.columns[j], &d.decoded[i]
		if to.Data = d.take(batch.Rows * int(c.Width)); shapeOf(i).Nullable {
			to.Valid = d.take(batch.Rows)
		}
		if to.entries > 0 {
			to.Offsets, to.Bytes = d.take(4*(to.entries+1)), a.Out
		}
		c.Data, c.Valid, c.Offsets = to.Data, to.Valid, to.Offsets
	}
	a.Status = d.take(int(unsafe.Sizeof(kernels.PageStatus{}))) // which is also the bytes to spare after the others
}

// addPages lists those of the next column, from a slot on. It returns the entries of any text, and the slot that follows.
func (d *pageDecoder) addPages(e *source.Encoded, slot int) (entries, nextSlot int) {
	a := &d.args
	in, at, texts := d.send(e.Bytes)-a.In, a.OutSize, 0
	for _, b := range e.Blocks {
		d.blocks = append(d.blocks, kernels.PageBlock{
			Codec: uint64(b.Codec), In: in + uint64(b.At), InSize: uint64(b.Stored), Out: a.OutSize, OutSize: uint64(b.Size), FirstTile: a.TileCount,
		})
		a.OutSize += uint64(b.Size)
		a.TileCount += uint64((b.Stored + kernels.TileBytes - 1) / kernels.TileBytes)
	}
	for _, p := range e.Pages {
		d.pages = append(d.pages, kernels.Page{
			Column: uint64(len(d.columns)), At: at, Size: uint64(p.Size), Encoding: uint64(p.Encoding), LevelBytes: int64(p.LevelBytes),
			FirstRow: int64(p.First), Count: uint64(p.Count), FirstSlot: uint64(slot), FirstText: uint64(texts),
		})
		if at, slot = at+uint64(p.Size), slot+p.Count+2; e.Form >= source.Text && p.Encoding != source.Codes {
			texts += p.Count
		}
	}
	return max(2*texts-1, 0), slot
}

func describe(c source.Column, shape source.Shape, table uint64) kernels.PageColumn {
	e := c.Encoded
	column := kernels.PageColumn{
		Form: uint64(e.Form), Size: uint64(e.Size), Width: uint64(c.Width), Base: uint64(c.Base), Table: table, Entries: uint64(e.Entries),
	}
	halves := func(n *big.Int) [2]uint64 {
		return [2]uint64{new(big.Int).And(n, new(big.Int).SetUint64(math.MaxUint64)).Uint64(), uint64(new(big.Int).Rsh(n, 64).Int64())}
	}
	if shape.Type.Exact() {
		column.Least, column.Greatest = halves(shape.Min), halves(shape.Max)
	}
	return column
}

// decodePages decodes a batch's Encoded columns. It reports false if the host must do that: because they need too much
// memory, or because there is something wrong with them, which the host can name. So no query's kernel sees a wrong value.
func (w *worker) decodePages(batch *source.Batch) (bool, error) {
	r, d := w.run, &w.pages
	shapeOf := func(column int) source.Shape { return r.feed.Columns[column].Read }
	if d.layOut(batch, shapeOf); len(d.columns) == 0 {
		return true, nil
	}
	if d.used > d.room.Size {
		if d.used > r.limits.pageBytes {
			return false, nil
		}
		if err := r.device.memory.Ensure(&d.room, min(d.used+d.used/4, r.limits.pageBytes)); err != nil {
			return false, err
		}
		d.layOut(batch, shapeOf)
	}
	var status kernels.PageStatus
	a, start := &d.args, time.Now()
	r.uploadedBytes.Add(int64(backend.UploadSize(d.arrays)))
	_, err := w.queue.Upload(d.room.At, d.arrays, w.addresses[:0])
	w.timeTransfer(start)
	launch := func(kernel string, threads uint64) {
		if err == nil && threads > 0 {
			err = w.queue.Launch(r.decoding.kernels[kernel], int(threads), view.Words(a), nil)
		}
	}
	err = cmp.Or(err, w.queue.Zero(backend.Address(a.Status), int(unsafe.Sizeof(status))))
	launch(kernels.Measure, a.TileCount*kernels.BlockThreads)
	launch(kernels.Walk, a.BlockCount*kernels.BlockThreads)
	launch(kernels.Link, a.TileCount*kernels.BlockThreads)
	launch(kernels.Resolve, a.OutSize)
	launch(kernels.Decode, a.PageCount*kernels.BlockThreads)
	if err = cmp.Or(err, w.queue.Read(view.Bytes(&status), backend.Address(a.Status))); err != nil || status != (kernels.PageStatus{}) {
		return false, err
	}
	r.pagesDecoded.Add(int64(len(d.pages)))
	return true, nil
}
