package layout

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/ducksplit/ducksplit/internal/thrift"
)

// walker reads the structs of parquet.thrift. The field numbers in its methods are those of the structs
// of the same names.
type walker struct{ thrift.Walker }

func (w *walker) schemaElement() Field {
	f := Field{ID: Absent, Physical: Absent, Length: Absent, Converted: Absent, Precision: Absent, Scale: Absent}
	named := false
	for id := range w.Fields() {
		switch id {
		case 1:
			f.Physical = format.Type(w.Int32())
		case 2:
			f.Length = int(w.Int32())
		case 3:
			f.Repetition = format.FieldRepetitionType(w.Int32())
		case 4:
			f.Name, named = string(w.Bytes()), true
		case 5:
			f.children = int(w.Int32())
		case 6:
			f.Converted = deprecated.ConvertedType(w.Int32())
		case 7:
			f.Scale = int(w.Int32())
		case 8:
			f.Precision = int(w.Int32())
		case 9:
			f.ID = int64(w.Int32())
		case 10:
			for member := range w.Fields() {
				if f.Annotation = Annotation(member); f.Annotation == Timestamp || f.Annotation == Time {
					w.timestampType(&f)
				}
			}
		}
	}
	if !named {
		w.Fail(errors.New("a schema element has no name"))
	}
	return f
}

// timestampType also reads a TimeType, which has the same fields.
func (w *walker) timestampType(f *Field) {
	for id := range w.Fields() {
		switch id {
		case 1:
			f.UTC = w.Boolean()
		case 2:
			for member := range w.Fields() {
				f.Unit = Unit(member)
			}
		}
	}
}

func (w *walker) rowGroup(ordinal, likelyChunks int) Group {
	g := Group{Ordinal: ordinal, Rows: Absent, SortedOn: Absent, Chunks: make([]Chunk, 0, likelyChunks)}
	for id := range w.Fields() {
		switch id {
		case 1:
			for range w.Items() {
				g.Chunks = append(g.Chunks, w.columnChunk())
			}
		case 3:
			g.Rows = w.Integer()
		case 4:
			for i := range w.Items() {
				for id := range w.Fields() {
					if i == 0 && id == 1 {
						g.SortedOn = int(w.Int32())
					}
				}
			}
		}
	}
	if g.Rows == Absent {
		w.Fail(fmt.Errorf("row group %d has no row count", ordinal))
	}
	return g
}

func (w *walker) columnChunk() Chunk {
	c := Chunk{Nulls: Absent, Values: Absent}
	for id := range w.Fields() {
		switch id {
		case 1:
			c.Elsewhere = true
		case 3:
			w.columnMetaData(&c)
		case 8, 9:
			w.Fail(errEncrypted)
		}
	}
	if c.Values == Absent {
		w.Fail(errors.New("a column chunk has no metadata"))
	}
	return c
}

func (w *walker) columnMetaData(c *Chunk) {
	var dictionary int64
	for id := range w.Fields() {
		switch id {
		case 2:
			for range w.Items() {
				c.Encodings |= 1 << min(uint32(w.Int32()), 31)
			}
		case 4:
			c.Codec = format.CompressionCodec(w.Int32())
		case 5:
			c.Values = w.Integer()
		case 6:
			c.ExpandedSize = w.Integer()
		case 7:
			c.Size = w.Integer()
		case 9:
			c.Start = w.Integer()
		case 11:
			dictionary = w.Integer()
		case 12:
			w.statistics(c)
		case 13:
			for range w.Items() {
				w.pageEncodingStats(c)
			}
		}
	}
	// Some writers give zero to say that there is no dictionary.
	if dictionary >= int64(len(magic)) {
		c.Start = dictionary
	}
}

func (w *walker) pageEncodingStats(c *Chunk) {
	var kind format.PageType
	for id := range w.Fields() {
		if id == 1 {
			kind = format.PageType(w.Int32())
		} else if id == 2 && (kind == format.DataPage || kind == format.DataPageV2) {
			c.dataEncodings |= 1 << min(uint32(w.Int32()), 31)
		}
	}
}

func (w *walker) statistics(c *Chunk) {
	var oldMin, oldMax []byte
	exact := true
	for id := range w.Fields() {
		switch id {
		case 1:
			oldMax = w.Bytes()
		case 2:
			oldMin = w.Bytes()
		case 3:
			c.Nulls = w.Integer()
		case 4:
			c.Distinct = w.Integer()
		case 5:
			c.Max = w.Bytes()
		case 6:
			c.Min = w.Bytes()
		case 7, 8:
			exact = w.Boolean() && exact
		case 9:
			c.NoNaN = w.Integer() == 0
		}
	}
	switch {
	case !exact:
		c.Min, c.Max = nil, nil
	case c.Min == nil || c.Max == nil:
		c.Min, c.Max, c.SignedOrder = oldMin, oldMax, true
	}
}

func (w *walker) pageHeader() Header {
	h := Header{kind: Absent, Count: Absent, Encoding: Absent, size: Absent, expandedSize: Absent}
	described := format.IndexPage
	for id := range w.Fields() {
		switch id {
		case 1:
			h.kind = format.PageType(w.Int32())
		case 2:
			h.expandedSize = int(w.Int32())
		case 3:
			h.size = int(w.Int32())
		case 4:
			h.checksum, h.hasChecksum = uint32(w.Int32()), true
		case 5:
			described = format.DataPage
			w.dataPageHeader(&h)
		case 7:
			described, h.Dictionary = format.DictionaryPage, true
			w.dataPageHeader(&h)
		case 8:
			described = format.DataPageV2
			w.dataPageHeaderV2(&h)
		}
	}
	if h.kind != described || h.kind != format.IndexPage && h.Count < 0 {
		w.Fail(errors.New("its type and its content do not agree"))
	}
	if h.Encoding == format.PlainDictionary { //nolint:staticcheck // files still use it
		if h.Encoding = format.RLEDictionary; h.Dictionary {
			h.Encoding = format.Plain
		}
	}
	return h
}

// dataPageHeader also reads a DictionaryPageHeader, which begins with the same two fields.
func (w *walker) dataPageHeader(h *Header) {
	for id := range w.Fields() {
		switch {
		case id == 1:
			h.Count = int(w.Int32())
		case id == 2:
			h.Encoding = format.Encoding(w.Int32())
		case id == 3 && !h.Dictionary:
			h.levelEncoding = format.Encoding(w.Int32())
		case id == 4 && !h.Dictionary:
			h.repetitionEncoding = format.Encoding(w.Int32())
		}
	}
}

func (w *walker) dataPageHeaderV2(h *Header) {
	for id := range w.Fields() {
		switch id {
		case 1:
			h.Count = int(w.Int32())
		case 4:
			h.Encoding = format.Encoding(w.Int32())
		case 5:
			h.definition = int(w.Int32())
		case 6:
			h.repetition = int(w.Int32())
		case 7:
			h.stored = !w.Boolean()
		}
	}
}
