package source

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source/internal/buffer"
	"github.com/ducksplit/ducksplit/internal/source/internal/decode"
	"github.com/ducksplit/ducksplit/internal/source/internal/layout"
	"github.com/ducksplit/ducksplit/split"
)

// cursor decodes one column, a page at a time, into the Column of a batch.
//
// The order of calls is enter, seek, begin, then read any number of times, then finish. This file
// follows pages and NULLs. The values themselves are handled in values.go and text.go. A column that
// is not in pages only borrows the cursor's shape and memory.
type cursor struct {
	// held is what is left of a chunk that has been read whole, from its first Encoded block on.
	held []byte
	// supplied holds some rows of a computed column.
	supplied     Column
	suppliedRows split.Range

	// lists holds a row group of a listColumn.
	lists        *lists
	shape        Shape
	text, binary bool // binary is text that is a BLOB
	// bounds are the shape's, and limits its type's.
	bounds, limits decode.Bounds

	// The current chunk. After an error, group is nil, so that the next seek starts afresh.
	group    *group
	fragment *fragment // that column or filler describes
	filler   filler    // nil if the column is in pages
	column   parquetColumn
	pages    layout.Pages
	row      int64 // the next one, counted within the row group

	// The current page.
	left     int // rows
	hasNulls bool
	levels   decode.Runs
	// repetitions are the levels of a list's elements.
	repetitions []byte
	source      valueSource
	codes       decode.Runs
	fixed       decode.Fixed
	arrays      decode.Arrays

	// The chunk's dictionary: text, or else values in table.
	entries    int // layout.Absent without a dictionary
	dictionary entryList
	table      []byte
	// narrowed says that table is in the batch's form. It is in the stored form if an entry is
	// outside the shape, which is no fault until a row uses it.
	narrowed bool

	reading Reading
	// decodes says that the batch's column is decoded from pages, and is neither omitted nor encoded.
	decodes bool
	encoded Encoded
	blocks  []layout.Block

	// The batch so far.
	filled      int
	data, valid []byte
	coded       bool      // its text refers to dictionary
	plain       entryList // its text otherwise
	// packing says that all of the batch so far is in packed, and none in data.
	mayPack, packing bool
	packed           Packed

	memory struct{ data, valid, table, levels, codes, stored, converted buffer.Buffer }
}

// valueSource names the decoder that holds a page's values.
type valueSource int

const (
	fromCodes valueSource = iota
	fromFixed
	fromArrays
)

func newCursor(shape Shape) (*cursor, error) {
	if !shape.consistent() {
		return nil, fmt.Errorf("the shape of column %q contradicts itself", shape.Name)
	}
	c := &cursor{shape: shape, text: shape.Type.Textual(), binary: shape.Type.Kind == plan.Blob}
	if shape.Type.Exact() {
		least, greatest := shape.Type.Limits()
		c.limits = decode.NewBounds(least, greatest, 0)
		c.bounds = decode.NewBounds(shape.Min, shape.Max, shape.Base)
	}
	return c, nil
}

func (c *cursor) release() {
	m := &c.memory
	for _, b := range []*buffer.Buffer{&m.data, &m.valid, &m.table, &m.levels, &m.codes, &m.stored, &m.converted} {
		b.Release()
	}
	c.pages.Release()
	c.fixed.Release()
	c.arrays.Release()
	c.dictionary.release()
	c.plain.release()
	c.group = nil
}

// seek moves to a row of a row group and loads its page. Going forwards it decodes nothing twice,
// and reads only the headers of the pages that it passes.
func (c *cursor) seek(file io.ReaderAt, g *group, row int64) error {
	if g != c.group || row < c.row {
		if err := c.open(file, g); err != nil {
			return err
		}
	}
	if row >= c.row+int64(c.left) {
		if err := c.nextPage(row); err != nil {
			return err
		}
	}
	for c.row < row {
		rows := int(min(row-c.row, decode.Block))
		values, err := c.readLevels(c.memory.levels.Bytes(rows))
		if err != nil {
			return err
		}
		if err := c.skipValues(values); err != nil {
			return err
		}
	}
	return nil
}

// enter finds the column in a fragment. It comes before seek.
func (c *cursor) enter(p *fragment) error {
	if p == c.fragment {
		return nil
	}
	if c.shape.Computed != nil {
		c.filler, c.fragment = suppliedColumn{cursor: c}, p
		return nil
	}
	o, err := p.origin(c.shape.Name)
	if err != nil {
		return err
	}
	if o.dataType() != c.shape.Type {
		return unsupported("its type is %v, not %v", o.dataType(), c.shape.Type)
	}
	if c.filler, _ = o.(filler); c.filler == nil {
		c.column = *o.(*parquetColumn)
	}
	c.fragment = p
	return nil
}

func (c *cursor) open(file io.ReaderAt, g *group) error {
	c.group, c.row, c.left, c.entries = g, 0, 0, layout.Absent
	chunk := &g.Chunks[c.column.Leaf]
	if err := c.column.readable(chunk); err != nil {
		return err
	}
	return c.pages.Open(file, c.column.file.info.Size(), c.column.Field, chunk)
}

// nextPage leaves the current page for the start of the later one that holds a row.
func (c *cursor) nextPage(row int64) error {
	c.row, c.left = c.row+int64(c.left), 0
	for {
		header, err := c.pages.Next()
		if err != nil {
			return err
		}
		if !header.Dictionary && row >= c.row+int64(header.Count) {
			c.row += int64(header.Count)
			continue
		}
		page, err := c.pages.Load()
		if err != nil {
			return err
		}
		if !header.Dictionary {
			return c.startPage(header, page)
		}
		if err := c.readDictionary(header, page.Values); err != nil {
			return err
		}
	}
}

func (c *cursor) startPage(header layout.Header, page layout.Page) error {
	c.left = header.Count
	c.hasNulls, c.repetitions = c.column.Defined > 1 || c.column.Defined == 1 && !decode.AllOnes(page.Levels, header.Count), page.Repetitions
	if err := c.levels.Reset(page.Levels, uint8(bits.Len(uint(max(c.column.Defined, 1))))); err != nil {
		return err
	}
	if header.Encoding != format.RLEDictionary {
		return c.startValues(page.Values, header.Encoding)
	}
	if c.entries == layout.Absent {
		return errors.New("a page refers to a dictionary that is missing")
	}
	if c.source = fromCodes; len(page.Values) == 0 { // every row is NULL
		return c.codes.Reset(page.Values, 0)
	}
	return c.codes.Reset(page.Values[1:], page.Values[0])
}

// startValues starts on values that use no dictionary.
func (c *cursor) startValues(data []byte, encoding format.Encoding) error {
	s := &c.column
	if c.text || s.arrays() && (encoding != format.Plain || s.arrayLength() != s.size) {
		c.source = fromArrays
		return c.arrays.Reset(data, encoding, s.arrayLength())
	}
	c.source = fromFixed
	return c.fixed.Reset(data, encoding, s.Physical, s.size)
}

func (c *cursor) readDictionary(header layout.Header, data []byte) error {
	switch {
	case c.entries != layout.Absent:
		return errors.New("there are two dictionary pages")
	case header.Encoding != format.Plain:
		return fmt.Errorf("the dictionary has encoding %d", header.Encoding)
	case header.Count > len(data) && (c.column.Physical != format.Boolean || header.Count > 2):
		return fmt.Errorf("the dictionary claims %d entries in %d bytes", header.Count, len(data))
	}
	if err := c.startValues(data, format.Plain); err != nil {
		return err
	}
	if c.entries = header.Count; c.text {
		return c.readTextDictionary()
	}
	return c.readValueDictionary()
}

// readLevels consumes len(valid) rows of the page, and returns how many have a value. It fills
// valid only if the page may have NULLs.
func (c *cursor) readLevels(valid []byte) (int, error) {
	c.row, c.left = c.row+int64(len(valid)), c.left-len(valid)
	if !c.hasNulls {
		return len(valid), nil
	}
	err := c.levels.Read(valid, 1, c.column.Defined+1)
	if defined := byte(c.column.Defined); defined > 1 {
		for i, level := range valid {
			valid[i] = (defined - 1 - level) >> 7
		}
	}
	return bytes.Count(valid, []byte{1}), err
}

func (c *cursor) skipValues(n int) error {
	switch c.source {
	case fromCodes:
		return c.codes.Skip(n)
	case fromFixed:
		return c.fixed.Skip(n)
	}
	return c.arrays.Skip(n)
}

// begin starts a batch of at most the given rows.
func (c *cursor) begin(rows int) {
	c.filled, c.coded = 0, c.text && c.source == fromCodes
	c.packing, c.packed.Pieces, c.packed.Bits = c.mayPack, c.packed.Pieces[:0], c.packed.Bits[:0]
	width := c.width()
	if c.text && !c.coded {
		width = codeWidth(rows)
		c.plain.reset()
		c.plain.expect(c.arrays.Left() / max(c.left, rows, 1) * rows)
	}
	if c.data = c.memory.data.Bytes(rows * width); c.shape.Nullable {
		c.valid = c.memory.valid.Bytes(rows)
	}
}

// width returns the bytes of a row in the batch, unless that is plain text.
func (c *cursor) width() int {
	if c.coded {
		return codeWidth(c.entries)
	}
	return c.shape.Width
}

// read adds rows to the batch. For text they must be within the limit that room gives.
func (c *cursor) read(rows int) error {
	for rows > 0 {
		if c.left == 0 {
			if err := c.nextPage(c.row); err != nil {
				return err
			}
		}
		step := min(rows, c.left, decode.Block)
		if err := c.readBlock(step); err != nil {
			return err
		}
		c.filled, rows = c.filled+step, rows-step
	}
	return nil
}

func (c *cursor) readBlock(rows int) error {
	valid := c.memory.levels.Bytes(rows)
	if c.shape.Nullable {
		valid = c.valid[c.filled:][:rows]
	}
	values, err := c.readLevels(valid)
	switch {
	case err != nil:
		return err
	case values < rows && !c.shape.Nullable:
		return errNull
	case c.shape.Nullable && !c.hasNulls:
		fill(valid, 1)
	}
	if packed, err := c.pack(rows); packed || err != nil {
		return err
	}
	if c.text && !c.coded {
		return c.plain.add(&c.arrays, rows, values, valid, c.binary)
	}
	width := c.width()
	dst := c.data[c.filled*width:]
	if c.coded {
		err = c.codes.Read(dst[:values*width], width, c.entries)
	} else {
		err = c.readValues(dst[:values*width], values)
	}
	if err == nil && values < rows {
		decode.Spread(dst, width, values, valid)
	}
	return err
}

// finish returns the batch's column, which is valid until the next seek.
func (c *cursor) finish() Column {
	column := c.shape.column()
	if c.shape.Nullable {
		column.Valid = c.valid[:c.filled]
	}
	switch {
	case c.coded:
		column.Width, column.Dictionary = codeWidth(c.entries), c.group.dictionary+uint64(c.column.Leaf)
		column.Offsets, column.Bytes = c.dictionary.offsets, c.dictionary.bytes
	case c.text:
		c.plain.slice(c.column.slices)
		column.Width = codeWidth(c.filled)
		column.Offsets, column.Bytes = c.plain.offsets, c.plain.bytes
		numberRows(c.data[:c.filled*column.Width], column.Width, column.Valid)
	}
	if c.packing {
		column.Packed = c.finishPacked()
	} else {
		column.Data = c.data[:c.filled*column.Width]
	}
	return column
}
