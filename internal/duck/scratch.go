package duck

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"sync"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck/flat"
)

// Scratch runs the statements of a caller that builds its own SQL, beside the session, and keeps
// their intermediate results. It is safe for concurrent use.
type Scratch struct {
	db *DB
	// name is that of the function behind predicates, and of the database that rows spill to.
	name       string
	predicates numbered[ChunkPredicate]

	mu sync.Mutex
	// tables counts those that have been made in that database.
	tables int
}

// NewScratch returns a Scratch, which the caller closes before the database.
func (db *DB) NewScratch(ctx context.Context) (*Scratch, error) {
	s := &Scratch{db: db, name: "ducksplit_" + rand.Text()[:10]}
	decide := Scalar{Name: s.name, Parameters: []duckdb.Type{duckdb.TypeBigInt}, Result: duckdb.TypeBoolean, Variadic: true, Call: s.decide}
	return s, db.WithWorker(ctx, func(c *Conn) error { return c.RegisterScalar(decide) })
}

// decide passes rows to the predicate whose number is their first column.
func (s *Scratch) decide(rows duckdb.DataChunk, verdicts duckdb.Vector) error {
	numbers := flat.Integers(rows, 0)
	decide := s.predicates.get(uint64(numbers[0]))
	if decide == nil {
		return errors.New(s.name + " is for the engine's own use")
	}
	return decide(rows, unsafe.Slice((*bool)(duckdb.VectorGetData(verdicts)), len(numbers)))
}

// Close drops whatever has spilled.
func (s *Scratch) Close() {
	_ = s.Exec(context.Background(), "DETACH DATABASE IF EXISTS "+s.name) // a closed database has dropped it
}

// Query runs a statement to its end.
func (s *Scratch) Query(ctx context.Context, sql string) (*Rows, error) {
	return s.db.Query(ctx, sql)
}

// Exec runs a statement for its effect.
func (s *Scratch) Exec(ctx context.Context, sql string) error { return s.db.Exec(ctx, sql) }

// Texts runs a query whose columns are all VARCHAR or BLOB.
func (s *Scratch) Texts(ctx context.Context, query string) ([][]sql.NullString, error) {
	rows, err := s.Query(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Release()
	return rows.NullStrings(), nil
}

// Pairs streams a query for two BIGINT columns without NULLs.
func (s *Scratch) Pairs(ctx context.Context, sql string, visit func(a, b int64)) error {
	return s.Stream(ctx, sql, func(*duckdb.Result) {}, func(chunk duckdb.DataChunk) error {
		defer duckdb.DestroyDataChunk(&chunk)
		second := flat.Integers(chunk, 1)
		for i, first := range flat.Integers(chunk, 0) {
			visit(first, second[i])
		}
		return nil
	})
}

// prepared binds one statement and calls use with it.
func (s *Scratch) prepared(ctx context.Context, sql string, use func(duckdb.PreparedStatement) error) error {
	return s.db.WithWorker(ctx, func(c *Conn) error {
		var statement duckdb.PreparedStatement
		defer duckdb.DestroyPrepare(&statement)
		if err := c.prepare(ctx, sql, &statement); err != nil {
			return err
		}
		return c.interruptible(ctx, func() error { return use(statement) })
	})
}

// Stream runs one query without holding its result. take owns each chunk.
func (s *Scratch) Stream(ctx context.Context, sql string, start func(*duckdb.Result), take func(duckdb.DataChunk) error) error {
	return s.prepared(ctx, sql, func(statement duckdb.PreparedStatement) error { return s.fetch(statement, start, take) })
}

func (s *Scratch) fetch(statement duckdb.PreparedStatement, start func(*duckdb.Result), take func(duckdb.DataChunk) error) error {
	var result duckdb.Result
	defer duckdb.DestroyResult(&result)
	if duckdb.ExecutePreparedStreaming(statement, &result) == duckdb.StateSuccess {
		start(&result)
		for chunk := duckdb.FetchChunk(result); chunk.Ptr != nil; chunk = duckdb.FetchChunk(result) {
			if err := take(chunk); err != nil {
				return err
			}
		}
	}
	if message := duckdb.ResultError(&result); message != "" {
		return s.db.failure(message, duckdb.ResultErrorType(&result))
	}
	return nil
}

// DB returns the database that the statements run on.
func (s *Scratch) DB() *DB { return s.db }
