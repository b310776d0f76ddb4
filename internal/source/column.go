package source

import (
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source/internal/buffer"
)

// Column is the values of one column of a Batch, laid out as a kernel reads them.
type Column struct {
	Type plan.Type
	// Data holds Width little-endian bytes for each row, aligned to min(Width, 8). They are zero
	// in a NULL row. Otherwise they are
	//   - for text, the unsigned number of the row's entry (Width is 1, 2 or 4);
	//   - in a Narrow column, the unsigned distance of the value from Base;
	//   - else the value as DuckDB holds it (Width is Type.Size()).
	Data   []byte
	Width  int
	Narrow bool
	Base   int64
	// Valid holds 1 for each row with a value and 0 for each NULL. Nil means that none is NULL.
	Valid []byte
	// Text entry i is Bytes[Offsets[i]:Offsets[i+1]]. A text column has at least one entry.
	// Entries may repeat, and need not all be used.
	Offsets []uint32
	Bytes   []byte
	// Dictionary, when not zero, identifies the entries: columns with the same number have the
	// same entries, so work done for each entry carries over between their batches.
	Dictionary uint64
	// Packed, if not nil, stands for Data, which is then empty. See Reader.LeavePacked.
	Packed *Packed
	// Encoded, if not nil, stands for Data and Valid, and for the entries if the column has none. See Reader.Treat.
	Encoded *Encoded
}

// Text returns a row's value in a text column.
func (c *Column) Text(row int) []byte {
	entry := c.Entry(row)
	return c.Bytes[c.Offsets[entry]:c.Offsets[entry+1]]
}

// Entry returns the number of a row's entry.
func (c *Column) Entry(row int) int { return codeAt(c.Data, c.Width, row) }

// codeAt returns element i of unsigned integers with a width of 1, 2 or 4.
func codeAt(codes []byte, width, i int) int {
	switch width {
	case 1:
		return int(codes[i])
	case 2:
		return int(buffer.As[uint16](codes)[i])
	}
	return int(buffer.As[uint32](codes)[i])
}

// codeWidth returns the Width of a text column with a number of entries.
func codeWidth(entries int) int { return WidthOf(uint64(max(entries, 1) - 1)) }

// WidthOf returns the bytes that hold the unsigned integers up to greatest.
func WidthOf(greatest uint64) int {
	width := 1
	for greatest>>(8*width) != 0 {
		width *= 2
	}
	return width
}

// numberRows makes each row that is not NULL refer to the entry with its own number.
func numberRows(data []byte, width int, valid []byte) {
	switch width {
	case 1:
		number(data, valid)
	case 2:
		number(buffer.As[uint16](data), valid)
	default:
		number(buffer.As[uint32](data), valid)
	}
}

func number[T uint8 | uint16 | uint32](codes []T, valid []byte) {
	for i := range codes {
		codes[i] = T(i)
	}
	for i, present := range valid {
		codes[i] *= T(present)
	}
}

// fill repeats a value throughout dst. Doubling a prefix is as fast as memset.
func fill(dst []byte, value ...byte) {
	for n := copy(dst, value); n < len(dst); {
		n += copy(dst[n:], dst[:n])
	}
}
