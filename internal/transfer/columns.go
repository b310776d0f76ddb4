package transfer

import (
	"context"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/duck/flat"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/view"
)

// CopyColumn copies a column of a portable type, of rows that cannot spill. Text gets an entry for each row, and no Data.
func CopyColumn(r *duck.Rows, index int, t plan.Type) source.Column {
	c := source.Column{Type: t, Width: t.Size(), Offsets: []uint32{0}}
	for _, chunk := range r.Chunks {
		appendVector(&c, chunk, index)
	}
	return c
}

// EachBatch calls use with each chunk of some rows, on several threads and in no order. A batch lasts for that
// call. Its columns are empty unless their types are portable.
func EachBatch(ctx context.Context, r *duck.Rows, types []plan.Type, threads int, use func(*source.Batch)) error {
	const chunksPerThread = 8
	numbers := make([]uint32, duckdb.VectorSize())
	for i := range numbers {
		numbers[i] = uint32(i)
	}
	batches := make([]*source.Batch, min(max(threads, 1), 1+r.ChunkCount()/chunksPerThread))
	for i := range batches {
		batches[i] = &source.Batch{Columns: make([]source.Column, len(types))}
	}
	return each.OnWorkers(ctx, r.ChunkCount(), batches, func(_ context.Context, batch *source.Batch, i int) error {
		return r.WithChunk(i, func(chunk duckdb.DataChunk) error {
			batch.Rows = int(duckdb.DataChunkGetSize(chunk))
			for column, t := range types {
				c := &batch.Columns[column]
				if !t.Portable() {
					continue
				}
				*c = source.Column{Type: t, Width: t.Size(), Data: c.Data[:0], Valid: c.Valid[:0], Offsets: append(c.Offsets[:0], 0), Bytes: c.Bytes[:0]}
				if appendVector(c, chunk, column); t.Textual() {
					c.Data, c.Width = view.As[byte](numbers[:batch.Rows]), 4
				}
			}
			use(batch)
			return nil
		})
	})
}

func appendVector(c *source.Column, chunk duckdb.DataChunk, index int) {
	vector, rows := duckdb.DataChunkGetVector(chunk, duckdb.IdxT(index)), int(duckdb.DataChunkGetSize(chunk))
	data, mask, first := duckdb.VectorGetData(vector), duckdb.VectorGetValidity(vector), len(c.Valid)
	c.Valid = append(c.Valid, make([]byte, rows)...)
	valid := c.Valid[first:]
	for row := range valid {
		if valid[row] = 1; mask != nil {
			valid[row] = *(*byte)(unsafe.Add(mask, row/8)) >> (row % 8) & 1
		}
	}
	if c.Type.Textual() {
		cells := unsafe.Slice((*[2]uint64)(data), rows)
		for row := range cells {
			if valid[row] == 1 {
				c.Bytes = append(c.Bytes, flat.TextOf(&cells[row])...)
			}
			c.Offsets = append(c.Offsets, uint32(len(c.Bytes)))
		}
		return
	}
	c.Data = append(c.Data, unsafe.Slice((*byte)(data), rows*c.Width)...)
	for row := 0; mask != nil && row < rows; row++ {
		if valid[row] == 0 {
			clear(c.Data[(first+row)*c.Width:][:c.Width])
		}
	}
}
