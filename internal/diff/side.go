package diff

import (
	"context"
	"fmt"
	"sync"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
)

// side is one query, and those of its rows that the window has not paired.
type side struct {
	scope *duck.Scope
	sql   string
	// left takes the rows that have no equal, without their hashes.
	left *duck.Holder
	// types are those of the columns after the hash, once the query has started.
	types []duckdb.LogicalType
	arena *arena
	// turns has an entry for each dealer that is in use.
	turns chan struct{}

	// mu covers the dealers, and left.
	mu            sync.Mutex
	dealers, idle []*dealer
}

func newSide(scope *duck.Scope, sql string) (*side, error) {
	left, err := scope.NewHolder()
	return &side{scope: scope, sql: sql, left: left, turns: make(chan struct{}, mostThreads/2)}, err
}

// stream runs the query, once. It calls started when the types are known, and then take, which owns each
// chunk. Once windowing has ended, DuckDB's threads deal the rows themselves, and take does not get them.
func (s *side) stream(ctx, windowing context.Context, started func(), take func(duckdb.DataChunk) error) error {
	own := s.scope.NewScope()
	defer own.Close()
	streamed := own.AskChunks(func(rows duckdb.DataChunk, streamed []bool) error {
		if windowing.Err() != nil {
			clear(streamed)
			return s.deal(rows, 1, nil)
		}
		for i := range streamed {
			streamed[i] = true
		}
		return nil
	}, "*COLUMNS(*)")
	// As a plain filter it would be pushed down, with a second copy of each column's expression.
	sql := fmt.Sprintf("SELECT * EXCLUDE streamed FROM (SELECT *, %s AS streamed FROM (%s)) WHERE streamed", streamed, s.sql)
	return own.Stream(ctx, sql, func(result *duckdb.Result) {
		s.types = s.left.StartAt(result, 1)
		started()
	}, take)
}

func (s *side) newColumns() []packedColumn { return each.Of(s.types, newPackedColumn) }

// deal is dealer.dealChunk for any thread.
func (s *side) deal(chunk duckdb.DataChunk, first int, rows []uint32) error {
	s.turns <- struct{}{}
	s.mu.Lock()
	if len(s.idle) == 0 {
		d := newDealer(s.arena, s.newColumns())
		s.dealers, s.idle = append(s.dealers, d), append(s.idle, d)
	}
	d := s.idle[len(s.idle)-1]
	s.idle = s.idle[:len(s.idle)-1]
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		s.idle = append(s.idle, d)
		s.mu.Unlock()
		<-s.turns
	}()
	return d.dealChunk(chunk, first, rows)
}

// dealSome deals some rows of a streamed chunk.
func (s *side) dealSome(chunk duckdb.DataChunk, rows []uint32) error {
	if len(rows) == 0 {
		return nil
	}
	return s.deal(chunk, 0, rows)
}

// dealAll deals a streamed chunk, and destroys it.
func (s *side) dealAll(chunk duckdb.DataChunk) error {
	defer duckdb.DestroyDataChunk(&chunk)
	return s.deal(chunk, 0, nil)
}

func (s *side) partition(number int) (all partition) {
	for _, d := range s.dealers {
		all = append(all, d.partition(number)...)
	}
	return all
}

func (s *side) close() {
	for _, d := range s.dealers {
		d.close()
	}
}

// leftovers unpacks one thread's records into the rows that a side has left.
type leftovers struct {
	side    *side
	columns []packedColumn
	chunk   duckdb.DataChunk
	rows    int
}

func (l *leftovers) add(ctx context.Context, r record) error {
	if l.rows == 0 {
		if l.columns == nil {
			l.columns = l.side.newColumns()
		}
		l.chunk = duckdb.CreateDataChunk(l.side.types)
		for i := range l.columns {
			l.columns[i].bind(duckdb.DataChunkGetVector(l.chunk, duckdb.IdxT(i)))
		}
	}
	unpack(r.values(), l.columns, l.rows)
	if l.rows++; l.rows < 1<<rowBits {
		return nil
	}
	return l.flush(ctx)
}

// flush hands over the chunk, even if it fails.
func (l *leftovers) flush(ctx context.Context) error {
	if l.rows == 0 {
		return nil
	}
	for i := range l.columns {
		l.columns[i].seal()
	}
	duckdb.DataChunkSetSize(l.chunk, duckdb.IdxT(l.rows))
	l.rows = 0
	l.side.mu.Lock()
	defer l.side.mu.Unlock()
	return l.side.left.Add(ctx, l.chunk)
}
