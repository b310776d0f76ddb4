package transfer

import (
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/duck/flat"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
)

// CopyColumn copies a column of a portable type. Text gets an entry for each row, and no Data.
func CopyColumn(r *duck.Rows, index int, t plan.Type) source.Column {
	c := source.Column{Type: t, Width: t.Size(), Offsets: []uint32{0}}
	size := t.Size()
	if t.Textual() {
		size = flat.TextSize
	}
	for _, chunk := range r.Chunks {
		vector, rows := duckdb.DataChunkGetVector(chunk, duckdb.IdxT(index)), int(duckdb.DataChunkGetSize(chunk))
		data, mask := unsafe.Slice((*byte)(duckdb.VectorGetData(vector)), rows*size), duckdb.VectorGetValidity(vector)
		if !t.Textual() {
			c.Data = append(c.Data, data...)
		}
		for row := range rows {
			valid := byte(1)
			if mask != nil {
				valid = *(*byte)(unsafe.Add(mask, row/8)) >> (row % 8) & 1
			}
			switch c.Valid = append(c.Valid, valid); {
			case t.Textual():
				if valid == 1 {
					c.Bytes = append(c.Bytes, flat.TextOf((*[2]uint64)(unsafe.Pointer(&data[row*size])))...)
				}
				c.Offsets = append(c.Offsets, uint32(len(c.Bytes)))
			case valid == 0:
				clear(c.Data[(len(c.Valid)-1)*size:][:size])
			}
		}
	}
	return c
}
