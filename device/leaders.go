package device

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/ducksplit/ducksplit/kernels"
)

// maxLeaders keeps choosing among them to a few milliseconds.
const maxLeaders = 1 << 14

// leaders holds the complete groups that may be within a query's LIMIT, and any that tie with the last
// of those. DuckDB puts them in their exact order. It is safe for concurrent use.
type leaders struct {
	run    *run
	layout *kernels.Layout
	// arena holds the text of the records' picks.
	arena []byte

	compare func(a, b []uint64) int

	mu      sync.Mutex
	records []uint64
	// last is nil, or a record that enough groups have reached, so that no group behind it matters. It is replaced, and never changed.
	last []uint64
	// trimmed is the number of records after the last trim.
	trimmed int
}

func newLeaders(r *run, layout *kernels.Layout, arena []byte) *leaders {
	return &leaders{run: r, layout: layout, arena: arena, compare: layout.Comparison(r.textsOf)}
}

// take adds a table's groups. It exports ever longer ranges of slots, each under the threshold that the
// earlier ones have set.
func (l *leaders) take(w *worker, g *groups) error {
	const firstSlots, growth = 1 << 12, 8
	defer func() { g.threshold = nil }()
	g.threshold = l.currentThreshold
	for begin, end := 0, 0; begin < g.slots(); begin = end {
		end = min(max(firstSlots, growth*begin), g.slots())
		words, err := g.readSlots(w, begin, end)
		if err != nil {
			return err
		}
		l.add(words)
	}
	return l.run.decode(l.layout, l.overflow(), l.arena)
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
	l.trim()
	l.run.emissions.Add(1)
	if r := l.run; r.opts.Rank && r.whole && l.layout.Ordered && l.layout.Leaders <= batchRows { // so one thread decodes them
		records := slices.Collect(slices.Chunk(l.records, l.layout.RecordWords))
		offset := int(min(int64(len(records)), r.query.Offset))
		if offset > 0 {
			partition(records, offset-1, l.compare)
		}
		slices.SortFunc(records[offset:], l.compare)
		l.records, r.ranked = slices.Concat(records[offset:]...), true
	}
	return l.run.decode(l.layout, l.records, l.arena)
}

func (*leaders) free() error { return nil }

func (l *leaders) currentLast() []uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last
}

func (l *leaders) currentThreshold() kernels.Standing {
	if last := l.currentLast(); last != nil {
		return l.layout.Standing(last)
	}
	return kernels.Standing{math.MaxUint64, math.MaxUint64}
}

// add changes the words. It compares them before it takes the lock, a few at a time so that the threshold rises meanwhile.
func (l *leaders) add(words []uint64) {
	size := l.layout.RecordWords
	for some := range slices.Chunk(words, max(int(l.layout.Leaders), 256)*size) {
		some = l.appendLeading(some[:0], some, l.currentLast())
		l.mu.Lock()
		if l.records = append(l.records, some...); len(l.records) > 2*max(l.trimmed, int(l.layout.Leaders))*size {
			l.trim()
		}
		l.mu.Unlock()
	}
}

func (l *leaders) trim() {
	size := l.layout.RecordWords
	if records := slices.Collect(slices.Chunk(l.records, size)); len(records) > int(l.layout.Leaders) {
		l.trimmed = partition(records, int(l.layout.Leaders)-1, l.compare)
		l.last, l.records = slices.Clone(records[l.trimmed-1]), slices.Concat(records[:l.trimmed]...)
	}
}

// appendLeading appends the records that are not behind the last.
func (l *leaders) appendLeading(to, words, last []uint64) []uint64 {
	for record := range slices.Chunk(words, l.layout.RecordWords) {
		if last == nil || l.compare(record, last) <= 0 {
			to = append(to, record...)
		}
	}
	return to
}

// partition is a quickselect. It gives an index the item that would have it if all were sorted, with lesser ones before
// and greater ones after. It returns the end of that item's equals.
func partition[T any](items []T, index int, compare func(a, b T) int) int {
	for before := 0; ; {
		pivot, less, greater := items[rand.IntN(len(items))], 0, len(items)
		for i := 0; i < greater; {
			switch order := compare(items[i], pivot); {
			case order < 0:
				items[less], items[i] = items[i], items[less]
				less, i = less+1, i+1
			case order > 0:
				greater--
				items[greater], items[i] = items[i], items[greater]
			default:
				i++
			}
		}
		switch {
		case index < less:
			items = items[:less]
		case index >= greater:
			items, index, before = items[greater:], index-greater, before+greater
		default:
			return before + greater
		}
	}
}
