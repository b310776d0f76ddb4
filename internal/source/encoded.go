package source

import (
	"io"

	"github.com/parquet-go/parquet-go/format"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source/internal/decode"
	"github.com/ducksplit/ducksplit/internal/source/internal/layout"
)

// Encoded is the pages that hold a column's rows, as they lie in the file. Only their checksums have been verified.
// Whoever finds fault with them has a Reader decode the same rows, which names the cause.
type Encoded struct {
	// Bytes holds the blocks, one after another. Those expand to the pages, one after another.
	Bytes  []byte
	Blocks []Block
	Pages  []Page
	Form   Form
	// Size is the bytes of a stored value, or zero for text.
	Size int
	// Entries counts the dictionary's. Table holds each as Data would, unless they are text.
	Entries int
	Table   []byte
}

// Block has Stored bytes, which expand on their own to Size.
type Block struct {
	// At is where it starts in Bytes.
	At           int
	Codec        Codec
	Stored, Size int
}

// Page has Size bytes, once expanded: its definition levels, and then its values.
type Page struct {
	Encoding Encoding
	Size     int
	// LevelBytes is -1 if there are no levels, and -2 if they follow their own size.
	LevelBytes int
	// First is the number in the batch of the first of Count rows. Some may lie outside it, and all of a dictionary's do.
	First, Count int
}

// Codec is how a Block is compressed. The host has already undone any other.
type Codec int

// The codecs.
const (
	Stored Codec = iota
	Snappy
	LZ4
)

var codecs = map[format.CompressionCodec]Codec{format.Uncompressed: Stored, format.Snappy: Snappy, format.Lz4Raw: LZ4}

// Encoding is how a Page holds its values.
type Encoding int

// The encodings. Those of bits are for booleans.
const (
	Plain Encoding = iota
	Codes
	PlainBits
	RunsOfBits
	Delta
	ByteStreams
	DeltaLengths
)

// Form is what the values of Encoded pages are.
type Form int

// The forms.
const (
	Signed Form = iota
	Unsigned
	BigEndian
	Float
	// Code is text whose entries the Column has.
	Code
	// Text and Blob have their entries among the pages, and the Column has none.
	Text
	Blob
)

// Reading is how a Reader is to treat a column.
type Reading int

const (
	// Decoded is the default.
	Decoded Reading = iota
	// Omitted leaves a column of fixed width without rows.
	Omitted
	// LeftEncoded makes the column Encoded wherever its pages allow.
	LeftEncoded
	// LeftEncodedButEntries does so with text only if the Column can still have its entries.
	LeftEncodedButEntries
)

// Treat applies to the next batches.
func (r *Reader) Treat(column int, how Reading) { r.cursors[column].reading = how }

const (
	// FewEntries is the size up to which a dictionary of text costs the host next to nothing.
	FewEntries = 1 << 12
	// maxEncodedBytes bounds a column's pages, both before and after they expand.
	maxEncodedBytes = 128 << 20
)

// ReadPagesInto says where to get the memory for a batch's Encoded columns, which may be nil.
func (r *Reader) ReadPagesInto(room func(size int) ([]byte, error)) { r.room = room }

// wholeChunk returns the size of the column's chunk, if one read of that gives some rows' blocks as they are to be sent, or else 0.
func (c *cursor) wholeChunk(g *group, rows int) int {
	chunk := &g.Chunks[c.column.Leaf]
	if _, expandsThere := codecs[chunk.Codec]; c.reading < LeftEncoded || int64(rows) != g.Rows || chunk.Size <= 0 || chunk.Size > maxEncodedBytes || !expandsThere && chunk.Codec != format.Lz4 {
		return 0
	}
	return int(chunk.Size)
}

// pageRoom returns the memory for those chunks of a batch, or nil.
func (r *Reader) pageRoom(g *group, rows int) ([]byte, error) {
	size := 0
	for _, c := range r.paged {
		size += c.wholeChunk(g, rows)
	}
	if size == 0 || r.room == nil {
		return nil, nil
	}
	return r.room(size)
}

// takePages makes some rows Encoded, if it can. It reports false for damage too, which decoding then meets. A whole
// chunk is read into the front of the room, unless that is empty.
func (c *cursor) takePages(file io.ReaderAt, g *group, first int64, rows int, room *[]byte) bool {
	if c.reading < LeftEncoded || c.text && c.column.arrayLength() > 0 || c.column.Defined > 1 || c.column.slices != nil {
		return false
	}
	defer func() { c.group = nil }()
	if c.open(file, g) != nil {
		return false
	}
	e := &c.encoded
	*e = Encoded{Bytes: c.memory.data.Bytes(0), Blocks: e.Blocks[:0], Pages: e.Pages[:0], Form: c.storedForm(), Size: c.column.size}
	if c.held = nil; c.wholeChunk(g, rows) > 0 {
		if size := c.wholeChunk(g, rows); len(*room) >= size {
			c.held, *room = (*room)[:size], (*room)[size:]
		} else {
			c.held = c.memory.data.Bytes(size)
		}
		if c.pages.Hold(c.held) != nil {
			return false
		}
	}
	covered, expanded := 0, 0
	for row := int(-first); row < rows; {
		h, err := c.pages.Next()
		if err != nil || h.Dictionary && (len(e.Pages) > 0 || c.entries != layout.Absent || h.Encoding != format.Plain) {
			return false
		}
		page := Page{First: row, Count: h.Count}
		switch {
		case h.Dictionary && (!c.text || c.reading == LeftEncodedButEntries || h.Count <= FewEntries && g.Chunks[c.column.Leaf].Coded()):
			if !c.takeDictionary(h) {
				return false
			}
			continue
		case h.Dictionary:
			page.First, c.entries, e.Entries = -h.Count, h.Count, h.Count
		case row+h.Count <= 0:
			row += h.Count
			continue
		default:
			row, covered = row+h.Count, covered+h.Count
		}
		// A page that is much larger than the batch would be decoded again for each of the others.
		if covered > 2*rows || !c.takePage(h, &page) {
			return false
		}
		if e.Pages, expanded = append(e.Pages, page), expanded+page.Size; max(expanded, len(e.Bytes)) > maxEncodedBytes || h.Dictionary && (h.Count == 0 || h.Count > page.Size) {
			return false
		}
	}
	return true
}

func (c *cursor) storedForm() Form {
	switch {
	case c.binary:
		return Blob
	case c.text:
		return Text
	case c.shape.Type.Floating():
		return Float
	case c.column.form == decode.BigEndian:
		return BigEndian
	case c.column.form == decode.Unsigned || c.shape.Type.Kind == plan.Boolean:
		return Unsigned
	}
	return Signed
}

// takeDictionary decodes the current page here, since each of its values serves many rows.
func (c *cursor) takeDictionary(h layout.Header) bool {
	page, err := c.pages.Load()
	if err != nil || c.readDictionary(h, page.Values) != nil {
		return false
	}
	if c.encoded.Entries = c.entries; c.text {
		c.encoded.Form = Code
		return true
	}
	c.encoded.Table = c.table
	return c.narrowed
}

// takePage adds the current page's blocks, and completes its description.
func (c *cursor) takePage(h layout.Header, page *Page) (ok bool) {
	if page.Encoding, ok = c.encodingOf(h); !ok {
		return false
	}
	var err error
	if c.blocks, page.LevelBytes, err = c.pages.LoadStored(c.blocks[:0]); err != nil {
		return false
	}
	e := &c.encoded
	for _, b := range c.blocks {
		at := len(e.Bytes)
		if c.held == nil {
			e.Bytes = c.memory.data.Grow(at, at+len(b.Data))
			copy(e.Bytes[at:], b.Data)
		} else if len(b.Data) > 0 {
			// The bytes run from the first block to this one, with the headers between them.
			if at = cap(c.held) - cap(b.Data); at < 0 || at >= len(c.held) || &c.held[at] != &b.Data[0] {
				return false // the chunk is longer than its footer says
			} else if len(e.Bytes) == 0 {
				c.held, at = c.held[at:], 0
			}
			e.Bytes = c.held[:at+len(b.Data)]
		}
		e.Blocks, page.Size = append(e.Blocks, Block{at, codecs[b.Codec], len(b.Data), b.Size}), page.Size+b.Size
	}
	return true
}

// encodingOf reports false for a page that only the host decodes.
func (c *cursor) encodingOf(h layout.Header) (Encoding, bool) {
	s := &c.column
	boolean, integer := s.Physical == format.Boolean, s.Physical == format.Int32 || s.Physical == format.Int64
	switch {
	case h.Encoding == format.RLEDictionary:
		return Codes, c.entries != layout.Absent
	case c.text && (c.encoded.Form == Code || c.reading == LeftEncodedButEntries):
	case s.convert != nil || !c.text && s.arrays() && s.arrayLength() != s.size:
	case h.Encoding == format.Plain && boolean:
		return PlainBits, true
	case h.Encoding == format.Plain:
		return Plain, true
	case h.Encoding == format.RLE:
		return RunsOfBits, boolean
	case h.Encoding == format.DeltaBinaryPacked:
		return Delta, integer
	case h.Encoding == format.ByteStreamSplit:
		return ByteStreams, !boolean && !s.arrays()
	case h.Encoding == format.DeltaLengthByteArray:
		return DeltaLengths, c.text
	}
	return 0, false
}

// finishEncoded returns the column of the pages that have been taken.
func (c *cursor) finishEncoded(g *group) Column {
	column := c.shape.column()
	switch column.Encoded = &c.encoded; c.encoded.Form {
	case Code:
		column.Width, column.Dictionary = codeWidth(c.entries), g.dictionary+uint64(c.column.Leaf)
		column.Offsets, column.Bytes = c.dictionary.offsets, c.dictionary.bytes
	case Text, Blob:
		column.Width = 4
	}
	return column
}
