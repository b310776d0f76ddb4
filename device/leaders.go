package device

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/ducksplit/ducksplit/kernels"
)

// maxLeaders keeps the sorting of standings to a few milliseconds.
const maxLeaders = 1 << 14

// leaders holds the complete groups that may be within a query's LIMIT, and any that tie with the last
// of those. DuckDB puts them in their exact order. It is safe for concurrent use.
type leaders struct {
	run    *run
	layout *kernels.Layout
	// arena holds the text of the records' picks. Only one table has any.
	arena []byte

	mu      sync.Mutex
	records []uint64
	// threshold is a standing that enough groups have reached, so that no group behind it matters.
	threshold kernels.Standing
	// trimmed is the number of records after the last trim.
	trimmed int
}

func newLeaders(r *run, layout *kernels.Layout) *leaders {
	return &leaders{run: r, layout: layout, threshold: kernels.Standing{math.MaxUint64, math.MaxUint64}}
}

// take adds a table's groups. It exports ever longer ranges of slots, each under the threshold that the
// earlier ones have set.
func (l *leaders) take(w *worker, g *groups) error {
	const firstSlots, growth = 1 << 12, 8
	defer func() { g.leaders = nil }()
	g.leaders = l
	for begin, end := 0, 0; begin < g.slots(); begin = end {
		end = min(max(firstSlots, growth*begin), g.slots())
		words, err := g.readSlots(w, begin, end)
		if err != nil {
			return err
		}
		l.add(words)
	}
	if l.layout.Picks {
		l.arena = make([]byte, g.seen.ArenaUsed)
		return w.download(l.arena, g.arena)
	}
	return l.run.decode(l.layout, l.overflow(), nil)
}

// overflow takes the records out if ties have made them many. The threshold still holds.
func (l *leaders) overflow() (records []uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.trimmed > 2*maxLeaders {
		records, l.records, l.trimmed = l.records, nil, 0
	}
	return records
}

func (l *leaders) finish(context.Context) error {
	l.run.emissions.Add(1)
	return l.run.decode(l.layout, l.records, l.arena)
}

func (*leaders) free() error { return nil }

func (l *leaders) currentThreshold() kernels.Standing {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.threshold
}

func (l *leaders) add(words []uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.records = l.appendLeading(l.records, words)
	if count := len(l.records) / l.layout.RecordWords; count > max(2*l.trimmed, int(l.layout.Leaders)) {
		l.trim()
	}
}

func (l *leaders) trim() {
	size := l.layout.RecordWords
	standings := make([]kernels.Standing, 0, len(l.records)/size)
	for record := range slices.Chunk(l.records, size) {
		standings = append(standings, l.layout.Standing(record))
	}
	slices.SortFunc(standings, compareStandings)
	l.threshold = standings[l.layout.Leaders-1]
	l.records = l.appendLeading(l.records[:0], l.records)
	l.trimmed = len(l.records) / size
}

// appendLeading appends the records that are not behind the threshold.
func (l *leaders) appendLeading(to, words []uint64) []uint64 {
	for record := range slices.Chunk(words, l.layout.RecordWords) {
		if compareStandings(l.layout.Standing(record), l.threshold) <= 0 {
			to = append(to, record...)
		}
	}
	return to
}

func compareStandings(a, b kernels.Standing) int { return slices.Compare(a[:], b[:]) }
