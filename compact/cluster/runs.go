package cluster

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/columnar"
	"github.com/ducksplit/ducksplit/internal/duck"
)

// run is rows in the order of their keys, and else in their input's. They are in a block, or else in
// the spool from the row spooled on.
type run struct {
	keys    []uint32
	block   *columnar.Block
	spooled int64
}

// runs are in their input's order. Merged, the earlier run's row wins a tie.
type runs []run

func (rs runs) release() {
	for _, r := range rs {
		r.block.Release()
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
	rows int
}

// merge takes a stretch from each run, and sorts those again, since they fit the cache. Their keys
// are left in the sorter, unsorted.
func (rs runs) merge(ctx context.Context, blockPool *columnar.Pool, spool *duck.Spool, s *sorter, first, end place) (m merged, err error) {
	var spooled []string
	var pieces []columnar.Piece
	s.keys = s.keys[:0]
	ends, least, greatest := rs.offsets(end), uint32(math.MaxUint32), uint32(0)
	for i, start := range rs.offsets(first) {
		if start == ends[i] {
			continue
		}
		r := rs[i]
		s.keys, least, greatest = append(s.keys, r.keys[start:ends[i]]...), min(least, r.keys[start]), max(greatest, r.keys[ends[i]-1])
		if r.block == nil {
			spooled = append(spooled, fmt.Sprintf("FROM %s WHERE rowid >= %d AND rowid < %d", spool.Table, r.spooled+int64(start), r.spooled+int64(ends[i])))
		} else {
			pieces = append(pieces, columnar.Piece{Block: r.block, First: start, Rows: ends[i] - start})
		}
	}
	// Runs that have spilled come before those that have not.
	var read []columnar.Piece
	if m.rows = len(s.keys); spooled != nil {
		err = blockPool.Stream(ctx, strings.Join(spooled, " UNION ALL "), func(block *columnar.Block) error { read = append(read, block.Whole()); return nil })
	}
	var withdraw func()
	if err == nil {
		m.from, withdraw, err = columnar.ExposePicked(slices.Concat(read, pieces), s.sort(s.keys, least, greatest))
	}
	if err != nil {
		release(read)
		return m, err
	}
	m.end = func() { withdraw(); release(read) }
	return m, nil
}

func release(pieces []columnar.Piece) {
	for _, p := range pieces {
		p.Block.Release()
	}
}
