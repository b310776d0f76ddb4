// Package frame finds the messages of Arrow's IPC formats, and checks what Arrow's library takes on
// trust before it allocates or recurses: the lengths of lists, the nesting of a schema and the sizes
// of compressed buffers. Every error describes damage.
package frame

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/klauspost/compress/zstd"
)

const (
	magic        = "ARROW1"
	continuation = 0xFFFFFFFF
	// maxNesting is also the library's limit for arrays.
	maxNesting = 64
)

// The members of the union MessageHeader.
const (
	schemaMessage = 1 + iota
	dictionaryMessage
	recordMessage
)

var errTruncated = errors.New("a message passes the end: the file is truncated, or not Arrow")

// Messages checks those of one file or stream. Its zero value is ready for use.
type Messages struct {
	// Expanded is the size of the compressed buffers so far, once they are expanded.
	Expanded int64
	// kind is that of the last message.
	kind uint64
	// views counts the schema's arrays of views: those of a record batch, and of each dictionary. The
	// library reads a count of buffers for each, whether or not the message has so many.
	views           int
	dictionaryViews map[uint64]int
}

// Next splits off a stream's first message. At the stream's end, meta is nil.
func (m *Messages) Next(stream []byte) (meta, body, rest []byte, err error) {
	if len(stream) >= 8 && binary.LittleEndian.Uint32(stream) == continuation {
		stream = stream[4:]
	}
	if len(stream) == 0 { // the mark of the end is optional
		return nil, nil, nil, nil
	}
	if len(stream) < 4 || int64(binary.LittleEndian.Uint32(stream)) > int64(len(stream)-4) {
		return nil, nil, nil, errTruncated
	}
	end := 4 + int(binary.LittleEndian.Uint32(stream))
	if end == 4 {
		return nil, nil, nil, nil
	}
	c := &checker{Messages: m, data: stream[4:end]}
	message, rest := c.follow(0), stream[end:]
	length := c.scalar(message, 3, 8)
	if length > uint64(len(rest)) {
		return nil, nil, nil, errTruncated
	}
	body, rest = rest[:length], rest[length:]
	c.metadata(message, 4)
	m.kind = c.scalar(message, 1, 1)
	switch header := c.table(message, 2); m.kind {
	case schemaMessage:
		c.schema(header)
	case dictionaryMessage:
		c.record(c.table(header, 1), body, m.dictionaryViews[c.scalar(header, 0, 8)])
	case recordMessage:
		c.record(header, body, m.views)
	default:
		c.fail(errors.New("a message is not a schema, a dictionary or a record batch"))
	}
	return c.data, body, rest, c.err
}

// CheckFile checks the footer of the file format, and each message that it lists.
func (m *Messages) CheckFile(file []byte) error {
	end := len(file) - len(magic) - 4
	if end < len(magic) || !bytes.HasSuffix(file, []byte(magic)) {
		return errors.New("the file does not end with " + magic + ": it is truncated")
	}
	length := int(binary.LittleEndian.Uint32(file[end:]))
	if length > end {
		return fmt.Errorf("the footer claims %d bytes in a file of %d", length, len(file))
	}
	c := &checker{Messages: m, data: file[end-length : end]}
	footer := c.follow(0)
	c.schema(c.table(footer, 1))
	c.metadata(footer, 4)
	left := uint64(len(file))
	// The footer's lists have the numbers of their kinds of message.
	for _, blocks := range []int{dictionaryMessage, recordMessage} {
		const blockSize = 24
		at, n := c.vector(footer, blocks, blockSize)
		for ; n > 0 && c.err == nil; at, n = at+blockSize, n-1 {
			offset, metaSize, bodySize := c.number(at, 8), c.number(at+8, 4), c.number(at+16, 8)
			if max(offset, bodySize) > uint64(len(file)) || metaSize+bodySize > min(left, uint64(len(file))-offset) {
				return errTruncated
			}
			left -= metaSize + bodySize
			meta, body, rest, err := m.Next(file[offset:][:metaSize+bodySize])
			if c.fail(err); meta == nil || len(rest) > 0 || uint64(len(body)) != bodySize || m.kind != uint64(blocks) {
				c.fail(errors.New("the footer and a message disagree on its size or kind"))
			}
		}
	}
	return c.err
}

// checker reads one flatbuffer. A table is its position there, and 0 if it is absent. The first error
// sticks, and makes every number zero. Fields are numbered as in Arrow's .fbs files.
type checker struct {
	*Messages
	data []byte
	err  error
	// spent counts the elements of lists and the bytes of names, since tables may share them.
	spent int
}

func (c *checker) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *checker) number(at, size int) uint64 {
	if at < 0 || at > len(c.data)-size {
		c.fail(errors.New("the metadata points outside itself"))
	}
	var word [8]byte
	if c.err == nil {
		copy(word[:], c.data[at:at+size])
	}
	return binary.LittleEndian.Uint64(word[:])
}

func (c *checker) follow(at int) int {
	distance := int(c.number(at, 4))
	if distance == 0 {
		c.fail(errors.New("the metadata has an empty reference"))
	}
	return at + distance
}

// place returns where a table has a field, or 0.
func (c *checker) place(table, field int) int {
	if table == 0 {
		return 0
	}
	layout := table - int(int32(c.number(table, 4)))
	if slot := 4 + 2*field; slot < int(c.number(layout, 2)) {
		if offset := int(c.number(layout+slot, 2)); offset != 0 {
			return table + offset
		}
	}
	return 0
}

func (c *checker) scalar(table, field, size int) uint64 {
	if at := c.place(table, field); at != 0 {
		return c.number(at, size)
	}
	return 0
}

func (c *checker) table(table, field int) int {
	if at := c.place(table, field); at != 0 {
		return c.follow(at)
	}
	return 0
}

// vector returns the position and the count of a list's elements, which have size bytes each.
func (c *checker) vector(table, field, size int) (at, n int) {
	const sharing = 16
	if at = c.table(table, field); at == 0 {
		return 0, 0
	}
	n = int(c.number(at, 4))
	if c.spent += n * size; n*size > len(c.data)-at-4 || c.spent > sharing*len(c.data) {
		c.fail(fmt.Errorf("a list of %d does not fit the metadata", n))
		return 0, 0
	}
	return at + 4, n
}

func (c *checker) tables(table, field int, visit func(table int)) {
	for at, n := c.vector(table, field, 4); n > 0 && c.err == nil; at, n = at+4, n-1 {
		visit(c.follow(at))
	}
}

func (c *checker) metadata(table, field int) {
	c.tables(table, field, func(pair int) {
		c.vector(pair, 0, 1)
		c.vector(pair, 1, 1)
	})
}

func (c *checker) schema(schema int) {
	c.metadata(schema, 2)
	c.views, c.dictionaryViews = 0, map[uint64]int{}
	c.tables(schema, 1, func(field int) { c.views += c.field(field, 1) })
}

// field returns how many arrays of views the field has in a record batch.
func (c *checker) field(field, depth int) (views int) {
	const union, binaryView, textView = 14, 23, 24
	if depth > maxNesting {
		c.fail(fmt.Errorf("the schema nests more than %d deep", maxNesting))
	}
	switch c.vector(field, 0, 1); c.scalar(field, 2, 1) {
	case union:
		c.vector(c.table(field, 3), 1, 4)
	case binaryView, textView:
		views++
	}
	c.metadata(field, 6)
	c.tables(field, 5, func(child int) { views += c.field(child, depth+1) })
	if encoding := c.table(field, 4); encoding != 0 {
		id := c.scalar(encoding, 0, 8)
		c.dictionaryViews[id], views = max(c.dictionaryViews[id], views), 0
	}
	return views
}

func (c *checker) record(record int, body []byte, views int) {
	const bufferSize = 16
	at, buffers := c.vector(record, 2, bufferSize)
	count, n := c.vector(record, 4, 8)
	if n < views {
		c.fail(errors.New("a batch does not count the buffers of its views"))
	}
	for ; n > 0; count, n = count+8, n-1 {
		if c.number(count, 8) > uint64(buffers) {
			c.fail(errors.New("an array claims more buffers than its batch has"))
		}
	}
	compression := c.table(record, 3)
	for ; buffers > 0; at, buffers = at+bufferSize, buffers-1 {
		offset, length := c.number(at, 8), c.number(at+8, 8)
		switch {
		case offset > uint64(len(body)) || length > uint64(len(body))-offset:
			c.fail(errors.New("a buffer lies outside its message"))
		case compression != 0 && length > 0:
			c.fail(c.checkCompressed(body[offset:][:length], c.scalar(compression, 0, 1) != 0))
		}
	}
}

// checkCompressed refuses a buffer that cannot expand to the size that it starts with.
func (m *Messages) checkCompressed(stored []byte, isZstd bool) error {
	const lz4Ratio, zstdRatio = 255, 1 << 15 // the most that the formats allow
	if len(stored) < 8 {
		return errors.New("a compressed buffer has no size")
	}
	size, most := int64(binary.LittleEndian.Uint64(stored)), lz4Ratio*int64(len(stored))
	if isZstd {
		most = zstdRatio * int64(len(stored))
		if header := (zstd.Header{}); size >= 0 && header.Decode(stored[8:]) == nil && header.HasFCS {
			if header.FrameContentSize > uint64(size) {
				return errors.New("a compressed buffer is larger than it claims")
			}
		}
	}
	if size < -1 || size > most {
		return fmt.Errorf("%d compressed bytes claim to hold %d", len(stored), size)
	}
	m.Expanded += max(size, 0)
	return nil
}
