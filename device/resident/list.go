package resident

// Holding is what a cache has of one column.
type Holding struct {
	Table  *Table
	Column string
	// Bytes includes the dictionary of a column of text.
	Rows, Bytes int64
	Pinned      bool
}

// Holdings lists the columns that have rows, with the one that was used last at the end.
func (s *Cache) Holdings() (held []Holding) {
	for _, c := range s.columns {
		if c.table == nil {
			continue
		}
		h := Holding{Column: c.Shape.Label(), Bytes: c.size(), Pinned: c.pinned}
		h.Table, _ = c.table.latest()
		for i, loaded := range c.loaded {
			if loaded {
				h.Rows += c.table.Units[i].Rows
			}
		}
		if h.Rows > 0 {
			held = append(held, h)
		}
	}
	return held
}
