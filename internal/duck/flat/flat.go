// Package flat has the layout of DuckDB's flat vectors, whose memory Go reads and writes in place.
package flat

import (
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// The sizes of a Text, and of the longest text that it holds itself.
const (
	TextSize   = 16
	InlineText = 12
)

// Text is a text value in a vector: its length, and then either up to InlineText bytes or four
// bytes and a pointer to them all.
type Text struct {
	Length uint32
	bytes  [InlineText]byte
}

// Set makes the cell hold a short text. Of a long one it takes only the length and the first bytes,
// and the caller has DuckDB assign it.
func (c *Text) Set(text []byte) {
	*c = Text{Length: uint32(len(text))}
	copy(c.bytes[:], text)
}

// TextOf returns the text of a cell without a copy, so it lasts only as long as the vector does.
func TextOf(words *[2]uint64) string {
	cell := (*Text)(unsafe.Pointer(words))
	if cell.Length <= InlineText {
		return unsafe.String(&cell.bytes[0], cell.Length)
	}
	return unsafe.String(*(**byte)(unsafe.Pointer(&words[1])), cell.Length)
}

// The widths that stand for columns which are not plain bytes.
const (
	NestedWidth = 0
	TextWidth   = -1
)

// Width returns the bytes of a value. It knows the types that a lake stores.
func Width(t duckdb.LogicalType) int {
	id := duckdb.GetTypeId(t)
	if id == duckdb.TypeDecimal {
		id = duckdb.DecimalInternalType(t)
	}
	switch id {
	case duckdb.TypeList, duckdb.TypeStruct, duckdb.TypeMap:
		return NestedWidth
	case duckdb.TypeVarchar, duckdb.TypeBlob:
		return TextWidth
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

// Integers returns the memory of a BIGINT column.
func Integers(chunk duckdb.DataChunk, column int) []int64 {
	data := duckdb.VectorGetData(duckdb.DataChunkGetVector(chunk, duckdb.IdxT(column)))
	return unsafe.Slice((*int64)(data), duckdb.DataChunkGetSize(chunk))
}

// NewSelection returns a list of rows, which the caller destroys, and its memory.
func NewSelection(count int) (duckdb.SelectionVector, []uint32) {
	selection := duckdb.CreateSelectionVector(duckdb.IdxT(count))
	return selection, unsafe.Slice((*uint32)(unsafe.Pointer(duckdb.SelectionVectorGetDataPtr(selection))), count)
}
