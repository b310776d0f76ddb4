package host

import (
	"database/sql"
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/host/internal/flat"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
)

// Rows is a partial or a result, held whole in DuckDB's column chunks, so that DuckDB scans it
// again without a copy. Its owner releases it.
type Rows struct {
	db     *DB
	names  []string
	types  []duckdb.LogicalType
	chunks []duckdb.DataChunk
	count  int64
}

func newRows(db *DB) (*Rows, error) {
	if err := db.enter(true); err != nil {
		return nil, err
	}
	return &Rows{db: db}, nil
}

func takeRows(db *DB, result *duckdb.Result) (*Rows, error) {
	r, err := newRows(db)
	if err != nil || duckdb.ResultReturnType(*result) != duckdb.ResultTypeQueryResult {
		return r, err
	}
	for i := range duckdb.ColumnCount(result) {
		r.names = append(r.names, duckdb.ColumnName(result, i))
		r.types = append(r.types, duckdb.ColumnLogicalType(result, i))
	}
	for {
		chunk := duckdb.FetchChunk(*result)
		if chunk.Ptr == nil {
			break
		}
		r.chunks = append(r.chunks, chunk)
		r.count += int64(duckdb.DataChunkGetSize(chunk))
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
	r.clear()
	for i := range r.types {
		duckdb.DestroyLogicalType(&r.types[i])
	}
	db := r.db
	*r = Rows{}
	db.leave()
}

func (r *Rows) clear() {
	for i := range r.chunks {
		duckdb.DestroyDataChunk(&r.chunks[i])
	}
	r.chunks, r.count = nil, 0
}

// project returns some of the columns, of the given types, sharing their memory with these rows.
func (r *Rows) project(columns []int, types []plan.Type) (*Rows, error) {
	p, err := newRows(r.db)
	if err != nil {
		return nil, err
	}
	p.types, p.count = each.Of(types, logicalType), r.count
	p.chunks = each.Of(r.chunks, func(from duckdb.DataChunk) duckdb.DataChunk {
		to := duckdb.CreateDataChunk(p.types)
		for i, column := range columns {
			share(to, i, from, column)
		}
		duckdb.DataChunkSetSize(to, duckdb.DataChunkGetSize(from))
		return to
	})
	return p, nil
}

// share makes a column of a chunk refer to one of another.
func share(to duckdb.DataChunk, toColumn int, from duckdb.DataChunk, fromColumn int) {
	duckdb.VectorReferenceVector(duckdb.DataChunkGetVector(to, duckdb.IdxT(toColumn)), duckdb.DataChunkGetVector(from, duckdb.IdxT(fromColumn)))
}

// cell returns the bytes of one value in a vector, or nil for NULL.
func cell(chunk duckdb.DataChunk, column, row, size int) []byte {
	vector := duckdb.DataChunkGetVector(chunk, duckdb.IdxT(column))
	if mask := duckdb.VectorGetValidity(vector); mask != nil &&
		!duckdb.ValidityMaskValueIsValid(mask, duckdb.IdxT(row)) {
		return nil
	}
	return unsafe.Slice((*byte)(unsafe.Add(duckdb.VectorGetData(vector), row*size)), size)
}

// value reads an interval, or a value of a portable type.
func value(chunk duckdb.DataChunk, column, row int, t plan.Type) plan.Value {
	const intervalSize = 16
	size := t.Size()
	if t.Textual() {
		size = flat.TextSize
	} else if t.Kind == plan.Interval {
		size = intervalSize
	}
	data := cell(chunk, column, row, size)
	switch {
	case data == nil:
		return plan.Value{Null: true}
	case t.Textual():
		return plan.Value{Text: duckdb.StringTData((*duckdb.StringT)(unsafe.Pointer(&data[0])))}
	case t.Kind == plan.Interval:
		part := func(at int) int64 { return int64(int32(binary.LittleEndian.Uint32(data[at:]))) }
		return plan.Value{Span: plan.Span{Months: part(0), Days: part(4), Micros: int64(binary.LittleEndian.Uint64(data[8:]))}}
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

// values reads rows whose columns are all VARCHAR.
func (r *Rows) values() [][]sql.NullString {
	var rows [][]sql.NullString
	for _, chunk := range r.chunks {
		for i := range int(duckdb.DataChunkGetSize(chunk)) {
			row := make([]sql.NullString, len(r.types))
			for column := range row {
				v := value(chunk, column, i, plan.Type{Kind: plan.Varchar})
				row[column] = sql.NullString{String: v.Text, Valid: !v.Null}
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func (r *Rows) texts() [][]string {
	return each.Of(r.values(), func(row []sql.NullString) []string {
		return each.Of(row, func(v sql.NullString) string { return v.String })
	})
}

// column copies a column of a portable type. Text gets an entry for each row, and no Data.
func (r *Rows) column(index int, t plan.Type) source.Column {
	c := source.Column{Type: t, Width: t.Size(), Offsets: []uint32{0}}
	size := t.Size()
	if t.Textual() {
		size = flat.TextSize
	}
	for _, chunk := range r.chunks {
		vector, rows := duckdb.DataChunkGetVector(chunk, duckdb.IdxT(index)), int(duckdb.DataChunkGetSize(chunk))
		data, mask := unsafe.Slice((*byte)(duckdb.VectorGetData(vector)), rows*size), duckdb.VectorGetValidity(vector)
		if !t.Textual() {
			c.Data = append(c.Data, data...)
		}
		for row := range rows {
			valid := byte(1)
			if mask != nil {
				valid = *(*byte)(unsafe.Add(mask, row/8)) >> (row % 8) & 1
			}
			switch c.Valid = append(c.Valid, valid); {
			case t.Textual():
				if valid == 1 {
					c.Bytes = append(c.Bytes, flat.TextOf((*[2]uint64)(unsafe.Pointer(&data[row*size])))...)
				}
				c.Offsets = append(c.Offsets, uint32(len(c.Bytes)))
			case valid == 0:
				clear(c.Data[(len(c.Valid)-1)*size:][:size])
			}
		}
	}
	return c
}
