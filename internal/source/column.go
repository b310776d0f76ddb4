package source

// Text returns a row's value in a text column.
func (c *Column) Text(row int) []byte {
	entry := codeAt(c.Data, c.Width, row)
	return c.Bytes[c.Offsets[entry]:c.Offsets[entry+1]]
}
