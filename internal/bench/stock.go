package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/duck/flat"
)

// stock is the baseline: a DuckDB that shares no code or setting with the engine. Only its threads,
// and the folder that it would spill to, are not the defaults.
type stock struct {
	db    duckdb.Database
	conn  duckdb.Connection
	spill string
}

// openStock starts a database, in which each table is a "TABLE" in memory or a "VIEW" of its files.
// Of the limits it takes Threads and Memory, and zero leaves each to DuckDB.
func openStock(ctx context.Context, limits ducksplit.Options, kind string, tables []table) (*stock, error) {
	spill, err := os.MkdirTemp("", "dsbench-spill-")
	if err != nil {
		return nil, err
	}
	s := &stock{spill: spill}
	var config duckdb.Config
	defer duckdb.DestroyConfig(&config)
	var message string
	ok := duckdb.CreateConfig(&config) == duckdb.StateSuccess &&
		duckdb.SetConfig(config, "temp_directory", spill) == duckdb.StateSuccess &&
		(limits.Threads == 0 || duckdb.SetConfig(config, "threads", strconv.Itoa(limits.Threads)) == duckdb.StateSuccess) &&
		(limits.Memory == 0 || duckdb.SetConfig(config, "memory_limit", fmt.Sprint(limits.Memory, "B")) == duckdb.StateSuccess) &&
		duckdb.OpenExt(":memory:", &s.db, config, &message) == duckdb.StateSuccess &&
		duckdb.Connect(s.db, &s.conn) == duckdb.StateSuccess
	if !ok {
		s.close()
		return nil, fmt.Errorf("start the baseline's DuckDB: %s", cmp.Or(message, "refused"))
	}
	for _, t := range tables {
		if _, err := s.run(ctx, strings.Join(t.definitions(kind), "; ")); err != nil {
			s.close()
			return nil, fmt.Errorf("table %s: %w", t.name, err)
		}
	}
	return s, nil
}

func (s *stock) close() {
	duckdb.Disconnect(&s.conn)
	duckdb.Close(&s.db)
	_ = os.RemoveAll(s.spill) // DuckDB has emptied it
}

// runOnStock times a statement in a new database.
func runOnStock(ctx context.Context, limits ducksplit.Options, sql string, views ...table) (sample, error) {
	db, err := openStock(ctx, limits, "VIEW", views)
	if err != nil {
		return sample{}, err
	}
	defer db.close()
	return db.run(ctx, sql)
}

// run times a statement from its text until all its rows are held in column chunks, which is the
// form in which the engine's Result holds them.
func (s *stock) run(ctx context.Context, sql string) (sample, error) {
	var chunks []duckdb.DataChunk
	var run sample
	start := time.Now()
	err := s.query(ctx, sql, func(result *duckdb.Result) {
		for chunk := duckdb.FetchChunk(*result); chunk.Ptr != nil; chunk = duckdb.FetchChunk(*result) {
			chunks = append(chunks, chunk)
			run.rows += int64(duckdb.DataChunkGetSize(chunk))
		}
	})
	run.elapsed = time.Since(start)
	for i := range chunks {
		duckdb.DestroyDataChunk(&chunks[i])
	}
	return run, err
}

// runOnNewConnection runs a statement that others need not wait for.
func (s *stock) runOnNewConnection(ctx context.Context, sql string) error {
	var other stock
	if duckdb.Connect(s.db, &other.conn) != duckdb.StateSuccess {
		return errors.New("the baseline's DuckDB refused a connection")
	}
	defer duckdb.Disconnect(&other.conn)
	_, err := other.run(ctx, sql)
	return err
}

// stockInteger runs a query for one BIGINT in a new database.
func stockInteger(ctx context.Context, sql string) (int64, error) {
	db, err := openStock(ctx, ducksplit.Options{}, "", nil)
	if err != nil {
		return 0, err
	}
	defer db.close()
	return db.integer(ctx, sql)
}

func (s *stock) integer(ctx context.Context, sql string) (value int64, err error) {
	err = s.query(ctx, sql, func(result *duckdb.Result) {
		chunk := duckdb.FetchChunk(*result)
		defer duckdb.DestroyDataChunk(&chunk)
		value = flat.Integers(chunk, 0)[0]
	})
	return value, err
}

func (s *stock) query(ctx context.Context, sql string, read func(*duckdb.Result)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		duckdb.Interrupt(s.conn)
		close(interrupted)
	})
	var result duckdb.Result
	defer duckdb.DestroyResult(&result)
	if duckdb.Query(s.conn, sql, &result) == duckdb.StateSuccess {
		read(&result)
	}
	if !stop() {
		<-interrupted
		return ctx.Err()
	}
	if message := duckdb.ResultError(&result); message != "" {
		return errors.New(message)
	}
	return nil
}

// checksum is the query for a number that depends on each value of each row, and not on their order.
func checksum(from string) string {
	return "SELECT CAST(coalesce(sum(hash(r)), 0) % 9223372036854775807 AS BIGINT) FROM " + from + " r"
}
