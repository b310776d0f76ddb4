package source

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source/internal/decode"
	"github.com/ducksplit/ducksplit/internal/source/internal/layout"
)

// Shape describes the top-level column that DuckDB knows by a name, or returns ErrUnsupported.
//
// With useStatistics, the footers give Nullable, Min and Max wherever every row group has
// statistics that can be trusted. A Reader verifies each value against the result. Constants and
// Arrow batches always give them, the latter by a pass over the column when it is first asked for.
func (t *Table) Shape(name string, useStatistics bool) (Shape, error) {
	shape := Shape{Name: name}
	var least, greatest *big.Int
	bounded := true
	for i, p := range t.parts {
		o, err := p.origin(name)
		if err != nil {
			return Shape{}, p.failure(name, err)
		}
		if i > 0 && o.dataType() != shape.Type {
			return Shape{}, p.failure(name, unsupported("its type is %v, but %v in %s", o.dataType(), shape.Type, t.parts[0].Path))
		}
		shape.Type = o.dataType()
		for group := t.firstGroups[i]; group < t.firstGroups[i+1]; group++ {
			s, err := o.summarise(&t.groups[group], useStatistics)
			if err != nil {
				return Shape{}, p.failure(name, err)
			}
			if shape.Nullable = shape.Nullable || s.nullable; !bounded || s.empty {
				continue
			}
			if bounded = s.low != nil; bounded {
				least, greatest = lesser(least, s.low), greater(greatest, s.high)
			}
		}
	}
	shape.Width = shape.Type.Size()
	if !shape.Type.Exact() {
		return shape, nil
	}
	shape.Min, shape.Max = shape.Type.Limits()
	if bounded = bounded && (useStatistics || t.rows > 0); bounded && least == nil { // no row has a value
		shape.Min, shape.Max = new(big.Int), new(big.Int)
	} else if bounded && shape.contains(least, greatest) {
		shape.Min, shape.Max = least, greatest
	}
	if shape.Min.IsInt64() && shape.Max.IsInt64() {
		if width := widthOf(uint64(shape.Max.Int64() - shape.Min.Int64())); width < shape.Width {
			shape.Width, shape.Narrow, shape.Base = width, true, shape.Min.Int64()
		}
	}
	return shape, nil
}

// GroupShape tightens Min, Max and Nullable to the statistics of one of RowGroups, where it has
// them. Width, Narrow and Base stay the table's. Nothing verifies the result unless it is read with.
func (t *Table) GroupShape(group int, table Shape) Shape {
	g := &t.groups[group]
	o, err := g.part.origin(table.Name)
	if err != nil || o.dataType() != table.Type {
		return table
	}
	s, err := o.summarise(g, true)
	if err != nil {
		return table
	}
	shape := table
	if shape.Nullable = table.Nullable && s.nullable; s.low != nil && table.contains(s.low, s.high) {
		shape.Min, shape.Max = s.low, s.high
	}
	return shape
}

// Certain reports whether what is said of a column is true whatever the files' statistics are worth:
// in every part it is a constant, or has been measured.
func (t *Table) Certain(name string) bool {
	return !slices.ContainsFunc(t.parts, func(p *part) bool {
		_, constant := p.Constant(name)
		return !constant && p.Batches == nil
	})
}

// GroupText returns what is known of a textual column in one of RowGroups.
func (t *Table) GroupText(group int, name string, useStatistics bool) plan.TextBounds {
	g := &t.groups[group]
	switch o, err := g.part.origin(name); o := o.(type) {
	case constantColumn:
		return plan.ExactText(o.Value)
	case *storage:
		if err != nil || !useStatistics {
			break
		}
		// The deprecated statistics order bytes as signed.
		if c := &g.Chunks[o.Leaf]; !c.SignedOrder && c.Min != nil && c.Max != nil && bytes.Compare(c.Min, c.Max) <= 0 {
			return plan.TextBounds{Known: true, Min: string(c.Min), Max: string(c.Max), Nullable: true}
		}
	}
	return plan.TextBounds{Nullable: true}
}

func (s *storage) summarise(g *group, useStatistics bool) (summary, error) {
	chunk, optional := &g.Chunks[s.Leaf], s.Repetition == format.Optional
	known := summary{nullable: optional}
	if useStatistics {
		known.nullable, known.empty = optional && chunk.Nulls != 0, optional && chunk.Nulls == g.Rows
	}
	if useStatistics && !known.empty {
		known.low, known.high = s.bounds(chunk)
	}
	return known, s.readable(chunk)
}

// GroupRange returns what the statistics of one of RowGroups say of a FLOAT or DOUBLE column, in
// SQL's order. Writers leave NaN out of a maximum, so greatest is NaN unless they have counted none.
func (t *Table) GroupRange(group int, name string) (least, greatest float64) {
	low, high, noNaN := t.floatRange(group, name)
	switch {
	case math.IsNaN(high):
		return math.Inf(-1), high
	case !noNaN:
		return low, math.NaN()
	}
	return low, high
}

// floatRange returns the statistics as they are, with a maximum of NaN if there are none.
func (t *Table) floatRange(group int, name string) (low, high float64, noNaN bool) {
	g := &t.groups[group]
	o, err := g.part.origin(name)
	s, paged := o.(*storage)
	if err != nil || !paged {
		return 0, math.NaN(), false
	}
	number := func(stored []byte) float64 {
		switch {
		case len(stored) == 4 && s.Physical == format.Float:
			return float64(math.Float32frombits(binary.LittleEndian.Uint32(stored)))
		case len(stored) == 8 && s.Physical == format.Double:
			return math.Float64frombits(binary.LittleEndian.Uint64(stored))
		}
		return math.NaN()
	}
	chunk := &g.Chunks[s.Leaf]
	if low, high = number(chunk.Min), number(chunk.Max); low <= high {
		return low, high, chunk.NoNaN
	}
	return 0, math.NaN(), false
}

func (s Shape) contains(low, high *big.Int) bool {
	return s.Min != nil && s.Max != nil && s.Min.Cmp(low) <= 0 && high.Cmp(s.Max) <= 0
}

// consistent reports whether Data can hold every value of a shape that a caller has supplied.
func (s Shape) consistent() bool {
	if s.Type.Exact() {
		var limits Shape
		limits.Min, limits.Max = s.Type.Limits()
		if s.Min == nil || s.Max == nil || s.Min.Cmp(s.Max) > 0 || !limits.contains(s.Min, s.Max) {
			return false
		}
	}
	if !s.Narrow {
		return s.Width == s.Type.Size() && s.Base == 0
	}
	return s.Type.Exact() && s.Min.IsInt64() && s.Max.IsInt64() && s.Base <= s.Min.Int64() &&
		slices.Contains([]int{1, 2, 4, 8}, s.Width) && widthOf(uint64(s.Max.Int64()-s.Base)) <= s.Width
}

func lesser(a, b *big.Int) *big.Int {
	if a == nil || b.Cmp(a) < 0 {
		return b
	}
	return a
}

func greater(a, b *big.Int) *big.Int {
	if a == nil || b.Cmp(a) > 0 {
		return b
	}
	return a
}

// widthOf returns the bytes that hold the unsigned integers up to greatest.
func widthOf(greatest uint64) int {
	width := 1
	for greatest>>(8*width) != 0 {
		width *= 2
	}
	return width
}

// codeWidth returns the Width of a text column with a number of entries.
func codeWidth(entries int) int { return widthOf(uint64(max(entries, 1) - 1)) }

// bounds returns the statistics of an exact column's chunk, or nil for both if they cannot be
// trusted. INT96 has no defined order.
func (s *storage) bounds(c *layout.Chunk) (low, high *big.Int) {
	wrongOrder := c.SignedOrder && s.form != decode.Signed && s.Physical != format.Boolean
	if !s.sqlType.Exact() || s.Physical == format.Int96 || wrongOrder {
		return nil, nil
	}
	if low, high = s.statistic(c.Min), s.statistic(c.Max); low == nil || high == nil || low.Cmp(high) > 0 {
		return nil, nil
	}
	return low, high
}

// statistic returns nil if the bytes are not a value.
func (s *storage) statistic(stored []byte) *big.Int {
	var word [decimalBytes]byte
	value := word[:s.size]
	switch {
	case len(stored) == 0:
		return nil
	case s.arrays():
		if length := s.arrayLength(); length != 0 && len(stored) != length || resize(value, stored) != nil {
			return nil
		}
		if s.sqlType.Kind == plan.UUID {
			value[0] ^= 0x80
		}
	case len(stored) != s.size:
		return nil
	case s.convert != nil:
		micros := make([]byte, 8)
		if s.convert(micros, stored) != nil {
			return nil
		}
		return big.NewInt(int64(binary.LittleEndian.Uint64(micros)))
	default:
		copy(value, stored)
		slices.Reverse(value)
	}
	v := new(big.Int).SetBytes(value)
	if s.form != decode.Unsigned && value[0] >= 0x80 {
		v.Sub(v, new(big.Int).Lsh(big.NewInt(1), uint(8*s.size)))
	}
	return v
}
