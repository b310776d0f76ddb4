package duck

import (
	"context"
	"errors"
	"strconv"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/each"
)

// rowGroupRows is the size at which DuckDB's COPY ends a row group of Parquet.
const rowGroupRows = 122_880

// InPieces cuts the rows into stretches of whole row groups, runs a statement for each, and returns their number. The
// statements run side by side, since DuckDB keeps the order of a table function's rows only on one thread. There is
// one piece if the session is customised, as no other connection is like it. It works after the database's Close too.
func (r *Rows) InPieces(ctx context.Context, statement func(piece int, from string) string) (pieces int, err error) {
	const piecesPerThread = 4
	if r.count < 2*rowGroupRows || r.db.Customised() {
		done, err := r.Query(ctx, func(from string) string { return statement(0, from) })
		done.Release()
		return 1, err
	}
	setting, err := r.queryInSession(ctx, "SELECT CAST(system.main.current_setting('threads') AS VARCHAR)")
	if err != nil {
		return 0, err
	}
	defer setting.Release()
	threads, err := strconv.Atoi(setting.Texts()[0][0])
	if err != nil {
		return 0, err
	}
	tables := r.cut(1 + int(r.count/rowGroupRows)/(piecesPerThread*threads))
	// A caller would only spin if one of DuckDB's threads took its statement over. A closed database keeps them all.
	if reserved := min(threads, len(tables)) - 1; r.db.ReserveThreads(reserved) == nil {
		defer func() {
			if failure := r.db.ReserveThreads(-reserved); err == nil && !errors.Is(failure, ErrClosed) {
				err = failure
			}
		}()
	}
	return len(tables), each.InParallel(ctx, len(tables), threads, func(ctx context.Context, i int) error {
		from, end := r.db.whole.add(tables[i])
		defer end()
		return r.db.withSpare(func(c *Conn) error { return c.Exec(ctx, statement(i, from)) })
	})
}

// cut returns the rows as tables of so many row groups each.
func (r *Rows) cut(groupsEach int) (tables []*chunkTable) {
	groups, inGroup := 0, int64(0)
	for i := range r.ChunkCount() {
		if groups/groupsEach == len(tables) {
			tables = append(tables, &chunkTable{types: r.Types, ordered: true})
		}
		last, rows := tables[len(tables)-1], r.chunkRows(i)
		last.chunks, last.count = append(last.chunks, chunkOf{r, i}), last.count+duckdb.IdxT(rows)
		if inGroup += rows; inGroup >= rowGroupRows {
			groups, inGroup = groups+1, 0
		}
	}
	return tables
}
