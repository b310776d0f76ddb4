package diff

import (
	"math"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck/flat"
	"github.com/ducksplit/ducksplit/internal/view"
)

// block is a chunk whose memory Go reads directly: a column of hashes, and those that are compared.
type block struct {
	chunk   duckdb.DataChunk
	hashes  []uint64
	columns []flatColumn
	bytes   int
	// pairs rows are paired.
	paired [1 << rowBits / 64]uint64
	pairs  int
}

func (b *block) isPaired(row int) bool { return b.paired[row/64]>>(row%64)&1 != 0 }

type flatColumn struct {
	data unsafe.Pointer
	// valid is read only if hasNull.
	valid   *[1 << rowBits / 64]uint64
	hasNull bool
}

func (c flatColumn) isNull(row int) bool { return c.hasNull && c.valid[row/64]>>(row%64)&1 == 0 }

func newBlock(chunk duckdb.DataChunk, widths []int) *block {
	hashes := view.As[uint64](flat.Integers(chunk, 0))
	b := &block{chunk: chunk, hashes: hashes}
	for i := range widths {
		vector := duckdb.DataChunkGetVector(chunk, duckdb.IdxT(1+i))
		c := flatColumn{data: duckdb.VectorGetData(vector), valid: (*[1 << rowBits / 64]uint64)(duckdb.VectorGetValidity(vector))}
		for word := 0; c.valid != nil && word*64 < len(hashes); word++ {
			c.hasNull = c.hasNull || c.valid[word] != math.MaxUint64
		}
		b.columns = append(b.columns, c)
	}
	return b
}

// measure estimates the block's memory, with its share of the index.
func (b *block) measure(widths []int) int {
	const perRow = 64
	bytes := perRow << rowBits
	for i, width := range widths {
		if width != flat.TextWidth {
			bytes += width << rowBits
			continue
		}
		bytes += flat.TextSize << rowBits
		for row, cell := range unsafe.Slice((*flat.Text)(b.columns[i].data), len(b.hashes)) {
			if cell.Length > flat.InlineText && !b.columns[i].isNull(row) {
				bytes += int(cell.Length)
			}
		}
	}
	return bytes
}

// compare forgets the places of the rows that differ from a fresh block's in one column.
func (w *window) compare(fresh *block, column, width int, places []int64) {
	switch width {
	case 1:
		compareCells[uint8](w, fresh, column, places, nil)
	case 2:
		compareCells[uint16](w, fresh, column, places, nil)
	case 4:
		compareCells[uint32](w, fresh, column, places, nil)
	case 8:
		compareCells[uint64](w, fresh, column, places, nil)
	case 16:
		compareCells[[2]uint64](w, fresh, column, places, nil)
	case flat.TextWidth:
		compareCells(w, fresh, column, places, func(a, b *[2]uint64) bool { return a[0] == b[0] && flat.TextOf(a) == flat.TextOf(b) })
	}
}

// compareCells asks alike, if it is not nil, about cells whose bits differ.
func compareCells[Cell comparable](w *window, fresh *block, column int, places []int64, alike func(a, b *Cell) bool) {
	own := fresh.columns[column]
	cells, size := (*[1 << rowBits]Cell)(own.data), int(unsafe.Sizeof(*new(Cell)))
	rows, theirs := w.compared[:0], w.theirs[:0]
	for _, r := range w.runs {
		old := r.block.columns[column]
		first := unsafe.Add(old.data, r.at*size)
		if r.rows > 1 && !own.hasNull && !old.hasNull &&
			unsafe.String((*byte)(first), r.rows*size) == unsafe.String((*byte)(unsafe.Pointer(&cells[r.row])), r.rows*size) {
			continue
		}
		for i := range r.rows {
			if null := own.isNull(r.row + i); null != old.isNull(r.at+i) {
				places[r.row+i] = -1
			} else if !null {
				rows, theirs = append(rows, r.row+i), append(theirs, unsafe.Add(first, i*size))
			}
		}
	}
	var sum byte
	for _, cell := range theirs {
		sum += *(*byte)(cell)
	}
	w.touched += uint64(sum)
	for i, row := range rows {
		if x, y := &cells[row], (*Cell)(theirs[i]); *x != *y && (alike == nil || !alike(x, y)) {
			places[row] = -1
		}
	}
}

// run is consecutive fresh rows that were located at consecutive rows of a block.
type run struct {
	block         *block
	row, at, rows int
}

func (w *window) findRuns(places []int64) {
	w.runs = w.runs[:0]
	for row := 0; row < len(places); row++ {
		if places[row] < 0 {
			continue
		}
		r := run{row: row, rows: 1}
		r.block, r.at = w.at(places[row])
		for ; row+1 < len(places) && places[row+1] == places[row]+1 && r.at+r.rows < 1<<rowBits; row++ {
			r.rows++
		}
		w.runs = append(w.runs, r)
	}
}
