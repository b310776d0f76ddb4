package catalog

import (
	"math"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// fmaFunction is plan.FusedMultiplyAdd.
var fmaFunction = duck.Scalar{
	Name: plan.FusedMultiplyAdd, Parameters: []duckdb.Type{duckdb.TypeDouble, duckdb.TypeDouble, duckdb.TypeDouble}, Result: duckdb.TypeDouble,
	Call: func(chunk duckdb.DataChunk, to duckdb.Vector) error {
		doubles := func(v duckdb.Vector) []float64 {
			return unsafe.Slice((*float64)(duckdb.VectorGetData(v)), duckdb.DataChunkGetSize(chunk))
		}
		a, b, c := doubles(duckdb.DataChunkGetVector(chunk, 0)), doubles(duckdb.DataChunkGetVector(chunk, 1)), doubles(duckdb.DataChunkGetVector(chunk, 2))
		results := doubles(to)
		for i := range results {
			results[i] = math.FMA(a[i], b[i], c[i])
		}
		return nil
	},
}
