package host

import (
	"encoding/binary"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/plan"
	"github.com/ducksplit/ducksplit/source"
)

var typeIDs = map[plan.Kind]duckdb.Type{
	plan.Boolean: duckdb.TypeBoolean, plan.Varchar: duckdb.TypeVarchar,
	plan.Int8: duckdb.TypeTinyInt, plan.Uint8: duckdb.TypeUTinyInt,
	plan.Int16: duckdb.TypeSmallInt, plan.Uint16: duckdb.TypeUSmallInt,
	plan.Int32: duckdb.TypeInteger, plan.Uint32: duckdb.TypeUInteger,
	plan.Int64: duckdb.TypeBigInt, plan.Uint64: duckdb.TypeUBigInt,
	plan.Int128: duckdb.TypeHugeInt,
	plan.Float:  duckdb.TypeFloat, plan.Double: duckdb.TypeDouble,
	plan.Date: duckdb.TypeDate, plan.Timestamp: duckdb.TypeTimestamp,
}

func logicalType(t plan.Type) duckdb.LogicalType {
	if t.Kind == plan.Decimal {
		return duckdb.CreateDecimalType(uint8(t.Precision), uint8(t.Scale))
	}
	return duckdb.CreateLogicalType(typeIDs[t.Kind])
}

// Import copies batches, whose columns have the given types and are not narrow, into Rows.
func (db *DB) Import(types []plan.Type, batches []*source.Batch) (*Rows, error) {
	r, err := newRows(db)
	if err != nil {
		return nil, err
	}
	r.types = each(types, logicalType)
	chunkRows := int(duckdb.VectorSize())
	for _, batch := range batches {
		for first := 0; first < batch.Rows; first += chunkRows {
			rows := min(chunkRows, batch.Rows-first)
			chunk := duckdb.CreateDataChunk(r.types)
			for i := range batch.Columns {
				fill(duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i)), &batch.Columns[i], first, rows)
			}
			duckdb.DataChunkSetSize(chunk, duckdb.IdxT(rows))
			r.chunks = append(r.chunks, chunk)
		}
		r.count += int64(batch.Rows)
	}
	return r, nil
}

func fill(vector duckdb.Vector, column *source.Column, first, rows int) {
	data := duckdb.VectorGetData(vector)
	if column.Type.Kind == plan.Varchar {
		fillText(vector, unsafe.Slice((*[textSize]byte)(data), rows), column, first)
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

func fillText(vector duckdb.Vector, cells [][textSize]byte, column *source.Column, first int) {
	clear(cells)
	for i := range cells {
		if column.Valid != nil && column.Valid[first+i] == 0 {
			continue
		}
		text := column.Text(first + i)
		if len(text) > inlineText {
			duckdb.UnsafeVectorAssignStringElementLen(vector, duckdb.IdxT(i), text)
			continue
		}
		binary.LittleEndian.PutUint32(cells[i][:], uint32(len(text)))
		copy(cells[i][4:], text)
	}
}
