package host

import (
	"context"
	"fmt"
	"slices"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/host/internal/flat"
	"github.com/ducksplit/ducksplit/internal/each"
)

// Slab is rows of any types with one array for each column, however many they are, so that they can
// be put in another order a column at a time. It never changes, and its owner releases it.
type Slab struct {
	depot   *Depot
	columns []slabColumn
	rows    int
	// Either the chunk has the memory, or the buffers and the columns' vectors do.
	chunk   duckdb.DataChunk
	buffers [][]byte
}

// slabColumn is cells, or if they have no width a vector that only DuckDB can copy.
type slabColumn struct {
	Cells
	logical duckdb.LogicalType
	vector  duckdb.Vector
}

// Piece is consecutive rows of a slab.
type Piece struct {
	Slab        *Slab
	First, Rows int
}

// Stream gives the rows of a query as small slabs, each of which take then owns.
func (d *Depot) Stream(ctx context.Context, sql string, take func(*Slab) error) error {
	var shape []slabColumn
	return d.scratch.stream(ctx, sql, func(result *duckdb.Result) {
		for i := range duckdb.ColumnCount(result) {
			t := d.keep(duckdb.ColumnLogicalType(result, i))
			shape = append(shape, slabColumn{Cells: emptyCells(t), logical: t})
		}
	}, func(chunk duckdb.DataChunk) error {
		slab := &Slab{depot: d, columns: slices.Clone(shape), rows: int(duckdb.DataChunkGetSize(chunk)), chunk: chunk}
		for i := range slab.columns {
			c := &slab.columns[i]
			c.vector = duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i))
			c.point(c.vector, slab.rows)
		}
		return take(slab)
	})
}

// Rows returns the number of rows.
func (s *Slab) Rows() int { return s.rows }

// Whole returns all the rows as a piece.
func (s *Slab) Whole() Piece { return Piece{Slab: s, Rows: s.rows} }

// Cells returns the memory of a column that is not nested.
func (s *Slab) Cells(column int) Cells { return s.columns[column].Cells }

// Release frees the slab. It may be called again, and on nil.
func (s *Slab) Release() {
	if s == nil {
		return
	}
	for i := 0; i < len(s.columns) && s.chunk.Ptr == nil; i++ {
		duckdb.DestroyVector(&s.columns[i].vector)
	}
	duckdb.DestroyDataChunk(&s.chunk)
	s.depot.giveBack(s.buffers)
	s.columns, s.buffers = nil, nil
}

func (s *Slab) take(size int) ([]byte, error) {
	buffer, err := s.depot.take(size)
	if err == nil {
		s.buffers = append(s.buffers, buffer)
	}
	return buffer, err
}

// derive makes a slab like the leading columns of this one, and has fill set each. A column has a
// validity mask if it may have NULLs. With texts, it then gets its own copies of the long ones.
func (s *Slab) derive(columns, rows int, texts bool, nullable func(column int) bool, fill func(column int, to *slabColumn)) (_ *Slab, err error) {
	made := &Slab{depot: s.depot, rows: rows, columns: make([]slabColumn, columns)}
	for i := 0; i < columns && err == nil; i++ {
		from, to := &s.columns[i], &made.columns[i]
		if to.Kind, to.Width, to.logical = from.Kind, from.Width, from.logical; to.Width > 0 {
			to.Data, err = made.take(rows * to.Width)
		} else if to.vector = duckdb.CreateVector(to.logical, duckdb.IdxT(rows)); to.vector.Ptr == nil {
			err = fmt.Errorf("there is no memory for %d rows", rows)
		}
		if err == nil && to.Width > 0 && nullable(i) {
			var mask []byte
			mask, err = made.take((rows + 63) / 64 * 8)
			to.Valid = as[uint64](mask)
		}
		if err != nil {
			break
		}
		if fill(i, to); texts && to.Kind == TextCells {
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

// Concatenate copies pieces with the same columns, of which there is at least one, into a slab.
func Concatenate(pieces []Piece) (*Slab, error) { return concatenate(pieces, true) }

func concatenate(pieces []Piece, texts bool) (*Slab, error) {
	rows, counting := 0, selection{fill: func(to []uint32) {
		for i := range to {
			to[i] = uint32(i)
		}
	}}
	defer counting.destroy()
	for _, p := range pieces {
		rows, counting.count = rows+p.Rows, max(counting.count, p.First+p.Rows)
	}
	first := pieces[0].Slab
	return first.derive(len(first.columns), rows, texts, func(column int) bool {
		return slices.ContainsFunc(pieces, func(p Piece) bool { return p.Slab.columns[column].Valid != nil })
	}, func(column int, to *slabColumn) {
		at := 0
		for _, p := range pieces {
			if from := &p.Slab.columns[column]; to.Width > 0 {
				to.append(at, from.Cells, p.First, p.Rows)
			} else {
				counting.copy(from.vector, to.vector, p.First, p.First+p.Rows, at)
			}
			at += p.Rows
		}
	})
}

// Pick copies the leading columns of some rows, in the order given, into a slab.
func (s *Slab) Pick(columns int, rows []uint32) (*Slab, error) {
	picked := selecting(rows)
	defer picked.destroy()
	return s.derive(columns, len(rows), true, func(column int) bool { return s.columns[column].Valid != nil }, func(column int, to *slabColumn) {
		if from := &s.columns[column]; to.Width > 0 {
			copy(to.Data, from.Data) // which brings both into the cache far sooner than reads at random would
			to.gather(from.Cells, rows)
		} else {
			picked.copy(from.vector, to.vector, 0, len(rows), 0)
		}
	})
}

// LendPicked returns a FROM clause for rows of the pieces' concatenation in the order given, with
// the columns c0, c1 and on, and the function to call once no statement has it. Until then the
// pieces hold its long texts.
func LendPicked(pieces []Piece, rows []uint32) (from string, end func(), err error) {
	slab, err := concatenate(pieces, false)
	if err != nil {
		return "", nil, err
	}
	defer slab.Release()
	lent := &loan{types: each.Of(slab.columns, func(c slabColumn) duckdb.LogicalType { return c.logical }), ordered: true}
	size, picked := int(duckdb.VectorSize()), selecting(rows)
	defer picked.destroy()
	for first := 0; first < len(rows); first += size {
		lent.chunks = append(lent.chunks, duckdb.CreateDataChunk(lent.types))
	}
	for column, c := range slab.columns {
		for i, chunk := range lent.chunks {
			vector, end := duckdb.DataChunkGetVector(chunk, duckdb.IdxT(column)), min((i+1)*size, len(rows))
			if c.Width > 0 {
				c.like(vector, end-i*size).gather(c.Cells, rows[i*size:end])
			} else {
				picked.copy(c.vector, vector, i*size, end, 0)
			}
		}
	}
	for i, chunk := range lent.chunks {
		duckdb.DataChunkSetSize(chunk, duckdb.IdxT(min(size, len(rows)-i*size)))
	}
	lent.count = int64(len(rows))
	from, end = slab.depot.lend(lent)
	return from, end, nil
}

// LendCells is like LendPicked for some columns of all the pieces' rows, in any order. c0 is a row's
// position among them. c1 and on are the columns, none of them opaque, as the integers,
// floating-point numbers or BLOBs that their cells are.
func LendCells(pieces []Piece, columns []int) (from string, end func()) {
	d, size := pieces[0].Slab.depot, int(duckdb.VectorSize())
	lent := &loan{types: []duckdb.LogicalType{d.keep(duckdb.CreateLogicalType(duckdb.TypeBigInt))}}
	for _, column := range columns {
		lent.types = append(lent.types, d.keep(pieces[0].Slab.Cells(column).plainType()))
	}
	for _, p := range pieces {
		for first := p.First; first < p.First+p.Rows; first += size {
			rows, chunk := min(size, p.First+p.Rows-first), duckdb.CreateDataChunk(lent.types)
			duckdb.DataChunkSetSize(chunk, duckdb.IdxT(rows))
			positions := flat.Integers(chunk, 0)
			for row := range positions {
				positions[row] = lent.count + int64(row)
			}
			for i, cells := range each.Of(columns, p.Slab.Cells) {
				cells.like(duckdb.DataChunkGetVector(chunk, duckdb.IdxT(1+i)), rows).append(0, cells, first, rows)
			}
			lent.chunks, lent.count = append(lent.chunks, chunk), lent.count+int64(rows)
		}
	}
	return d.lend(lent)
}

// lend opens a loan of all the columns of some chunks, which go when it ends.
func (d *Depot) lend(lent *loan) (from string, end func()) {
	from, endLoan := d.scratch.db.loans.add(loanFunction, lent)
	return from, func() {
		endLoan()
		for i := range lent.chunks {
			duckdb.DestroyDataChunk(&lent.chunks[i])
		}
	}
}

// Bytes estimates the memory of a slab that has come from a stream.
func (s *Slab) Bytes() (bytes int64) {
	for _, c := range s.columns {
		if bytes += int64(len(c.Data) + c.longBytes()); c.Width == 0 {
			bytes += vectorBytes(c.vector, s.rows)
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
