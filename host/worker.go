package host

import (
	"context"
	"fmt"
	"regexp"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// withWorker calls use with a connection of its own, which has the session's time zone and calendar.
func (db *DB) withWorker(ctx context.Context, use func(*conn) error) error {
	return db.withScanWorker(ctx, false, use)
}

// withScanWorker is withWorker for a caller that footerCache may have allowed to use DuckDB's.
func (db *DB) withScanWorker(ctx context.Context, cacheFooters bool, use func(*conn) error) error {
	if err := db.enter(false); err != nil {
		return err
	}
	defer db.leave()
	c, clock := db.idleWorker()
	if c == nil {
		var err error
		if c, err = db.newWorker(ctx); err != nil {
			return err
		}
	}
	defer func() {
		db.mu.Lock()
		defer db.mu.Unlock()
		db.workers = append(db.workers, c)
	}()
	if c.clock != clock {
		if err := c.exec(ctx, clock); err != nil {
			return err
		}
		c.clock = clock
	}
	if c.cachesFooters != cacheFooters {
		// If this were cancelled, the setting might change all the same.
		if err := c.exec(context.WithoutCancel(ctx), fmt.Sprint("SET SESSION parquet_metadata_cache = ", cacheFooters)); err != nil {
			return err
		}
		c.cachesFooters = cacheFooters
	}
	return use(c)
}

// idleWorker takes a worker, if one is idle, and returns the clock that a worker must have.
func (db *DB) idleWorker() (c *conn, clock string) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if last := len(db.workers) - 1; last >= 0 {
		c, db.workers = db.workers[last], db.workers[:last]
	}
	return c, db.clock
}

func (db *DB) newWorker(ctx context.Context) (*conn, error) {
	c, err := connect(db)
	if err != nil {
		return nil, err
	}
	// DuckDB 2.0 fails internally when it materialises a top-k late under a filter on
	// file_row_number. A small buffer for streamed rows stays in the cache, and is not mapped afresh.
	if err := c.exec(ctx, "SET SESSION late_materialization_max_rows = 0; SET SESSION max_streaming_buffer_size = '1MB'"); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// onWorker runs a query on a worker.
func (db *DB) onWorker(ctx context.Context, sql string) (rows *Rows, err error) {
	err = db.withWorker(ctx, func(c *conn) error {
		rows, err = c.query(ctx, sql)
		return err
	})
	return rows, err
}

// textQuery is conn.texts on a worker.
func (db *DB) textQuery(ctx context.Context, sql string) (rows [][]string, err error) {
	err = db.withWorker(ctx, func(c *conn) error {
		rows, err = c.texts(ctx, sql)
		return err
	})
	return rows, err
}

// exec runs statements on a worker for their effect.
func (db *DB) exec(ctx context.Context, sql string) error {
	return db.withWorker(ctx, func(c *conn) error { return c.exec(ctx, sql) })
}

// setsClock matches the statements that may change the session's time zone or calendar.
var setsClock = regexp.MustCompile(`(?is)^(set|reset|pragma|explain)\b.*(zone|calendar)`)

// shareClock has the workers follow the session's time zone and calendar, on which functions of a
// TIMESTAMPTZ depend.
func (s *session) shareClock(ctx context.Context) error {
	rows, err := s.texts(ctx, "SELECT current_setting('TimeZone'), current_setting('Calendar')")
	if err != nil {
		return err
	}
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	s.db.clock = fmt.Sprintf("SET SESSION TimeZone = %s; SET SESSION Calendar = %s", sqltext.Text(rows[0][0]), sqltext.Text(rows[0][1]))
	return nil
}
