// Package columnar holds a query's rows with one array for each column, so that they can be put in another order.
package columnar

import (
	"context"
	"fmt"
	"slices"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/duck/flat"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/view"
)

// Block is rows of any types with one array for each column, however many they are, so that they can
// be put in another order a column at a time. It never changes, and its owner releases it.
type Block struct {
	pool    *Pool
	columns []blockColumn
	rows    int
	// Either the chunk has the memory, or the buffers and the columns' vectors do.
	chunk   duckdb.DataChunk
	buffers [][]byte
}

// blockColumn is cells, or if they have no width a vector that only DuckDB can copy.
type blockColumn struct {
	Cells
	logical duckdb.LogicalType
	vector  duckdb.Vector
}

// Piece is consecutive rows of a block.
type Piece struct {
	Block       *Block
	First, Rows int
}

// Stream gives the rows of a query as small blocks, each of which take then owns.
func (pool *Pool) Stream(ctx context.Context, sql string, take func(*Block) error) error {
	var shape []blockColumn
	return pool.scratch.Stream(ctx, sql, func(result *duckdb.Result) {
		for i := range duckdb.ColumnCount(result) {
			t := pool.keep(duckdb.ColumnLogicalType(result, i))
			shape = append(shape, blockColumn{Cells: emptyCells(t), logical: t})
		}
	}, func(chunk duckdb.DataChunk) error {
		block := &Block{pool: pool, columns: slices.Clone(shape), rows: int(duckdb.DataChunkGetSize(chunk)), chunk: chunk}
		for i := range block.columns {
			c := &block.columns[i]
			c.vector = duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i))
			c.point(c.vector, block.rows)
		}
		return take(block)
	})
}

// Rows returns the number of rows.
func (b *Block) Rows() int { return b.rows }

// Whole returns all the rows as a piece.
func (b *Block) Whole() Piece { return Piece{Block: b, Rows: b.rows} }

// Cells returns the memory of a column that is not nested.
func (b *Block) Cells(column int) Cells { return b.columns[column].Cells }

// Release frees the block. It may be called again, and on nil.
func (b *Block) Release() {
	if b == nil {
		return
	}
	for i := 0; i < len(b.columns) && b.chunk.Ptr == nil; i++ {
		duckdb.DestroyVector(&b.columns[i].vector)
	}
	duckdb.DestroyDataChunk(&b.chunk)
	b.pool.giveBack(b.buffers)
	b.columns, b.buffers = nil, nil
}

func (b *Block) take(size int) ([]byte, error) {
	buffer, err := b.pool.take(size)
	if err == nil {
		b.buffers = append(b.buffers, buffer)
	}
	return buffer, err
}

// derive makes a block like the leading columns of this one, and has fill set each. A column has a
// validity mask if it may have NULLs. With texts, it then gets its own copies of the long ones.
func (b *Block) derive(columns, rows int, texts bool, nullable func(column int) bool, fill func(column int, to *blockColumn)) (_ *Block, err error) {
	made := &Block{pool: b.pool, rows: rows, columns: make([]blockColumn, columns)}
	for i := 0; i < columns && err == nil; i++ {
		from, to := &b.columns[i], &made.columns[i]
		if to.Kind, to.Width, to.logical = from.Kind, from.Width, from.logical; to.Width > 0 {
			to.Data, err = made.take(rows * to.Width)
		} else if to.vector = duckdb.CreateVector(to.logical, duckdb.IdxT(rows)); to.vector.Ptr == nil {
			err = fmt.Errorf("there is no memory for %d rows", rows)
		}
		if err == nil && to.Width > 0 && nullable(i) {
			var mask []byte
			mask, err = made.take((rows + 63) / 64 * 8)
			to.Valid = view.As[uint64](mask)
		}
		if err != nil {
			break
		}
		if fill(i, to); texts && to.Kind == duck.TextCells {
			var heap []byte
			if heap, err = made.take(to.longBytes()); err == nil {
				to.moveTexts(heap)
			}
		}
	}
	if err != nil {
		made.Release()
		return nil, err
	}
	return made, nil
}

// selection is a list of rows in DuckDB's memory, which is made if a nested column needs it.
type selection struct {
	count  int
	fill   func([]uint32)
	vector duckdb.SelectionVector
}

func selecting(rows []uint32) *selection {
	return &selection{count: len(rows), fill: func(to []uint32) { copy(to, rows) }}
}

// copy puts the rows that are listed from first to end into a vector, from the row at on.
func (s *selection) copy(from, to duckdb.Vector, first, end, at int) {
	if s.vector.Ptr == nil {
		vector, rows := flat.NewSelection(s.count)
		s.fill(rows)
		s.vector = vector
	}
	duckdb.VectorCopySel(from, to, s.vector, duckdb.IdxT(end), duckdb.IdxT(first), duckdb.IdxT(at))
}

func (s *selection) destroy() { duckdb.DestroySelectionVector(&s.vector) }

// Concatenate copies pieces with the same columns, of which there is at least one, into a block.
func Concatenate(pieces []Piece) (*Block, error) { return concatenate(pieces, true) }

func concatenate(pieces []Piece, texts bool) (*Block, error) {
	rows, counting := 0, selection{fill: func(to []uint32) {
		for i := range to {
			to[i] = uint32(i)
		}
	}}
	defer counting.destroy()
	for _, p := range pieces {
		rows, counting.count = rows+p.Rows, max(counting.count, p.First+p.Rows)
	}
	first := pieces[0].Block
	return first.derive(len(first.columns), rows, texts, func(column int) bool {
		return slices.ContainsFunc(pieces, func(p Piece) bool { return p.Block.columns[column].Valid != nil })
	}, func(column int, to *blockColumn) {
		at := 0
		for _, p := range pieces {
			if from := &p.Block.columns[column]; to.Width > 0 {
				to.append(at, from.Cells, p.First, p.Rows)
			} else {
				counting.copy(from.vector, to.vector, p.First, p.First+p.Rows, at)
			}
			at += p.Rows
		}
	})
}

// Pick copies the leading columns of some rows, in the order given, into a block.
func (b *Block) Pick(columns int, rows []uint32) (*Block, error) {
	picked := selecting(rows)
	defer picked.destroy()
	return b.derive(columns, len(rows), true, func(column int) bool { return b.columns[column].Valid != nil }, func(column int, to *blockColumn) {
		if from := &b.columns[column]; to.Width > 0 {
			copy(to.Data, from.Data) // which brings both into the cache far sooner than reads at random would
			to.gather(from.Cells, rows)
		} else {
			picked.copy(from.vector, to.vector, 0, len(rows), 0)
		}
	})
}

// ExposePicked returns a FROM clause for rows of the pieces' concatenation in the order given, with
// the columns c0, c1 and on, and the function to call once no statement has it. Until then the
// pieces hold its long texts.
func ExposePicked(pieces []Piece, rows []uint32) (from string, end func(), err error) {
	block, err := concatenate(pieces, false)
	if err != nil {
		return "", nil, err
	}
	defer block.Release()
	var chunks []duckdb.DataChunk
	types := each.Of(block.columns, func(c blockColumn) duckdb.LogicalType { return c.logical })
	size, picked := int(duckdb.VectorSize()), selecting(rows)
	defer picked.destroy()
	for first := 0; first < len(rows); first += size {
		chunks = append(chunks, duckdb.CreateDataChunk(types))
	}
	for column, c := range block.columns {
		for i, chunk := range chunks {
			vector, end := duckdb.DataChunkGetVector(chunk, duckdb.IdxT(column)), min((i+1)*size, len(rows))
			if c.Width > 0 {
				c.like(vector, end-i*size).gather(c.Cells, rows[i*size:end])
			} else {
				picked.copy(c.vector, vector, i*size, end, 0)
			}
		}
	}
	for i, chunk := range chunks {
		duckdb.DataChunkSetSize(chunk, duckdb.IdxT(min(size, len(rows)-i*size)))
	}
	from, end = block.pool.expose(true, types, chunks)
	return from, end, nil
}

// ExposeCells is like ExposePicked for some columns of all the pieces' rows, in any order. c0 is a row's
// position among them. c1 and on are the columns, none of them opaque, as the integers,
// floating-point numbers or BLOBs that their cells are.
func ExposeCells(pieces []Piece, columns []int) (from string, end func()) {
	pool, size := pieces[0].Block.pool, int(duckdb.VectorSize())
	var chunks []duckdb.DataChunk
	types, count := []duckdb.LogicalType{pool.keep(duckdb.CreateLogicalType(duckdb.TypeBigInt))}, int64(0)
	for _, column := range columns {
		types = append(types, pool.keep(pieces[0].Block.Cells(column).plainType()))
	}
	for _, p := range pieces {
		for first := p.First; first < p.First+p.Rows; first += size {
			rows, chunk := min(size, p.First+p.Rows-first), duckdb.CreateDataChunk(types)
			duckdb.DataChunkSetSize(chunk, duckdb.IdxT(rows))
			positions := flat.Integers(chunk, 0)
			for row := range positions {
				positions[row] = count + int64(row)
			}
			for i, cells := range each.Of(columns, p.Block.Cells) {
				cells.like(duckdb.DataChunkGetVector(chunk, duckdb.IdxT(1+i)), rows).append(0, cells, first, rows)
			}
			chunks, count = append(chunks, chunk), count+int64(rows)
		}
	}
	return pool.expose(false, types, chunks)
}

// expose gives SQL some chunks, which go when they are withdrawn.
func (pool *Pool) expose(ordered bool, types []duckdb.LogicalType, chunks []duckdb.DataChunk) (from string, end func()) {
	from, withdraw := pool.scratch.DB().ExposeChunks(ordered, types, chunks)
	return from, func() {
		withdraw()
		for i := range chunks {
			duckdb.DestroyDataChunk(&chunks[i])
		}
	}
}

// Bytes estimates the memory of a block that has come from a stream.
func (b *Block) Bytes() (bytes int64) {
	for _, c := range b.columns {
		if bytes += int64(len(c.Data) + c.longBytes()); c.Width == 0 {
			bytes += vectorBytes(c.vector, b.rows)
		}
	}
	return bytes
}

func vectorBytes(vector duckdb.Vector, rows int) (bytes int64) {
	const entryBytes = 16
	t := duckdb.VectorGetColumnType(vector)
	defer duckdb.DestroyLogicalType(&t)
	switch duckdb.GetTypeId(t) {
	case duckdb.TypeStruct:
		for i := range duckdb.StructTypeChildCount(t) {
			bytes += vectorBytes(duckdb.StructVectorGetChild(vector, i), rows)
		}
		return bytes
	case duckdb.TypeList, duckdb.TypeMap:
		return int64(entryBytes*rows) + vectorBytes(duckdb.ListVectorGetChild(vector), int(duckdb.ListVectorGetSize(vector)))
	case duckdb.TypeArray:
		return vectorBytes(duckdb.ArrayVectorGetChild(vector), rows*int(duckdb.ArrayTypeArraySize(t)))
	}
	cells := emptyCells(t)
	if cells.Width == 0 {
		return int64(entryBytes * rows)
	}
	cells.point(vector, rows)
	return int64(len(cells.Data) + cells.longBytes())
}
