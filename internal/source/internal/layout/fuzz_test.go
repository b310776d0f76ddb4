package layout

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/format"
)

func sampleFile(f *testing.F, options ...parquet.WriterOption) []byte {
	type row struct {
		N    *int64 `parquet:"n,dict"`
		Text string `parquet:"text"`
		List []int32
	}
	var file bytes.Buffer
	if err := parquet.Write(&file, []row{{new(int64(7)), "a", nil}, {nil, "bb", []int32{1}}}, options...); err != nil {
		f.Fatal(err)
	}
	return file.Bytes()
}

func FuzzFooter(f *testing.F) {
	file := sampleFile(f, parquet.SortingWriterConfig(parquet.SortingColumns(parquet.Ascending("text"))))
	end := len(file) - trailerSize
	f.Add(file[end-int(binary.LittleEndian.Uint32(file[end:])) : end])
	f.Fuzz(func(t *testing.T, data []byte) {
		footer, err := parseFooter(data)
		if err != nil {
			return
		}
		for _, g := range footer.Groups {
			for _, field := range footer.Fields {
				if field.Flat() && (g.Rows <= 0 || g.Chunks[field.Leaf].Values != g.Rows) {
					t.Fatalf("a row group of %d rows has the chunk %+v", g.Rows, g.Chunks[field.Leaf])
				}
			}
		}
	})
}

// FuzzPages reads the bytes as a column chunk: headers, levels and each codec.
func FuzzPages(f *testing.F) {
	for i, codec := range []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Gzip, &parquet.Brotli, &parquet.Zstd, &parquet.Lz4Raw} {
		file := sampleFile(f, parquet.Compression(codec), parquet.DataPageVersion(1+i%2))
		footer, err := ReadFooter(bytes.NewReader(file), int64(len(file)))
		if err != nil {
			f.Fatal(err)
		}
		c := footer.Groups[0].Chunks[0]
		f.Add(file[c.Start:][:c.Size], uint8(c.Codec))
	}
	f.Fuzz(func(t *testing.T, data []byte, codec uint8) {
		const rows = 1 << 20
		var pages Pages
		defer pages.Release()
		file := append([]byte(magic), data...)
		chunk := Chunk{Codec: format.CompressionCodec(codec % 8), Values: rows, Start: int64(len(magic)), Size: int64(len(data))}
		if pages.Open(bytes.NewReader(file), int64(len(file)), &Field{Repetition: format.Optional}, &chunk) != nil {
			return
		}
		for range 16 {
			header, err := pages.Next()
			if err != nil {
				return
			}
			pages.header.hasChecksum = false // or few changes would reach a codec
			page, err := pages.Load()
			if header.Count < 0 || err == nil && len(page.Levels)+len(page.Values) > header.expandedSize {
				t.Fatalf("the header %+v has %d bytes of levels and %d of values", header, len(page.Levels), len(page.Values))
			}
		}
	})
}

// sparseFile ends in a trailer, and fails any other read.
type sparseFile []byte

func (trailer sparseFile) ReadAt(dst []byte, _ int64) (int, error) {
	if len(dst) != trailerSize {
		return 0, io.ErrNoProgress
	}
	return copy(dst, trailer), nil
}

func TestLimits(t *testing.T) {
	trailer := append(binary.LittleEndian.AppendUint32(nil, maxFooterBytes+1), magic...)
	if _, err := ReadFooter(sparseFile(trailer), 1<<40); !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "256 MiB") {
		t.Errorf("a huge footer gives %v", err)
	}
	for depth, fits := range map[int]bool{maxNesting: true, maxNesting + 1: false} {
		schema := make([]Field, 1+depth)
		for i := range depth {
			schema[i].children = 1
		}
		if _, err := new(Footer).findFields(schema); (err == nil) != fits {
			t.Errorf("a schema %d deep gives %v", depth, err)
		}
	}
	// A DATA_PAGE of 2^30+1 bytes that stores none, with a header of one row.
	page := []byte(magic + "\x15\x00\x15\x82\x80\x80\x80\x08\x15\x00\x2c\x15\x02\x00\x00")
	var pages Pages
	err := pages.Open(bytes.NewReader(page), int64(len(page)), &Field{}, &Chunk{Values: 1, Start: 4, Size: int64(len(page) - 4), ExpandedSize: 1 << 31})
	if _, next := pages.Next(); err != nil || !errors.Is(next, errors.ErrUnsupported) || !strings.Contains(next.Error(), "1 GiB") {
		t.Errorf("a huge page gives %v and %v", err, next)
	}
}
