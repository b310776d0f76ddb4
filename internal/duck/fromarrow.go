package duck

/*
// The bindings declare these only under a build tag, but the library always has them.
void *duckdb_schema_from_arrow(void *connection, void *schema, void **converted);
void *duckdb_data_chunk_from_arrow(void *connection, void *array, void *converted, void **chunk);
void duckdb_destroy_arrow_converted_schema(void **converted);
*/
import "C"

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/cdata"
	"github.com/apache/arrow-go/v18/arrow/memory"
	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// ArrowImporter has DuckDB convert the arrays of one Arrow field. Columns go one at a time because
// only the first vector of a chunk keeps its array alive. It is safe for concurrent use.
type ArrowImporter struct {
	db        *DB
	schema    *arrow.Schema
	converted unsafe.Pointer
}

// NewArrowImporter fails for a field that DuckDB cannot read. The caller closes the importer.
func (db *DB) NewArrowImporter(field arrow.Field) (im *ArrowImporter, err error) {
	defer recoverAs(&err)
	field.Name = "c"
	im = &ArrowImporter{db: db, schema: arrow.NewSchema([]arrow.Field{field}, nil)}
	var schema cdata.CArrowSchema
	cdata.ExportArrowSchema(im.schema, &schema)
	defer cdata.ReleaseCArrowSchema(&schema)
	var converted unsafe.Pointer
	err = takeError(C.duckdb_schema_from_arrow(db.arrow.handle.Ptr, unsafe.Pointer(&schema), &converted))
	im.converted = converted
	return im, err
}

// Close frees the importer.
func (im *ArrowImporter) Close() {
	converted := im.converted
	C.duckdb_destroy_arrow_converted_schema(&converted)
}

// Convert returns a chunk whose one vector is some rows of an array, in place where it can be.
func (im *ArrowImporter) Convert(data arrow.ArrayData, first, rows int) (chunk duckdb.DataChunk, err error) {
	defer recoverAs(&err)
	slice := sliceData(data, first, rows)
	defer slice.Release()
	column := array.MakeFromData(slice)
	defer column.Release()
	record := array.NewRecordBatch(im.schema, []arrow.Array{column}, int64(rows))
	defer record.Release()
	var exported cdata.CArrowArray
	cdata.ExportArrowRecordBatch(record, &exported, nil)
	defer cdata.ReleaseCArrowArray(&exported) // unless DuckDB has taken it
	var out unsafe.Pointer
	err = takeError(C.duckdb_data_chunk_from_arrow(im.db.arrow.handle.Ptr, unsafe.Pointer(&exported), im.converted, &out))
	return duckdb.DataChunk{Ptr: out}, err
}

// ImportedType returns the type that DuckDB gives a field, which it tells only of a vector.
func (db *DB) ImportedType(field arrow.Field) (t duckdb.LogicalType, err error) {
	im, err := db.NewArrowImporter(field)
	if err != nil {
		return t, err
	}
	defer im.Close()
	defer recoverAs(&err)
	none := array.MakeArrayOfNull(memory.NewGoAllocator(), field.Type, 0)
	defer none.Release()
	chunk, err := im.Convert(none.Data(), 0, 0)
	if err != nil {
		return t, err
	}
	defer duckdb.DestroyDataChunk(&chunk)
	return duckdb.VectorGetColumnType(duckdb.DataChunkGetVector(chunk, 0)), nil
}

// sliceData returns rows of an array. A parent whose children have a row for each of its own hands its
// offset down to them, because Arrow's exporter would apply it twice.
func sliceData(data arrow.ArrayData, first, rows int) arrow.ArrayData {
	t := data.DataType()
	if extension, ok := t.(arrow.ExtensionType); ok {
		t = extension.StorageType()
	}
	children, buffers, offset := slices.Clone(data.Children()), slices.Clone(data.Buffers()), data.Offset()+first
	if len(children) == 0 {
		return array.NewSliceData(data, int64(first), int64(first+rows))
	}
	for i, child := range children {
		switch t := t.(type) {
		case *arrow.StructType, *arrow.SparseUnionType:
			children[i] = sliceData(child, offset, rows)
		case *arrow.FixedSizeListType:
			children[i] = sliceData(child, offset*int(t.Len()), rows*int(t.Len()))
		default:
			children[i] = sliceData(child, 0, child.Len())
		}
		defer children[i].Release()
	}
	nulls := 0
	if len(buffers) > 0 && buffers[0] != nil && buffers[0].Len() > 0 {
		nulls = array.UnknownNullCount
	}
	switch t.ID() {
	case arrow.SPARSE_UNION:
		if offset > 0 {
			buffers[1] = memory.NewBufferBytes(slices.Clone(buffers[1].Bytes()[offset:][:rows]))
		}
		offset = 0
	case arrow.STRUCT, arrow.FIXED_SIZE_LIST:
		if nulls != 0 && offset > 0 {
			bits := make([]byte, bitutil.BytesForBits(int64(rows)))
			bitutil.CopyBitmap(buffers[0].Bytes(), offset, rows, bits, 0)
			buffers[0] = memory.NewBufferBytes(bits)
		}
		offset = 0
	}
	return array.NewData(data.DataType(), rows, buffers, children, nulls, offset)
}

// recoverAs keeps a panic of Arrow's library, which is how it refuses a type, out of DuckDB's stack.
func recoverAs(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}
