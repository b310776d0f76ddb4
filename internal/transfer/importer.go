package transfer

import (
	"slices"
	"sync"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/duck/flat"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
)

// Importer copies batches into Rows, which may spill. It is safe for concurrent use.
type Importer struct {
	mu   sync.Mutex
	rows *duck.Rows
	// cells holds the entries of dictionaries as a vector has them, by Column.Dictionary.
	cells map[uint64][]flat.Text
}

// NewImporter takes batches whose columns have the given types and are not narrow. The caller owns
// the rows that they go into.
func NewImporter(db *duck.DB, types []plan.Type) (*Importer, *duck.Rows, error) {
	r, err := db.NewRows(types)
	if err != nil {
		return nil, nil, err
	}
	return &Importer{rows: r, cells: map[uint64][]flat.Text{}}, r, nil
}

// Reset forgets all batches.
func (im *Importer) Reset() {
	im.mu.Lock()
	defer im.mu.Unlock()
	im.rows.Clear()
	clear(im.cells)
}

// Spilled reports whether the rows have passed their part of the budget.
func (im *Importer) Spilled() bool {
	im.mu.Lock()
	defer im.mu.Unlock()
	return im.rows.Spilled()
}

// Add copies a batch. Its rows stay together, and in order.
func (im *Importer) Add(batch *source.Batch) {
	cells := make([][]flat.Text, len(batch.Columns))
	for i := range cells {
		cells[i] = im.dictionary(&batch.Columns[i], batch.Rows)
	}
	var chunks []duckdb.DataChunk
	for first, chunkRows := 0, int(duckdb.VectorSize()); first < batch.Rows; first += chunkRows {
		rows := min(chunkRows, batch.Rows-first)
		chunk := duckdb.CreateDataChunk(im.rows.Types)
		for i := range batch.Columns {
			fill(duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i)), &batch.Columns[i], cells[i], first, rows)
		}
		duckdb.DataChunkSetSize(chunk, duckdb.IdxT(rows))
		chunks = append(chunks, chunk)
	}
	im.mu.Lock()
	defer im.mu.Unlock()
	for _, chunk := range chunks {
		im.rows.Add(chunk)
	}
}

// dictionary returns the cells of a column's entries, or nil if making them would not pay. Those
// of long entries have only their length.
func (im *Importer) dictionary(column *source.Column, rows int) []flat.Text {
	const entriesPerRow = 16
	if column.Dictionary == 0 || column.Width != 4 || len(column.Bytes) > flat.InlineText*len(column.Offsets) {
		return nil
	}
	im.mu.Lock()
	defer im.mu.Unlock()
	cells := im.cells[column.Dictionary]
	if cells == nil && len(column.Offsets) <= entriesPerRow*rows {
		cells = make([]flat.Text, len(column.Offsets)-1)
		for i := range cells {
			cells[i].Set(column.Bytes[column.Offsets[i]:column.Offsets[i+1]])
		}
		im.cells[column.Dictionary] = cells
	}
	return cells
}

func fill(vector duckdb.Vector, column *source.Column, dictionary []flat.Text, first, rows int) {
	data := duckdb.VectorGetData(vector)
	if column.Type.Textual() {
		fillText(vector, unsafe.Slice((*flat.Text)(data), rows), column, dictionary, first)
	} else {
		copy(unsafe.Slice((*byte)(data), rows*column.Width), column.Data[first*column.Width:])
	}
	if column.Valid == nil {
		return
	}
	duckdb.VectorEnsureValidityWritable(vector)
	mask := unsafe.Slice((*uint64)(duckdb.VectorGetValidity(vector)), (rows+63)/64)
	for i, valid := range column.Valid[first : first+rows] {
		mask[i/64] &^= uint64(valid^1) << (i % 64)
	}
}

// fillText gives a NULL row some text too, which DuckDB does not look at.
func fillText(vector duckdb.Vector, cells []flat.Text, column *source.Column, dictionary []flat.Text, first int) {
	var long []flat.LongText
	for i := range cells {
		entry := column.Entry(first + i)
		if dictionary != nil && dictionary[entry].Length <= flat.InlineText {
			cells[i] = dictionary[entry]
		} else if start, end := column.Offsets[entry], column.Offsets[entry+1]; end-start <= flat.InlineText {
			cells[i].Set(column.Bytes[start:end])
		} else {
			long = append(slices.Grow(long, len(cells)-i), flat.LongText{Row: uint32(i), Start: start, Size: end - start})
		}
	}
	flat.Assign(vector, column.Bytes, long)
}
