package duck

import (
	"context"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck/flat"
)

// RegisterTextFunction gives the database a function from a VARCHAR, which must never be NULL, to a VARCHAR.
// DuckDB's threads run call at once, and its argument lasts only until it returns.
func (db *DB) RegisterTextFunction(ctx context.Context, name string, call func(string) (string, error)) error {
	function := Scalar{Name: name, Parameters: []duckdb.Type{duckdb.TypeVarchar}, Result: duckdb.TypeVarchar}
	function.Call = func(arguments duckdb.DataChunk, results duckdb.Vector) error {
		cells := unsafe.Slice((*[2]uint64)(duckdb.VectorGetData(duckdb.DataChunkGetVector(arguments, 0))), duckdb.DataChunkGetSize(arguments))
		for i := range cells {
			result, err := call(flat.TextOf(&cells[i]))
			if err != nil {
				return err
			}
			duckdb.VectorAssignStringElement(results, duckdb.IdxT(i), result)
		}
		return nil
	}
	return db.WithWorker(ctx, func(c *Conn) error { return c.RegisterScalar(function) })
}
