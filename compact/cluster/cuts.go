package cluster

import (
	"math"
	"math/bits"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
)

// A row group has from smallestGroup to largestGroup times the rows that are asked for.
const smallestGroup, largestGroup = 0.7, 1.4

// stretch is the rows from a place up to the next stretch's. Their keys are from start.key to last.
type stretch struct {
	start place
	last  uint32
	rows  int64
}

// stretches halves the curve, and each half in turn, until no stretch has more than so many rows. A
// single cell that has more is cut evenly.
func (rs runs) stretches(most int64) []stretch {
	return halve(each.Of(rs, func(r run) []uint32 { return r.keys }), most)
}

// halve divides the rows of some sorted keys, none of them empty, into stretches.
func halve(lists [][]uint32, most int64) (all []stretch) {
	first, last, rows := uint32(math.MaxUint32), uint32(0), int64(0)
	for _, keys := range lists {
		first, last, rows = min(first, keys[0]), max(last, keys[len(keys)-1]), rows+int64(len(keys))
	}
	if rows <= most || first == last {
		count := (rows + most - 1) / most
		for i := range count {
			all = append(all, stretch{place{uint64(first), rows * i / count}, last, rows*(i+1)/count - rows*i/count})
		}
		return all
	}
	shift := bits.Len32(first^last) - 1
	low, high := make([][]uint32, 0, len(lists)), make([][]uint32, 0, len(lists))
	for _, keys := range lists {
		at := lesser(keys, uint64(last>>shift<<shift))
		if at > 0 {
			low = append(low, keys[:at])
		}
		if at < len(keys) {
			high = append(high, keys[at:])
		}
	}
	// The searches miss the cache, so halves with many rows go side by side.
	const parallelRows = 1 << 20
	if rows < parallelRows {
		return append(halve(low, most), halve(high, most)...)
	}
	later := make(chan []stretch, 1)
	go func() { later <- halve(high, most) }()
	all = halve(low, most)
	return append(all, <-later...)
}

// cuts returns the place where each row group starts, and then the end.
//
// They are the best that the curve allows, by dynamic programming over short stretches. A group costs
// the rows that filters would read of it, over what they would if it were a cube of as many rows; so
// shape counts, and size does not. Its shape is that of the box around its stretches.
func (c *curve) cuts(rs runs, groupRows int64) []place {
	const (
		stretchesPerGroup = 8
		// These are in costs of a group: of one that is too small, of a cut within a cell, and of
		// straying from the size, which only breaks ties.
		tooSmall, withinCell, straying = 100, 0.01, 0.01
	)
	all := rs.stretches(max(1, groupRows/stretchesPerGroup))
	boxes, total := make([]box, len(all)), 0.0
	for i, s := range all {
		boxes[i], total = c.box(uint32(s.start.key), s.last), total+float64(s.rows)
	}
	// A cube's side grows with a root of its rows, in the columns that have values enough.
	var open float64
	for i := range c.axes {
		if !c.axes[i].discrete {
			open++
		}
	}
	cube := float64(len(c.axes)) * math.Pow(float64(groupRows)/total, 1/float64(len(c.axes)))
	// The best groups for the first i stretches cost costs[i], and the last of them starts at starts[i].
	costs, starts := make([]float64, len(all)+1), make([]int, len(all)+1)
	for end := 1; end <= len(all); end++ {
		costs[end] = math.Inf(1)
		around, rows := boxes[end-1], int64(0)
		for start := end - 1; start >= 0; start-- {
			rows += all[start].rows
			size := float64(rows) / float64(groupRows)
			if size > largestGroup {
				break
			}
			if around.widen(boxes[start], len(c.axes)); size < smallestGroup/2 && start > 0 && start < end-1 {
				continue
			}
			cost, side := costs[start]+straying*(size-1)*(size-1), math.Pow(size, 1/max(open, 1))
			for i := range c.axes {
				if read := size * c.reach(&around, i) / cube; c.axes[i].discrete {
					cost += read
				} else {
					cost += read / side
				}
			}
			if size < smallestGroup {
				cost += tooSmall * (1 + smallestGroup - size)
			}
			if all[start].start.ties > 0 {
				cost += withinCell
			}
			if cost < costs[end] {
				costs[end], starts[end] = cost, start
			}
		}
	}
	cuts := []place{theEnd}
	for end := len(all); end > 0; end = starts[end] {
		cuts = append(cuts, all[starts[end]].start)
	}
	slices.Reverse(cuts)
	return cuts
}
