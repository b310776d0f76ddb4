package host

import (
	"slices"
	"strings"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// CellKind says how the memory of a column orders its values.
type CellKind int

// The kinds of cell. A date, say, is a signed integer. Opaque ones have no simple order.
const (
	OpaqueCells CellKind = iota
	SignedCells
	UnsignedCells
	FloatCells
	TextCells
)

// CellKind returns how the memory of the field's values orders them.
func (f Field) CellKind() CellKind {
	switch f.Type {
	case "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "DATE", "TIME", "TIME_NS",
		"TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS", "TIMESTAMPTZ":
		return SignedCells
	case "BOOLEAN", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT":
		return UnsignedCells
	case "FLOAT", "DOUBLE":
		return FloatCells
	case "VARCHAR", "JSON", "BLOB":
		return TextCells
	}
	// Up to 18 digits fit 64 bits.
	if rest, ok := strings.CutPrefix(f.Type, "DECIMAL("); ok && (rest[1] == ',' || rest[:2] <= "18") {
		return SignedCells
	}
	return OpaqueCells
}

// Cells is the memory of a column of a slab, and lasts as long as that does.
type Cells struct {
	Kind CellKind
	// Width is the bytes of a cell, which for opaque ones is a guess.
	Width int
	// Data is nil for opaque cells. The cell of a NULL has any contents.
	Data []byte
	// Valid has a bit for each row, and may be nil if no row is NULL.
	Valid []uint64
}

// Cells returns a column's memory.
func (s *Slab) Cells(column int) Cells {
	t := duckdb.VectorGetColumnType(s.vectors[column])
	defer duckdb.DestroyLogicalType(&t)
	return cellsOf(s.vectors[column], t, s.rows)
}

func cellsOf(vector duckdb.Vector, t duckdb.LogicalType, rows int) Cells {
	c := Cells{Kind: describeField("", t).CellKind(), Width: flatWidth(t)}
	if c.Kind == TextCells {
		c.Width = textSize
	}
	if c.Kind != OpaqueCells {
		c.Data = unsafe.Slice((*byte)(duckdb.VectorGetData(vector)), rows*c.Width)
	}
	if valid := duckdb.VectorGetValidity(vector); valid != nil {
		c.Valid = unsafe.Slice((*uint64)(valid), (rows+63)/64)
	}
	return c
}

// IsNull reports whether a row is NULL.
func (c Cells) IsNull(row int) bool { return c.Valid != nil && c.Valid[row/64]>>(row%64)&1 == 0 }

// Text returns a row's text without a copy. That of a NULL is empty.
func (c Cells) Text(row int) string {
	if c.IsNull(row) {
		return ""
	}
	return cellText((*[2]uint64)(unsafe.Pointer(&c.Data[row*textSize])))
}

// plainType returns the simplest type that has such cells.
func (c Cells) plainType() duckdb.LogicalType {
	byWidth := map[CellKind]map[int]duckdb.Type{
		SignedCells:   {1: duckdb.TypeTinyInt, 2: duckdb.TypeSmallInt, 4: duckdb.TypeInteger, 8: duckdb.TypeBigInt},
		UnsignedCells: {1: duckdb.TypeUTinyInt, 2: duckdb.TypeUSmallInt, 4: duckdb.TypeUInteger, 8: duckdb.TypeUBigInt},
		FloatCells:    {4: duckdb.TypeFloat, 8: duckdb.TypeDouble},
		TextCells:     {textSize: duckdb.TypeBlob},
	}
	return duckdb.CreateLogicalType(byWidth[c.Kind][c.Width])
}

// LendCells returns a FROM clause for some columns of pieces, in any order, and the function to call
// once no statement has it. c0 is a row's position among all the pieces. c1 and on are the columns,
// none of them opaque, as the integers, floating-point numbers or BLOBs that their cells are.
func (s *Scratch) LendCells(pieces []Piece, columns []int) (from string, end func(), err error) {
	lent, err := newRows(s.db)
	if err != nil {
		return "", nil, err
	}
	lent.types = slices.Insert(each(each(columns, pieces[0].Slab.Cells), Cells.plainType), 0, duckdb.CreateLogicalType(duckdb.TypeBigInt))
	size := int(duckdb.VectorSize())
	for _, p := range pieces {
		all := each(columns, p.Slab.Cells)
		for first := p.First; first < p.First+p.Rows; first += size {
			rows, chunk := min(size, p.First+p.Rows-first), duckdb.CreateDataChunk(lent.types)
			duckdb.DataChunkSetSize(chunk, duckdb.IdxT(rows))
			positions := integers(chunk, 0)
			for row := range positions {
				positions[row] = lent.count + int64(row)
			}
			for i, cells := range all {
				cells.copyTo(duckdb.DataChunkGetVector(chunk, duckdb.IdxT(1+i)), first, rows)
			}
			lent.chunks, lent.count = append(lent.chunks, chunk), lent.count+int64(rows)
		}
	}
	from, endLoan := s.db.loans.lend(false, lent)
	return from, func() { endLoan(); lent.Release() }, nil
}

// copyTo fills a new vector. Long texts stay where they are.
func (c Cells) copyTo(vector duckdb.Vector, first, rows int) {
	copy(unsafe.Slice((*byte)(duckdb.VectorGetData(vector)), rows*c.Width), c.Data[first*c.Width:])
	if c.Valid == nil {
		return
	}
	duckdb.VectorEnsureValidityWritable(vector)
	valid := unsafe.Slice((*uint64)(duckdb.VectorGetValidity(vector)), (rows+63)/64)
	for row := range rows {
		if c.IsNull(first + row) {
			valid[row/64] &^= 1 << (row % 64)
		}
	}
}
