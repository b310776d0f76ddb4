package cluster

import (
	"fmt"
	"math"
	"math/bits"
	"strconv"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// sql returns the query for the position and key of each row that columnar.ExposeCells has exposed. It does
// what kernels/src/hilbert.h does, with a projection for each step. r0, r1 and on are the ranks.
func (c *curve) sql(from string) string {
	columns := len(c.axes)
	query := fmt.Sprintf("SELECT *, %s FROM %s", list(columns, func(i int) string { return fmt.Sprint("0 AS r", i) }), from)
	step := func(items ...string) {
		if len(items) > 0 {
			query = "SELECT * REPLACE (" + sqltext.Commas(items) + ") FROM (" + query + ")"
		}
	}
	// A binary search by subscripts takes a fifth of the time of nested CASEs, and as long as an ASOF join.
	for level := c.bits - 1; level >= 0; level-- {
		var items []string
		for i := range c.axes {
			if a := &c.axes[i]; level < bits.Len(uint(len(a.bounds))) {
				items = append(items, fmt.Sprintf("r%d * 2 + CAST(coalesce(%s >= %s[r%[1]d + 1], false) AS INTEGER) AS r%[1]d", i, sqltext.ColumnName(1+i), a.probes(level)))
			}
		}
		step(items...)
	}
	step(list(columns, func(i int) string {
		ranks := c.axes[i].ranks
		return fmt.Sprintf("CASE WHEN %s IS NULL THEN %d ELSE [%s][r%d + 1] END AS r%[4]d",
			sqltext.ColumnName(1+i), 1<<c.bits-1, list(len(ranks), func(at int) string { return fmt.Sprint(ranks[at]) }), i)
	}))
	for level := c.bits - 1; level > 0; level-- {
		for i := range columns {
			reflected := fmt.Sprintf("((r%d & %d) - ((r%[1]d & %[2]d) >> %d))", i, 1<<level, level)
			exchanged := fmt.Sprintf("(xor(r0, r%d) & xor(%s, %d))", i, reflected, 1<<level-1)
			if i == 0 {
				step("xor(r0, " + reflected + ") AS r0")
			} else {
				step(fmt.Sprintf("xor(r0, %s | %s) AS r0, xor(r%d, %[1]s) AS r%[3]d", exchanged, reflected, i))
			}
		}
	}
	// Undoing the Gray code is linear, so each rank's term of the key comes from a table.
	key := "0"
	for i := range columns {
		key = fmt.Sprintf("xor(%s, [%s][r%d + 1])", key, list(1<<c.bits, func(rank int) string { return fmt.Sprint(c.term(i, rank)) }), i)
	}
	return fmt.Sprintf("SELECT c0, CAST(%s AS BIGINT) FROM (%s)", key, query)
}

// term returns the key whose Gray code has only the bits of one column's turned rank.
func (c *curve) term(column, rank int) (key uint32) {
	for level := range c.bits {
		if rank>>level&1 != 0 {
			key ^= 1<<((level+1)*len(c.axes)-column) - 1
		}
	}
	return key
}

// probes returns the list of the bounds that a binary search may compare with at one level.
func (a *axis) probes(level int) string {
	var literals []string
	for at := 1<<level - 1; at < len(a.bounds); at += 2 << level {
		literals = append(literals, a.literal(a.bounds[at]))
	}
	types := map[duck.CellKind]string{duck.SignedCells: "BIGINT", duck.UnsignedCells: "UBIGINT", duck.FloatCells: "DOUBLE", duck.TextCells: "BLOB"}
	return fmt.Sprintf("CAST([%s] AS %s[])", sqltext.Commas(literals), types[a.kind])
}

func (a *axis) literal(v value) string {
	switch a.kind {
	case duck.TextCells:
		return fmt.Sprintf("unhex('%x')", v.text)
	case duck.SignedCells:
		return fmt.Sprintf("'%d'", int64(v.word^signBit))
	case duck.FloatCells:
		if v.word&signBit == 0 {
			v.word = ^v.word
		} else {
			v.word ^= signBit
		}
		return "'" + strconv.FormatFloat(math.Float64frombits(v.word), 'g', -1, 64) + "'"
	}
	return fmt.Sprintf("'%d'", v.word)
}
