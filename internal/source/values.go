package source

import "github.com/ducksplit/ducksplit/internal/source/internal/decode"

// readValues fills dst with the page's next n values, of any type but text, in the batch's form.
func (c *cursor) readValues(dst []byte, n int) error {
	if c.source != fromCodes {
		stored, err := c.readStored(n)
		if err != nil {
			return err
		}
		return c.narrow(dst, stored)
	}
	width := codeWidth(c.entries)
	codes := c.memory.codes.Bytes(n * width)
	if err := c.codes.Read(codes, width, c.entries); err != nil {
		return err
	}
	if c.narrowed {
		decode.LookUp(dst, c.table, c.shape.Width, codes, width)
		return nil
	}
	size := c.column.size
	stored := c.memory.stored.Bytes(n * size)
	for i := range n {
		copy(stored[i*size:], c.table[codeAt(codes, width, i)*size:][:size])
	}
	return c.narrow(dst, stored)
}

// readStored returns n values of column.size bytes each.
func (c *cursor) readStored(n int) ([]byte, error) {
	if c.source == fromFixed {
		return c.fixed.Read(n)
	}
	size := c.column.size
	stored := c.memory.stored.Bytes(n * size)
	for i := range n {
		array, err := c.arrays.Next()
		if err != nil {
			return nil, err
		}
		if err := resize(stored[i*size:][:size], array); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

// narrow fills dst from stored values, and verifies them against the shape.
func (c *cursor) narrow(dst, stored []byte) error {
	s, width := &c.column, c.shape.Width
	size := s.size
	if s.convert != nil {
		size = s.sqlType.Size()
		converted := c.memory.converted.Bytes(len(dst) / width * size)
		if err := s.convert(converted, stored); err != nil {
			return err
		}
		stored = converted
	}
	switch {
	case s.sqlType.Floating():
		copy(dst, stored)
	case c.bounds.Narrow(dst, width, stored, size, s.form):
	case c.limits.Narrow(dst, width, stored, size, s.form):
		return errOutsideShape
	default:
		return errOutsideType
	}
	return nil
}

// readValueDictionary narrows the dictionary once, so that rows need only be looked up in it.
func (c *cursor) readValueDictionary() error {
	stored, err := c.readStored(c.entries)
	if err != nil {
		return err
	}
	c.table = c.memory.table.Bytes(c.entries * c.shape.Width)
	if c.narrowed = c.narrow(c.table, stored) == nil; !c.narrowed {
		c.table = c.memory.table.Bytes(len(stored))
		copy(c.table, stored)
	}
	return nil
}
