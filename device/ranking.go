package device

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
)

// ranking holds the sort keys of the best rows so far. It is safe for concurrent use.
type ranking struct {
	// size is the number of rows wanted.
	size int
	// bar is a key that size rows have reached, so that no row after it matters. It is never
	// changed, only replaced.
	bar atomic.Pointer[[]uint64]

	mu      sync.Mutex
	entries []rankEntry
	// words holds the entries' keys, each after its length. spare is the last such store.
	words, spare []uint64
}

type rankEntry struct {
	// lead is the key's first word, which saves most comparisons a look at the rest.
	lead uint64
	at   int
}

func (r *ranking) key(e rankEntry) []uint64 { return r.words[e.at+1:][:r.words[e.at]] }

func (r *ranking) currentBar() []uint64 {
	if bar := r.bar.Load(); bar != nil {
		return *bar
	}
	return nil
}

// excludes reports whether rows whose leading words are no better than lead cannot matter.
func (r *ranking) excludes(lead uint64) bool {
	bar := r.currentBar()
	return bar != nil && lead > bar[0]
}

// add takes keys, each after its length. Trimming costs time in proportion to the size, so it waits
// until half as many again have come.
func (r *ranking) add(keys []uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	at := len(r.words)
	for r.words = append(r.words, keys...); at < len(r.words); at += 1 + int(r.words[at]) {
		r.entries = append(r.entries, rankEntry{r.words[at+1], at})
	}
	if len(r.entries) > r.size+r.size/2 || len(r.entries) >= r.size && r.bar.Load() == nil {
		r.trim()
	}
}

func (r *ranking) trim() {
	r.selectNth(r.size - 1)
	r.entries = r.entries[:r.size]
	bar := slices.Clone(r.key(r.entries[r.size-1]))
	r.bar.Store(&bar)
	kept := r.spare[:0]
	for i, e := range r.entries {
		r.entries[i].at = len(kept)
		kept = append(kept, r.words[e.at:][:1+r.words[e.at]]...)
	}
	r.words, r.spare = kept, r.words
}

// selectNth puts entry n where sorting would, with the better ones before it. Keys are distinct.
func (r *ranking) selectNth(n int) {
	for rest := r.entries; len(rest) > 1; {
		last, pick := len(rest)-1, rand.IntN(len(rest))
		rest[pick], rest[last] = rest[last], rest[pick]
		pivot, better := rest[last], 0
		for i, e := range rest[:last] { // without a branch on the comparison, which none can predict
			step := 0
			if e.lead < pivot.lead {
				step = 1
			}
			if e.lead == pivot.lead && slices.Compare(r.key(e), r.key(pivot)) < 0 {
				step = 1
			}
			rest[i], rest[better] = rest[better], e
			better += step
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

// positions returns the positions of the best rows, in the table's order.
func (r *ranking) positions() []int64 {
	if len(r.entries) > r.size {
		r.trim()
	}
	positions := each(r.entries, func(e rankEntry) int64 { return int64(r.words[e.at+int(r.words[e.at])]) })
	slices.Sort(positions)
	return positions
}
