package source

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/plan"
)

// The methods of this file are hints: a wrong one may cost time, and must never change an answer.

// Repetitive reports whether a column seems to have few distinct values for its rows. In each fragment it
// is a constant, is in dictionaries, or is Arrow data of which a sample repeats. A few rows may be
// outside dictionaries, which writers do not give to a short last row group or a small file.
func (t *Table) Repetitive(name string) bool {
	spare := min(t.rows/16, 1<<17)
	for i, p := range t.fragments {
		o, err := p.origin(name)
		if err != nil {
			return false
		}
		switch o := o.(type) {
		case suppliedColumn, positionColumn, *listColumn:
			return false
		case *arrowColumn:
			if !o.coded() && !t.sampleRepeats(name, t.files[i]) {
				return false
			}
		case *parquetColumn:
			for _, g := range p.rowGroups() {
				if c := &g.Chunks[o.Leaf]; !c.Coded() && c.Nulls != g.Rows && o.sqlType.Kind != plan.Boolean {
					spare -= g.Rows
				}
			}
		}
	}
	return spare >= 0
}

// Distinct returns the most distinct values that the writers have counted in one row group of a column, if that
// has many more rows. Otherwise it returns 0.
func (t *Table) Distinct(name string) (most int64) {
	const repeats = 4
	for i := range t.groups {
		g := &t.groups[i]
		o, _ := g.fragment.origin(name)
		if column, paged := o.(*parquetColumn); paged && g.Chunks[column.Leaf].Distinct <= g.Rows/repeats {
			most = max(most, g.Chunks[column.Leaf].Distinct)
		}
	}
	return most
}

// ExpandedBytes returns the size of a column's pages in a row group, once they are decompressed, or 0 if it has none.
func (t *Table) ExpandedBytes(group int, name string) int64 {
	g := &t.groups[group]
	o, _ := g.fragment.origin(name)
	if column, paged := o.(*parquetColumn); paged {
		return g.Chunks[column.Leaf].ExpandedSize
	}
	return 0
}

func (t *Table) sampleRepeats(name string, fragment File) bool {
	// Runs spread over the fragment see both values that cluster and values that are scattered.
	const runs, runRows, repeats = 16, 256, 4
	shape, err := t.Shape(name, true)
	if err != nil {
		return false
	}
	r := t.NewReader([]Shape{shape}, runRows)
	defer r.Close()
	distinct, rows := map[string]bool{}, 0
	for first := int64(0); first < fragment.Rows; first += max(fragment.Rows/runs, runRows) {
		r.Range(fragment.First+first, fragment.Rows-first)
		batch, err := r.Next()
		if err != nil {
			return false
		}
		c := &batch.Columns[0]
		for row := range batch.Rows {
			if c.Offsets != nil {
				distinct[string(c.Text(row))] = true
			} else {
				distinct[string(c.Data[row*c.Width:][:c.Width])] = true
			}
		}
		rows += batch.Rows
	}
	return rows < runRows || len(distinct)*repeats <= rows
}

// Sorted reports whether the rows seem to be in a column's order, either way. The ranges of the row
// groups follow one another, and either two of them have more than one value, or the files declare
// the order, or the column is a constant of each fragment.
func (t *Table) Sorted(name string) bool {
	shape, err := t.Shape(name, true)
	if err != nil {
		return false
	}
	declared := true
	var valued []int // row groups
	for i := range t.groups {
		g := &t.groups[i]
		o, _ := g.fragment.origin(name)
		if s, _ := o.summarise(g, true); s.empty {
			continue
		}
		s, paged := o.(*parquetColumn)
		_, constant := o.(constantColumn)
		declared, valued = declared && (constant || paged && g.SortedOn == s.Leaf), append(valued, i)
	}
	switch {
	case shape.Type.Textual():
		return ordered(valued, declared, strings.Compare, func(group int) (string, string, bool) {
			b := t.GroupText(group, name, true)
			return b.Min, b.Max, b.Known
		})
	case shape.Type.Floating():
		return ordered(valued, declared, cmp.Compare, func(group int) (float64, float64, bool) {
			low, high, _ := t.floatRange(group, name)
			return low, high, !math.IsNaN(high)
		})
	}
	return ordered(valued, declared, (*big.Int).Cmp, func(group int) (*big.Int, *big.Int, bool) {
		o, _ := t.groups[group].fragment.origin(name)
		s, _ := o.summarise(&t.groups[group], true)
		return s.Min, s.Max, s.Min != nil
	})
}

func ordered[T any](groups []int, declared bool, compare func(a, b T) int, bounds func(group int) (low, high T, known bool)) bool {
	if len(groups) < 2 {
		return declared
	}
	var rising, falling []T
	varied := 0
	for _, group := range groups {
		low, high, known := bounds(group)
		if !known {
			return false
		}
		if rising, falling = append(rising, low, high), append(falling, high, low); compare(low, high) != 0 {
			varied++
		}
	}
	slices.Reverse(falling)
	return (declared || varied >= 2) && (slices.IsSortedFunc(rising, compare) || slices.IsSortedFunc(falling, compare))
}
