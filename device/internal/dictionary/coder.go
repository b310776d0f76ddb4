package dictionary

import (
	"encoding/binary"

	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/view"
)

// Coder turns one worker's chunks of a text column into codes.
type Coder struct {
	// ByEntry holds the code of each entry of the file's dictionary that has this number.
	ByEntry []uint32
	number  uint64
	// Codes holds Width bytes for each row of the last chunk.
	Codes   []byte
	Width   int
	storage []uint32
	// postponed is the chunk that CodeRows works on, and lacking lists its entries that are being coded.
	postponed *source.Column
	lacking   []uint32
	// These are for AsText.
	offsets, numbers []uint32
}

// Code codes a chunk. Its width is the one given if the codes fit that, since a resident column has
// one width throughout. Otherwise it leaves room for the dictionary to grow.
func (c *Coder) Code(d *Dictionary, column *source.Column, rows, width int) error {
	if column.Dictionary == 0 || column.Dictionary != c.number {
		c.ByEntry, c.number = view.Resized(c.ByEntry, len(column.Offsets)-1), 0
		if err := d.Intern(column, c.ByEntry); err != nil {
			return err
		}
		c.number = column.Dictionary
	}
	c.storage = view.Resized(c.storage, rows)
	switch count := d.Len(); {
	case width > 0 && count <= 1<<(8*width):
		c.Width = width
	case count <= 1<<7:
		c.Width = 1
	case count <= 1<<12:
		c.Width = 2
	default:
		c.Width = 4
	}
	if column.Packed != nil || column.Encoded != nil { // the device looks the codes up
		return nil
	}
	switch c.Width {
	case 1:
		translate(view.As[uint8](c.storage)[:rows], column, c.ByEntry)
	case 2:
		translate(view.As[uint16](c.storage)[:rows], column, c.ByEntry)
	default:
		translate(c.storage, column, c.ByEntry)
	}
	c.Codes = view.As[byte](c.storage)[:rows*c.Width]
	return nil
}

// LateWidth is the Width of postponed codes.
const LateWidth = 4

// Postpone is Code for a chunk of which only some rows need codes. It makes room, and CodeRows fills that in.
// A Coder does one or the other throughout.
func (c *Coder) Postpone(column *source.Column, rows int) {
	if column.Dictionary == 0 || column.Dictionary != c.number {
		c.ByEntry, c.number = view.Resized(c.ByEntry, len(column.Offsets)-1), column.Dictionary
		for i := range c.ByEntry {
			c.ByEntry[i] = absent
		}
	}
	c.postponed, c.storage = column, view.Resized(c.storage, rows)
	c.Codes, c.Width = view.As[byte](c.storage), LateWidth
}

// CodeRows codes some rows of the postponed chunk.
func (c *Coder) CodeRows(d *Dictionary, rows []uint32) error {
	switch data := c.postponed.Data; c.postponed.Width {
	case 1:
		return codeRows(c, d, rows, data)
	case 2:
		return codeRows(c, d, rows, view.As[uint16](data))
	default:
		return codeRows(c, d, rows, view.As[uint32](data))
	}
}

func codeRows[Entry unsigned](c *Coder, d *Dictionary, rows []uint32, entries []Entry) error {
	c.lacking = c.lacking[:0]
	for _, row := range rows {
		if entry := entries[row]; c.ByEntry[entry] == absent {
			c.ByEntry[entry], c.lacking = 0, append(c.lacking, uint32(entry))
		}
	}
	if err := d.internSome(c.postponed, c.lacking, c.ByEntry); err != nil {
		return err
	}
	for _, row := range rows {
		c.storage[row] = c.ByEntry[entries[row]]
	}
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
		lookUp(codes, view.As[uint16](column.Data), byEntry)
	default:
		lookUp(codes, view.As[uint32](column.Data), byEntry)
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

// AsText returns a chunk of a column of fixed width as text whose entries are its values.
func (c *Coder) AsText(from *source.Column, rows int) *source.Column {
	text := &source.Column{Width: 4, Valid: from.Valid, Bytes: from.Data, Packed: from.Packed}
	if from.Packed != nil {
		text.Bytes, rows = from.Packed.Table, from.Packed.Entries
	}
	for i := len(c.offsets); i <= rows; i++ {
		c.offsets, c.numbers = append(c.offsets, uint32(i*from.Width)), append(c.numbers, uint32(i))
	}
	text.Offsets, text.Data = c.offsets[:rows+1], view.As[byte](c.numbers[:rows])
	return text
}
