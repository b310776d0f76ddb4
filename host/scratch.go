package host

/*
void ducksplitDecide(void *info, void *chunk, void *vector);
void ducksplitForget(void *data);
*/
import "C"

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"sync"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/host/internal/flat"
)

// Scratch runs the statements of a caller that builds its own SQL, beside the session, and keeps
// their intermediate results. It is safe for concurrent use.
type Scratch struct {
	db *DB
	// name is that of the function behind predicates, and of the database that rows spill to.
	name string

	mu         sync.Mutex
	predicates map[int64]chunkPredicate
	last       int64
	attached   bool
}

// NewScratch returns a Scratch, which the caller closes before the database.
func (db *DB) NewScratch(ctx context.Context) (*Scratch, error) {
	s := &Scratch{db: db, name: "ducksplit_" + rand.Text()[:10], predicates: map[int64]chunkPredicate{}}
	function := duckdb.CreateScalarFunction()
	defer duckdb.DestroyScalarFunction(&function)
	integer, boolean := duckdb.CreateLogicalType(duckdb.TypeBigInt), duckdb.CreateLogicalType(duckdb.TypeBoolean)
	defer duckdb.DestroyLogicalType(&integer)
	defer duckdb.DestroyLogicalType(&boolean)
	duckdb.ScalarFunctionSetName(function, s.name)
	anything := duckdb.CreateLogicalType(duckdb.TypeAny)
	defer duckdb.DestroyLogicalType(&anything)
	duckdb.ScalarFunctionAddParameter(function, integer)
	duckdb.ScalarFunctionSetVarargs(function, anything)
	duckdb.ScalarFunctionSetSpecialHandling(function)
	duckdb.ScalarFunctionSetReturnType(function, boolean)
	duckdb.ScalarFunctionSetVolatile(function)
	duckdb.ScalarFunctionSetExtraInfo(function, remember(s), C.ducksplitForget)
	duckdb.ScalarFunctionSetFunction(function, C.ducksplitDecide)
	return s, s.db.withWorker(ctx, func(c *conn) error {
		if duckdb.RegisterScalarFunction(c.handle, function) != duckdb.StateSuccess {
			return errors.New("cannot register " + s.name)
		}
		return nil
	})
}

//export ducksplitDecide
func ducksplitDecide(pointer, input, output unsafe.Pointer) {
	info, chunk := duckdb.FunctionInfo{Ptr: pointer}, duckdb.DataChunk{Ptr: input}
	numbers := flat.Integers(chunk, 0)
	if len(numbers) == 0 {
		return
	}
	s := recall[Scratch](duckdb.ScalarFunctionGetExtraInfo(info))
	s.mu.Lock()
	decide := s.predicates[numbers[0]]
	s.mu.Unlock()
	if decide == nil {
		duckdb.ScalarFunctionSetError(info, s.name+" is for the engine's own use")
		return
	}
	verdicts := (*bool)(duckdb.VectorGetData(duckdb.Vector{Ptr: output}))
	if err := decide(chunk, unsafe.Slice(verdicts, len(numbers))); err != nil {
		duckdb.ScalarFunctionSetError(info, err.Error())
	}
}

// Close drops whatever has spilled.
func (s *Scratch) Close() {
	_ = s.Exec(context.Background(), "DETACH DATABASE IF EXISTS "+s.name) // a closed database has dropped it
}

// Query runs a statement to its end.
func (s *Scratch) Query(ctx context.Context, sql string) (*Rows, error) {
	return s.db.onWorker(ctx, sql)
}

// Exec runs a statement for its effect.
func (s *Scratch) Exec(ctx context.Context, sql string) error { return s.db.exec(ctx, sql) }

// Texts runs a query whose columns are all VARCHAR or BLOB.
func (s *Scratch) Texts(ctx context.Context, query string) ([][]sql.NullString, error) {
	rows, err := s.Query(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Release()
	return rows.values(), nil
}

// Pairs streams a query for two BIGINT columns without NULLs.
func (s *Scratch) Pairs(ctx context.Context, sql string, visit func(a, b int64)) error {
	return s.stream(ctx, sql, func(*duckdb.Result) {}, func(chunk duckdb.DataChunk) error {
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
	return s.db.withWorker(ctx, func(c *conn) error {
		var statement duckdb.PreparedStatement
		defer duckdb.DestroyPrepare(&statement)
		if err := c.prepare(ctx, sql, &statement); err != nil {
			return err
		}
		return c.interruptible(ctx, func() error { return use(statement) })
	})
}

// stream runs one query without holding its result. take owns each chunk.
func (s *Scratch) stream(ctx context.Context, sql string, start func(*duckdb.Result), take func(duckdb.DataChunk) error) error {
	return s.prepared(ctx, sql, func(statement duckdb.PreparedStatement) error {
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
	})
}
