package transfer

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

	"github.com/ducksplit/ducksplit/internal/duck"
)

// Reader is an array.RecordReader of rows that are held until Release. One goroutine uses
// it at a time.
type Reader struct {
	rows   *duck.Rows
	schema *arrow.Schema
	refs   atomic.Int64

	next  int
	batch arrow.RecordBatch
	err   error
}

var _ array.RecordReader = (*Reader)(nil)

var errReleased = errors.New("the result has been released")

// NewReader takes over the rows, also if it fails.
func NewReader(rows *duck.Rows) (*Reader, error) {
	schema, err := rows.ArrowSchema()
	if err != nil {
		rows.Release()
		return nil, err
	}
	r := &Reader{rows: rows, schema: schema}
	r.refs.Store(1)
	return r, nil
}

// Schema returns the columns. A statement that returns nothing, such as SET, has none.
func (r *Reader) Schema() *arrow.Schema { return r.schema }

// NumRows returns the number of rows.
func (r *Reader) NumRows() int64 { return r.rows.Count() }

// Next moves to the next batch, and reports whether there is one.
func (r *Reader) Next() bool {
	if r.dropBatch(); r.next == 0 && r.err == nil && r.rows.ChunkCount() > 0 {
		r.err = checkKept(context.Background(), r.rows, "Arrow")
	}
	if r.err != nil || r.next >= r.rows.ChunkCount() {
		return false
	}
	r.batch, r.err = r.rows.ArrowBatch(r.next, r.schema)
	r.next++
	return r.err == nil
}

// RecordBatch returns the current batch. To use it beyond the next call of Next, retain it.
func (r *Reader) RecordBatch() arrow.RecordBatch { return r.batch }

// Record is the name that array.RecordReader has for RecordBatch too.
func (r *Reader) Record() arrow.RecordBatch { return r.batch }

// Err returns the error that ended Next early, if one did.
func (r *Reader) Err() error { return r.err }

// Retain adds an owner, who must call Release.
func (r *Reader) Retain() { r.refs.Add(1) }

// Release frees the result once its last owner has called it.
func (r *Reader) Release() {
	if r.refs.Add(-1) == 0 {
		r.dropBatch()
		r.rows.Release()
	}
}

func (r *Reader) dropBatch() {
	if r.batch != nil {
		r.batch.Release()
		r.batch = nil
	}
}

func (r *Reader) usable() error {
	switch {
	case r.refs.Load() <= 0:
		return errReleased
	case r.schema.NumFields() == 0:
		return errors.New("the statement returned no columns")
	}
	return nil
}

// Types returns the columns' SQL types, as DuckDB spells them.
func (r *Reader) Types(ctx context.Context) ([]string, error) {
	if err := r.usable(); err != nil {
		return nil, err
	}
	return r.rows.SQLTypes(ctx)
}

// Text returns up to count rows from row first on, each value as DuckDB casts it to VARCHAR.
func (r *Reader) Text(ctx context.Context, first, count int64) ([][]sql.NullString, error) {
	if err := r.usable(); err != nil {
		return nil, err
	}
	rows, err := r.rows.QueryFrom(ctx, first, func(from string, skip int64) string {
		return fmt.Sprintf("SELECT CAST(COLUMNS(*) AS VARCHAR) FROM (FROM %s LIMIT %d OFFSET %d)", from, count, skip)
	})
	if err != nil {
		return nil, err
	}
	defer rows.Release()
	return rows.NullStrings(), nil
}

// Export writes all the rows, wherever Next has got to, as csv, json, parquet or arrow.
func (r *Reader) Export(ctx context.Context, to io.Writer, format string) error {
	if err := r.usable(); err != nil {
		return err
	}
	switch format {
	case "csv", "json", "parquet":
		return copyTo(ctx, r.rows, to, format)
	case "arrow":
		return r.exportArrow(ctx, to)
	}
	return fmt.Errorf("unknown format %q: use csv, json, parquet or arrow", format)
}

func (r *Reader) exportArrow(ctx context.Context, to io.Writer) error {
	if err := checkKept(ctx, r.rows, "Arrow"); err != nil {
		return err
	}
	file, err := ipc.NewFileWriter(to, ipc.WithSchema(r.schema))
	if err != nil {
		return err
	}
	for i := range r.rows.ChunkCount() {
		batch, err := r.rows.ArrowBatch(i, r.schema)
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
