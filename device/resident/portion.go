package resident

import "github.com/ducksplit/ducksplit/split"

// Portion is one of Count equal parts of each table, for devices that share the work. The zero value is the whole.
type Portion struct{ Index, Count int }

// Of returns the portion's rows, which are whole units and may be none.
func (p Portion) Of(t *Table) split.Range {
	boundary := func(index int) int64 {
		row := t.Rows() * int64(index) / int64(max(p.Count, 1))
		if row == 0 {
			return 0
		}
		return t.Units[t.UnitAt(row-1)].End()
	}
	first := boundary(p.Index)
	return split.Range{First: first, Rows: boundary(p.Index+1) - first}
}

// units returns the indexes of the first of those units and of the one after the last.
func (p Portion) units(t *Table) (first, end int) {
	rows := p.Of(t)
	return t.UnitAt(rows.First), t.UnitAt(rows.End())
}
