package kernels

import (
	"math/bits"
	"slices"

	"github.com/ducksplit/ducksplit/internal/plan"
)

// presenceBits is the number of a key's low bits that choose a bit of one word.
const presenceBits = 6

// keepPresence suits groups that have no state, as distinct values do: 64 neighbouring keys share a
// slot of a direct table, with a bit each. That keeps the table in the cache. It returns the slot's
// key, or the key as it is where this does not apply.
func (a *aggregation) keepPresence(partial plan.Partial, key string) string {
	const leastKeyBits, mostKeyBits = 14, 32
	l := a.layout
	slots := int64(1) << max(min(l.KeyBits, mostKeyBits)-presenceBits, 0)
	// Text is left out because its field of the key may grow, and a float has a state for its sign.
	if len(partial.States) > 0 || l.KeyBits < leastKeyBits || l.KeyBits > mostKeyBits || slots > a.expected ||
		len(a.keyTerms) > 1 || 16*slots > a.spec.DirectBytes ||
		slices.ContainsFunc(partial.Keys, func(e *plan.Expr) bool { return !e.Type.Exact() }) {
		return key
	}
	l.presence, l.KeyBits = true, l.KeyBits-presenceBits
	a.word("kOr", "u64(1) << ("+key+" & 63)", "")
	return a.let("u64", key+" >> 6")
}

// expand turns records of a slot's key, its count and its bits into a record for each key.
func (d *Decoder) expand(records []uint64) []uint64 {
	d.keys = d.keys[:0]
	for record := range slices.Chunk(records, d.stride) {
		for present := record[2]; present != 0; present &= present - 1 {
			d.keys = append(d.keys, record[0]<<presenceBits|uint64(bits.TrailingZeros64(present)))
		}
	}
	return d.keys
}

// GroupsPerRecord returns the most groups that one record decodes to.
func (l *Layout) GroupsPerRecord() int {
	if l.presence {
		return 1 << presenceBits
	}
	return 1
}
