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

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// stock is the baseline: a DuckDB that shares no code or setting with the engine. Only its threads,
// and the folder that it would spill to, are not the defaults.
type stock struct {
	db    duckdb.Database
	conn  duckdb.Connection
	spill string
}

// openStock starts a database. Zero threads leaves their number to DuckDB.
func openStock(threads int) (*stock, error) {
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
		(threads == 0 || duckdb.SetConfig(config, "threads", strconv.Itoa(threads)) == duckdb.StateSuccess) &&
		duckdb.OpenExt(":memory:", &s.db, config, &message) == duckdb.StateSuccess &&
		duckdb.Connect(s.db, &s.conn) == duckdb.StateSuccess
	if !ok {
		s.close()
		return nil, fmt.Errorf("start the baseline's DuckDB: %s", cmp.Or(message, "refused"))
	}
	return s, nil
}

func (s *stock) close() {
	duckdb.Disconnect(&s.conn)
	duckdb.Close(&s.db)
	_ = os.RemoveAll(s.spill) // DuckDB has emptied it
}

// create makes each table a "TABLE" in memory or a "VIEW" of its files.
func (s *stock) create(ctx context.Context, kind string, tables []table) error {
	for _, t := range tables {
		sql := fmt.Sprintf("CREATE %s %s AS SELECT %s FROM %s", kind, sqltext.Name(t.name), cmp.Or(t.columns, "*"), t.scan())
		if _, err := s.run(ctx, sql); err != nil {
			return fmt.Errorf("table %s: %w", t.name, err)
		}
	}
	return nil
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

// storedBytes returns the compressed size of some of a table's columns, each given as "NAME TYPE".
func (s *stock) storedBytes(ctx context.Context, t table, columns []string) (int64, error) {
	sql := fmt.Sprintf(`SELECT coalesce(sum(total_compressed_size), 0)::BIGINT FROM parquet_metadata(%s)
		WHERE contains(%s, chr(10) || path_in_schema || ' ')`, t.fileList(), sqltext.Text("\n"+strings.Join(columns, "\n")))
	return s.integer(ctx, sql)
}

// integer runs a query for one BIGINT.
func (s *stock) integer(ctx context.Context, sql string) (value int64, err error) {
	err = s.query(ctx, sql, func(result *duckdb.Result) {
		chunk := duckdb.FetchChunk(*result)
		defer duckdb.DestroyDataChunk(&chunk)
		value = *(*int64)(duckdb.VectorGetData(duckdb.DataChunkGetVector(chunk, 0)))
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

// stockChecksums has a database of its own work out the checksums of some relations.
func stockChecksums(ctx context.Context, relations ...string) ([]int64, error) {
	db, err := openStock(0)
	if err != nil {
		return nil, err
	}
	defer db.close()
	sums := make([]int64, len(relations))
	for i := 0; i < len(sums) && err == nil; i++ {
		sums[i], err = db.integer(ctx, checksum(relations[i]))
	}
	return sums, err
}
