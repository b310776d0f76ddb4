package cluster

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/host"
)

// run is rows in the order of their keys, and else in their input's. They are in a slab, or else in
// the spool from the row spooled on.
type run struct {
	keys    []uint32
	slab    *host.Slab
	spooled int64
}

// runs are in their input's order. Merged, the earlier run's row wins a tie.
type runs []run

func (rs runs) release() {
	for _, r := range rs {
		r.slab.Release()
	}
}

// place is a position among merged runs: after all lesser keys, and some rows that have this one.
type place struct {
	key  uint64
	ties int64
}

// theEnd is after every row.
var theEnd = place{key: 1 << keyBits}

// lesser counts the keys that are less than one.
func lesser(keys []uint32, key uint64) int {
	if key == theEnd.key {
		return len(keys)
	}
	count, _ := slices.BinarySearch(keys, uint32(key))
	return count
}

// offsets returns how many rows of each run come before a place.
func (rs runs) offsets(p place) []int {
	offsets := make([]int, len(rs))
	for i, r := range rs {
		if offsets[i] = lesser(r.keys, p.key); p.ties > 0 {
			own := min(p.ties, int64(lesser(r.keys, p.key+1)-offsets[i]))
			offsets[i], p.ties = offsets[i]+int(own), p.ties-own
		}
	}
	return offsets
}

// merged is the rows between two places.
type merged struct {
	// from reads them in order, until end is called.
	from string
	end  func()
	// keys last until their sorter is used again.
	keys []uint32
}

// merge takes a stretch from each run, which are few and in the cache, and sorts them again.
func (rs runs) merge(ctx context.Context, scratch *host.Scratch, spool *host.Spool, s *sorter, first, end place) (m merged, err error) {
	var spooled []string
	var pieces []host.Piece
	s.keys = s.keys[:0]
	ends := rs.offsets(end)
	for i, start := range rs.offsets(first) {
		r := rs[i]
		switch s.keys = append(s.keys, r.keys[start:ends[i]]...); {
		case start == ends[i]:
		case r.slab == nil:
			spooled = append(spooled, fmt.Sprintf("FROM %s WHERE rowid >= %d AND rowid < %d", spool.Table, r.spooled+int64(start), r.spooled+int64(ends[i])))
		default:
			pieces = append(pieces, host.Piece{Slab: r.slab, First: start, Rows: ends[i] - start})
		}
	}
	// Runs that have spilled come before those that have not.
	var read []host.Piece
	defer func() { release(read) }()
	if spooled != nil {
		err := scratch.Slabs(ctx, strings.Join(spooled, " UNION ALL "), func(slab *host.Slab) error { read = append(read, slab.Whole()); return nil })
		if err != nil {
			return m, err
		}
	}
	slab, err := host.Concatenate(slices.Concat(read, pieces))
	if err != nil {
		return m, err
	}
	defer slab.Release()
	if slab.Rows() != len(s.keys) {
		return m, fmt.Errorf("%d rows came back from the spill where %d were expected", slab.Rows(), len(s.keys))
	}
	m.keys = s.keys
	m.from, m.end, err = scratch.LendPicked(slab, s.sort(s.keys))
	return m, err
}

func release(pieces []host.Piece) {
	for _, p := range pieces {
		p.Slab.Release()
	}
}

// sorter is one thread's memory for sorting keys.
type sorter struct {
	keys, order  []uint32
	pairs, spare []uint64
}

// sort sorts keys, stably, and returns where each has come from. That is good until the next call.
// It is a radix sort of the distances from the least key, the least significant digit first.
func (s *sorter) sort(keys []uint32) []uint32 {
	const maxDigitBits = 11 // whose counts stay in the first-level cache
	count := len(keys)
	least := slices.Min(keys)
	size := bits.Len32(slices.Max(keys) - least)
	s.pairs, s.spare, s.order = slices.Grow(s.pairs[:0], count), slices.Grow(s.spare[:0], count), slices.Grow(s.order[:0], count)
	pairs, spare, order := s.pairs[:count], s.spare[:count], s.order[:count]
	for i, key := range keys {
		pairs[i] = uint64(key-least)<<32 | uint64(i)
	}
	passes := (size + maxDigitBits - 1) / maxDigitBits
	for pass := range passes {
		digitBits := (size + passes - 1) / passes
		shift, mask := uint(32+pass*digitBits)&63, uint64(1<<digitBits-1)&(1<<maxDigitBits-1)
		var next [1 << maxDigitBits]uint32
		for _, pair := range pairs {
			next[pair>>shift&mask]++
		}
		var total uint32
		for digit, count := range next[:mask+1] {
			next[digit], total = total, total+count
		}
		for _, pair := range pairs {
			to := &next[pair>>shift&mask]
			spare[*to] = pair
			*to++
		}
		pairs, spare = spare, pairs
	}
	for i, pair := range pairs {
		keys[i], order[i] = uint32(pair>>32)+least, uint32(pair)
	}
	return order
}
