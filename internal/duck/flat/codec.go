package flat

import (
	"encoding/binary"
	"slices"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// Codec turns chunks of some types into bytes and back, bit for bit. The bytes are for this process alone. It is
// safe for concurrent use.
//
// A vector is a byte that says whether a mask of validity follows, and then by its form: its values; the lengths of
// its texts and their bytes; its lists' entries, their total length and its child; or its children.
type Codec struct{ columns []layout }

// layout is how a type lies in a flat vector.
type layout struct {
	form form
	// width is the bytes of a fixed value, or the elements of an array.
	width    int
	children []layout
}

type form int

const (
	fixed form = iota
	text
	list
	array
	structure
)

// listEntrySize is the bytes of a list's offset and length.
const listEntrySize = 16

// NewCodec returns nil if it does not know how one of the types is held.
func NewCodec(types []duckdb.LogicalType) *Codec {
	c := &Codec{make([]layout, len(types))}
	for i, t := range types {
		var known bool
		if c.columns[i], known = layoutOf(t); !known {
			return nil
		}
	}
	return c
}

func layoutOf(t duckdb.LogicalType) (l layout, known bool) {
	known = true
	addChild := func(t duckdb.LogicalType) {
		child, ok := layoutOf(t)
		l.children, known = append(l.children, child), known && ok
		duckdb.DestroyLogicalType(&t)
	}
	switch id := duckdb.GetTypeId(t); id {
	case duckdb.TypeVarchar, duckdb.TypeBlob, duckdb.TypeBit, duckdb.TypeBigNum, duckdb.TypeGeometry:
		l.form = text
	case duckdb.TypeList, duckdb.TypeMap:
		l.form = list
		addChild(duckdb.ListTypeChildType(t))
	case duckdb.TypeArray:
		l.form, l.width = array, int(duckdb.ArrayTypeArraySize(t))
		addChild(duckdb.ArrayTypeChildType(t))
	case duckdb.TypeDecimal:
		l.width = widths[duckdb.DecimalInternalType(t)]
	case duckdb.TypeEnum:
		l.width = widths[duckdb.EnumInternalType(t)]
	default:
		if l.width = widths[id]; l.width > 0 {
			break
		}
		// DuckDB counts the members of all that it holds as a struct, such as a union or a variant.
		l.form = structure
		for i := range duckdb.StructTypeChildCount(t) {
			addChild(duckdb.StructTypeChildType(t, i))
		}
		known = known && (id == duckdb.TypeStruct || len(l.children) > 0)
	}
	return l, known
}

var widths = map[duckdb.Type]int{
	duckdb.TypeBoolean: 1, duckdb.TypeTinyInt: 1, duckdb.TypeUTinyInt: 1, duckdb.TypeSmallInt: 2, duckdb.TypeUSmallInt: 2,
	duckdb.TypeInteger: 4, duckdb.TypeUInteger: 4, duckdb.TypeFloat: 4, duckdb.TypeDate: 4, duckdb.TypeSQLNull: 4,
	duckdb.TypeBigInt: 8, duckdb.TypeUBigInt: 8, duckdb.TypeDouble: 8, duckdb.TypeTime: 8, duckdb.TypeTimeNS: 8, duckdb.TypeTimeTZ: 8,
	duckdb.TypeTimestamp: 8, duckdb.TypeTimestampS: 8, duckdb.TypeTimestampMS: 8, duckdb.TypeTimestampNS: 8,
	duckdb.TypeTimestampTZ: 8, duckdb.TypeTimestampTZNS: 8,
	duckdb.TypeHugeInt: 16, duckdb.TypeUHugeInt: 16, duckdb.TypeUUID: 16, duckdb.TypeInterval: 16,
}

// child returns a nested vector's child, and how many rows that has.
func (l layout) child(vector duckdb.Vector, i, rows int) (duckdb.Vector, int) {
	switch l.form {
	case list:
		return duckdb.ListVectorGetChild(vector), int(duckdb.ListVectorGetSize(vector))
	case array:
		return duckdb.ArrayVectorGetChild(vector), rows * l.width
	}
	return duckdb.StructVectorGetChild(vector, duckdb.IdxT(i)), rows
}

// valueSize returns the bytes that a row takes in the vector's own array.
func (l layout) valueSize() int {
	return [...]int{fixed: l.width, text: TextSize, list: listEntrySize, array: 0, structure: 0}[l.form]
}

func values(vector duckdb.Vector, bytes int) []byte {
	if bytes == 0 {
		return nil
	}
	return unsafe.Slice((*byte)(duckdb.VectorGetData(vector)), bytes)
}

func cells(vector duckdb.Vector, rows int) [][2]uint64 {
	return unsafe.Slice((*[2]uint64)(duckdb.VectorGetData(vector)), rows)
}

// validity is a bit for each row, or nil if no row is NULL.
type validity []byte

func validityOf(vector duckdb.Vector, rows int) validity {
	mask := duckdb.VectorGetValidity(vector)
	if mask == nil {
		return nil
	}
	return unsafe.Slice((*byte)(mask), (rows+7)/8)
}

// text returns a row's text, which is empty for a NULL, whatever its cell holds.
func (v validity) text(cells [][2]uint64, row int) string {
	if v != nil && v[row/8]>>(row%8)&1 == 0 {
		return ""
	}
	return TextOf(&cells[row])
}

// Size estimates the memory that a chunk takes.
func (c *Codec) Size(chunk duckdb.DataChunk) (bytes int64) {
	rows := int(duckdb.DataChunkGetSize(chunk))
	for i, l := range c.columns {
		bytes += l.size(duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i)), rows)
	}
	return bytes
}

func (l layout) size(vector duckdb.Vector, rows int) int64 {
	bytes := int64(rows * l.valueSize())
	if l.form == text && rows > 0 {
		valid, cells := validityOf(vector, rows), cells(vector, rows)
		for row := range cells {
			if length := len(valid.text(cells, row)); length > InlineText {
				bytes += int64(length)
			}
		}
	}
	for i, child := range l.children {
		bytes += child.size(l.child(vector, i, rows))
	}
	return bytes
}

// Encode appends a chunk to data.
func (c *Codec) Encode(data []byte, chunk duckdb.DataChunk) []byte {
	rows := int(duckdb.DataChunkGetSize(chunk))
	for i, l := range c.columns {
		data = l.encode(data, duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i)), rows)
	}
	return data
}

func (l layout) encode(data []byte, vector duckdb.Vector, rows int) []byte {
	if rows == 0 {
		return data
	}
	valid := validityOf(vector, rows)
	data = append(append(data, byte(min(len(valid), 1))), valid...)
	if l.form == text {
		cells, lengths := cells(vector, rows), len(data)
		data = slices.Grow(data, 4*rows)[:lengths+4*rows]
		for row := range cells {
			value := valid.text(cells, row)
			binary.LittleEndian.PutUint32(data[lengths+4*row:], uint32(len(value)))
			data = append(data, value...)
		}
		return data
	}
	data = append(data, values(vector, rows*l.valueSize())...)
	for i, child := range l.children {
		vector, rows := l.child(vector, i, rows)
		if l.form == list {
			data = binary.LittleEndian.AppendUint64(data, uint64(rows))
		}
		data = child.encode(data, vector, rows)
	}
	return data
}

// Decode fills an empty chunk with the rows that Encode has made data of. The chunk does not refer to data.
func (c *Codec) Decode(chunk duckdb.DataChunk, rows int, data []byte) {
	for i, l := range c.columns {
		data = l.decode(duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i)), rows, data)
	}
	duckdb.DataChunkSetSize(chunk, duckdb.IdxT(rows))
}

func (l layout) decode(vector duckdb.Vector, rows int, data []byte) (rest []byte) {
	if rows == 0 {
		return data
	}
	masked, data := data[0] == 1, data[1:]
	if masked {
		duckdb.VectorEnsureValidityWritable(vector)
		data = data[copy(validityOf(vector, rows), data):]
	}
	if l.form == text {
		return decodeText(vector, rows, data)
	}
	data = data[copy(values(vector, rows*l.valueSize()), data):]
	if l.form == list {
		total := duckdb.IdxT(binary.LittleEndian.Uint64(data))
		duckdb.ListVectorReserve(vector, total)
		duckdb.ListVectorSetSize(vector, total)
		data = data[8:]
	}
	for i, child := range l.children {
		vector, rows := l.child(vector, i, rows)
		data = child.decode(vector, rows, data)
	}
	return data
}

// decodeText has DuckDB copy many texts at once, as if they were one value, and points the long ones' cells into
// that copy, since a call into C costs more than copying a text.
func decodeText(vector duckdb.Vector, rows int, data []byte) (rest []byte) {
	const blockBytes = 1 << 20
	cells, lengths, data := cells(vector, rows), data[:4*rows], data[4*rows:]
	lengthOf := func(row int) int { return int(binary.LittleEndian.Uint32(lengths[4*row:])) }
	for row := 0; row < rows; {
		end, size, longest := row, 0, 0
		for ; end < rows && (end == row || size+lengthOf(end) <= blockBytes); end++ {
			size, longest = size+lengthOf(end), max(longest, lengthOf(end))
		}
		var address uint64
		if longest > InlineText {
			duckdb.UnsafeVectorAssignStringElementLen(vector, duckdb.IdxT(row), data[:size])
			address = cells[row][1]
		}
		for ; row < end; row++ {
			length := lengthOf(row)
			if (*Text)(unsafe.Pointer(&cells[row])).Set(data[:length]); length > InlineText {
				cells[row][1] = address
			}
			data, address = data[length:], address+uint64(length)
		}
	}
	return data
}
