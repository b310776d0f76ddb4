package diff

import (
	"errors"
	"math/bits"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck/flat"
	"github.com/ducksplit/ducksplit/internal/each"
)

// A row of the window is known by its place: its block's number, and then rowBits for the row. A
// slot of the index holds a place plus one, under the high bits of the row's hash.
const (
	rowBits   = 11 // DuckDB's vectors have 2,048 rows
	placeBits = 40
	placeMask = 1<<placeBits - 1
	// mostProbes bounds a search of the index. A row that is left out of it is merely not paired.
	mostProbes = 24
)

// window is the old rows that a fresh row can be paired with. It follows the fresh rows: while they
// come in the old ones' order it is a few blocks long, and when they do not it fills its room.
type window struct {
	feed <-chan duckdb.DataChunk
	// old takes the rows that leave the window unpaired.
	old    *side
	widths []int
	// blocks are those from number first on. They take up bytes of the room.
	blocks      []*block
	first       int64
	bytes, room int
	// cursor is the place of the last row that was located.
	cursor int64
	// index has the rows of the blocks before number indexed.
	index   []uint64
	indexed int64
	keys    keys
	// misses counts the latest chunks of which most rows were not found.
	misses int

	// These serve one chunk at a time.
	places   [1 << rowBits]int64
	runs     []run
	compared [1 << rowBits]int
	theirs   [1 << rowBits]unsafe.Pointer
	unpaired []uint32
	// touched keeps alive the loops that only load memory ahead of its use. They are short enough
	// for many cache misses to overlap.
	touched uint64
}

// start takes the types of the fresh rows.
func (w *window) start(types []duckdb.LogicalType) error {
	old := w.old.types
	if len(old) < len(types) || !packedAlike(each.Of(types, newPackedColumn), each.Of(old[:len(types)], newPackedColumn)) {
		return errors.New("the rows to compare are of different types")
	}
	w.widths = each.Of(types, flat.Width)
	return nil
}

func (w *window) end() int64 { return w.first + int64(len(w.blocks)) }

func (w *window) at(place int64) (*block, int) {
	return w.blocks[place>>rowBits-w.first], int(place & (1<<rowBits - 1))
}

func (w *window) load() bool {
	chunk, more := <-w.feed
	if more {
		b := newBlock(chunk, w.widths)
		b.bytes = b.measure(w.widths)
		w.blocks, w.bytes = append(w.blocks, b), w.bytes+b.bytes
	}
	return more
}

func (w *window) evict() error {
	b := w.blocks[0]
	defer duckdb.DestroyDataChunk(&b.chunk)
	w.blocks[0] = nil
	w.blocks, w.first, w.bytes = w.blocks[1:], w.first+1, w.bytes-b.bytes
	var unpaired []uint32
	for row := 0; row < len(b.hashes) && b.pairs < len(b.hashes); row++ {
		if !b.isPaired(row) {
			unpaired = append(unpaired, uint32(row))
		}
	}
	return w.old.dealSome(b.chunk, unpaired)
}

// lost reports whether the fresh rows have strayed too far from the old ones' order to go on.
func (w *window) lost() bool {
	const mostMisses = 8
	return w.misses >= mostMisses
}

func (w *window) discard() {
	for _, b := range w.blocks {
		duckdb.DestroyDataChunk(&b.chunk)
	}
	for chunk := range w.feed {
		duckdb.DestroyDataChunk(&chunk)
	}
}

// pair marks the old rows that a chunk's rows equal, and returns its other rows.
func (w *window) pair(chunk duckdb.DataChunk) ([]uint32, error) {
	const blocksAhead = 4
	for more := true; more && w.end() <= w.cursor>>rowBits+blocksAhead; {
		more = w.load()
	}
	fresh := newBlock(chunk, w.widths)
	places := w.places[:len(fresh.hashes)]
	inOrder, found := w.locate(fresh.hashes, places)
	if end := w.end(); found < len(places)*7/8 {
		for more := true; more && w.bytes < w.room; {
			more = w.load()
		}
		if w.end() > end {
			inOrder, found = w.locate(fresh.hashes, places)
		}
	}
	if w.misses++; found >= len(places)/2 {
		w.misses = 0
	}
	w.findRuns(places)
	for column, width := range w.widths {
		w.compare(fresh, column, width, places)
	}
	w.unpaired = w.unpaired[:0]
	for row, place := range places {
		if place >= 0 {
			if b, at := w.at(place); !b.isPaired(at) {
				b.paired[at/64] |= 1 << (at % 64)
				b.pairs++
				continue
			}
		}
		w.unpaired = append(w.unpaired, uint32(row))
	}
	w.keys.noteTaken(fresh.hashes, w.unpaired)
	// Blocks behind the cursor go once ordered rows have passed them, or to make room for the next.
	for w.first < w.cursor>>rowBits {
		b := w.blocks[0]
		passed := inOrder >= len(places)*7/8 && b.pairs >= len(b.hashes)*7/8
		if !passed && (w.bytes < w.room || w.end() > w.cursor>>rowBits+blocksAhead) {
			break
		}
		if err := w.evict(); err != nil {
			return nil, err
		}
	}
	return w.unpaired, nil
}

// locate finds for each hash the place of a row that seems to have it, or -1. It counts the rows
// that were found just after the one before, and all that were found.
func (w *window) locate(hashes []uint64, places []int64) (inOrder, found int) {
	for i := 0; i < len(hashes); {
		// A run of rows in order needs no index.
		next := max(w.cursor+1, w.first<<rowBits)
		if next>>rowBits < w.end() {
			b, row := w.at(next)
			if row >= len(b.hashes) {
				w.cursor = next | (1<<rowBits - 1)
				continue
			}
			if start := i; b.hashes[row] == hashes[i] {
				for ; i < len(hashes) && row < len(b.hashes) && b.hashes[row] == hashes[i]; i, row = i+1, row+1 {
					places[i] = next + int64(i-start)
				}
				w.cursor, inOrder, found = places[i-1], inOrder+i-start, found+i-start
				continue
			}
		}
		// Where order has not held, look-ups come in batches, so that their cache misses overlap.
		w.extendIndex()
		end := min(len(hashes), i+1+(i-inOrder))
		for w.touch(hashes[i:end]); i < end; i++ {
			if places[i] = w.find(hashes[i]); places[i] >= 0 {
				w.cursor = places[i]
				found++
			}
		}
	}
	return inOrder, found
}

func (w *window) touch(hashes []uint64) {
	index, sum := w.index, uint64(0)
	for _, hash := range hashes {
		sum += index[hash&uint64(len(index)-1)]
	}
	w.touched += sum
}

func (w *window) find(hash uint64) int64 {
	for probe := range uint64(mostProbes) {
		slot := w.index[(hash+probe)&uint64(len(w.index)-1)]
		if slot == 0 {
			break
		}
		if place := int64(slot&placeMask) - 1; (slot^hash)>>placeBits == 0 && place>>rowBits >= w.first {
			return place
		}
	}
	return -1
}

// extendIndex enters the blocks that the index lacks. The slots of evicted rows are free.
func (w *window) extendIndex() {
	if size := max(len(w.blocks), 1) << (rowBits + 1); len(w.index) < size {
		w.index, w.indexed = make([]uint64, 1<<bits.Len(uint(size-1))), 0
	}
	oldest := uint64(w.first << rowBits)
	for w.indexed = max(w.indexed, w.first); w.indexed < w.end(); w.indexed++ {
		hashes := w.blocks[w.indexed-w.first].hashes
		w.touch(hashes)
		for row, hash := range hashes {
			for probe := range uint64(mostProbes) {
				if slot := &w.index[(hash+probe)&uint64(len(w.index)-1)]; *slot&placeMask <= oldest {
					*slot = hash&^placeMask | uint64(w.indexed<<rowBits+int64(row)+1)
					break
				}
			}
		}
	}
}
