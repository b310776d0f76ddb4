package kernels

import (
	"fmt"
	"math"
)

// Cutoff is a rank of the key by which groups are ordered first, beyond which no group is within the query's
// LIMIT. It holds the rank's complement, so that the zero value cuts nothing and a greater one cuts more.
type Cutoff uint64

// CutoffOf returns the cutoff that just admits the group of an exported record.
func (l *Layout) CutoffOf(record []uint64) Cutoff { return Cutoff(^l.Ranks[0].of(record)) }

// Standing returns the last that a group within the cutoff can have.
func (c Cutoff) Standing() Standing { return Standing{^uint64(c), math.MaxUint64} }

// cutRows has the row program drop the rows beyond the cutoff, if a key orders the groups. A direct table would gain little.
func (a *aggregation) cutRows() {
	l, rank := a.layout, a.layout.Ranks[0]
	if l.Cuts = !l.Direct && rank.Mask != 0 && rank.Word < uint64(l.keyWords); !l.Cuts {
		return
	}
	word := func(purpose string, n uint64) string { return a.parameter("u64", purpose, n) }
	a.cut = a.let("bool", fmt.Sprintf("~rank_of({0, %s, %s, %d, %s, %s}, %s) < %s", word("shift", rank.Shift), word("mask", rank.Mask), rank.Floating,
		word("add", rank.Add), word("flip", rank.Flip), a.combine("u64", "%s | %s", a.keyTerms[rank.Word]),
		a.argument("u64", "cutoff", func(c *Chunk) uint64 { return uint64(c.Cutoff) })))
}
