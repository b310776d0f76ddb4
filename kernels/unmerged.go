package kernels

import (
	"fmt"

	"github.com/ducksplit/ducksplit/internal/plan"
)

// RecordStatus mirrors Status in records.h.
type RecordStatus struct{ Fault, Records uint64 }

// RecordFrame mirrors Frame in records.h.
type RecordFrame struct {
	Status, Begin, End, Records uint64
	Rank                        GroupRank
	Threshold                   uint64
}

// unmerged packs each row as a key without a state, and returns the skeleton that writes those out.
func (a *aggregation) unmerged(q *plan.Query) []string {
	l := a.layout
	l.Unmerged = true
	for i, key := range q.Partial().Keys {
		a.laying = plan.Ref{From: plan.FromKeys, Column: i}
		l.readers = append(l.readers, a.key(key))
	}
	for i, terms := range a.keyTerms {
		a.put("key", i, a.combine("u64", "%s | %s", terms))
	}
	l.keyWords, l.RecordWords, l.Repeats = len(a.keyTerms), len(a.keyTerms), false
	a.rankGroups(l, q)
	fmt.Fprintf(&a.declarations, "constexpr int kKeyWords = %d;\nconstexpr bool kRanked = %t;\n", l.keyWords, l.Leaders > 0)
	a.members.WriteString("  u64 key[kKeyWords];\n")
	a.program.Kernels = append(a.program.Kernels, Scan)
	return []string{"records.h"}
}

// packBits packs a floating-point number as it is.
func (a *aggregation) packBits(v value) unpacker {
	f, valid := a.pack("bits_of("+v.as("f64")+")", v.null, 64), a.packValidity(v)
	if v.null == "" {
		a.orderBy(fieldOrder{field: f, floating: true})
	}
	return func(d *Decoder) values { return values{low: d.field(f), valid: valid(d)} }
}
