package source

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/ducksplit/ducksplit/internal/source/internal/buffer"
	"github.com/ducksplit/ducksplit/internal/source/internal/decode"
)

var errLongText = unsupported("a value or a dictionary has over 2 GiB of text")

// textOf returns the function that gives each row of a flat array of text, counting from the first.
// It must not be asked for a NULL row.
func textOf(data arrow.ArrayData, first int) func(row int) []byte {
	buffers, first := data.Buffers(), first+data.Offset()
	bytesOf := func(i int) []byte {
		if i >= len(buffers) || buffers[i] == nil {
			return nil
		}
		return buffers[i].Bytes()
	}
	heads, text := bytesOf(1), bytesOf(2)
	switch t := storageType(data).(type) {
	case *arrow.FixedSizeBinaryType:
		return func(row int) []byte { return heads[(first+row)*t.ByteWidth:][:t.ByteWidth] }
	case *arrow.LargeStringType, *arrow.LargeBinaryType:
		offsets := buffer.As[int64](heads)[first:]
		return func(row int) []byte { return text[offsets[row]:offsets[row+1]] }
	case arrow.BinaryViewDataType:
		views := arrow.ViewHeaderTraits.CastFromBytes(heads)[first:]
		return func(row int) []byte {
			view := &views[row]
			if view.IsInline() {
				return view.InlineBytes()
			}
			return bytesOf(2 + int(view.BufferIndex()))[view.BufferOffset():][:view.Len()]
		}
	}
	offsets := buffer.As[int32](heads)[first:]
	return func(row int) []byte { return text[offsets[row]:offsets[row+1]] }
}

func storageType(data arrow.ArrayData) arrow.DataType {
	if t, ok := data.DataType().(arrow.ExtensionType); ok {
		return t.StorageType()
	}
	return data.DataType()
}

// addEach appends an entry for each of some rows. That of a NULL row is empty.
func (l *entryList) addEach(rows int, valid []byte, text func(row int) []byte) error {
	first := len(l.offsets)
	l.offsets = buffer.As[uint32](l.offsetMemory.Grow(4*first, 4*(first+rows)))
	for row := range rows {
		if valid == nil || valid[row] != 0 {
			value, used := text(row), len(l.bytes)
			if used+len(value) > math.MaxInt32 {
				return errLongText
			}
			l.bytes = l.byteMemory.Grow(used, used+len(value))
			copy(l.bytes[used:], value)
		}
		l.offsets[first+row] = uint32(len(l.bytes))
	}
	return nil
}

// inPlace makes the list refer to a piece's own bytes, if they are adjacent and usable.
func (l *entryList) inPlace(p piece) bool {
	offsets, size, first, end := offsetsOf(p)
	if offsets == nil {
		return false
	}
	text := p.data.Buffers()[2].Bytes()[first:end]
	if !usable(text, 1) || len(text) > maxTextBytes {
		return false
	}
	if size != 4 || first != 0 || !usable(offsets, 4) {
		shifted := l.offsetMemory.Bytes(4 * (p.rows + 1))
		decode.Shift(shifted, 4, offsets, size, first, nil)
		offsets = shifted
	}
	l.offsets, l.bytes = buffer.As[uint32](offsets), text
	return true
}

// fillText adds a piece, which has just been read, to a column that is to have some rows.
func (c *arrowColumn) fillText(to *cursor, column *Column, p piece, valid []byte, rows int) (err error) {
	if p.at == 0 {
		to.plain.reset()
	}
	if c.coded() {
		d, _ := c.entries(p.span)
		if p.at == 0 && c.shareDictionary(p, rows) {
			column.Width, column.Dictionary, column.Offsets, column.Bytes = d.width, d.number, d.text.offsets, d.text.bytes
			column.Data = to.memory.data.Bytes(rows * d.width)
		}
		if column.Dictionary != 0 {
			decode.Shift(column.Data[p.at*d.width:], d.width, to.memory.codes.Bytes(p.rows*d.width), d.width, 0, valid)
			return nil
		}
	}
	if p.rows < rows || !to.plain.inPlace(p) {
		err = to.plain.addEach(p.rows, valid, c.textAfterRead(to, p))
	}
	if p.at+p.rows == rows {
		column.Width, column.Offsets, column.Bytes = codeWidth(rows), to.plain.offsets, to.plain.bytes
		column.Data = to.memory.data.Bytes(rows * column.Width)
		numberRows(column.Data, column.Width, column.Valid)
	}
	return err
}

// shareDictionary reports whether some rows, which start with a piece, all have one dictionary.
func (c *arrowColumn) shareDictionary(p piece, rows int) bool {
	for span, left := p.span+1, rows-p.rows; left > 0; span++ {
		if c.whole(span).Dictionary() != p.data.Dictionary() {
			return false
		}
		left -= c.batches.spans[span].Rows
	}
	return true
}

// fit ends a batch where its text would pass maxTextBytes.
func (c *arrowColumn) fit(g *group, row int64, rows int) (int, error) {
	if _, err := c.summaries(); err != nil || !c.sqlType.Textual() {
		return rows, err
	}
	reader := &cursor{}
	defer reader.release()
	left := maxTextBytes
	for p := range c.pieces(g.Ordinal, row, rows) {
		if c.coded() && p.at == 0 && c.shareDictionary(p, rows) {
			break
		}
		if offsets, _, first, end := offsetsOf(p); offsets != nil && int(end-first) <= left {
			left -= int(end - first)
			continue
		}
		_, _, valid, err := c.read(reader, p, reader.memory.valid.Bytes(p.rows))
		if err != nil {
			return 0, err
		}
		text := c.textAfterRead(reader, p)
		for i := range p.rows {
			if valid == nil || valid[i] != 0 {
				if left -= len(text(i)); left < 0 {
					return max(p.at+i, 1), nil
				}
			}
		}
	}
	return rows, nil
}

// textAfterRead is textOf for any piece that the cursor has just read.
func (c *arrowColumn) textAfterRead(reader *cursor, p piece) func(row int) []byte {
	if !c.coded() {
		return textOf(p.data, p.first)
	}
	d, _ := c.entries(p.span)
	codes := reader.memory.codes.Bytes(p.rows * d.width)
	return func(row int) []byte { return d.entry(codeAt(codes, d.width, row)) }
}

// offsetsOf returns the offsets of a piece's text and their size, with the first and the last of
// them, or nil if its array has none.
func offsetsOf(p piece) (offsets []byte, size int, first, end int64) {
	t, ok := storageType(p.data).(arrow.OffsetsDataType)
	if !ok || p.data.Buffers()[2] == nil {
		return nil, 0, 0, 0
	}
	size = t.OffsetTypeTraits().BytesRequired(1)
	offsets = p.data.Buffers()[1].Bytes()[(p.data.Offset()+p.first)*size:][:(p.rows+1)*size]
	if size == 4 {
		return offsets, size, int64(buffer.As[int32](offsets)[0]), int64(buffer.As[int32](offsets)[p.rows])
	}
	return offsets, size, buffer.As[int64](offsets)[0], buffer.As[int64](offsets)[p.rows]
}
