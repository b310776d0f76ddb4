package join

import (
	"math"
	"math/big"
	"slices"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/view"
	"github.com/ducksplit/ducksplit/kernels"
)

// This file reads a column's values as the 64-bit lanes that keys are packed from.

// pieceRows are worked on at a time, so that their lanes stay in the first-level cache.
const pieceRows = 1 << 10

// readLane fills words with one part of a column's values from a row on. Those of NULLs mean nothing, but in a NullLane.
func readLane(words []int64, c *source.Column, first int, part kernels.LanePart) {
	data, unsigned := c.Data[first*c.Width:], c.Type.Unsigned() || c.Type.Textual()
	switch {
	case part == kernels.NullLane:
		clear(words)
		for i := 0; c.Valid != nil && i < len(words); i++ {
			words[i] = int64(c.Valid[first+i] ^ 1)
		}
	case c.Type.Kind == plan.Float:
		for i, x := range view.As[float32](data)[:len(words)] {
			if words[i] = int64(math.Float32bits(x + 0)); x != x {
				words[i] = 0x7fc00000
			}
		}
	case c.Type.Kind == plan.Double:
		for i, x := range view.As[float64](data)[:len(words)] {
			if words[i] = int64(math.Float64bits(x + 0)); x != x {
				words[i] = 0x7ff8 << 48
			}
		}
	case c.Width == 16:
		for i, halves := range view.As[[2]int64](data)[:len(words)] {
			words[i] = halves[part]
		}
	case c.Width == 8:
		copy(words, view.As[int64](data))
	case c.Width == 4:
		widen[int32, uint32](words, data, unsigned)
	case c.Width == 2:
		widen[int16, uint16](words, data, unsigned)
	default:
		widen[int8, uint8](words, data, unsigned)
	}
}

func widen[Signed int8 | int16 | int32, Unsigned uint8 | uint16 | uint32](words []int64, data []byte, unsigned bool) {
	if unsigned {
		for i, n := range view.As[Unsigned](data)[:len(words)] {
			words[i] = int64(n)
		}
		return
	}
	for i, n := range view.As[Signed](data)[:len(words)] {
		words[i] = int64(n)
	}
}

// extent is what some rows have in a column. Its zero value is that of no rows.
type extent struct {
	values, nulls bool
	// least and greatest are by LowLane and HighLane.
	least, greatest [2]int64
}

func (e *extent) add(other extent) {
	switch nulls := e.nulls || other.nulls; {
	case !e.values:
		*e = other
		e.nulls = nulls
	case other.values:
		for part := range e.least {
			e.least[part], e.greatest[part] = min(e.least[part], other.least[part]), max(e.greatest[part], other.greatest[part])
		}
		fallthrough
	default:
		e.nulls = nulls
	}
}

func measure(c *source.Column, rows int) (e extent) {
	var scratch [pieceRows]int64
	e.nulls, e.values = c.Valid != nil, c.Valid == nil || slices.Contains(c.Valid, 1)
	for _, part := range kernels.ValueLanes(c.Type) {
		least, greatest := int64(math.MaxInt64), int64(math.MinInt64)
		for first := 0; first < rows; first += pieceRows {
			words := scratch[:min(pieceRows, rows-first)]
			readLane(words, c, first, part)
			for i, word := range words {
				if c.Valid == nil || c.Valid[first+i] != 0 {
					least, greatest = min(least, word), max(greatest, word)
				}
			}
		}
		if e.values {
			e.least[part], e.greatest[part] = least, greatest
		}
	}
	return e
}

// bounds returns those of an exact column's values, and whether each is its low lane.
func (e extent) bounds(t plan.Type) (b plan.Bounds, short bool) {
	low, high := kernels.LowLane, kernels.HighLane
	switch {
	case t.Kind == plan.Uint64:
		short = e.least[low] >= 0
	case t.Size() > 8: // with both signs, the extents of the lanes do not show that they go together
		short = e.least[high] == e.greatest[high] && e.least[high] == e.least[low]>>63 && e.least[high] == e.greatest[low]>>63
	default:
		short = true
	}
	if b = t.Bounds(); short {
		b.Min, b.Max = big.NewInt(e.least[low]), big.NewInt(e.greatest[low])
	}
	b.Nullable = e.nulls
	return b, short
}
