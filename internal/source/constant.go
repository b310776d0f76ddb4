package source

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"

	"github.com/ducksplit/ducksplit/internal/plan"
)

// constantColumn is the filler of a Constant.
type constantColumn Constant

func (k constantColumn) dataType() plan.Type { return k.Type }

func (k constantColumn) summarise(*group, bool) (summary, error) {
	if k.Value.Null {
		return summary{plan.Bounds{Nullable: true}, true}, nil
	}
	return summary{Bounds: plan.Bounds{Min: k.Value.Int, Max: k.Value.Int}}, nil
}

func (constantColumn) fit(_ *group, _ int64, rows int) (int, error) { return rows, nil }

func (k constantColumn) fill(c *cursor, _ *group, _ int64, rows int) (Column, error) {
	s, v := &c.shape, k.Value
	column := s.column()
	value := make([]byte, 16)
	switch {
	case v.Null && !s.Nullable:
		return Column{}, errNull
	case c.text:
		column.Width = codeWidth(1)
		// A kernel may load whole words of text.
		column.Offsets, column.Bytes = []uint32{0, uint32(len(v.Text))}, slices.Grow([]byte(v.Text), 16)
	case v.Null:
	case s.Type.Kind == plan.Float:
		binary.LittleEndian.PutUint32(value, math.Float32bits(float32(v.Float)))
	case s.Type.Kind == plan.Double:
		binary.LittleEndian.PutUint64(value, math.Float64bits(v.Float))
	case !s.contains(v.Int, v.Int):
		return Column{}, errOutsideShape
	default:
		n := new(big.Int).Sub(v.Int, big.NewInt(s.Base))
		slices.Reverse(n.Mod(n, new(big.Int).Lsh(big.NewInt(1), 128)).FillBytes(value))
	}
	value = value[:column.Width]
	if s.Nullable {
		if column.Valid = c.memory.valid.Bytes(rows); v.Null {
			clear(column.Valid)
		} else {
			fill(column.Valid, 1)
		}
	}
	if c.mayPack && !v.Null {
		column.Packed = &Packed{Pieces: []Piece{{}}, Bits: make([]byte, 8), Entries: 1}
		if !c.text {
			column.Packed.Table = value
		}
		return column, nil
	}
	column.Data = c.memory.data.Bytes(rows * column.Width)
	fill(column.Data, value...)
	return column, nil
}

// Excludes reports whether a file's constants show that none of its rows passes the filter.
func (f *File) Excludes(q *plan.Query) bool {
	if len(f.Constants) == 0 || len(q.Filter) == 0 {
		return false
	}
	bounds, texts := make([]plan.Bounds, len(q.Scan.Columns)), make([]plan.TextBounds, len(q.Scan.Columns))
	for i, column := range q.Scan.Columns {
		bounds[i] = column.Type.Bounds()
		bounds[i].Nullable, texts[i].Nullable = true, true
		if c, found := f.Constant(column.Name); found {
			if texts[i] = plan.ExactText(c.Value); !c.Value.Null {
				bounds[i] = plan.Bounds{Min: c.Value.Int, Max: c.Value.Int}
			}
		}
	}
	inputs := func(ref plan.Ref) plan.Bounds { return bounds[ref.Column] }
	return slices.ContainsFunc(q.Filter, func(condition *plan.Expr) bool {
		if test := plan.NewTextTest(condition); test != nil {
			return test.Rejects(inputs, func(i int) plan.TextBounds { return texts[i] })
		}
		return condition.Rejects(inputs)
	})
}
