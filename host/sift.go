package host

import (
	"context"
	"errors"
	"fmt"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/host/internal/sift"
)

// Sift runs two queries side by side, takes out pairs of rows whose values are the same bit for bit,
// and holds the rest of each, in no order. It may miss pairs where many rows have one hash, so the
// caller compares the rest in SQL.
//
// Both queries start with a UBIGINT hash of a row's key, which is not held, and go on with columns of
// the same types; old may have more after those. For each nested column the caller adds a flat one
// that stands for it.
func (s *Scope) Sift(ctx context.Context, fresh, old string) (Sifted, error) {
	return s.siftWithin(ctx, fresh, old, sift.Room{Window: 4 << 20, Piles: 128 << 20, Pile: 16 << 20})
}

// Sifted is the rows that Sift has left.
type Sifted struct {
	Fresh, Old Held
	// Apart says that no fresh row which is left has the key of one that was taken out. If it is
	// false, one may.
	Apart bool
}

func (s *Scope) siftWithin(ctx context.Context, freshSQL, oldSQL string, room sift.Room) (left Sifted, err error) {
	fresh, err := s.newHolder()
	if err != nil {
		return Sifted{}, err
	}
	old, err := s.newHolder()
	if err != nil {
		return Sifted{}, err
	}
	// The caller of a streaming query works on it, and spins while another thread does. So the second
	// caller takes the place of one of DuckDB's threads.
	if err := s.db.LendThreads(1); err != nil {
		return Sifted{}, err
	}
	defer func() { err = errors.Join(err, s.db.LendThreads(-1)) }()
	if left.Apart, err = sift.Run(ctx, siftedQuery{freshSQL, fresh}, siftedQuery{oldSQL, old}, room, s.db.ownThreads()); err != nil {
		return Sifted{}, err
	}
	if left.Fresh, err = fresh.finish(ctx); err == nil {
		left.Old, err = old.finish(ctx)
	}
	return left, err
}

// siftedQuery is a sift.Query.
type siftedQuery struct {
	sql  string
	left *holder
}

func (q siftedQuery) Stream(ctx context.Context, divert func(duckdb.DataChunk, []bool) error,
	start func([]duckdb.LogicalType), take func(duckdb.DataChunk) error) error {
	own := q.left.scope.NewScope()
	defer own.Close()
	// As a plain filter it would be pushed down, with a second copy of each column's expression.
	sql := fmt.Sprintf("SELECT * EXCLUDE streamed FROM (SELECT *, %s AS streamed FROM (%s)) WHERE streamed", own.ask(divert, "*COLUMNS(*)"), q.sql)
	return own.stream(ctx, sql, func(result *duckdb.Result) {
		q.left.startAt(result, 1)
		start(q.left.rows.types)
	}, take)
}

func (q siftedQuery) Keep(ctx context.Context, chunk duckdb.DataChunk) error {
	return q.left.add(ctx, chunk)
}
