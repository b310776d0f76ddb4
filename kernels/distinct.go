package kernels

import (
	"fmt"
	"math"
	"slices"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
)

// countsDistinct reports whether the partial's last key is the only argument of DISTINCT aggregates, which count
// it, and the target can merge its states. Complete groups have no positions.
func (a *aggregation) countsDistinct(partial plan.Partial) bool {
	isOther := func(d plan.DistinctAggregate) bool { return d.Function != "count" || d.Key != partial.Grouping }
	return len(partial.Keys) == partial.Grouping+1 && partial.Sets == nil && !slices.ContainsFunc(partial.Distincts, isOther) &&
		!a.layout.Repeats && (len(a.picks) == 0 || a.spec.Target == CPU) && len(a.centres) == 0 &&
		!slices.ContainsFunc(partial.States, plan.State.Positional)
}

// countedLayout returns the layout of distinct.h's second table, or nil if that would be too large. The query's own
// keys have the first fields, and count is the field of the state that counts values.
func (a *aggregation) countedLayout(partial plan.Partial, ownFields int, count field) *Layout {
	l := new(*a.layout)
	l.presence, l.KeyBits = false, 0
	masks := make([]uint64, l.keyWords)
	for _, f := range l.fields[:ownFields] {
		masks[f.word] |= f.mask()
		l.KeyBits += f.bits
	}
	if a.layout.presence && (!l.Direct || !a.indexable(l.KeyBits, l.SlotWords)) {
		return nil
	}
	a.declareCount(partial, masks, count)
	count.word += l.keyWords
	l.readers = slices.Delete(slices.Clone(l.readers), partial.Grouping, partial.Grouping+1)
	for i, aggregate := range partial.Distincts {
		a.orders[plan.Ref{From: plan.FromDistincts, Column: i}] = fieldOrder{field: count}
		l.readers = append(l.readers, func(d *Decoder, c *source.Column) error {
			values{low: d.field(count)}.store(aggregate.Type, c)
			return nil
		})
	}
	return l
}

// declareCount writes the function that counts a record's value, unless it is NULL, and takes it out of the key.
func (a *aggregation) declareCount(partial plan.Partial, masks []uint64, count field) {
	counts := "true"
	if validity, nullable := a.validities[partial.Grouping]; nullable {
		counts = fmt.Sprintf("(key[%d] & %s) != 0", validity.word, a.parameter("u64", "validity", validity.mask()))
	}
	fmt.Fprintf(&a.declarations, "constexpr bool kPresence = %t;\nDS_FN void count_value(const Args& a, u64* key, u64* state) {\n", a.layout.presence)
	fmt.Fprintf(&a.declarations, "  state[%d] += u64(%s) << %d;\n", count.word, counts, count.shift)
	for word, mask := range masks {
		fmt.Fprintf(&a.declarations, "  key[%d] &= %s;\n", word, a.parameter("u64", "own", mask))
	}
	a.declarations.WriteString("}\n")
}

func (f field) mask() uint64 { return math.MaxUint64 >> (64 - f.bits) << f.shift }
