package device

import (
	"encoding/binary"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
)

// coder turns one worker's chunks of a text column into codes.
type coder struct {
	// byEntry holds the code of each entry of the file's dictionary that has this number.
	byEntry []uint32
	number  uint64
	// codes holds width bytes for each row of the last chunk.
	codes   []byte
	width   int
	storage []uint32
	bytes   bytesView
}

// code codes a chunk. Its width is the one given if the codes fit that, since a resident column has
// one width throughout. Otherwise it leaves room for the dictionary to grow.
func (c *coder) code(d *dictionary, column *source.Column, rows, width int) error {
	if column.Dictionary == 0 || column.Dictionary != c.number {
		c.byEntry, c.number = resized(c.byEntry, len(column.Offsets)-1), 0
		if err := d.intern(column, c.byEntry); err != nil {
			return err
		}
		c.number = column.Dictionary
	}
	c.storage = resized(c.storage, rows)
	switch count := d.len(); {
	case width > 0 && count <= 1<<(8*width):
		c.width = width
	case count <= 1<<7:
		c.width = 1
	case count <= 1<<14:
		c.width = 2
	default:
		c.width = 4
	}
	if column.Packed != nil { // the device looks the codes up
		return nil
	}
	switch c.width {
	case 1:
		translate(view[uint8](c.storage)[:rows], column, c.byEntry)
	case 2:
		translate(view[uint16](c.storage)[:rows], column, c.byEntry)
	default:
		translate(c.storage, column, c.byEntry)
	}
	c.codes = view[byte](c.storage)[:rows*c.width]
	return nil
}

type unsigned interface{ uint8 | uint16 | uint32 }

func translate[Code unsigned](codes []Code, column *source.Column, byEntry []uint32) {
	switch column.Width {
	case 1:
		var table [1 << 8]Code
		for entry, code := range byEntry {
			table[entry] = Code(code)
		}
		lookUpBytes(codes, column.Data, &table)
	case 2:
		lookUp(codes, view[uint16](column.Data), byEntry)
	default:
		lookUp(codes, view[uint32](column.Data), byEntry)
	}
}

// lookUpBytes is lookUp for the commonest kind of text, in a loop that needs no checks of bounds.
func lookUpBytes[Code unsigned](codes []Code, entries []byte, table *[1 << 8]Code) {
	for ; len(codes) >= 8 && len(entries) >= 8; codes, entries = codes[8:], entries[8:] {
		e := binary.LittleEndian.Uint64(entries)
		codes[0], codes[1], codes[2], codes[3] = table[byte(e)], table[byte(e>>8)], table[byte(e>>16)], table[byte(e>>24)]
		codes[4], codes[5], codes[6], codes[7] = table[byte(e>>32)], table[byte(e>>40)], table[byte(e>>48)], table[e>>56]
	}
	for i := range codes {
		codes[i] = table[entries[i]]
	}
}

func lookUp[Code, Entry unsigned](codes []Code, entries []Entry, byEntry []uint32) {
	for i, entry := range entries[:len(codes)] {
		codes[i] = Code(byEntry[entry])
	}
}

// asBytes is the shape in which a column of fixed width is coded: as text whose entries are its values.
// It is resident apart from the column itself.
func asBytes(shape source.Shape) source.Shape {
	return source.Shape{Name: shape.Name + "\x00coded", Type: plan.Type{Kind: plan.Blob}, Nullable: shape.Nullable}
}

// bytesView is one worker's means of seeing chunks asBytes.
type bytesView struct{ offsets, numbers []uint32 }

func (v *bytesView) of(c *source.Column, rows int) *source.Column {
	text := &source.Column{Width: 4, Valid: c.Valid, Bytes: c.Data, Packed: c.Packed}
	if c.Packed != nil {
		text.Bytes, rows = c.Packed.Table, c.Packed.Entries
	}
	for i := len(v.offsets); i <= rows; i++ {
		v.offsets, v.numbers = append(v.offsets, uint32(i*c.Width)), append(v.numbers, uint32(i))
	}
	text.Offsets, text.Data = v.offsets[:rows+1], view[byte](v.numbers[:rows])
	return text
}
