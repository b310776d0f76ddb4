package kernels

import (
	"encoding/binary"
	"math"

	"github.com/ducksplit/ducksplit/plan"
	"github.com/ducksplit/ducksplit/source"
)

// readColumn builds a column from each record's value: an integer's two words, a DOUBLE's bits, or
// the number of a text entry.
func readColumn(r *Records, t plan.Type, nullable bool, read func(i int) (low, high uint64, valid bool)) source.Column {
	c := source.Column{Type: t, Width: t.Size()}
	if t.Kind == plan.Varchar {
		c.Width = 4
	}
	c.Data = make([]byte, r.count*c.Width)
	if nullable {
		c.Valid = make([]byte, r.count)
	}
	order, single := binary.LittleEndian, t.Kind == plan.Float
	for i := range r.count {
		low, high, valid := read(i)
		if !valid {
			continue
		}
		if nullable {
			c.Valid[i] = 1
		}
		if single {
			low = uint64(math.Float32bits(float32(math.Float64frombits(low))))
		}
		switch to := c.Data[i*c.Width:]; c.Width {
		case 1:
			to[0] = byte(low)
		case 2:
			order.PutUint16(to, uint16(low))
		case 4:
			order.PutUint32(to, uint32(low))
		case 8:
			order.PutUint64(to, low)
		default:
			order.PutUint64(to, low)
			order.PutUint64(to[8:], high)
		}
	}
	return c
}

// readText builds a text column with an entry for each record.
func readText(r *Records, read func(i int) (text []byte, valid bool)) source.Column {
	offsets, bytes := make([]uint32, 1, r.count+1), []byte(nil)
	c := readColumn(r, plan.Type{Kind: plan.Varchar}, true, func(i int) (uint64, uint64, bool) {
		text, valid := read(i)
		bytes = append(bytes, text...)
		offsets = append(offsets, uint32(len(bytes)))
		return uint64(i), 0, valid
	})
	c.Offsets, c.Bytes = offsets, bytes
	return c
}

// signOf returns the high word of a 64-bit integer that is widened to 128.
func signOf(low uint64) uint64 { return uint64(int64(low) >> 63) }

const signBit = 1 << 63
