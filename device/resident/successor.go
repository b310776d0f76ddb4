package resident

import (
	"cmp"
	"slices"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/alloc"
)

// successor says that a later version of a table starts with so many of its units.
type successor struct {
	table *Table
	units int
}

// SetSuccessor lets devices keep, for a later version of the table, what they hold of the files with
// which both start. The table is then retired.
func (t *Table) SetSuccessor(later *Table) {
	if units := t.UnitAt(t.SharedRows(later.Table)); units > 0 {
		t.successor.Store(&successor{later, units})
	}
}

// latest returns the last of the table's line of successors, or itself, and the leading units that they share.
func (t *Table) latest() (_ *Table, units int) {
	units = len(t.Units)
	for next := t.successor.Load(); next != nil; next = t.successor.Load() {
		t, units = next.table, min(units, next.units)
	}
	return t, units
}

// carryOver gives a table the columns of its earlier versions, and drops those that cannot serve it.
func (s *Cache) carryOver(table *Table) error {
	var unfit []*Column
	for _, c := range s.columns {
		if c.table == nil || c.table == table {
			continue
		}
		if later, units := c.table.latest(); later == table && !s.transfer(c, table, units) {
			unfit = append(unfit, c)
		}
	}
	if unfit == nil {
		return nil
	}
	return s.drop(func(c *Column) bool { return slices.Contains(unfit, c) })
}

// transfer makes a column the later version's, if its values have the same form there and all the rows fit.
// Otherwise, also if the device fails, it reports false, and the column is of no more use.
func (s *Cache) transfer(c *Column, later *Table, units int) bool {
	portion := s.portion.Of(later)
	if c.rows == 0 || portion.First != c.First || portion.End() < min(c.rows, later.Units[units-1].End()) || c.outgrown || c.table.Doubtful() || later.Doubtful() {
		return false
	}
	was, now := c.Shape, c.Shape
	if !isComputed(was) {
		facts, err := later.Facts([]string{was.Name})
		if err != nil {
			return false
		}
		now = facts[0].Shape
	}
	if now.Type != was.Type || now.Nullable != was.Nullable || now.Width != was.Width || now.Narrow != was.Narrow || now.Base != was.Base {
		return false
	}
	rows, kept := int(portion.Rows), int(max(min(c.rows, later.Units[units-1].End())-c.First, 0))
	if s.extend(&c.Data, rows*c.width, kept*c.width) != nil || now.Nullable && s.extend(&c.Valid, rows, kept) != nil {
		return false
	}
	loaded := make([]bool, len(later.Units))
	copy(loaded, c.loaded[:units])
	c.table, c.Shape, c.rows, c.pinned = later, now, portion.End(), false
	c.loaded, c.arrived = loaded, make([]bool, len(loaded))
	return true
}

// extend makes a buffer at least some size, and keeps its leading bytes. It leaves room to grow, so
// that a table which gains a little at a time is seldom copied.
func (s *Cache) extend(b *alloc.Buffer, size, kept int) error {
	if size <= b.Size {
		return nil
	}
	room := s.budget() - s.Bytes() + int64(b.Size)
	if int64(size) > room {
		return backend.ErrNoRoom
	}
	var larger alloc.Buffer
	if err := s.memory.Ensure(&larger, int(min(room, int64(size+size/8)))); err != nil {
		return err
	}
	queue, err := s.backend.Queue()
	if err == nil {
		err = cmp.Or(queue.Copy(larger.At, b.At, kept), queue.Close())
	}
	*b, larger = larger, *b
	return cmp.Or(err, s.memory.Free(&larger))
}
