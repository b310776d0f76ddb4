package ducksplit

import (
	"context"
	"database/sql"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/transfer"
)

// Result is a statement's whole result, held until Release: in memory, or beyond its part of Options.Memory
// in a temporary file. It is an array.RecordReader with the Arrow types that DuckDB exports, so a HUGEINT
// is a decimal128(38, 0). One goroutine uses it at a time. A value that its Arrow type would change, such
// as a TIMETZ with an offset, is an error from Err, though Text and the text formats have it.
type Result struct {
	reader *transfer.Reader
	report Report
}

var _ array.RecordReader = (*Result)(nil)

func newResult(rows *duck.Rows, report Report) (*Result, error) {
	reader, err := transfer.NewReader(rows)
	if err != nil {
		return nil, err
	}
	return &Result{reader, report}, nil
}

// Report says how the statement was run.
func (r *Result) Report() Report { return r.report }

// Schema returns the columns. A statement that returns nothing, such as SET, has none.
func (r *Result) Schema() *arrow.Schema { return r.reader.Schema() }

// Types returns the columns' SQL types, as DuckDB spells them.
func (r *Result) Types(ctx context.Context) ([]string, error) { return r.reader.Types(ctx) }

// NumRows returns the number of rows in all the batches.
func (r *Result) NumRows() int64 { return r.reader.NumRows() }

// Next moves to the next batch, and reports whether there is one.
func (r *Result) Next() bool { return r.reader.Next() }

// RecordBatch returns the current batch. To use it beyond the next call of Next, retain it.
func (r *Result) RecordBatch() arrow.RecordBatch { return r.reader.RecordBatch() }

// Record is the other name that array.RecordReader has for RecordBatch.
func (r *Result) Record() arrow.RecordBatch { return r.reader.RecordBatch() }

// Err returns the error that ended Next early, if one did.
func (r *Result) Err() error { return r.reader.Err() }

// Retain adds an owner, who must call Release.
func (r *Result) Retain() { r.reader.Retain() }

// Release frees the result once its last owner has called it.
func (r *Result) Release() { r.reader.Release() }

// Text returns up to count rows from row first on, wherever Next has got to. Each value is as
// DuckDB casts it to VARCHAR.
func (r *Result) Text(ctx context.Context, first, count int64) ([][]sql.NullString, error) {
	return r.reader.Text(ctx, first, count)
}

// Format is a file format for results.
type Format string

// The formats. DuckDB writes the first three, as its COPY does.
const (
	// CSV has a header. NULL is empty, and the empty string is "".
	CSV Format = "csv"
	// JSON has an object on a line for each row.
	JSON Format = "json"
	// Parquet has DuckDB's default compression and row groups. A HUGEINT is a DECIMAL(38,0), and a value
	// that the format would change is an error.
	Parquet Format = "parquet"
	// Arrow is the Arrow IPC file format.
	Arrow Format = "arrow"
)

// Export writes the whole result, wherever Next has got to.
func (r *Result) Export(ctx context.Context, to io.Writer, format Format) error {
	return r.reader.Export(ctx, to, string(format))
}
