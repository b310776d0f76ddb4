package diff

// #include "pack.h"
import "C"

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck/flat"
)

// A record is a packed row: the high half of its key's hash, its own length, and its values.
//
// Each value starts with nullMark, or with a word: a count of bytes, then that many, without most
// high zeros. A number is one word or two. Text is its length and its bytes, a list its length and
// its elements, and a struct a zero and its fields. So values have one form, and none starts another:
// a row equals the first columns of a longer one exactly if its values' bytes start that one's.
type record []byte

const (
	recordHead = C.kRecordHead
	nullMark   = C.kNullMark
	shortMark  = C.kShortMark
	// partitionCount partitions of a million rows of four columns have 180 KiB each.
	partitionCount = C.kPartitionCount
)

func (r record) hash() uint32   { return binary.LittleEndian.Uint32(r) }
func (r record) values() []byte { return r[recordHead:] }

// firstRecord returns the record that starts some bytes.
func firstRecord(bytes []byte) record { return bytes[:binary.LittleEndian.Uint32(bytes[4:])] }

// packedColumn is the values of a type, as they lie in the vector that it was last bound to.
type packedColumn struct {
	// width is as flat.Width gives it. A nested column has children: a list its elements alone.
	width    int
	list     bool
	children []packedColumn

	vector      duckdb.Vector
	data, valid unsafe.Pointer
	// A list that is being unpacked has used so many of the elements that it has reserved.
	used, reserved int
}

type listCell struct{ first, length uint64 }

func newPackedColumn(t duckdb.LogicalType) packedColumn {
	c := packedColumn{width: flat.Width(t)}
	add := func(child duckdb.LogicalType) {
		c.children = append(c.children, newPackedColumn(child))
		duckdb.DestroyLogicalType(&child)
	}
	if duckdb.GetTypeId(t) == duckdb.TypeStruct {
		for i := range duckdb.StructTypeChildCount(t) {
			add(duckdb.StructTypeChildType(t, i))
		}
	} else if c.list = c.width == flat.NestedWidth; c.list {
		add(duckdb.ListTypeChildType(t))
	}
	return c
}

func packedAlike(a, b []packedColumn) bool {
	return slices.EqualFunc(a, b, func(x, y packedColumn) bool {
		return x.width == y.width && x.list == y.list && packedAlike(x.children, y.children)
	})
}

func (c *packedColumn) bind(vector duckdb.Vector) {
	c.vector, c.valid = vector, duckdb.VectorGetValidity(vector)
	if c.list || c.width != flat.NestedWidth {
		c.data = duckdb.VectorGetData(vector)
	}
	for i := range c.children {
		if c.list {
			c.children[i].bind(duckdb.ListVectorGetChild(vector))
		} else {
			c.children[i].bind(duckdb.StructVectorGetChild(vector, duckdb.IdxT(i)))
		}
	}
}

func cellAt[Cell any](data unsafe.Pointer, row int) *Cell {
	return (*Cell)(unsafe.Add(data, row*int(unsafe.Sizeof(*new(Cell)))))
}

// packer packs the rows of the chunk that it was last bound to.
type packer struct {
	columns []packedColumn
	// inC is the columns and all their descendants, as C reads them.
	inC []C.ds_pack_column
}

// bind takes a chunk's columns from the given one on.
func (p *packer) bind(chunk duckdb.DataChunk, first int) {
	for i := range p.columns {
		p.columns[i].bind(duckdb.DataChunkGetVector(chunk, duckdb.IdxT(first+i)))
	}
	p.inC = p.inC[:0]
	p.flatten(p.columns)
}

func (p *packer) flatten(columns []packedColumn) {
	first := len(p.inC)
	for _, c := range columns {
		column := C.ds_pack_column{kind: C.int32_t(c.width), children: C.int32_t(len(c.children)), data: c.data, valid: (*C.uint64_t)(c.valid)}
		if c.list {
			column.kind = C.kList
		}
		p.inC = append(p.inC, column)
	}
	for i, c := range columns {
		p.inC[first+i].first_child = C.int32_t(len(p.inC) - first - i)
		p.flatten(c.children)
	}
}

// cursor is where a partition's next record goes, in an arena. It is C's ds_pack_cursor, but
// for holding numbers, since end may be just past that memory.
type cursor struct {
	at, end uintptr
	count   int
}

// packAll writes rows' records at their partitions' cursors, and returns those from the first that has no room.
func (p *packer) packAll(cursors *[partitionCount]cursor, hashes []int64, rows []uint32) []uint32 {
	return rows[C.ds_pack_records((*C.ds_pack_cursor)(unsafe.Pointer(cursors)), &p.inC[0], C.int32_t(len(p.columns)),
		(*C.uint64_t)(unsafe.Pointer(&hashes[0])), (*C.uint32_t)(&rows[0]), C.size_t(len(rows))):]
}

// packOne returns a row's record, in a buffer that it may replace with a larger.
func (p *packer) packOne(buffer *[]byte, hash uint64, row uint32) (record, error) {
	for room := max(len(*buffer), 1<<10); room <= math.MaxUint32; room *= 2 {
		if len(*buffer) < room {
			*buffer = make([]byte, room)
		}
		if size := C.ds_pack_record((*C.uint8_t)(&(*buffer)[0]), C.size_t(room), &p.inC[0], C.int32_t(len(p.columns)), C.uint64_t(hash), C.size_t(row)); size > 0 {
			return record((*buffer)[:size]), nil
		}
	}
	return nil, errors.New("a row of more than 2 GiB cannot be compared")
}

func unpackWord(from []byte) (word uint64, rest []byte) {
	if from[0] >= shortMark {
		return uint64(from[0] - shortMark), from[1:]
	}
	for i := from[0]; i > 0; i-- {
		word = word<<8 | uint64(from[i])
	}
	return word, from[1+from[0]:]
}

// unpack sets a row from the values that start some bytes, and returns those after them.
func unpack(from []byte, columns []packedColumn, row int) []byte {
	for i := range columns {
		c := &columns[i]
		if from[0] == nullMark {
			c.setNull(row)
			from = from[1:]
			continue
		}
		var word uint64
		switch word, from = unpackWord(from); {
		case c.width == flat.TextWidth:
			if cellAt[flat.Text](c.data, row).Set(from[:word]); word > flat.InlineText {
				duckdb.UnsafeVectorAssignStringElementLen(c.vector, duckdb.IdxT(row), from[:word])
			}
			from = from[word:]
		case c.width == 16:
			cell := cellAt[[2]uint64](c.data, row)
			cell[0] = word
			cell[1], from = unpackWord(from)
		case c.list:
			first := c.extend(int(word))
			*cellAt[listCell](c.data, row) = listCell{uint64(first), word}
			for element := first; element < c.used; element++ {
				from = unpack(from, c.children, element)
			}
		case c.width == flat.NestedWidth:
			from = unpack(from, c.children, row)
		default:
			var cell [8]byte
			binary.LittleEndian.PutUint64(cell[:], word)
			copy(unsafe.Slice(cellAt[byte](c.data, row*c.width), c.width), cell[:])
		}
	}
	return from
}

func (c *packedColumn) setNull(row int) {
	if c.valid == nil {
		duckdb.VectorEnsureValidityWritable(c.vector)
		c.valid = duckdb.VectorGetValidity(c.vector)
	}
	*cellAt[uint64](c.valid, row>>6) &^= 1 << (row & 63)
	if c.list {
		*cellAt[listCell](c.data, row) = listCell{}
		return
	}
	for i := range c.children {
		c.children[i].setNull(row)
	}
}

// extend adds elements to a list's vector, and returns the first.
func (c *packedColumn) extend(elements int) int {
	first := c.used
	if c.used += elements; c.used > c.reserved {
		// DuckDB moves only the elements that it knows of.
		duckdb.ListVectorSetSize(c.vector, duckdb.IdxT(first))
		c.reserved = 2 * c.used
		duckdb.ListVectorReserve(c.vector, duckdb.IdxT(c.reserved))
		c.bind(c.vector)
	}
	return first
}

// seal ends the unpacking into a vector.
func (c *packedColumn) seal() {
	if c.list {
		duckdb.ListVectorSetSize(c.vector, duckdb.IdxT(c.used))
	}
	c.used, c.reserved = 0, 0
	for i := range c.children {
		c.children[i].seal()
	}
}
