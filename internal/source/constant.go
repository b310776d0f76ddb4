package source

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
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

// Excluded returns the function that reports whether a file's constants show that none of its rows passes a query's
// filter. One goroutine uses it at a time.
func Excluded(q *plan.Query) func([]Constant) bool {
	bounds, texts := make([]plan.Bounds, len(q.Scan.Columns)), make([]plan.TextBounds, len(q.Scan.Columns))
	inputs, textInputs := func(ref plan.Ref) plan.Bounds { return bounds[ref.Column] }, func(i int) plan.TextBounds { return texts[i] }
	widest := each.Of(q.Scan.Columns, func(c plan.Column) plan.Bounds { return c.Type.Bounds() })
	filter := q.FilterAfter(0)
	tests, reads := each.Of(filter, plan.NewTextTest), each.Of(filter, func(e *plan.Expr) []plan.Ref { return plan.Refs(e) })
	known := make([]bool, len(q.Scan.Columns))
	return func(constants []Constant) bool {
		file := File{Constants: constants}
		for i, column := range q.Scan.Columns {
			bounds[i], texts[i] = widest[i], plan.TextBounds{Nullable: true}
			bounds[i].Nullable = true
			var c Constant
			if c, known[i] = file.Constant(column.Name); known[i] {
				if texts[i] = plan.ExactText(c.Value); !c.Value.Null {
					bounds[i] = plan.Bounds{Min: c.Value.Int, Max: c.Value.Int}
				}
			}
		}
		for i, condition := range filter {
			if slices.ContainsFunc(reads[i], func(ref plan.Ref) bool { return known[ref.Column] }) &&
				(tests[i] != nil && tests[i].Rejects(inputs, textInputs) || tests[i] == nil && condition.Rejects(inputs)) {
				return true
			}
		}
		return false
	}
}
