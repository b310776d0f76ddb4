package host

/*
void ducksplitReadCells(void *info, void *chunk, void *vector);
*/
import "C"

import (
	"errors"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/host/internal/flat"
	"github.com/ducksplit/ducksplit/internal/textfile"
)

// registerCellFunction gives a database the function by which its threads parse the cells of text files.
func registerCellFunction(c *conn) error {
	function := duckdb.CreateScalarFunction()
	defer duckdb.DestroyScalarFunction(&function)
	text, integer := duckdb.CreateLogicalType(duckdb.TypeVarchar), duckdb.CreateLogicalType(duckdb.TypeBigInt)
	defer duckdb.DestroyLogicalType(&text)
	defer duckdb.DestroyLogicalType(&integer)
	duckdb.ScalarFunctionSetName(function, textfile.CellFunction)
	duckdb.ScalarFunctionAddParameter(function, text)
	duckdb.ScalarFunctionAddParameter(function, integer)
	duckdb.ScalarFunctionSetReturnType(function, text)
	duckdb.ScalarFunctionSetVolatile(function)
	duckdb.ScalarFunctionSetFunction(function, C.ducksplitReadCells)
	if duckdb.RegisterScalarFunction(c.handle, function) != duckdb.StateSuccess {
		return errors.New("cannot register " + textfile.CellFunction)
	}
	return nil
}

//export ducksplitReadCells
func ducksplitReadCells(info, input, output unsafe.Pointer) {
	chunk, to := duckdb.DataChunk{Ptr: input}, duckdb.Vector{Ptr: output}
	codes, from := flat.Integers(chunk, 1), duckdb.DataChunkGetVector(chunk, 0)
	if len(codes) == 0 {
		return
	}
	duckdb.VectorEnsureValidityWritable(to)
	words := (len(codes) + 63) / 64
	present, valid := (*uint64)(duckdb.VectorGetValidity(from)), unsafe.Slice((*uint64)(duckdb.VectorGetValidity(to)), words)
	cells, results := unsafe.Slice((*[2]uint64)(duckdb.VectorGetData(from)), len(codes)), unsafe.Slice((*flat.Text)(duckdb.VectorGetData(to)), len(codes))
	reader := textfile.NewCellReader(codes[0])
	for i := range cells {
		var text []byte
		if present == nil || unsafe.Slice(present, words)[i/64]>>(i%64)&1 != 0 {
			var err error
			if text, err = reader.Read(flat.TextOf(&cells[i])); err != nil {
				duckdb.ScalarFunctionSetError(duckdb.FunctionInfo{Ptr: info}, err.Error())
				return
			}
		}
		switch {
		case text == nil:
			valid[i/64] &^= 1 << (i % 64)
		case len(text) <= flat.InlineText:
			results[i].Set(text)
		case string(text) == flat.TextOf(&cells[i]): // the cast that takes the result ends before the input goes
			results[i] = *(*flat.Text)(unsafe.Pointer(&cells[i]))
		default:
			duckdb.VectorAssignStringElementLen(to, duckdb.IdxT(i), text)
		}
	}
}
