package host

import (
	"context"
	"fmt"
	"slices"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// Slab is rows of any types with one vector for each column, however many they are, so that they
// can be put in another order a column at a time. It lies outside DuckDB's memory limit. It never
// changes, and its owner releases it before the database closes.
type Slab struct {
	vectors []duckdb.Vector
	rows    int
	// chunk, if there is one, owns the vectors.
	chunk duckdb.DataChunk
}

// Piece is consecutive rows of a slab.
type Piece struct {
	Slab        *Slab
	First, Rows int
}

// Slabs streams a query as small slabs, each of which take then owns.
func (s *Scratch) Slabs(ctx context.Context, sql string, take func(*Slab) error) error {
	return s.stream(ctx, sql, func(*duckdb.Result) {}, func(chunk duckdb.DataChunk) error {
		slab := &Slab{rows: int(duckdb.DataChunkGetSize(chunk)), chunk: chunk}
		for i := range duckdb.DataChunkGetColumnCount(chunk) {
			slab.vectors = append(slab.vectors, duckdb.DataChunkGetVector(chunk, i))
		}
		return take(slab)
	})
}

// Rows returns the number of rows.
func (s *Slab) Rows() int { return s.rows }

// Whole returns all the rows as a piece.
func (s *Slab) Whole() Piece { return Piece{Slab: s, Rows: s.rows} }

// Release frees the slab. It may be called again, and on nil.
func (s *Slab) Release() {
	if s == nil {
		return
	}
	if s.chunk.Ptr != nil {
		duckdb.DestroyDataChunk(&s.chunk)
	} else {
		for i := range s.vectors {
			duckdb.DestroyVector(&s.vectors[i])
		}
	}
	s.vectors = nil
}

// types returns those of the leading columns, which the caller destroys.
func (s *Slab) types(columns int) []duckdb.LogicalType {
	return each(s.vectors[:columns], duckdb.VectorGetColumnType)
}

// like returns room for rows of the leading columns.
func (s *Slab) like(columns, rows int) (*Slab, error) {
	made := &Slab{rows: rows}
	for _, t := range s.types(columns) {
		made.vectors = append(made.vectors, duckdb.CreateVector(t, duckdb.IdxT(rows)))
		duckdb.DestroyLogicalType(&t)
	}
	if slices.ContainsFunc(made.vectors, func(v duckdb.Vector) bool { return v.Ptr == nil }) {
		made.Release()
		return nil, fmt.Errorf("there is no memory for %d rows", rows)
	}
	return made, nil
}

// selection is DuckDB's list of rows, which the caller destroys, and its memory.
func selection(count int) (duckdb.SelectionVector, []uint32) {
	made := duckdb.CreateSelectionVector(duckdb.IdxT(count))
	return made, unsafe.Slice((*uint32)(unsafe.Pointer(duckdb.SelectionVectorGetDataPtr(made))), count)
}

// Concatenate copies pieces with the same columns, of which there is at least one, into a slab.
func Concatenate(pieces []Piece) (*Slab, error) {
	rows, end := 0, 0
	for _, p := range pieces {
		rows, end = rows+p.Rows, max(end, p.First+p.Rows)
	}
	made, err := pieces[0].Slab.like(len(pieces[0].Slab.vectors), rows)
	if err != nil {
		return nil, err
	}
	counting, numbers := selection(end)
	defer duckdb.DestroySelectionVector(&counting)
	for i := range numbers {
		numbers[i] = uint32(i)
	}
	for column, to := range made.vectors {
		at := 0
		for _, p := range pieces {
			duckdb.VectorCopySel(p.Slab.vectors[column], to, counting, duckdb.IdxT(p.First+p.Rows), duckdb.IdxT(p.First), duckdb.IdxT(at))
			at += p.Rows
		}
	}
	return made, nil
}

// Pick copies the leading columns of some rows, in the order given, into a slab.
func (s *Slab) Pick(columns int, rows []uint32) (*Slab, error) {
	made, err := s.like(columns, len(rows))
	if err != nil {
		return nil, err
	}
	picked, numbers := selection(len(rows))
	defer duckdb.DestroySelectionVector(&picked)
	copy(numbers, rows)
	for column, to := range made.vectors {
		duckdb.VectorCopySel(s.vectors[column], to, picked, duckdb.IdxT(len(rows)), 0, 0)
	}
	return made, nil
}

// LendPicked returns a FROM clause for some rows of a slab in the order given, with the columns c0,
// c1 and on, and the function to call once no statement has it.
func (s *Scratch) LendPicked(slab *Slab, rows []uint32) (from string, end func(), err error) {
	lent, err := newRows(s.db)
	if err != nil {
		return "", nil, err
	}
	lent.types, lent.count = slab.types(len(slab.vectors)), int64(len(rows))
	picked, numbers := selection(len(rows))
	defer duckdb.DestroySelectionVector(&picked)
	copy(numbers, rows)
	size, count := duckdb.VectorSize(), duckdb.IdxT(len(rows))
	for first := duckdb.IdxT(0); first < count; first += size {
		lent.chunks = append(lent.chunks, duckdb.CreateDataChunk(lent.types))
	}
	for column, vector := range slab.vectors {
		for i, chunk := range lent.chunks {
			first := duckdb.IdxT(i) * size
			duckdb.VectorCopySel(vector, duckdb.DataChunkGetVector(chunk, duckdb.IdxT(column)), picked, min(first+size, count), first, 0)
		}
	}
	for i, chunk := range lent.chunks {
		duckdb.DataChunkSetSize(chunk, min(size, count-duckdb.IdxT(i)*size))
	}
	from, endLoan := s.db.loans.lend(true, lent)
	return from, func() { endLoan(); lent.Release() }, nil
}

// Bytes estimates the slab's memory.
func (s *Slab) Bytes() (bytes int64) {
	for _, vector := range s.vectors {
		bytes += vectorBytes(vector, s.rows)
	}
	return bytes
}

func vectorBytes(vector duckdb.Vector, rows int) (bytes int64) {
	t := duckdb.VectorGetColumnType(vector)
	defer duckdb.DestroyLogicalType(&t)
	switch duckdb.GetTypeId(t) {
	case duckdb.TypeStruct:
		for i := range duckdb.StructTypeChildCount(t) {
			bytes += vectorBytes(duckdb.StructVectorGetChild(vector, i), rows)
		}
		return bytes
	case duckdb.TypeList, duckdb.TypeMap:
		const entryBytes = 16
		return int64(entryBytes*rows) + vectorBytes(duckdb.ListVectorGetChild(vector), int(duckdb.ListVectorGetSize(vector)))
	case duckdb.TypeArray:
		return vectorBytes(duckdb.ArrayVectorGetChild(vector), rows*int(duckdb.ArrayTypeArraySize(t)))
	}
	cells := cellsOf(vector, t, rows)
	for row := 0; cells.Kind == TextCells && row < rows; row++ {
		if length := len(cells.Text(row)); length > inlineText {
			bytes += int64(length)
		}
	}
	return bytes + int64(cells.Width*rows)
}

// Spool is a table that rows are added to, which DuckDB spills to disk as it needs. A row's rowid
// is its position.
type Spool struct {
	scope *Scope
	// Table is empty before the first Add.
	Table string
}

// NewSpool returns an empty spool, which goes with the scope.
func (s *Scope) NewSpool() *Spool { return &Spool{scope: s} }

// Add appends the rows of a FROM clause.
func (p *Spool) Add(ctx context.Context, from string) (err error) {
	s := p.scope
	if p.Table != "" {
		return s.Exec(ctx, fmt.Sprintf("INSERT INTO %s FROM %s", p.Table, from))
	}
	if p.Table, err = s.newTable(ctx); err != nil {
		return err
	}
	s.Defer(func() { _ = s.Exec(context.Background(), "DROP TABLE IF EXISTS "+p.Table) }) // else it goes with the Scratch
	return s.Exec(ctx, fmt.Sprintf("CREATE TABLE %s AS FROM %s", p.Table, from))
}

// LendThreads is DB.LendThreads.
func (s *Scratch) LendThreads(count int) error { return s.db.LendThreads(count) }
