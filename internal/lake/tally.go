package lake

import (
	"fmt"
	"sync"

	"github.com/ducksplit/ducksplit/host"
)

// Tally notes which of a table's rows a join has met, at a bit each. That spares a second pass over
// the join's other side, both to find the rows that it lacks and to find its repeated keys.
type Tally struct {
	mu    sync.Mutex
	met   addresses
	count int64
	// repeated is the condition for the first row that was met twice.
	repeated string
}

// Meet returns a condition, always false, that notes the row of a relation.
func (t *Tally) Meet(scope *host.Scope, relation string) string {
	return scope.Ask(func(sources, positions []int64, verdicts []bool) {
		clear(verdicts)
		t.mu.Lock()
		defer t.mu.Unlock()
		var bitmap Bitmap // that of the last source, which spares most rows a look-up
		for i, position := range positions {
			source := sources[i]
			if i > 0 && source == sources[i-1] && position/64 < int64(len(bitmap)) && !bitmap.Has(position) {
				bitmap[position/64] |= 1 << (position % 64)
				t.count++
				continue
			}
			if !t.met.has(source, position) {
				t.met.add(source, position)
				t.count++
			} else if t.repeated == "" {
				t.repeated = fmt.Sprintf("source = %d AND pos = %d", source, position)
			}
			bitmap = t.met.bitmaps[source]
		}
	}, relation+".source", relation+".pos")
}

// Count returns the number of different rows that were met.
func (t *Tally) Count() int64 { return t.count }

// Repeated returns the condition for a row that was met twice, or nothing.
func (t *Tally) Repeated() string { return t.repeated }

// Missed returns the condition for the rows that were not met.
func (t *Tally) Missed(scope *host.Scope) string {
	return scope.Ask(func(sources, positions []int64, missed []bool) {
		for i, position := range positions {
			missed[i] = !t.met.has(sources[i], position)
		}
	}, "source", "pos")
}
