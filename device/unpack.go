package device

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/alloc"
	"github.com/ducksplit/ducksplit/device/internal/dictionary"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/view"
	"github.com/ducksplit/ducksplit/kernels"
)

// unpacker has a GPU expand the columns of a chunk that were sent as their pages encode them. That
// takes the work off the host's cores, which limit a cold scan, and sends fewer bytes. The host's
// own kernels have no use for it: there the reader's loops are the faster.
type unpacker struct {
	kernel backend.Kernel
	// pending[:count] are the columns of the next upload. They are reused, and never move.
	pending []*packedColumn
	count   int
	// room starts with the word that reports damage, and then has the expanded columns.
	room alloc.Buffer
	// launched says that the word has not been read since.
	launched bool
}

type packedColumn struct {
	args   kernels.ColumnArgs
	frame  kernels.ColumnFrame
	target *uint64
}

// loadUnpacker returns the kernel, or 0 if the run has no use for it.
func (r *run) loadUnpacker(ctx context.Context) (backend.Kernel, error) {
	if !r.device.isGPU() || !r.feed.Reads || len(r.feed.Columns) == 0 {
		return 0, nil
	}
	entries, err := r.load(ctx, kernels.ColumnSource(kernels.CUDA), kernels.Unpack)
	return entries[kernels.Unpack], err
}

// sendRows adds the Data of a batch's column to the next upload, or else what it is to be unpacked from. With
// codes, the target gets the code of each row's entry, in width bytes.
func (w *worker) sendRows(column int, c *source.Column, rows int, codes *dictionary.Coder, target *uint64) {
	packed := c.Packed
	switch {
	case c.Encoded != nil && codes == nil:
		*target = w.pages.decoded[column].Data
		return
	case c.Encoded != nil: // the decoded numbers of the entries are as one packed run
		packed = &source.Packed{Pieces: []source.Piece{{Bits: uint32(8 * c.Width)}}, Entries: len(codes.ByEntry)}
	case packed == nil && codes != nil:
		w.send(codes.Codes, target)
		return
	case packed == nil:
		w.send(c.Data, target)
		return
	}
	u := &w.unpacker
	if u.count == len(u.pending) {
		u.pending = append(u.pending, &packedColumn{})
	}
	p, table := u.pending[u.count], packed.Table
	u.count++
	*p = packedColumn{
		args:   kernels.ColumnArgs{Width: uint64(c.Width), Count: uint64(rows)},
		frame:  kernels.ColumnFrame{PieceCount: uint64(len(packed.Pieces)), Entries: uint64(packed.Entries)},
		target: target,
	}
	if codes != nil {
		p.args.Width, p.frame.CodeTable, table = uint64(codes.Width), 1, view.As[byte](codes.ByEntry)
	}
	w.send(table, &p.args.Values)
	w.send(view.As[byte](packed.Pieces), &p.frame.Pieces)
	if w.send(packed.Bits, &p.frame.Bits); c.Encoded != nil {
		p.frame.Bits = w.pages.decoded[column].Data
	}
}

// unpack expands the columns that have just been uploaded.
func (w *worker) unpack() error {
	u := &w.unpacker
	columns := u.pending[:u.count]
	if u.count = 0; len(columns) == 0 {
		return nil
	}
	size := backend.Alignment
	for _, p := range columns {
		p.args.To = uint64(size)
		size += backend.Aligned(int(p.args.Count * p.args.Width))
	}
	if err := w.run.device.memory.Ensure(&u.room, size); err != nil {
		return err
	}
	err := w.queue.Zero(u.room.At, 8)
	for _, p := range columns {
		p.args.To += u.room.Address()
		*p.target, p.frame.Damaged = p.args.To, u.room.Address()
		if err == nil {
			err = w.queue.Launch(u.kernel, int(p.args.Count), view.Words(&p.args), view.Words(&p.frame))
		}
	}
	u.launched = true
	return err
}

// checkUnpacked reports the damage that unpacking a batch has found.
func (w *worker) checkUnpacked(batch *source.Batch) error {
	u := &w.unpacker
	if !u.launched {
		return nil
	}
	u.launched = false
	var damaged uint64
	if err := w.queue.Read(view.Bytes(&damaged), u.room.At); err != nil || damaged == 0 {
		return err
	}
	// The host's reader can name the file and the column.
	reader := w.newReader()
	defer reader.Close()
	reader.Range(batch.First, int64(batch.Rows))
	_, err := reader.Next()
	return cmp.Or(err, fmt.Errorf("%w: it cannot unpack rows that the host can", backend.ErrFault))
}
