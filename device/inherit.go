package device

import (
	"cmp"
	"slices"
)

// heirship says that a later version of a table starts with so many of its units.
type heirship struct {
	heir  *Table
	units int
}

// SetSuccessor lets devices keep, for a later version of the table, what they hold of the files with
// which both start. The table is then retired.
func (t *Table) SetSuccessor(heir *Table) {
	if units := t.unitAt(t.SharedRows(heir.Table)); units > 0 {
		t.heirship.Store(&heirship{heir, units})
	}
}

// latest returns the last of the table's line of heirs, or itself, and the leading units that they share.
func (t *Table) latest() (_ *Table, units int) {
	units = len(t.units)
	for next := t.heirship.Load(); next != nil; next = t.heirship.Load() {
		t, units = next.heir, min(units, next.units)
	}
	return t, units
}

// inherit gives a table the columns of its earlier versions, and drops those that cannot serve it.
func (s *store) inherit(table *Table) error {
	var unfit []*column
	for _, c := range s.columns {
		if c.table == nil || c.table == table {
			continue
		}
		if heir, units := c.table.latest(); heir == table && !s.pass(c, table, units) {
			unfit = append(unfit, c)
		}
	}
	if unfit == nil {
		return nil
	}
	return s.drop(func(c *column) bool { return slices.Contains(unfit, c) })
}

// pass makes a column the heir's, if its values have the same form there and all the rows fit.
// Otherwise, also if the device fails, it reports false, and the column is of no more use.
func (s *store) pass(c *column, heir *Table, units int) bool {
	if c.rows == 0 || c.outgrown || c.table.Doubtful() || heir.Doubtful() {
		return false
	}
	facts, err := heir.facts([]string{c.shape.Name})
	if err != nil {
		return false
	}
	was, now := c.shape, facts[0].shape
	if now.Type != was.Type || now.Nullable != was.Nullable || now.Width != was.Width || now.Narrow != was.Narrow || now.Base != was.Base {
		return false
	}
	rows, kept := int(heir.Rows()), int(min(c.rows, heir.units[units-1].End()))
	if s.extend(&c.data, rows*c.width, kept*c.width) != nil || now.Nullable && s.extend(&c.valid, rows, kept) != nil {
		return false
	}
	loaded := make([]bool, len(heir.units))
	copy(loaded, c.loaded[:units])
	c.table, c.shape, c.rows, c.pinned = heir, now, heir.Rows(), false
	c.loaded, c.arrived = loaded, make([]bool, len(loaded))
	return true
}

// extend makes a buffer at least some size, and keeps its leading bytes. It leaves room to grow, so
// that a table which gains a little at a time is seldom copied.
func (s *store) extend(b *buffer, size, kept int) error {
	if size <= b.size {
		return nil
	}
	room := s.budget() - s.bytes() + int64(b.size)
	if int64(size) > room {
		return ErrNoRoom
	}
	var larger buffer
	if err := s.memory.ensure(&larger, int(min(room, int64(size+size/8)))); err != nil {
		return err
	}
	queue, err := s.memory.backend.Queue()
	if err == nil {
		err = cmp.Or(queue.Copy(larger.at, b.at, kept), queue.Close())
	}
	*b, larger = larger, *b
	return cmp.Or(err, s.memory.free(&larger))
}
