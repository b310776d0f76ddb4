package layout

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

// The field numbers below are those of the structs of the same names in parquet.thrift.

func (w *walker) schemaElement() Field {
	f := Field{ID: Absent, Physical: Absent, Length: Absent, Converted: Absent, Precision: Absent, Scale: Absent}
	named := false
	for id := range w.fields() {
		switch id {
		case 1:
			f.Physical = format.Type(w.int32())
		case 2:
			f.Length = int(w.int32())
		case 3:
			f.Repetition = format.FieldRepetitionType(w.int32())
		case 4:
			f.Name, named = string(w.bytes()), true
		case 5:
			f.children = int(w.int32())
		case 6:
			f.Converted = deprecated.ConvertedType(w.int32())
		case 7:
			f.Scale = int(w.int32())
		case 8:
			f.Precision = int(w.int32())
		case 9:
			f.ID = int64(w.int32())
		case 10:
			for member := range w.fields() {
				if f.Annotation = Annotation(member); f.Annotation == Timestamp || f.Annotation == Time {
					w.timestampType(&f)
				}
			}
		}
	}
	if !named {
		w.fail(errors.New("a schema element has no name"))
	}
	return f
}

// timestampType also reads a TimeType, which has the same fields.
func (w *walker) timestampType(f *Field) {
	for id := range w.fields() {
		switch id {
		case 1:
			f.UTC = w.boolean()
		case 2:
			for member := range w.fields() {
				f.Unit = Unit(member)
			}
		}
	}
}

func (w *walker) rowGroup(ordinal, likelyChunks int) Group {
	g := Group{Ordinal: ordinal, Rows: Absent, SortedOn: Absent, Chunks: make([]Chunk, 0, likelyChunks)}
	for id := range w.fields() {
		switch id {
		case 1:
			for range w.items() {
				g.Chunks = append(g.Chunks, w.columnChunk())
			}
		case 3:
			g.Rows = w.integer()
		case 4:
			for i := range w.items() {
				for id := range w.fields() {
					if i == 0 && id == 1 {
						g.SortedOn = int(w.int32())
					}
				}
			}
		}
	}
	if g.Rows == Absent {
		w.fail(fmt.Errorf("row group %d has no row count", ordinal))
	}
	return g
}

func (w *walker) columnChunk() Chunk {
	c := Chunk{Nulls: Absent, values: Absent}
	for id := range w.fields() {
		switch id {
		case 1:
			c.Elsewhere = true
		case 3:
			w.columnMetaData(&c)
		case 8, 9:
			w.fail(errEncrypted)
		}
	}
	if c.values == Absent {
		w.fail(errors.New("a column chunk has no metadata"))
	}
	return c
}

func (w *walker) columnMetaData(c *Chunk) {
	var dictionary int64
	for id := range w.fields() {
		switch id {
		case 2:
			for range w.items() {
				c.Encodings |= 1 << min(uint32(w.int32()), 31)
			}
		case 4:
			c.Codec = format.CompressionCodec(w.int32())
		case 5:
			c.values = w.integer()
		case 6:
			c.expandedSize = w.integer()
		case 7:
			c.size = w.integer()
		case 9:
			c.start = w.integer()
		case 11:
			dictionary = w.integer()
		case 12:
			w.statistics(c)
		case 13:
			for range w.items() {
				w.pageEncodingStats(c)
			}
		}
	}
	// Some writers give zero to say that there is no dictionary.
	if dictionary >= int64(len(magic)) {
		c.start = dictionary
	}
}

func (w *walker) pageEncodingStats(c *Chunk) {
	var kind format.PageType
	for id := range w.fields() {
		if id == 1 {
			kind = format.PageType(w.int32())
		} else if id == 2 && (kind == format.DataPage || kind == format.DataPageV2) {
			c.dataEncodings |= 1 << min(uint32(w.int32()), 31)
		}
	}
}

func (w *walker) statistics(c *Chunk) {
	var oldMin, oldMax []byte
	exact := true
	for id := range w.fields() {
		switch id {
		case 1:
			oldMax = w.bytes()
		case 2:
			oldMin = w.bytes()
		case 3:
			c.Nulls = w.integer()
		case 5:
			c.Max = w.bytes()
		case 6:
			c.Min = w.bytes()
		case 7, 8:
			exact = w.boolean() && exact
		case 9:
			c.NoNaN = w.integer() == 0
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
	for id := range w.fields() {
		switch id {
		case 1:
			h.kind = format.PageType(w.int32())
		case 2:
			h.expandedSize = int(w.int32())
		case 3:
			h.size = int(w.int32())
		case 4:
			h.checksum, h.hasChecksum = uint32(w.int32()), true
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
		w.fail(errors.New("its type and its content do not agree"))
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
	for id := range w.fields() {
		switch {
		case id == 1:
			h.Count = int(w.int32())
		case id == 2:
			h.Encoding = format.Encoding(w.int32())
		case id == 3 && !h.Dictionary:
			h.levelEncoding = format.Encoding(w.int32())
		}
	}
}

func (w *walker) dataPageHeaderV2(h *Header) {
	for id := range w.fields() {
		switch id {
		case 1:
			h.Count = int(w.int32())
		case 4:
			h.Encoding = format.Encoding(w.int32())
		case 5:
			h.definition = int(w.int32())
		case 6:
			h.repetition = int(w.int32())
		case 7:
			h.stored = !w.boolean()
		}
	}
}
