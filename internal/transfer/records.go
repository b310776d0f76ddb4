package transfer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/duck/flat"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// recordType returns the Arrow type whose values are the bytes that DuckDB holds for a portable type. Its
// own export would do for results, but does not bring every HUGEINT, or every type, back.
func recordType(t plan.Type) arrow.DataType {
	p := arrow.PrimitiveTypes
	switch {
	case t.Kind == plan.Varchar:
		return arrow.BinaryTypes.String
	case t.Kind == plan.Blob:
		return arrow.BinaryTypes.Binary
	case t.Kind == plan.Decimal && t.Size() == 16:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case t.Size() == 16:
		return &arrow.FixedSizeBinaryType{ByteWidth: 16}
	case t.Floating():
		return map[int]arrow.DataType{4: p.Float32, 8: p.Float64}[t.Size()]
	case t.Unsigned():
		return map[int]arrow.DataType{1: p.Uint8, 2: p.Uint16, 4: p.Uint32, 8: p.Uint64}[t.Size()]
	}
	return map[int]arrow.DataType{1: p.Int8, 2: p.Int16, 4: p.Int32, 8: p.Int64}[t.Size()]
}

// RecordFields returns the columns of the records that Records makes for some portable types.
func RecordFields(types []plan.Type) []arrow.Field {
	fields := make([]arrow.Field, len(types))
	for i, t := range types {
		fields[i] = arrow.Field{Name: sqltext.ColumnName(i), Type: recordType(t), Nullable: true, Metadata: arrow.MetadataFrom(map[string]string{"ducksplit.type": t.String()})}
	}
	return fields
}

// Records copies the rows, which have the types, into memory that the garbage collector owns.
func Records(r *duck.Rows, types []plan.Type) ([]arrow.RecordBatch, error) {
	if !slices.EqualFunc(r.Types, types, func(held duckdb.LogicalType, t plan.Type) bool {
		want := duck.LogicalType(t)
		defer duckdb.DestroyLogicalType(&want)
		return duckdb.GetTypeId(held) == duckdb.GetTypeId(want) && flat.Width(held) == flat.Width(want)
	}) {
		return nil, fmt.Errorf("a partial's columns are not of the types %v", types)
	}
	schema := arrow.NewSchema(RecordFields(types), nil)
	records := make([]arrow.RecordBatch, r.ChunkCount())
	for i := range records {
		err := r.WithChunk(i, func(chunk duckdb.DataChunk) (err error) {
			records[i], err = copyChunk(chunk, types, schema)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}

func copyChunk(chunk duckdb.DataChunk, types []plan.Type, schema *arrow.Schema) (arrow.RecordBatch, error) {
	rows, columns := int(duckdb.DataChunkGetSize(chunk)), make([]arrow.Array, len(types))
	for c, t := range types {
		buffers, err := copyVector(duckdb.DataChunkGetVector(chunk, duckdb.IdxT(c)), t, rows)
		if err != nil {
			return nil, err
		}
		columns[c] = array.MakeFromData(array.NewData(schema.Field(c).Type, rows, each.Of(buffers, memory.NewBufferBytes), nil, rows-bitutil.CountSetBits(buffers[0], 0, rows), 0))
	}
	return array.NewRecordBatch(schema, columns, int64(rows)), nil
}

// copyVector returns a vector's Arrow buffers. What lies under a NULL is left behind.
func copyVector(vector duckdb.Vector, t plan.Type, rows int) ([][]byte, error) {
	valid, data := slices.Repeat([]byte{0xff}, (rows+7)/8), duckdb.VectorGetData(vector)
	mask := duckdb.VectorGetValidity(vector)
	if mask != nil {
		copy(valid, unsafe.Slice((*byte)(mask), len(valid)))
	}
	if size := t.Size(); size > 0 {
		values := slices.Clone(unsafe.Slice((*byte)(data), rows*size))
		for row := 0; mask != nil && row < rows; row++ {
			if bitutil.BitIsNotSet(valid, row) {
				clear(values[row*size:][:size])
			}
		}
		return [][]byte{valid, values}, nil
	}
	offsets, text, cells := make([]byte, 4, 4*rows+4), make([]byte, 0, flat.InlineText*rows), unsafe.Slice((*[2]uint64)(data), rows)
	for row := range cells {
		if bitutil.BitIsSet(valid, row) {
			text = append(text, flat.TextOf(&cells[row])...)
		}
		offsets = binary.LittleEndian.AppendUint32(offsets, uint32(len(text)))
	}
	if len(text) > math.MaxInt32 {
		return nil, fmt.Errorf("%d values of a partial hold more than 2 GiB of text", rows)
	}
	return [][]byte{valid, offsets, text}, nil
}

// ImportRecords is the reverse of Records, for batches that need not be trusted.
func ImportRecords(db *duck.DB, types []plan.Type, batches *source.Batches) (*duck.Rows, error) {
	if !slices.EqualFunc(batches.Schema().Fields(), RecordFields(types), arrow.Field.Equal) {
		return nil, errors.New("its columns are not those of the query's partials")
	}
	importer, rows, err := NewImporter(db, types)
	if err != nil {
		return nil, err
	}
	for i, span := range batches.Spans() {
		batch := source.Batch{Rows: span.Rows, Columns: make([]source.Column, len(types))}
		for c, t := range types {
			data, err := batches.Slice(c, i)
			if err != nil {
				rows.Release()
				return nil, err
			}
			batch.Columns[c] = recordColumn(data, t)
			data.Release() // the batches keep its memory
		}
		importer.Add(&batch)
	}
	return rows, nil
}

func recordColumn(data arrow.ArrayData, t plan.Type) source.Column {
	c, buffers, first, rows := source.Column{Type: t, Width: t.Size()}, data.Buffers(), data.Offset(), data.Len()
	if buffers[0] != nil && buffers[0].Len() > 0 {
		c.Valid = make([]byte, rows)
		for row := range c.Valid {
			c.Valid[row] = buffers[0].Bytes()[(first+row)/8] >> ((first + row) % 8) & 1
		}
	}
	if !t.Textual() {
		c.Data = buffers[1].Bytes()[first*c.Width:][:rows*c.Width]
		return c
	}
	c.Width, c.Data, c.Offsets = 4, make([]byte, 0, 4*rows), arrow.Uint32Traits.CastFromBytes(buffers[1].Bytes())[first:][:rows+1]
	for row := range uint32(rows) {
		c.Data = binary.LittleEndian.AppendUint32(c.Data, row)
	}
	if buffers[2] != nil {
		c.Bytes = buffers[2].Bytes()
	}
	return c
}
