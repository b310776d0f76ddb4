// Package ranking keeps the best rows of a top-k on the host.
package ranking

import (
	"cmp"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ducksplit/ducksplit/device/internal/scratch"
	"github.com/ducksplit/ducksplit/internal/view"
)

// Ranking holds the sort keys of the best rows so far. It is safe for concurrent use.
type Ranking struct {
	// Size is the number of rows wanted.
	Size int
	// threshold is a key that size rows have reached, so that no row after it matters. It is never
	// changed, only replaced.
	threshold atomic.Pointer[[]uint64]

	mu      sync.Mutex
	entries []entry
	// Keys of two words, the usual kind, are held whole in their entries. If keys are longer, words
	// holds them, each after its length.
	words []uint64
	// These are memory to use again.
	spareEntries []entry
	spareWords   []uint64
}

type entry struct {
	// lead is the key's first word. rest is its second and last, or else its place in words.
	lead, rest uint64
}

// Reset starts the ranking again, keeping its memory unless that is large.
func (r *Ranking) Reset(size int) {
	const keptWords = 1 << 20
	if cap(r.entries) > keptWords || cap(r.words) > keptWords {
		r.entries, r.words, r.spareEntries, r.spareWords = nil, nil, nil, nil
	}
	r.Size, r.entries, r.words = size, r.entries[:0], r.words[:0]
	r.threshold.Store(nil)
}

func (r *Ranking) longKey(e entry) []uint64 { return r.words[e.rest+1:][:r.words[e.rest]] }

func (r *Ranking) compare(a, b entry) int {
	switch {
	case a.lead != b.lead:
		return cmp.Compare(a.lead, b.lead)
	case len(r.words) == 0:
		return cmp.Compare(a.rest, b.rest)
	}
	return slices.Compare(r.longKey(a), r.longKey(b))
}

// Threshold returns a key after which no row matters, or nil.
func (r *Ranking) Threshold() []uint64 {
	if threshold := r.threshold.Load(); threshold != nil {
		return *threshold
	}
	return nil
}

// Excludes reports whether rows whose leading words are no better than lead cannot matter.
func (r *Ranking) Excludes(lead uint64) bool {
	threshold := r.Threshold()
	return threshold != nil && lead > threshold[0]
}

// Surplus is how many rows beyond the size are worth holding rather than selecting among, which
// takes time in proportion to the size.
func (r *Ranking) Surplus() int { return r.Size / 2 }

// Add takes keys, each after its length. With short, all keys of the query have two words.
func (r *Ranking) Add(keys []uint64, short bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if short {
		r.entries = slices.Grow(r.entries, len(keys)/3)
		for ; len(keys) >= 3; keys = keys[3:] {
			r.entries = append(r.entries, entry{keys[1], keys[2]})
		}
	}
	at := len(r.words)
	for r.words = append(r.words, keys...); at < len(r.words); at += 1 + int(r.words[at]) {
		r.entries = append(r.entries, entry{r.words[at+1], uint64(at)})
	}
	if len(r.entries) > r.Size+r.Surplus() || len(r.entries) >= r.Size && r.threshold.Load() == nil {
		r.trim()
	}
}

func (r *Ranking) trim() {
	r.selectNth(r.Size - 1)
	r.entries = r.entries[:r.Size]
	last := r.entries[r.Size-1]
	threshold := []uint64{last.lead, last.rest}
	if len(r.words) > 0 {
		threshold = slices.Clone(r.longKey(last))
		kept := r.spareWords[:0]
		for i, e := range r.entries {
			r.entries[i].rest = uint64(len(kept))
			kept = append(kept, r.words[e.rest:][:1+r.words[e.rest]]...)
		}
		r.words, r.spareWords = kept, r.words
	}
	r.threshold.Store(&threshold)
}

// selectNth puts entry n where sorting would, with the better ones before it. Keys are distinct.
func (r *Ranking) selectNth(n int) {
	for rest := r.entries; len(rest) > 1; {
		last, pick := len(rest)-1, r.pivotFor(rest, n)
		rest[pick], rest[last] = rest[last], rest[pick]
		pivot, better := rest[last], 0
		for i, e := range rest[:last] { // without a branch on the comparison, which none can predict
			_, step := bits.Sub64(e.lead, pivot.lead, 0)
			if e.lead == pivot.lead && r.compare(e, pivot) < 0 {
				step = 1
			}
			rest[i], rest[better] = rest[better], e
			better += int(step)
		}
		rest[better], rest[last] = pivot, rest[better]
		switch {
		case n == better:
			return
		case n < better:
			rest = rest[:better]
		default:
			rest, n = rest[better+1:], n-better-1
		}
	}
}

// pivotFor picks, from a sample, an entry that ranks a little to the middle of n. So n is likely to
// fall on its smaller side.
func (r *Ranking) pivotFor(entries []entry, n int) int {
	const sampled = 64
	if len(entries) < 16*sampled {
		return rand.IntN(len(entries))
	}
	var sample [sampled]int
	for i := range sample {
		sample[i] = rand.IntN(len(entries))
	}
	slices.SortFunc(sample[:], func(a, b int) int { return r.compare(entries[a], entries[b]) })
	at := n * sampled / len(entries)
	return sample[at+4*cmp.Compare(sampled/2, at)]
}

// Ranked returns the positions of the best rows, the best first.
func (r *Ranking) Ranked(memory *scratch.Memory) []int64 {
	r.sort()
	positions := memory.Take(min(len(r.entries), r.Size))
	for i := range positions {
		if positions[i] = r.entries[i].rest; len(r.words) > 0 {
			positions[i] = r.words[positions[i]+r.words[positions[i]]]
		}
	}
	return view.As[int64](positions)
}

// InRowOrder returns some positions in ascending order, and the index that each had among them.
func InRowOrder(positions []int64) (sorted, indices []int64) {
	r := &Ranking{entries: make([]entry, len(positions))}
	for i, position := range positions {
		r.entries[i] = entry{uint64(position), uint64(i)}
	}
	r.sort()
	sorted, indices = make([]int64, len(positions)), make([]int64, len(positions))
	for i, e := range r.entries {
		sorted[i], indices[i] = int64(e.lead), int64(e.rest)
	}
	return sorted, indices
}

// sort orders the entries by radix on the top of their leads' range, which leaves short runs to be
// sorted by comparison.
func (r *Ranking) sort() {
	const digitBits, digits = 11, 2
	if len(r.entries) < 1<<digitBits/4 {
		slices.SortFunc(r.entries, r.compare)
		return
	}
	least, greatest := r.entries[0].lead, r.entries[0].lead
	for _, e := range r.entries {
		least, greatest = min(least, e.lead), max(greatest, e.lead)
	}
	low := max(bits.Len64(greatest-least)-digits*digitBits, 0)
	for shift := low; shift < low+digits*digitBits; shift += digitBits {
		var next [1 << digitBits]int
		for _, e := range r.entries {
			next[(e.lead-least)>>(shift&63)%(1<<digitBits)]++
		}
		total := 0
		for digit, count := range next {
			next[digit], total = total, total+count
		}
		sorted := view.Resized(r.spareEntries, len(r.entries))
		for _, e := range r.entries {
			at := &next[(e.lead-least)>>(shift&63)%(1<<digitBits)]
			sorted[*at] = e
			*at++
		}
		r.entries, r.spareEntries = sorted, r.entries
	}
	top := func(i int) uint64 { return (r.entries[i].lead - least) >> (low & 63) }
	for start, end := 0, 0; start < len(r.entries); start = end {
		for end = start + 1; end < len(r.entries) && top(end) == top(start); {
			end++
		}
		if end-start > 1 {
			slices.SortFunc(r.entries[start:end], r.compare)
		}
	}
}
