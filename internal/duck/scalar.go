package duck

/*
void ducksplitCall(void *info, void *chunk, void *vector);
void ducksplitForget(void *data);
*/
import "C"

import (
	"errors"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// Scalar is a volatile SQL function that is written in Go.
type Scalar struct {
	Name       string
	Parameters []duckdb.Type
	Result     duckdb.Type
	// Variadic allows further arguments of any type, and has Call deal with NULLs.
	Variadic bool
	// Call computes a vector of results. DuckDB's threads call it at once.
	Call func(arguments duckdb.DataChunk, results duckdb.Vector) error
}

// RegisterScalar gives the database a function.
func (c *Conn) RegisterScalar(s Scalar) error {
	function := duckdb.CreateScalarFunction()
	defer duckdb.DestroyScalarFunction(&function)
	declare := func(set func(duckdb.ScalarFunction, duckdb.LogicalType), id duckdb.Type) {
		t := duckdb.CreateLogicalType(id)
		set(function, t)
		duckdb.DestroyLogicalType(&t)
	}
	duckdb.ScalarFunctionSetName(function, s.Name)
	for _, id := range s.Parameters {
		declare(duckdb.ScalarFunctionAddParameter, id)
	}
	if s.Variadic {
		declare(duckdb.ScalarFunctionSetVarargs, duckdb.TypeAny)
		duckdb.ScalarFunctionSetSpecialHandling(function)
	}
	declare(duckdb.ScalarFunctionSetReturnType, s.Result)
	duckdb.ScalarFunctionSetVolatile(function)
	duckdb.ScalarFunctionSetExtraInfo(function, remember(&s), C.ducksplitForget)
	duckdb.ScalarFunctionSetFunction(function, C.ducksplitCall)
	if duckdb.RegisterScalarFunction(c.handle, function) != duckdb.StateSuccess {
		return errors.New("cannot register " + s.Name)
	}
	return nil
}

//export ducksplitCall
func ducksplitCall(pointer, arguments, results unsafe.Pointer) {
	info, chunk := duckdb.FunctionInfo{Ptr: pointer}, duckdb.DataChunk{Ptr: arguments}
	if duckdb.DataChunkGetSize(chunk) == 0 {
		return
	}
	if err := recall[*Scalar](duckdb.ScalarFunctionGetExtraInfo(info)).Call(chunk, duckdb.Vector{Ptr: results}); err != nil {
		duckdb.ScalarFunctionSetError(info, err.Error())
	}
}
