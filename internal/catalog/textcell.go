package catalog

import (
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/duck/flat"
	"github.com/ducksplit/ducksplit/internal/textfile"
)

// cellFunction is how DuckDB's threads parse the cells of text files.
var cellFunction = duck.Scalar{
	Name: textfile.CellFunction, Parameters: []duckdb.Type{duckdb.TypeVarchar, duckdb.TypeBigInt}, Result: duckdb.TypeVarchar, Call: readCells,
}

func readCells(chunk duckdb.DataChunk, to duckdb.Vector) error {
	codes, from := flat.Integers(chunk, 1), duckdb.DataChunkGetVector(chunk, 0)
	duckdb.VectorEnsureValidityWritable(to)
	words := (len(codes) + 63) / 64
	present, valid := (*uint64)(duckdb.VectorGetValidity(from)), unsafe.Slice((*uint64)(duckdb.VectorGetValidity(to)), words)
	cells, results := unsafe.Slice((*[2]uint64)(duckdb.VectorGetData(from)), len(codes)), unsafe.Slice((*flat.Text)(duckdb.VectorGetData(to)), len(codes))
	reader := textfile.NewCellReader(codes[0])
	for i := range cells {
		var text []byte
		if present == nil || unsafe.Slice(present, words)[i/64]>>(i%64)&1 != 0 {
			if reader.Keeps(flat.TextOf(&cells[i])) {
				results[i] = *(*flat.Text)(unsafe.Pointer(&cells[i]))
				continue
			}
			var err error
			if text, err = reader.Read(flat.TextOf(&cells[i])); err != nil {
				return err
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
	return nil
}
