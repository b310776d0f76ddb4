package ducksplit

import (
	"context"
	"io"

	"github.com/ducksplit/ducksplit/internal/host"
)

// Result is a statement's whole result, held in memory until Release. It is an array.RecordReader
// with the Arrow types that DuckDB exports, so a HUGEINT is a decimal128(38, 0). One goroutine uses
// it at a time.
type Result struct {
	*host.Reader
	report Report
}

func newResult(rows *host.Rows, report Report) (*Result, error) {
	reader, err := host.NewReader(rows)
	if err != nil {
		return nil, err
	}
	return &Result{reader, report}, nil
}

// Report says how the statement was run.
func (r *Result) Report() Report { return r.report }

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
	return r.Reader.Export(ctx, to, string(format))
}
