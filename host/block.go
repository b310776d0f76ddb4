package host

import (
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// block is a chunk whose memory Go reads directly: a column of hashes, and those that are compared.
type block struct {
	chunk   duckdb.DataChunk
	hashes  []uint64
	columns []flatColumn
	bytes   int
	// pairs rows are paired.
	paired [1 << rowBits]bool
	pairs  int
}

type flatColumn struct {
	data unsafe.Pointer
	// valid is nil if no row is NULL.
	valid *[1 << rowBits / 64]uint64
}

func (c flatColumn) isNull(row int) bool { return c.valid != nil && c.valid[row/64]>>(row%64)&1 == 0 }

// The widths that stand for columns which are not plain bytes.
const (
	nestedWidth = 0
	textWidth   = -1
)

// flatWidth returns the bytes of a value. It knows the types that a lake stores.
func flatWidth(t duckdb.LogicalType) int {
	id := duckdb.GetTypeId(t)
	if id == duckdb.TypeDecimal {
		id = duckdb.DecimalInternalType(t)
	}
	switch id {
	case duckdb.TypeList, duckdb.TypeStruct, duckdb.TypeMap:
		return nestedWidth
	case duckdb.TypeVarchar, duckdb.TypeBlob:
		return textWidth
	case duckdb.TypeBoolean, duckdb.TypeTinyInt, duckdb.TypeUTinyInt:
		return 1
	case duckdb.TypeSmallInt, duckdb.TypeUSmallInt:
		return 2
	case duckdb.TypeInteger, duckdb.TypeUInteger, duckdb.TypeFloat, duckdb.TypeDate:
		return 4
	case duckdb.TypeHugeInt, duckdb.TypeUHugeInt, duckdb.TypeUUID, duckdb.TypeInterval:
		return 16
	}
	return 8
}

func newBlock(chunk duckdb.DataChunk, widths []int) *block {
	hashes := integers(chunk, 0)
	b := &block{chunk: chunk, hashes: unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(hashes))), len(hashes))}
	for i := range widths {
		vector := duckdb.DataChunkGetVector(chunk, duckdb.IdxT(1+i))
		b.columns = append(b.columns, flatColumn{duckdb.VectorGetData(vector), (*[1 << rowBits / 64]uint64)(duckdb.VectorGetValidity(vector))})
	}
	return b
}

// measure estimates the block's memory, with its share of the index.
func (b *block) measure(widths []int) int {
	const perRow = 64
	bytes := perRow << rowBits
	for i, width := range widths {
		if width != textWidth {
			bytes += width << rowBits
			continue
		}
		bytes += textSize << rowBits
		for row, cell := range unsafe.Slice((*textCell)(b.columns[i].data), len(b.hashes)) {
			if cell.length > inlineText && !b.columns[i].isNull(row) {
				bytes += int(cell.length)
			}
		}
	}
	return bytes
}

// compare forgets the places of the rows that differ from a fresh block's in one column.
func (w *window) compare(fresh *block, column, width int, places []int64) {
	switch width {
	case 1:
		compareCells[uint8](w, fresh, column, places, nil)
	case 2:
		compareCells[uint16](w, fresh, column, places, nil)
	case 4:
		compareCells[uint32](w, fresh, column, places, nil)
	case 8:
		compareCells[uint64](w, fresh, column, places, nil)
	case 16:
		compareCells[[2]uint64](w, fresh, column, places, nil)
	case textWidth:
		compareCells(w, fresh, column, places, func(a, b *[2]uint64) bool { return a[0] == b[0] && cellText(a) == cellText(b) })
	}
}

// compareCells asks alike, if it is not nil, about cells whose bits differ.
func compareCells[Cell comparable](w *window, fresh *block, column int, places []int64, alike func(a, b *Cell) bool) {
	own := fresh.columns[column]
	for row, place := range places {
		if place < 0 {
			continue
		}
		b, at := w.at(place)
		old := b.columns[column]
		x, y := &(*[1 << rowBits]Cell)(own.data)[row], &(*[1 << rowBits]Cell)(old.data)[at]
		if null := own.isNull(row); null != old.isNull(at) || !null && *x != *y && (alike == nil || !alike(x, y)) {
			places[row] = -1
		}
	}
}

// cellText returns the text of a textCell, without a copy.
func cellText(words *[2]uint64) string {
	cell := (*textCell)(unsafe.Pointer(words))
	if cell.length <= inlineText {
		return unsafe.String(&cell.bytes[0], cell.length)
	}
	return unsafe.String(*(**byte)(unsafe.Pointer(&words[1])), cell.length)
}
