package columnar

import (
	"math"
	"slices"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/duck/flat"
	"github.com/ducksplit/ducksplit/internal/view"
)

// Cells is the memory of a column of a block, and lasts as long as that does.
type Cells struct {
	Kind duck.CellKind
	// Width is the bytes of a cell, or zero if the values are not all in cells.
	Width int
	// The cell of a NULL has any contents.
	Data []byte
	// Valid has a bit for each row, and may be nil if no row is NULL.
	Valid []uint64
}

func emptyCells(t duckdb.LogicalType) Cells {
	c := Cells{Kind: duck.DescribeField("", t).CellKind()}
	wide := []duckdb.Type{duckdb.TypeDecimal, duckdb.TypeHugeInt, duckdb.TypeUUID, duckdb.TypeInterval}
	if c.Kind == duck.TextCells {
		c.Width = flat.TextSize
	} else if c.Kind != duck.OpaqueCells || slices.Contains(wide, duckdb.GetTypeId(t)) {
		c.Width = flat.Width(t)
	}
	return c
}

// point makes the cells those of a vector.
func (c *Cells) point(vector duckdb.Vector, rows int) {
	if c.Width == 0 {
		return
	}
	c.Data, c.Valid = unsafe.Slice((*byte)(duckdb.VectorGetData(vector)), rows*c.Width), nil
	if mask := duckdb.VectorGetValidity(vector); mask != nil {
		if c.Valid = unsafe.Slice((*uint64)(mask), (rows+63)/64); !c.HasNull() {
			c.Valid = nil
		}
	}
}

// like returns the cells of a new vector, which is to take some of these.
func (c Cells) like(vector duckdb.Vector, rows int) Cells {
	if c.Data = unsafe.Slice((*byte)(duckdb.VectorGetData(vector)), rows*c.Width); c.Valid != nil {
		duckdb.VectorEnsureValidityWritable(vector)
		c.Valid = unsafe.Slice((*uint64)(duckdb.VectorGetValidity(vector)), (rows+63)/64)
	}
	return c
}

// HasNull reports whether any row is NULL.
func (c Cells) HasNull() bool {
	for i, word := range c.Valid {
		if ^word<<max(0, 64*(i+1)-len(c.Data)/c.Width) != 0 {
			return true
		}
	}
	return false
}

// IsNull reports whether a row is NULL.
func (c Cells) IsNull(row int) bool { return c.Valid != nil && c.Valid[row>>6]>>(row&63)&1 == 0 }

// Text returns a row's text without a copy. That of a NULL is empty.
func (c Cells) Text(row int) string {
	if c.IsNull(row) {
		return ""
	}
	return flat.TextOf((*[2]uint64)(unsafe.Pointer(&c.Data[row*flat.TextSize])))
}

// append copies some rows to the row at and on. All rows before that have been set.
func (c Cells) append(at int, from Cells, first, rows int) {
	copy(c.Data[at*c.Width:], from.Data[first*c.Width:(first+rows)*c.Width])
	for end := at + rows; c.Valid != nil && at < end; {
		// Each step stays within a word on both sides. Bits beyond the last row are set.
		count, nulls := min(end-at, 64-at%64, 64-first%64), uint64(0)
		if from.Valid != nil {
			nulls = ^from.Valid[first/64] >> (first % 64) & (math.MaxUint64 >> (64 - count))
		}
		if at%64 == 0 {
			c.Valid[at/64] = math.MaxUint64
		}
		c.Valid[at/64] &^= nulls << (at % 64)
		at, first = at+count, first+count
	}
}

// gather sets every row to one of another column's.
func (c Cells) gather(from Cells, rows []uint32) {
	switch c.Width {
	case 1:
		gather(c.Data, from.Data, rows)
	case 2:
		gather(view.As[uint16](c.Data), view.As[uint16](from.Data), rows)
	case 4:
		gather(view.As[uint32](c.Data), view.As[uint32](from.Data), rows)
	case 8:
		gather(view.As[uint64](c.Data), view.As[uint64](from.Data), rows)
	default:
		gather(view.As[[2]uint64](c.Data), view.As[[2]uint64](from.Data), rows)
	}
	for word := range c.Valid {
		var nulls uint64
		for bit, row := range rows[64*word : min(64*word+64, len(rows))] {
			nulls |= (^from.Valid[row/64] >> (row % 64) & 1) << (bit & 63)
		}
		c.Valid[word] = ^nulls
	}
}

func gather[Cell any](to, from []Cell, rows []uint32) {
	to = to[:len(rows)]
	for i, row := range rows {
		to[i] = from[row]
	}
}

// longBytes returns the size of the texts that lie outside their cells.
func (c Cells) longBytes() (bytes int) {
	if c.Kind != duck.TextCells {
		return 0
	}
	cells := view.As[flat.Text](c.Data)
	for row := range cells {
		if length := cells[row].Length; length > flat.InlineText && !c.IsNull(row) {
			bytes += int(length)
		}
	}
	return bytes
}

// moveTexts copies those texts to a heap of that size, and points their cells there.
func (c Cells) moveTexts(heap []byte) {
	cells := view.As[[2]uint64](c.Data)
	for row := range cells {
		if cell := &cells[row]; c.IsNull(row) {
			*cell = [2]uint64{}
		} else if uint32(cell[0]) > flat.InlineText {
			size := copy(heap, flat.TextOf(cell))
			cell[1], heap = uint64(uintptr(unsafe.Pointer(&heap[0]))), heap[size:]
		}
	}
}

// plainType returns the simplest type that has such cells.
func (c Cells) plainType() duckdb.LogicalType {
	byWidth := map[duck.CellKind]map[int]duckdb.Type{
		duck.SignedCells:   {1: duckdb.TypeTinyInt, 2: duckdb.TypeSmallInt, 4: duckdb.TypeInteger, 8: duckdb.TypeBigInt},
		duck.UnsignedCells: {1: duckdb.TypeUTinyInt, 2: duckdb.TypeUSmallInt, 4: duckdb.TypeUInteger, 8: duckdb.TypeUBigInt},
		duck.FloatCells:    {4: duckdb.TypeFloat, 8: duckdb.TypeDouble},
		duck.TextCells:     {flat.TextSize: duckdb.TypeBlob},
	}
	return duckdb.CreateLogicalType(byWidth[c.Kind][c.Width])
}
