package ducksplit

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/ducksplit/ducksplit/host"
)

// Result is a statement's whole result, held in memory until Release. It is an array.RecordReader
// with the Arrow types that DuckDB exports, so a HUGEINT is a decimal128(38, 0). One goroutine uses
// it at a time.
type Result struct {
	rows   *host.Rows
	report Report
	schema *arrow.Schema
	refs   atomic.Int64

	next  int
	batch arrow.RecordBatch
	err   error
}

var _ array.RecordReader = (*Result)(nil)

var errReleased = errors.New("the result has been released")

func newResult(rows *host.Rows, report Report) (*Result, error) {
	schema, err := rows.Schema()
	if err != nil {
		rows.Release()
		return nil, err
	}
	r := &Result{rows: rows, report: report, schema: schema}
	r.refs.Store(1)
	return r, nil
}

// Report says how the statement was run.
func (r *Result) Report() Report { return r.report }

// Schema returns the columns. A statement that returns nothing, such as SET, has none.
func (r *Result) Schema() *arrow.Schema { return r.schema }

// NumRows returns the number of rows.
func (r *Result) NumRows() int64 { return r.rows.Count() }

// Next moves to the next batch, and reports whether there is one.
func (r *Result) Next() bool {
	r.dropBatch()
	if r.err != nil || r.next >= r.rows.Batches() {
		return false
	}
	r.batch, r.err = r.rows.Batch(r.next, r.schema)
	r.next++
	return r.err == nil
}

// RecordBatch returns the current batch. To use it beyond the next call of Next, retain it.
func (r *Result) RecordBatch() arrow.RecordBatch { return r.batch }

// Record is the name that array.RecordReader has for RecordBatch too.
func (r *Result) Record() arrow.RecordBatch { return r.batch }

// Err returns the error that ended Next early, if one did.
func (r *Result) Err() error { return r.err }

// Retain adds an owner, who must call Release.
func (r *Result) Retain() { r.refs.Add(1) }

// Release frees the result once its last owner has called it.
func (r *Result) Release() {
	if r.refs.Add(-1) == 0 {
		r.dropBatch()
		r.rows.Release()
	}
}

func (r *Result) dropBatch() {
	if r.batch != nil {
		r.batch.Release()
		r.batch = nil
	}
}

func (r *Result) usable() error {
	switch {
	case r.refs.Load() <= 0:
		return errReleased
	case r.schema.NumFields() == 0:
		return errors.New("the statement returned no columns")
	}
	return nil
}

// Types returns the columns' SQL types, as DuckDB spells them.
func (r *Result) Types(ctx context.Context) ([]string, error) {
	if err := r.usable(); err != nil {
		return nil, err
	}
	return r.rows.TypeNames(ctx)
}

// Text returns up to count rows from row first on, each value as DuckDB casts it to VARCHAR.
func (r *Result) Text(ctx context.Context, first, count int64) ([][]sql.NullString, error) {
	if err := r.usable(); err != nil {
		return nil, err
	}
	return r.rows.Text(ctx, first, count)
}

// Format is a file format for results.
type Format string

// The formats. DuckDB writes the first three, as its COPY does.
const (
	// CSV has a header. NULL is empty, and the empty string is "".
	CSV Format = "csv"
	// JSON has an object on a line for each row.
	JSON    Format = "json"
	Parquet Format = "parquet"
	// Arrow is the Arrow IPC file format.
	Arrow Format = "arrow"
)

// Export writes the whole result, wherever Next has got to.
func (r *Result) Export(ctx context.Context, to io.Writer, format Format) error {
	if err := r.usable(); err != nil {
		return err
	}
	switch format {
	case CSV, JSON, Parquet:
		return r.rows.Copy(ctx, to, string(format))
	case Arrow:
		return r.exportArrow(ctx, to)
	}
	return fmt.Errorf("unknown format %q: use csv, json, parquet or arrow", string(format))
}

func (r *Result) exportArrow(ctx context.Context, to io.Writer) error {
	file, err := ipc.NewFileWriter(to, ipc.WithSchema(r.schema))
	if err != nil {
		return err
	}
	for i := range r.rows.Batches() {
		batch, err := r.rows.Batch(i, r.schema)
		if err != nil {
			return err
		}
		err = cmp.Or(ctx.Err(), file.Write(batch))
		if batch.Release(); err != nil {
			return err
		}
	}
	return file.Close()
}
