package cluster

import (
	"math/bits"
	"slices"

	"github.com/ducksplit/ducksplit/internal/view"
)

// sorter is one thread's memory for sorting keys.
type sorter struct {
	keys, order  []uint32
	pairs, spare []uint64
}

// The counts of this many digits stay in the first-level cache.
const maxDigitBits, digitMask = 12, 1<<12 - 1

// sort returns the stable order of some keys from least to greatest, which is good until the next call.
// It is a radix sort of their distances from least, the least significant digit first.
func (s *sorter) sort(keys []uint32, least, greatest uint32) []uint32 {
	size := max(1, bits.Len32(greatest-least))
	passes := (size + maxDigitBits - 1) / maxDigitBits
	digitBits := uint(size+passes-1) / uint(passes) & 15
	mask := uint32(1<<digitBits-1) & digitMask
	var places [(keyBits + maxDigitBits - 1) / maxDigitBits][digitMask + 1]uint32
	for pass := range passes {
		next := &places[pass]
		countDigits(next, keys, least, uint(pass)*digitBits, mask)
		var total uint32
		for digit, count := range next[:mask+1] {
			next[digit], total = total, total+count
		}
	}
	s.order = view.Resized(s.order, len(keys))
	order, next := s.order, &places[0]
	if passes == 1 {
		for i, key := range keys {
			to := &next[(key-least)&mask]
			order[*to] = uint32(i)
			*to++
		}
		return order
	}
	// A pair has the digits that are left, above a key's number.
	s.pairs = view.Resized(s.pairs, len(keys))
	pairs := s.pairs
	for i, key := range keys {
		to := &next[(key-least)&mask]
		pairs[*to] = uint64((key-least)>>digitBits)<<32 | uint64(i)
		*to++
	}
	if next = &places[1]; passes == 3 {
		s.spare = view.Resized(s.spare, len(keys))
		for _, pair := range pairs {
			to := &next[uint32(pair>>32)&mask]
			s.spare[*to] = pair>>32>>digitBits<<32 | uint64(uint32(pair))
			*to++
		}
		pairs, next = s.spare, &places[2]
	}
	for _, pair := range pairs {
		to := &next[pair>>32&digitMask]
		order[*to] = uint32(pair)
		*to++
	}
	return order
}

// countDigits is apart from sort so that its values stay in registers.
//
//go:noinline
func countDigits(counts *[digitMask + 1]uint32, keys []uint32, least uint32, shift uint, mask uint32) {
	for _, key := range keys {
		counts[(key-least)>>(shift&31)&mask&digitMask]++
	}
}

// appendSorted adds the sorter's keys in the order that it has last given.
func (s *sorter) appendSorted(to []uint32) []uint32 {
	to, keys := slices.Grow(to, len(s.order)), s.keys
	for _, from := range s.order {
		to = append(to, keys[from])
	}
	return to
}
