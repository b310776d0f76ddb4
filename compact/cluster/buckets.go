package cluster

import (
	"context"
	"math"
	"math/bits"
	"slices"
	"sort"
)

// maxRowGroups keeps a file well within the 32,767 that Parquet can number.
const maxRowGroups = 1 << 14

// groupRows returns the size of row group to aim for.
func (w *writer) groupRows() int64 {
	return max(int64(w.spec.RowGroupRows), (w.file.Rows+maxRowGroups-1)/maxRowGroups)
}

// plan profiles the rows and lays the curve through them.
//
// The high bits of the ranks form a grid with one cell for each row group, such as 10 by 10 within
// 16 by 16; the curve passes through the unused ranks, and meets no row there. Where the columns are
// independent, each cell then is a row group. The low bits divide the cells for where they are not.
// A caller that fixes the bits gets just that many equal buckets.
func (x *interleaving) plan(ctx context.Context, l *load) (*curve, error) {
	columns, groups := len(x.by), float64(x.file.Rows)/float64(x.groupRows())
	// Columns that rise together fill only the diagonal, which has to have a few cells for each group.
	const diagonalBits, fewestBits = 2, 4
	c := &curve{bits: max(fewestBits, bits.Len(uint(groups))+diagonalBits)}
	if x.spec.Bits > 0 {
		c.bits = (x.spec.Bits + columns - 1) / columns
	}
	c.bits = min(c.bits, rankBits, keyBits/columns)
	const quantilesPerBucket, fewestQuantiles = 4, 1 << 12
	profiles, err := x.profiles(ctx, l, max(fewestQuantiles, quantilesPerBucket<<c.bits))
	if err != nil {
		return nil, err
	}
	sides := slices.Repeat([]int{1}, columns)
	if x.spec.Bits == 0 {
		// One bit is left below the grid, so that a cell can keep its top bucket for NULLs.
		sides = grid(profiles, groups, 1<<(c.bits-1))
	}
	gridBits := bits.Len(uint(slices.Max(sides) - 1))
	for i := range profiles {
		c.axes = append(c.axes, profiles[i].axis(sides[i], gridBits, c.bits-gridBits))
	}
	return c, nil
}

// starts returns the number of sampled rows below each distinct value, NULL being the last.
func (p *profile) starts() (starts []int) {
	for _, m := range p.marks {
		starts = append(starts, m.below)
	}
	if p.values < p.rows {
		starts = append(starts, p.values)
	}
	return starts
}

// grid returns the number of intervals to cut each column into, at most longest, so that there are about
// as many cells as row groups. The sides are as equal as can be, and the earlier ones the longer. But
// a column with few values gets an interval for each, since one interval for two would double their share.
func grid(profiles []profile, groups float64, longest int) []int {
	const spareValues = 2
	even := math.Pow(groups, 1/float64(len(profiles)))
	sides, limits, cells := make([]int, len(profiles)), make([]int, len(profiles)), 1.0
	for i := range profiles {
		sides[i], limits[i] = 1, min(len(profiles[i].starts()), longest)
		if values := float64(len(profiles[i].starts())); values <= min(even+spareValues, float64(longest)) && cells*values <= groups*largestGroup {
			sides[i], cells = limits[i], cells*values
		}
	}
	for {
		shortest := -1
		for i, side := range sides {
			if side < limits[i] && (shortest < 0 || side < sides[shortest]) {
				shortest = i
			}
		}
		if shortest < 0 {
			return sides
		}
		more := cells / float64(sides[shortest]) * float64(sides[shortest]+1)
		if more/groups >= groups/cells {
			return sides
		}
		sides[shortest]++
		cells = more
	}
}

// interval is the distinct values from first to end, and its place among those of a division.
type interval struct{ first, end, place int }

// divide cuts the distinct values from first to end into at most count intervals of about equal rows.
// starts has an element for end too. A value that fills several places gets the first of them.
func divide(starts []int, first, end, count int) (intervals []interval) {
	if end-first == count {
		for place := range count {
			intervals = append(intervals, interval{first + place, first + place + 1, place})
		}
		return intervals
	}
	low, rows := starts[first], starts[end]-starts[first]
	for place, at := 0, first; at < end; place++ {
		wanted := low + rows*(place+1)/count
		next := at + sort.SearchInts(starts[at:end], wanted)
		if next > at && wanted-starts[next-1] < starts[next]-wanted {
			next--
		}
		if next > at {
			intervals = append(intervals, interval{at, next, min(place, (2*(starts[at]-low)*count+rows)/(2*rows))})
			if last := len(intervals) - 1; last > 0 {
				intervals[last].place = max(intervals[last].place, intervals[last-1].place+1)
			}
			at = next
		}
	}
	return intervals
}

// axis cuts a column into a side of the grid, and each interval of that into buckets.
func (p *profile) axis(side, gridBits, fineBits int) axis {
	a := axis{kind: p.kind, width: p.width, discrete: side == len(p.starts())}
	top, starts := 1<<(gridBits+fineBits)-1, append(p.starts(), p.rows)
	share := func(rows int) float64 { return float64(rows) / float64(p.rows) }
	for _, coarse := range divide(starts, 0, len(starts)-1, side) {
		// The intervals are spread evenly over the ranks, so that the curve's cubes are cubes of rows too.
		place, buckets := (2*coarse.place*(1<<gridBits-1)+side-1)/max(1, 2*(side-1)), 1<<fineBits
		if coarse.end == len(starts)-1 && (side > 1 || p.hasNull) {
			place = 1<<gridBits - 1
		}
		if place == 1<<gridBits-1 && p.hasNull {
			buckets--
		}
		for _, fine := range divide(starts, coarse.first, min(coarse.end, len(p.marks)), buckets) {
			rank := place<<fineBits + fine.place
			for len(a.below) <= rank {
				a.below = append(a.below, share(starts[fine.first]))
			}
			a.ranks, a.bounds = append(a.ranks, uint16(rank)), append(a.bounds, p.marks[fine.first].value)
		}
	}
	if len(a.ranks) == 0 { // only NULLs have been seen
		a.ranks = []uint16{0}
	} else {
		a.bounds = a.bounds[1:]
	}
	for len(a.below) <= top {
		a.below = append(a.below, share(p.values))
	}
	a.below = append(a.below, 1)
	return a
}
