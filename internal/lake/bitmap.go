package lake

import (
	"iter"
	"math/bits"
)

// Bitmap is a set of positions: p is in it if bit p%64 of word p/64 is set. Words beyond its length
// are zero.
type Bitmap []uint64

// Has reports whether a position is in the set.
func (b Bitmap) Has(position int64) bool { return b.word(int(position/64))>>(position%64)&1 != 0 }

func (b Bitmap) word(i int) uint64 {
	if i < len(b) {
		return b[i]
	}
	return 0
}

func (b *Bitmap) add(position int64) {
	for int(position/64) >= len(*b) {
		*b = append(*b, 0)
	}
	(*b)[position/64] |= 1 << (position % 64)
}

func (b Bitmap) remove(position int64) {
	if b.Has(position) {
		b[position/64] &^= 1 << (position % 64)
	}
}

// Count returns the size of the set.
func (b Bitmap) Count() (count int64) {
	for _, word := range b {
		count += int64(bits.OnesCount64(word))
	}
	return count
}

// combine returns the set of positions below rows that has op of the two sets' words.
func combine(a, b Bitmap, rows int64, op func(a, b uint64) uint64) Bitmap {
	c := make(Bitmap, (rows+63)/64)
	for i := range c {
		c[i] = op(a.word(i), b.word(i))
	}
	if rows%64 != 0 {
		c[len(c)-1] &= 1<<(rows%64) - 1
	}
	return c
}

func either(a, b uint64) uint64    { return a | b }
func without(a, b uint64) uint64   { return a &^ b }
func orWithout(a, b uint64) uint64 { return a | ^b }

// all yields the positions in order.
func (b Bitmap) all() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for i, word := range b {
			for ; word != 0; word &= word - 1 {
				if !yield(int64(i*64 + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// complement returns the positions below rows that are not in the set.
func (b Bitmap) complement(rows int64) Bitmap { return combine(nil, b, rows, orWithout) }
