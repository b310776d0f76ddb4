package cluster

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/host"
)

// sql returns the query for the position and key of each row that host.LendCells has lent. It does
// what kernels/src/hilbert.h does.
func (c *curve) sql(from string) string {
	query := fmt.Sprintf("SELECT c0, CAST(0 AS UINTEGER) AS gray, %s FROM %s", list(len(c.axes), func(i int) string {
		return fmt.Sprintf("CAST(%s AS UINTEGER) AS r%d", c.axes[i].sql(column(1+i), 1<<c.bits-1), i)
	}), from)
	step := func(items ...string) {
		query = "SELECT * REPLACE (" + strings.Join(items, ", ") + ") FROM (" + query + ")"
	}
	for level := c.bits - 1; level >= 0; level-- {
		for i := range c.axes {
			bit, below := fmt.Sprintf("((r%d >> %d) & 1)", i, level), 1<<level-1
			gray := fmt.Sprintf("gray * 2 + %s AS gray", bit)
			exchanged := fmt.Sprintf("(xor(r0, r%d) & (%d - %s * %[2]d))", i, below, bit)
			switch {
			case level == 0:
				step(gray)
			case i == 0:
				step(gray, fmt.Sprintf("xor(r0, %s * %d) AS r0", bit, below))
			default:
				step(gray, fmt.Sprintf("xor(r0, %s | (%s * %d)) AS r0", exchanged, bit, below), fmt.Sprintf("xor(r%d, %s) AS r%[1]d", i, exchanged))
			}
		}
	}
	for distance := 1; distance < c.bits*len(c.axes); distance *= 2 {
		step(fmt.Sprintf("xor(gray, gray >> %d) AS gray", distance))
	}
	return "SELECT c0, CAST(gray AS BIGINT) FROM (" + query + ")"
}

// sql returns the rank of a column's value, as a binary search.
func (a *axis) sql(column string, top int) string {
	var search func(first, end int) string
	search = func(first, end int) string {
		half := (first + end) / 2
		if half == first {
			return fmt.Sprint(a.ranks[first])
		}
		return fmt.Sprintf("CASE WHEN %s < %s THEN %s ELSE %s END", column, a.literal(a.bounds[half-1]), search(first, half), search(half, end))
	}
	return fmt.Sprintf("CASE WHEN %s IS NULL THEN %d ELSE %s END", column, top, search(0, len(a.ranks)))
}

// literal spells a value as text, which takes the type of the column that it is compared with.
func (a *axis) literal(v value) string {
	switch a.kind {
	case host.TextCells:
		return fmt.Sprintf("unhex('%x')", v.text)
	case host.SignedCells:
		return fmt.Sprintf("'%d'", int64(v.word^signBit))
	case host.FloatCells:
		if v.word&signBit == 0 {
			v.word = ^v.word
		} else {
			v.word ^= signBit
		}
		return "'" + strconv.FormatFloat(math.Float64frombits(v.word), 'g', -1, 8*a.width) + "'"
	}
	return fmt.Sprintf("'%d'", v.word)
}
