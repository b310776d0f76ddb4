package cluster

import (
	"math/bits"

	"github.com/ducksplit/ducksplit/internal/duck"
)

// A key has at most keyBits, and a rank rankBits. 4,096 buckets of a column are finer than any
// file's row groups can use.
const keyBits, rankBits = 32, 12

// curve is what gives each row its key: the position of its ranks on a Hilbert curve.
type curve struct {
	// bits is the size of a rank.
	bits int
	axes []axis
}

// axis is how one column is ranked. NULL has the top rank.
type axis struct {
	kind duck.CellKind
	// width is the bytes of a cell.
	width int
	// ranks has those that values can have, and bounds the least value of each after the first.
	ranks  []uint16
	bounds []value
	// discrete says that the grid has an interval for each value, so that smaller row groups gain nothing.
	discrete bool
	// below has the share of the rows that lie below each rank, and then 1.
	below []float64
}

// value is a word that orders as a number does, or else text.
type value struct {
	word uint64
	text string
}

// box is a range of ranks in each column, both ends included.
type box struct{ low, high [maxColumns]uint16 }

// cell returns the ranks that have a key. It undoes walk in kernels/src/hilbert.h.
func (c *curve) cell(key uint32) (ranks [maxColumns]uint16) {
	gray := key ^ key>>1
	for level := range c.bits {
		below := uint16(1)<<level - 1
		for i := len(c.axes) - 1; i >= 0; i, gray = i-1, gray>>1 {
			if gray&1 != 0 {
				ranks[i] |= 1 << level
				ranks[0] ^= below
			} else {
				exchanged := (ranks[0] ^ ranks[i]) & below
				ranks[0] ^= exchanged
				ranks[i] ^= exchanged
			}
		}
	}
	return ranks
}

// box returns the ranks of the keys that share the common leading bits of two. Those fill a box:
// some whole cubes, which differ in one more column for each bit.
func (c *curve) box(first, last uint32) box {
	free := bits.Len32(first ^ last)
	level := free / len(c.axes)
	cube := func(key uint32) (b box) {
		for i, rank := range c.cell(key) {
			b.low[i], b.high[i] = rank>>level<<level, rank|(1<<level-1)
		}
		return b
	}
	b := cube(first)
	for bit := level * len(c.axes); bit < free; bit++ {
		b.widen(cube(first^1<<bit), len(c.axes))
	}
	return b
}

func (b *box) widen(other box, columns int) {
	for i := range columns {
		b.low[i], b.high[i] = min(b.low[i], other.low[i]), max(b.high[i], other.high[i])
	}
}

// reach returns the chance that a filter on one row's value of a column falls in a box.
func (c *curve) reach(b *box, column int) float64 {
	below := c.axes[column].below
	return below[b.high[column]+1] - below[b.low[column]]
}
