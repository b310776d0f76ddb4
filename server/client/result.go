package client

import (
	"context"
	"database/sql"
	"io"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/server/internal/wire"
)

// Result is a statement's result, which the server holds until Release. Its methods are those of ducksplit.Result.
type Result struct {
	client  *Client
	outcome wire.Outcome
	owners  atomic.Int64
}

func newResult(c *Client, outcome wire.Outcome) *Result {
	r := &Result{client: c, outcome: outcome}
	r.Retain()
	return r
}

// Report says how the server has run the statement.
func (r *Result) Report() ducksplit.Report { return r.outcome.Report }

// Schema returns the columns as Text gives them, all as strings. A statement such as SET has none.
func (r *Result) Schema() *arrow.Schema {
	return arrow.NewSchema(each.Of(r.outcome.Names, func(name string) arrow.Field {
		return arrow.Field{Name: name, Type: arrow.BinaryTypes.String, Nullable: true}
	}), nil)
}

// Types returns the columns' SQL types, as DuckDB spells them.
func (r *Result) Types(context.Context) ([]string, error) {
	return append([]string(nil), r.outcome.Types...), nil
}

// NumRows returns the number of rows.
func (r *Result) NumRows() int64 { return r.outcome.Rows }

// Text returns up to count rows from row first on, each value as DuckDB casts it to VARCHAR. A call gives at most
// about a million values.
func (r *Result) Text(ctx context.Context, first, count int64) ([][]sql.NullString, error) {
	rows, err := ask[[][]*string](ctx, r.client, wire.Text, wire.Read{Ticket: r.outcome.Ticket, First: first, Count: min(count, r.NumRows())})
	return each.Of(rows, func(row []*string) []sql.NullString {
		return each.Of(row, func(value *string) sql.NullString {
			if value == nil {
				return sql.NullString{}
			}
			return sql.NullString{String: *value, Valid: true}
		})
	}), err
}

// Export writes the whole result.
func (r *Result) Export(ctx context.Context, to io.Writer, format ducksplit.Format) error {
	return call(ctx, r.client, wire.Export, wire.Read{Ticket: r.outcome.Ticket, Format: format}, to)
}

// Retain adds an owner, who must call Release.
func (r *Result) Retain() { r.owners.Add(1) }

// Release has the server free the result, once its last owner has called it.
func (r *Result) Release() {
	if r.owners.Add(-1) == 0 && r.outcome.Ticket != "" {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_ = call(ctx, r.client, wire.Release, wire.Read{Ticket: r.outcome.Ticket}, io.Discard) // it goes with the session in any case
	}
}
