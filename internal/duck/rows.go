package duck

import (
	"database/sql"
	"encoding/binary"
	"iter"
	"math"
	"math/big"
	"slices"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck/flat"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// Rows is a partial or a result, held in DuckDB's column chunks, so that DuckDB scans it again without a copy.
// Its owner releases it. Only rows that come of Add may spill, and what reads Chunks or values is not for those.
type Rows struct {
	db *DB
	// names, types and chunks are for reading. names may be set, and may be nil for rows that are no result.
	Names  []string
	Types  []duckdb.LogicalType
	Chunks []duckdb.DataChunk
	count  int64

	overflow overflow
}

// NewRows returns no rows of some types. The caller owns them.
func (db *DB) NewRows(types []plan.Type) (*Rows, error) {
	if err := db.enter(true); err != nil {
		return nil, err
	}
	return &Rows{db: db, Types: each.Of(types, LogicalType)}, nil
}

// rowsFor returns no rows, with the columns of a result.
func (db *DB) rowsFor(result *duckdb.Result) (*Rows, error) {
	r, err := db.NewRows(nil)
	if err != nil || duckdb.ResultReturnType(*result) != duckdb.ResultTypeQueryResult {
		return r, err
	}
	for i := range duckdb.ColumnCount(result) {
		r.Names = append(r.Names, duckdb.ColumnName(result, i))
		r.Types = append(r.Types, duckdb.ColumnLogicalType(result, i))
	}
	return r, nil
}

func takeRows(db *DB, result *duckdb.Result) (*Rows, error) {
	r, err := db.rowsFor(result)
	if err != nil || len(r.Types) == 0 {
		return r, err
	}
	for chunk := duckdb.FetchChunk(*result); chunk.Ptr != nil; chunk = duckdb.FetchChunk(*result) {
		r.Append(chunk)
	}
	if message := duckdb.ResultError(result); message != "" {
		r.Release()
		return nil, db.failure(message, duckdb.ResultErrorType(result))
	}
	return r, nil
}

// Count returns the number of rows.
func (r *Rows) Count() int64 { return r.count }

// Release frees the rows. It may be called again, and on nil.
func (r *Rows) Release() {
	if r == nil || r.db == nil {
		return
	}
	defer r.db.leave()
	r.free()
}

func (r *Rows) free() {
	r.Clear()
	for i := range r.Types {
		duckdb.DestroyLogicalType(&r.Types[i])
	}
	*r = Rows{}
}

// Clear frees the rows, and keeps their names and types.
func (r *Rows) Clear() {
	for i := range r.Chunks {
		duckdb.DestroyDataChunk(&r.Chunks[i])
	}
	r.Chunks, r.count = nil, 0
	r.clearOverflow()
}

// Project returns some of the columns, of the given types, sharing their memory with these rows, which have not
// spilled. It takes over their part of the budget.
func (r *Rows) Project(columns []int, types []plan.Type) (*Rows, error) {
	p, err := r.db.NewRows(types)
	if err != nil {
		return nil, err
	}
	p.count, p.overflow.reserved, r.overflow.reserved = r.count, r.overflow.reserved, 0
	p.Chunks = each.Of(r.Chunks, func(from duckdb.DataChunk) duckdb.DataChunk {
		to := duckdb.CreateDataChunk(p.Types)
		for i, column := range columns {
			Share(to, i, from, column)
		}
		duckdb.DataChunkSetSize(to, duckdb.DataChunkGetSize(from))
		return to
	})
	return p, nil
}

// Share makes a column of a chunk refer to one of another.
func Share(to duckdb.DataChunk, toColumn int, from duckdb.DataChunk, fromColumn int) {
	duckdb.VectorReferenceVector(duckdb.DataChunkGetVector(to, duckdb.IdxT(toColumn)), duckdb.DataChunkGetVector(from, duckdb.IdxT(fromColumn)))
}

// value reads an interval, or a value of a portable type.
func value(chunk duckdb.DataChunk, column, row int, t plan.Type) plan.Value {
	const intervalSize = 16
	vector := duckdb.DataChunkGetVector(chunk, duckdb.IdxT(column))
	if mask := duckdb.VectorGetValidity(vector); mask != nil && !duckdb.ValidityMaskValueIsValid(mask, duckdb.IdxT(row)) {
		return plan.Value{Null: true}
	}
	size := t.Size()
	if t.Textual() {
		size = flat.TextSize
	} else if t.Kind == plan.Interval {
		size = intervalSize
	}
	data := unsafe.Slice((*byte)(unsafe.Add(duckdb.VectorGetData(vector), row*size)), size)
	switch {
	case t.Textual():
		return plan.Value{Text: duckdb.StringTData((*duckdb.StringT)(unsafe.Pointer(&data[0])))}
	case t.Kind == plan.Interval:
		field := func(at int) int64 { return int64(int32(binary.LittleEndian.Uint32(data[at:]))) }
		return plan.Value{Span: plan.Span{Months: field(0), Days: field(4), Micros: int64(binary.LittleEndian.Uint64(data[8:]))}}
	case t.Kind == plan.Float:
		return plan.Value{Float: float64(math.Float32frombits(binary.LittleEndian.Uint32(data)))}
	case t.Kind == plan.Double:
		return plan.Value{Float: math.Float64frombits(binary.LittleEndian.Uint64(data))}
	}
	digits := slices.Clone(data)
	slices.Reverse(digits)
	n := new(big.Int).SetBytes(digits)
	if !t.Unsigned() && digits[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
	}
	return plan.Value{Int: n}
}

// NullStrings reads rows whose columns are all VARCHAR.
func (r *Rows) NullStrings() [][]sql.NullString {
	var rows [][]sql.NullString
	for _, chunk := range r.Chunks {
		for i := range int(duckdb.DataChunkGetSize(chunk)) {
			row := make([]sql.NullString, len(r.Types))
			for column := range row {
				v := value(chunk, column, i, plan.Type{Kind: plan.Varchar})
				row[column] = sql.NullString{String: v.Text, Valid: !v.Null}
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// Texts is NullStrings with the empty string for NULL.
func (r *Rows) Texts() [][]string {
	return each.Of(r.NullStrings(), func(row []sql.NullString) []string {
		return each.Of(row, func(v sql.NullString) string { return v.String })
	})
}

// Append takes over a chunk with the rows' types.
func (r *Rows) Append(chunk duckdb.DataChunk) {
	r.Chunks, r.count = append(r.Chunks, chunk), r.count+int64(duckdb.DataChunkGetSize(chunk))
}

// SortChunks puts chunks of consecutive rows in order, by the first value of a column of BIGINTs. The rows have not spilled.
func (r *Rows) SortChunks(column int) {
	first := func(chunk duckdb.DataChunk) *big.Int { return value(chunk, column, 0, plan.Type{Kind: plan.Int64}).Int }
	slices.SortFunc(r.Chunks, func(a, b duckdb.DataChunk) int { return first(a).Cmp(first(b)) })
}

// DB returns the database that holds the rows.
func (r *Rows) DB() *DB { return r.db }

// Values yields each row of some rows whose leading columns have the given types, which Value can read.
func (r *Rows) Values(types ...plan.Type) iter.Seq[[]plan.Value] {
	return func(yield func([]plan.Value) bool) {
		for _, chunk := range r.Chunks {
			for at := range int(duckdb.DataChunkGetSize(chunk)) {
				row := make([]plan.Value, len(types))
				for column, t := range types {
					row[column] = value(chunk, column, at, t)
				}
				if !yield(row) {
					return
				}
			}
		}
	}
}

// Value returns a column of the first row. It is an interval, or of a portable type.
func (r *Rows) Value(column int, t plan.Type) plan.Value { return value(r.Chunks[0], column, 0, t) }
