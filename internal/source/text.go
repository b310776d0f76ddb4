package source

import (
	"errors"
	"unicode/utf8"

	"github.com/ducksplit/ducksplit/internal/source/internal/buffer"
	"github.com/ducksplit/ducksplit/internal/source/internal/decode"
)

// maxTextBytes ends a batch of plain text, unless its first row alone is longer.
const maxTextBytes = 64 << 20

var errUTF8 = errors.New("text is not valid UTF-8")

// entryList builds the Offsets and Bytes of a Column.
type entryList struct {
	offsets                  []uint32
	bytes                    []byte
	offsetMemory, byteMemory buffer.Buffer
}

func (l *entryList) reset() {
	l.offsets, l.bytes = buffer.As[uint32](l.offsetMemory.Bytes(4)), l.byteMemory.Bytes(0)
	l.offsets[0] = 0
}

// expect makes room in an empty list, which spares it from growing by steps.
func (l *entryList) expect(bytes int) { l.bytes = l.byteMemory.Bytes(min(bytes, maxTextBytes))[:0] }

func (l *entryList) release() {
	l.offsetMemory.Release()
	l.byteMemory.Release()
}

// add appends an entry for each of some rows. If there are fewer values than rows, valid says
// which rows take them, and the others are empty. Unless they are binary, they must be UTF-8.
func (l *entryList) add(from *decode.Arrays, rows, values int, valid []byte, binary bool) error {
	first, used := len(l.offsets)-1, len(l.bytes)
	l.offsets = buffer.As[uint32](l.offsetMemory.Grow(4*(first+1), 4*(first+1+rows)))
	offsets := l.offsets[first:]
	if err := from.Append(&l.byteMemory, used, offsets[1:][:values]); err != nil {
		return err
	}
	end := int(offsets[values])
	l.bytes = l.byteMemory.Grow(end, end)

	if !binary && !validText(l.bytes, used, offsets[:values]) {
		return errUTF8
	}
	for ; rows > values; rows-- {
		offsets[rows] = offsets[values]
		values -= int(valid[rows-1])
	}
	return nil
}

// validText checks the entries that start at the offsets, the first of them at used. They are valid
// if the whole is and none of them starts inside a character.
func validText(text []byte, used int, offsets []uint32) bool {
	for _, offset := range offsets {
		if int(offset) < len(text) && !utf8.RuneStart(text[offset]) {
			return false
		}
	}
	return decode.ValidUTF8(text[used:])
}

func (c *cursor) readTextDictionary() error {
	c.dictionary.reset()
	c.dictionary.expect(c.arrays.Left())
	if c.entries == 0 { // a Column has at least one entry
		return c.dictionary.add(&c.arrays, 1, 0, []byte{0}, c.binary)
	}
	err := c.dictionary.add(&c.arrays, c.entries, c.entries, nil, c.binary)
	if err == nil {
		c.dictionary.slice(c.column.slices)
	}
	return err
}

// room returns how many rows, up to a limit, a text column can add to its batch in one read. None
// means that the batch must end: it is full, or the chunk goes over to or from its dictionary.
func (c *cursor) room(rows int) (int, error) {
	if c.left == 0 {
		if err := c.nextPage(c.row); err != nil {
			return 0, err
		}
	}
	rows = min(rows, c.left)
	switch {
	case c.coded != (c.source == fromCodes):
		return 0, nil
	case c.coded:
		return rows, nil
	case c.filled == 0:
		return max(c.arrays.Fit(rows, maxTextBytes), 1), nil
	}
	return c.arrays.Fit(rows, maxTextBytes-len(c.plain.bytes)), nil
}
