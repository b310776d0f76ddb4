package source

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// This file writes what no writer would: a file of one column, uncompressed, from given pages and
// statistics.

// statistics is format.Statistics, with a count that can be absent.
type statistics struct {
	OldMax []byte             `thrift:"1,optional"`
	OldMin []byte             `thrift:"2,optional"`
	Nulls  thrift.Null[int64] `thrift:"3,optional"`
	Max    []byte             `thrift:"5,optional"`
	Min    []byte             `thrift:"6,optional"`
}

type craftedMetadata struct {
	Type         format.Type             `thrift:"1,required"`
	Encodings    []format.Encoding       `thrift:"2,required"`
	Path         []string                `thrift:"3,required"`
	Codec        format.CompressionCodec `thrift:"4,required"`
	Values       int64                   `thrift:"5,required"`
	ExpandedSize int64                   `thrift:"6,required"`
	Size         int64                   `thrift:"7,required"`
	Offset       int64                   `thrift:"9,required"`
	Statistics   statistics              `thrift:"12,optional"`
}

type craftedChunk struct {
	Offset   int64           `thrift:"2,required"`
	Metadata craftedMetadata `thrift:"3,required"`
}

type craftedGroup struct {
	Chunks []craftedChunk `thrift:"1,required"`
	Size   int64          `thrift:"2,required"`
	Rows   int64          `thrift:"3,required"`
}

type craftedFooter struct {
	Version int32                  `thrift:"1,required"`
	Schema  []format.SchemaElement `thrift:"2,required"`
	Rows    int64                  `thrift:"3,required"`
	Groups  []craftedGroup         `thrift:"4,required"`
}

type page struct {
	dictionary bool
	count      int
	encoding   format.Encoding
	data       []byte
	maximum    []byte // for the statistics in its header
}

// chunk is a row group.
type chunk struct {
	pages      []page
	statistics statistics
	codec      format.CompressionCodec
}

func element(physical format.Type, converted ...deprecated.ConvertedType) format.SchemaElement {
	e := format.SchemaElement{Name: "v", Type: thrift.New(physical), RepetitionType: thrift.New(format.Required)}
	for _, c := range converted {
		e.ConvertedType.Set(c)
	}
	return e
}

func optional(e format.SchemaElement) format.SchemaElement {
	e.RepetitionType.Set(format.Optional)
	return e
}

func decimal(physical format.Type, length, precision int32) format.SchemaElement {
	e := element(physical, deprecated.Decimal)
	e.TypeLength, e.Precision, e.Scale = thrift.Null[int32]{V: length, Valid: length > 0}, thrift.New(precision), thrift.New[int32](1)
	return e
}

func little[T int32 | int64 | uint16](values ...T) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return data
}

func plainPage[T int32 | int64 | uint16](values ...T) page {
	return page{count: len(values), data: little(values...)}
}

func arrayPage(values ...string) page {
	p := page{count: len(values)}
	for _, v := range values {
		p.data = append(append(p.data, little(int32(len(v)))...), v...)
	}
	return p
}

func dictionaryOf(p page) page {
	p.dictionary = true
	return p
}

// codePage gives each code a run of its own.
func codePage(codes ...byte) page {
	p := page{count: len(codes), encoding: format.RLEDictionary, data: []byte{8}}
	for _, code := range codes {
		p.data = append(p.data, 1<<1, code)
	}
	return p
}

// withLevels makes a page of an optional column, with a 1 or 0 for each row.
func withLevels(p page, levels ...byte) page {
	runs := codePage(levels...).data[1:]
	p.count, p.data = len(levels), append(arrayPage(string(runs)).data, p.data...)
	return p
}

func one(pages ...page) chunk { return chunk{pages: pages} }

func marshal[T any](t testing.TB, value *T) []byte {
	data, err := thrift.Marshal(new(thrift.CompactProtocol), value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func craft(t testing.TB, e format.SchemaElement, chunks ...chunk) string {
	file := []byte("PAR1")
	footer := craftedFooter{Version: 1, Schema: []format.SchemaElement{{Name: "root", NumChildren: thrift.New[int32](1)}, e}}
	for _, c := range chunks {
		m := craftedMetadata{Type: e.Type.V, Path: []string{e.Name}, Codec: c.codec, Offset: int64(len(file)), Statistics: c.statistics}
		for _, p := range c.pages {
			header := format.PageHeader{UncompressedPageSize: int32(len(p.data)), CompressedPageSize: int32(len(p.data))}
			if p.dictionary {
				header.Type = format.DictionaryPage
				header.DictionaryPageHeader.Set(format.DictionaryPageHeader{NumValues: int32(p.count)})
			} else {
				m.Values += int64(p.count)
				header.DataPageHeader.Set(format.DataPageHeader{
					NumValues: int32(p.count), Encoding: p.encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
					Statistics: format.Statistics{MaxValue: p.maximum},
				})
			}
			m.Encodings = append(m.Encodings, p.encoding)
			file = append(append(file, marshal(t, &header)...), p.data...)
		}
		m.Size = int64(len(file)) - m.Offset
		m.ExpandedSize = m.Size
		footer.Groups = append(footer.Groups, craftedGroup{[]craftedChunk{{m.Offset, m}}, m.Size, m.Values})
		footer.Rows += m.Values
	}
	return save(t, withFooter(file, marshal(t, &footer)))
}

func withFooter(file, footer []byte) []byte {
	return append(append(append(file, footer...), little(int32(len(footer)))...), "PAR1"...)
}

func save(t testing.TB, data []byte) string {
	path := filepath.Join(t.TempDir(), "table.parquet")
	overwrite(t, path, data)
	return path
}

func overwrite(t testing.TB, path string, data []byte) {
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func load(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
