package diff

import (
	"context"
	"errors"
	"fmt"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck"
)

// Rows runs two queries side by side, takes out pairs of rows whose values are the same bit for bit,
// and holds the rest of each, in no order. It may miss pairs where many rows have one hash, so the
// caller compares the rest in SQL.
//
// Both queries start with a UBIGINT hash of a row's key, which is not held, and go on with columns of
// the same types; old may have more after those. For each nested column the caller adds a flat one
// that stands for it.
func Rows(ctx context.Context, s *duck.Scope, fresh, old string) (Result, error) {
	return rowsWithin(ctx, s, fresh, old, budget{Window: 4 << 20, Partitions: 128 << 20, Partition: 16 << 20})
}

// Result is the rows that Rows has left.
type Result struct {
	Fresh, Old duck.Held
	// Apart says that no fresh row which is left has the key of one that was taken out. If it is
	// false, one may.
	Apart bool
}

func rowsWithin(ctx context.Context, s *duck.Scope, freshSQL, oldSQL string, room budget) (left Result, err error) {
	fresh, err := s.NewHolder()
	if err != nil {
		return Result{}, err
	}
	old, err := s.NewHolder()
	if err != nil {
		return Result{}, err
	}
	// The caller of a streaming query works on it, and spins while another thread does. So the second
	// caller takes the place of one of DuckDB's threads.
	if err := s.DB().ReserveThreads(1); err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, s.DB().ReserveThreads(-1)) }()
	if left.Apart, err = compare(ctx, sqlQuery{s, freshSQL, fresh}, sqlQuery{s, oldSQL, old}, room, s.DB().OwnThreads()); err != nil {
		return Result{}, err
	}
	if left.Fresh, err = fresh.Finish(ctx); err == nil {
		left.Old, err = old.Finish(ctx)
	}
	return left, err
}

// sqlQuery is a query.
type sqlQuery struct {
	scope *duck.Scope
	sql   string
	left  *duck.Holder
}

func (q sqlQuery) Stream(ctx context.Context, divert func(duckdb.DataChunk, []bool) error,
	start func([]duckdb.LogicalType), take func(duckdb.DataChunk) error) error {
	own := q.scope.NewScope()
	defer own.Close()
	// As a plain filter it would be pushed down, with a second copy of each column's expression.
	sql := fmt.Sprintf("SELECT * EXCLUDE streamed FROM (SELECT *, %s AS streamed FROM (%s)) WHERE streamed", own.AskChunks(divert, "*COLUMNS(*)"), q.sql)
	return own.Stream(ctx, sql, func(result *duckdb.Result) {
		start(q.left.StartAt(result, 1))
	}, take)
}

func (q sqlQuery) Keep(ctx context.Context, chunk duckdb.DataChunk) error {
	return q.left.Add(ctx, chunk)
}
