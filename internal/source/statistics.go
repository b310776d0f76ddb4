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

// This file reads what a Parquet footer says of a column's values.

func (s *parquetColumn) summarise(g *group, useStatistics bool) (summary, error) {
	chunk, optional := &g.Chunks[s.Leaf], s.Defined > 0
	known := summary{Bounds: plan.Bounds{Nullable: optional}}
	if useStatistics && !s.member {
		known.Nullable, known.empty = optional && chunk.Nulls != 0, optional && chunk.Nulls == g.Rows
	}
	if useStatistics && !known.empty {
		known.Min, known.Max = s.bounds(chunk)
	}
	return known, s.readable(chunk)
}

// bounds returns the statistics of an exact column's chunk, or nil for both if they cannot be
// trusted. INT96 has no defined order.
func (s *parquetColumn) bounds(c *layout.Chunk) (low, high *big.Int) {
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
func (s *parquetColumn) statistic(stored []byte) *big.Int {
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
	o, err := g.fragment.origin(name)
	s, paged := o.(*parquetColumn)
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

// GroupText returns what is known of a textual column in one of RowGroups.
func (t *Table) GroupText(group int, name string, useStatistics bool) plan.TextBounds {
	g := &t.groups[group]
	switch o, err := g.fragment.origin(name); o := o.(type) {
	case constantColumn:
		return plan.ExactText(o.Value)
	case *parquetColumn:
		if err != nil || !useStatistics || o.slices != nil {
			break
		}
		// The deprecated statistics order bytes as signed.
		if c := &g.Chunks[o.Leaf]; !c.SignedOrder && c.Min != nil && c.Max != nil && bytes.Compare(c.Min, c.Max) <= 0 {
			return plan.TextBounds{Known: true, Min: string(c.Min), Max: string(c.Max), Nullable: true}
		}
	}
	return plan.TextBounds{Nullable: true}
}
