package layout

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/format"

	"github.com/ducksplit/ducksplit/internal/source/internal/buffer"
)

const (
	// maxPageBytes limits a page before and after decompression. DuckDB writes at most 100 MiB.
	maxPageBytes = 1 << 30
	// maxHeaderBytes leaves room for statistics of long text in a page header.
	maxHeaderBytes = 16 << 20
	// trustedBytes is the size up to which a page need not agree with the footer's totals.
	trustedBytes = 4 << 20

	// readAhead is read beyond what is needed, so that small pages share a system call.
	readAhead = 8 << 10
	// overhang is how far the last page may pass its chunk's end: early versions of parquet-mr left the
	// dictionary's header out of the size.
	overhang = 100
)

// Header describes a page.
type Header struct {
	Dictionary bool
	// Count is the entries of a dictionary page, or the rows of a data page.
	Count int
	// Encoding is never PLAIN_DICTIONARY, but the newer name for what that means on the page.
	Encoding format.Encoding

	kind                              format.PageType
	size, expandedSize                int
	checksum                          uint32
	hasChecksum                       bool
	levelEncoding, repetitionEncoding format.Encoding // version 1
	repetition, definition            int             // version 2: bytes before the values, never compressed
	stored                            bool            // version 2: the values are not compressed either
}

// Page is the content of a page. Both parts have buffer.Slack.
type Page struct {
	// Levels are those of definition, and Repetitions those of repetition, if the column has any: runs with no prefix.
	Levels, Repetitions []byte
	// Values are those of the rows that are not NULL, in the Header's Encoding.
	Values []byte
}

// Pages reads the pages of a column's chunks, holding one at a time. The zero value is ready
// for Open.
type Pages struct {
	file  io.ReaderAt
	chunk *Chunk
	// optional and repeated say which levels the pages have.
	optional, repeated bool
	rows               int64 // in the pages that are still to come
	// unverified counts the pages so far that have a checksum, and have not been loaded.
	unverified int

	header          Header
	body, next, end int64 // file offsets: the current page's content, the next header, the limit

	window   []byte // the file's bytes from windowAt
	windowAt int64

	input, output buffer.Buffer
	thrift        walker
	codecs        codecs
}

// Open moves to the start of a chunk.
func (p *Pages) Open(file io.ReaderAt, fileSize int64, field *Field, chunk *Chunk) error {
	if chunk.Start < int64(len(magic)) || chunk.Size <= 0 || chunk.Size > fileSize-chunk.Start {
		return fmt.Errorf("the footer puts %d bytes at offset %d in a file of %d", chunk.Size, chunk.Start, fileSize)
	}
	p.file, p.chunk, p.optional, p.repeated, p.rows = file, chunk, field.Defined > 0, field.Repeats > 0, chunk.Values
	p.next, p.end = chunk.Start, min(chunk.Start+chunk.Size+overhang, fileSize)
	p.window, p.unverified = nil, 0
	return nil
}

// Release gives the buffers back.
func (p *Pages) Release() {
	p.input.Release()
	p.output.Release()
	p.window = nil
}

// Next moves to the next dictionary or data page, which the caller expects to exist. It
// invalidates the last Page.
func (p *Pages) Next() (Header, error) {
	for {
		if p.next >= p.chunk.Start+p.chunk.Size {
			return Header{}, errors.New("the pages hold fewer rows than the row group")
		}
		if err := p.readHeader(); err != nil {
			return Header{}, fmt.Errorf("page header at offset %d: %w", p.next, err)
		}
		h := &p.header
		if p.next = p.body + int64(h.size); h.hasChecksum && h.kind != format.IndexPage {
			p.unverified++
		}
		switch h.kind {
		case format.DictionaryPage:
			return *h, nil
		case format.DataPage, format.DataPageV2:
			if p.rows -= int64(h.Count); p.rows < 0 {
				return Header{}, errors.New("the pages hold more rows than the row group")
			}
			return *h, nil
		}
	}
}

func (p *Pages) readHeader() error {
	room := int(min(p.end-p.next, maxHeaderBytes))
	want := min(256, room)
	if left := p.windowAt + int64(len(p.window)) - p.next; p.next >= p.windowAt && left > 0 {
		want = int(min(int64(want), left)) // a chunk's last header is within what has been read
	}
	for ; ; want = min(16*want, room) {
		data, err := p.read(p.next, want)
		if err != nil {
			return err
		}
		p.thrift.Reset(data)
		p.header = p.thrift.pageHeader()
		if p.thrift.Err == nil {
			break
		}
		if want == room || !errors.Is(p.thrift.Err, io.ErrUnexpectedEOF) {
			return p.thrift.Err
		}
	}
	p.body = p.next + int64(p.thrift.Offset())
	switch h := &p.header; {
	case h.size < 0 || int64(h.size) > p.end-p.body:
		return fmt.Errorf("%d bytes do not fit the column chunk", h.size)
	case h.expandedSize < 0 || int64(h.expandedSize) > max(p.chunk.ExpandedSize, trustedBytes):
		return fmt.Errorf("%d uncompressed bytes do not fit the column chunk", h.expandedSize)
	case h.repetition < 0 || h.definition < 0 || h.repetition+h.definition > min(h.size, h.expandedSize):
		return errors.New("the levels do not fit the page")
	case max(h.size, h.expandedSize) > maxPageBytes:
		return unsupported("the page is larger than 1 GiB")
	}
	return nil
}

// read returns n bytes of the file, which end by p.end.
func (p *Pages) read(offset int64, n int) ([]byte, error) {
	if offset < p.windowAt || offset+int64(n) > p.windowAt+int64(len(p.window)) {
		p.window, p.windowAt = p.input.Bytes(int(min(int64(n+readAhead), p.end-offset))), offset
		if err := readAt(p.file, p.window, offset); err != nil {
			p.window = nil
			return nil, err
		}
	}
	return p.window[offset-p.windowAt:][:n], nil
}

// Load reads and decompresses the current page, which it may do once.
func (p *Pages) Load() (Page, error) {
	page, err := p.load(&p.header)
	if err != nil {
		return Page{}, fmt.Errorf("page at offset %d: %w", p.body, err)
	}
	return page, nil
}

func (p *Pages) load(h *Header) (Page, error) {
	levels, compressed := h.repetition+h.definition, p.chunk.Codec != format.Uncompressed && !h.stored && h.size > h.repetition+h.definition
	var out []byte
	if compressed { // fresh memory is mapped while the page is read
		out = p.output.Bytes(h.expandedSize - levels)
	}
	data, err := p.content()
	if err != nil {
		return Page{}, err
	}
	page := Page{Repetitions: data[:h.repetition], Levels: data[h.repetition:levels], Values: data[levels:]}
	if size := h.expandedSize - levels; !compressed {
		if size != len(page.Values) {
			return Page{}, fmt.Errorf("%d uncompressed bytes should be %d", len(page.Values), size)
		}
	} else {
		if err := p.codecs.expand(p.chunk.Codec, out, page.Values); err != nil {
			return Page{}, fmt.Errorf("%v: %w", p.chunk.Codec, err)
		}
		page.Values = out
	}
	if h.kind != format.DataPage || !p.optional {
		return page, nil
	}
	if h.levelEncoding != format.RLE {
		return Page{}, unsupported(fmt.Sprintf("definition levels have encoding %v", h.levelEncoding))
	}
	if p.repeated {
		if h.repetitionEncoding != format.RLE {
			return Page{}, unsupported(fmt.Sprintf("repetition levels have encoding %v", h.repetitionEncoding))
		} else if page.Repetitions, page.Values, err = cutLevels(page.Values); err != nil {
			return Page{}, err
		}
	}
	page.Levels, page.Values, err = cutLevels(page.Values)
	return page, err
}

// cutLevels parts the levels that follow their own size from the rest of a page.
func cutLevels(data []byte) (levels, rest []byte, err error) {
	if len(data) < 4 || int64(binary.LittleEndian.Uint32(data)) > int64(len(data)-4) {
		return nil, nil, errors.New("the levels do not fit the page")
	}
	end := 4 + binary.LittleEndian.Uint32(data)
	return data[4:end], data[end:], nil
}
