package duck

/*
#include <stdint.h>
#include <stdlib.h>

// The bindings declare these only under a build tag, but the library always has them.
void *duckdb_to_arrow_schema(void *options, void **types, char **names, uint64_t count, void *schema);
void *duckdb_data_chunk_to_arrow(void *options, void *chunk, void *array);
*/
import "C"

import (
	"fmt"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/cdata"
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/each"
)

// ArrowSchema returns the Arrow schema that DuckDB gives the rows.
func (r *Rows) ArrowSchema() (*arrow.Schema, error) {
	if len(r.Types) == 0 {
		return arrow.NewSchema(nil, nil), nil
	}
	types := each.Of(r.Types, func(t duckdb.LogicalType) unsafe.Pointer { return t.Ptr })
	names := each.Of(r.Names, func(name string) *C.char { return C.CString(name) })
	defer func() {
		for _, name := range names {
			C.free(unsafe.Pointer(name))
		}
	}()
	var schema cdata.CArrowSchema
	err := r.convert(func(options unsafe.Pointer) unsafe.Pointer {
		return C.duckdb_to_arrow_schema(options, &types[0], &names[0], C.uint64_t(len(types)), unsafe.Pointer(&schema))
	})
	if err != nil {
		return nil, err
	}
	return cdata.ImportCArrowSchema(&schema)
}

// ArrowBatch converts chunk number i to a batch, which owns its memory. The caller releases it.
func (r *Rows) ArrowBatch(i int, schema *arrow.Schema) (arrow.RecordBatch, error) {
	var array cdata.CArrowArray
	err := r.WithChunk(i, func(chunk duckdb.DataChunk) error {
		return r.convert(func(options unsafe.Pointer) unsafe.Pointer {
			return C.duckdb_data_chunk_to_arrow(options, chunk.Ptr, unsafe.Pointer(&array))
		})
	})
	if err != nil {
		return nil, err
	}
	return cdata.ImportCRecordBatchWithSchema(&array, schema)
}

func (r *Rows) convert(call func(options unsafe.Pointer) (failure unsafe.Pointer)) error {
	var options duckdb.ArrowOptions
	duckdb.ConnectionGetArrowOptions(r.db.arrow.handle, &options)
	defer duckdb.DestroyArrowOptions(&options)
	if err := takeError(call(options.Ptr)); err != nil {
		return fmt.Errorf("convert the result to Arrow: %w", err)
	}
	return nil
}
