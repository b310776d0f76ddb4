package device

import (
	"context"
	"math/bits"
	"slices"
	"sync"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/kernels"
)

// counterShardBits gives enough shards for threads seldom to wait for each other.
const counterShardBits = 6

// distinctCounter counts the distinct values of each group, given a record for each combination of the two. So the
// values themselves are never decoded, and DuckDB has nothing to merge. It is safe for concurrent use.
type distinctCounter struct {
	*kernels.DistinctCount
	threads int
	shards  [1 << counterShardBits]counterShard
	pending sync.Pool // of empty lists of records, one for each shard
}

// distinctCountBytes returns the most memory that a distinctCounter of so many records takes: each group's record, with its
// backlog, its slots, and the slack of growing arrays.
func distinctCountBytes(t *kernels.DistinctCount, records int) int64 {
	const recordsPerGroup = 4
	keyBits := 0
	for _, mask := range t.KeyMask {
		keyBits += bits.OnesCount64(mask)
	}
	return min(int64(records), 1<<min(keyBits, 62)) * recordsPerGroup * int64(8*t.Layout.RecordWords)
}

// counterShard holds the groups whose hashes have the same low bits.
type counterShard struct {
	mu sync.Mutex
	// backlog holds records that are still to be merged into the others. That waits until they are many,
	// so that the shard comes into the cache once for many of them.
	records, backlog []uint64
	// slots is probed linearly, and at most half full. Each holds 1 + the number of a record, or 0.
	slots []uint32
}

func hashKey(key []uint64) (hash uint64) {
	for _, word := range key {
		high, low := bits.Mul64(hash^word^0x9e3779b97f4a7c15, 0xd6e8feb86659fd93)
		hash = high ^ low
	}
	return hash
}

func (t *distinctCounter) take(w *worker, g *groups) error {
	words, err := g.read(w)
	if err != nil {
		return err
	}
	batches := slices.Collect(slices.Chunk(words, batchRows*g.program.Layout.RecordWords))
	return each.InParallel(context.Background(), len(batches), min(t.threads, len(batches)/4+1), func(_ context.Context, i int) error {
		t.add(batches[i])
		return g.run.cancelled()
	})
}

// add first sorts records by their shards, so that it locks each once.
func (t *distinctCounter) add(words []uint64) {
	pending, _ := t.pending.Get().(*[1 << counterShardBits][]uint64)
	if pending == nil {
		pending = new([1 << counterShardBits][]uint64)
	}
	defer t.pending.Put(pending)
	size, keyWords := t.Layout.RecordWords, len(t.KeyMask)
	for record := range slices.Chunk(words, size-1) {
		counts := t.Counts(record)
		for i, mask := range t.KeyMask {
			record[i] &= mask
		}
		to := &pending[hashKey(record[:keyWords])%(1<<counterShardBits)]
		if last := (*to)[max(len(*to)-size, 0):]; len(last) > 0 && sameWords(record[:keyWords], last) {
			addWords(last[keyWords:], record[keyWords:])
			last[size-1] += counts
			continue
		}
		*to = append(append(*to, record...), counts)
	}
	for i, records := range pending {
		t.shards[i].add(records, size, keyWords)
		pending[i] = records[:0]
	}
}

// sameWords reports whether b starts with a.
func sameWords(a, b []uint64) bool { return slices.Equal(a, b[:len(a)]) }

func addWords(to, from []uint64) {
	for i, word := range from {
		to[i] += word
	}
}

func (s *counterShard) add(records []uint64, size, keyWords int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.backlog = append(s.backlog, records...); len(s.backlog) > 2*len(s.records)+size<<8 {
		s.merge(size, keyWords)
	}
}

func (s *counterShard) merge(size, keyWords int) {
	records := s.backlog
	s.backlog = records[:0]
	find := func(key []uint64) *uint32 {
		for at := hashKey(key) >> counterShardBits; ; at++ {
			if slot := &s.slots[at&uint64(len(s.slots)-1)]; *slot == 0 || sameWords(key, s.records[int(*slot-1)*size:]) {
				return slot
			}
		}
	}
	count := len(s.records) / size
	if most := count + len(records)/size; 2*most > len(s.slots) {
		s.slots, s.records = make([]uint32, 1<<slotBitsFor(most)), slices.Grow(s.records, len(records))
		for i := range count {
			*find(s.records[i*size:][:keyWords]) = uint32(i + 1)
		}
	}
	for record := range slices.Chunk(records, size) {
		if slot := find(record[:keyWords]); *slot != 0 {
			addWords(s.records[int(*slot-1)*size+keyWords:], record[keyWords:])
		} else {
			count++
			*slot, s.records = uint32(count), append(s.records, record...)
		}
	}
}

func (t *distinctCounter) result() (layout *kernels.Layout, words []uint64) {
	leaders := newLeaders(t.Layout)
	_ = each.InParallel(context.Background(), len(t.shards), t.threads, func(_ context.Context, i int) error {
		t.shards[i].merge(t.Layout.RecordWords, len(t.KeyMask))
		if leaders != nil {
			leaders.add(t.shards[i].records)
		}
		return nil
	})
	if leaders != nil {
		return leaders.result()
	}
	for i := range t.shards {
		words = append(words, t.shards[i].records...)
	}
	return t.Layout, words
}
