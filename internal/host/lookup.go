package host

import (
	"context"
	"fmt"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/host/internal/flat"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
)

// Evaluate computes an expression of one column for each row of a batch, which is not narrow.
func (db *DB) Evaluate(ctx context.Context, e *plan.Expr, values *source.Batch) (source.Results, error) {
	importer, rows, err := db.NewImporter([]plan.Type{values.Columns[0].Type})
	if err != nil {
		return source.Results{}, err
	}
	defer rows.Release()
	importer.Add(values)
	from, end := db.loans.lend(true, rows)
	defer end()
	var results source.Results
	sql := cast(exprSQL(e), e.Type)
	computed, err := db.onWorker(ctx, fmt.Sprintf("SELECT %s, false FROM %s %s", sql, from, input))
	if BlamesValue(err) { // which counts only if a row that the query needs has that value
		results.Failure = headline(err)
		computed, err = db.onWorker(ctx, fmt.Sprintf("SELECT tried.result, tried IS NULL FROM (SELECT %s AS tried FROM %s %s)", tried(sql), from, input))
	}
	if err != nil {
		return source.Results{}, err
	}
	defer computed.Release()
	results.Column, results.Failed = computed.column(0, e.Type), computed.column(1, plan.Type{Kind: plan.Boolean}).Data
	return results, nil
}

// tried returns a struct with an expression's result, which is NULL where the expression fails. It
// needs an input. The CASE keeps DuckDB from lifting a repeated subexpression out of the TRY.
func tried(sql string) string {
	return fmt.Sprintf("CASE WHEN %[1]s IS DISTINCT FROM %[1]s THEN NULL ELSE TRY({result: %s}) END", inputName(0), sql)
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
