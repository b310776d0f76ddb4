package datafile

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

// Add puts a position in the set.
func (b *Bitmap) Add(position int64) {
	for int(position/64) >= len(*b) {
		*b = append(*b, 0)
	}
	(*b)[position/64] |= 1 << (position % 64)
}

// Remove takes a position out of the set.
func (b Bitmap) Remove(position int64) {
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

// combine returns the set of positions below rows that has op of two sets' words.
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

// Or returns the positions below rows that are in either set.
func (b Bitmap) Or(c Bitmap, rows int64) Bitmap {
	return combine(b, c, rows, func(b, c uint64) uint64 { return b | c })
}

// AndNot returns the positions below rows that are in the set, and not in another.
func (b Bitmap) AndNot(c Bitmap, rows int64) Bitmap {
	return combine(b, c, rows, func(b, c uint64) uint64 { return b &^ c })
}

// All yields the positions in order.
func (b Bitmap) All() iter.Seq[int64] {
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

// Complement returns the positions below rows that are not in the set.
func (b Bitmap) Complement(rows int64) Bitmap {
	return combine(b, nil, rows, func(b, _ uint64) uint64 { return ^b })
}
