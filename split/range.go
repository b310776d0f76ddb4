package split

import (
	"fmt"
	"math"
)

// Range is a run of consecutive rows. Rows are numbered from 0.
type Range struct{ First, Rows int64 }

// End returns the number of the row after the last.
func (r Range) End() int64 { return r.First + r.Rows }

// String writes the range as a half-open interval, such as "[0, 370)".
func (r Range) String() string { return fmt.Sprintf("[%d, %d)", r.First, r.End()) }

func between(first, end int64) Range { return Range{First: first, Rows: end - first} }

// grid is the places where a table may be cut: the multiples of step, which is
// positive, and the table's end. Its methods take a row in [0, rows].
type grid struct{ step, rows int64 }

func (g grid) floor(row int64) int64 {
	if row == g.rows {
		return row
	}
	return row - row%g.step
}

func (g grid) ceil(row int64) int64 {
	below := g.floor(row)
	if below == row {
		return row
	}
	return below + min(g.step, g.rows-below)
}

// nearest resolves a tie upwards.
func (g grid) nearest(row int64) int64 {
	below, above := g.floor(row), g.ceil(row)
	if row-below < above-row {
		return below
	}
	return above
}

// intersect returns the cuts that two grids over one table have in common.
func (g grid) intersect(other grid) grid {
	gcd, rest := g.step, other.step
	for rest != 0 {
		gcd, rest = rest, gcd%rest
	}
	factor := g.step / gcd
	if factor > math.MaxInt64/other.step {
		return grid{step: math.MaxInt64, rows: g.rows} // only the table's two ends
	}
	return grid{step: factor * other.step, rows: g.rows}
}
