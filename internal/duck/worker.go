package duck

import (
	"context"
	"fmt"
	"regexp"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// WithWorker calls use with a connection of its own, which has the session's time zone and calendar.
func (db *DB) WithWorker(ctx context.Context, use func(*Conn) error) error {
	return db.WithScanWorker(ctx, false, use)
}

// WithScanWorker is WithWorker for a caller that knows whether DuckDB's cache of Parquet footers is safe to use.
func (db *DB) WithScanWorker(ctx context.Context, cacheFooters bool, use func(*Conn) error) error {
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
	if c.db = db; c.clock != clock && clock != "" {
		if err := c.Exec(ctx, clock); err != nil {
			return err
		}
		c.clock = clock
	}
	if c.cachesFooters != cacheFooters {
		// If this were cancelled, the setting might change all the same.
		if err := c.Exec(context.WithoutCancel(ctx), fmt.Sprint("SET SESSION parquet_metadata_cache = ", cacheFooters)); err != nil {
			return err
		}
		c.cachesFooters = cacheFooters
	}
	return use(c)
}

// idleWorker takes a worker, if one is idle, and returns the clock that a worker must have.
func (db *DB) idleWorker() (c *Conn, clock string) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if last := len(db.workers) - 1; last >= 0 {
		c, db.workers = db.workers[last], db.workers[:last]
	}
	return c, db.clock
}

// Clock differs between sessions whose time zones or calendars may.
func (db *DB) Clock() string {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.clock
}

func (db *DB) newWorker(ctx context.Context) (*Conn, error) {
	c, err := connect(db)
	if err != nil {
		return nil, err
	}
	// DuckDB 2.0 fails internally when it materialises a top-k late under a filter on
	// file_row_number. A small buffer for streamed rows stays in the cache, and is not mapped afresh.
	if err := c.Exec(ctx, "SET SESSION late_materialization_max_rows = 0; SET SESSION max_streaming_buffer_size = '1MB'"); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// Query runs a query on a worker.
func (db *DB) Query(ctx context.Context, sql string) (rows *Rows, err error) {
	err = db.WithWorker(ctx, func(c *Conn) error {
		rows, err = c.Query(ctx, sql)
		return err
	})
	return rows, err
}

// Texts is Conn.Texts on a worker.
func (db *DB) Texts(ctx context.Context, sql string) (rows [][]string, err error) {
	err = db.WithWorker(ctx, func(c *Conn) error {
		rows, err = c.Texts(ctx, sql)
		return err
	})
	return rows, err
}

// Exec runs statements on a worker for their effect.
func (db *DB) Exec(ctx context.Context, sql string) error {
	return db.WithWorker(ctx, func(c *Conn) error { return c.Exec(ctx, sql) })
}

// setsClock matches the statements that may change the session's time zone or calendar.
var setsClock = regexp.MustCompile(`(?is)^(set|reset|pragma|explain)\b.*(zone|calendar)`)

// ShareClock has the workers follow the session's time zone and calendar, on which functions of a
// TIMESTAMPTZ depend, if the statement that it has run may have changed them.
func (c *Conn) ShareClock(ctx context.Context, ran string) error {
	if !setsClock.MatchString(ran) {
		return nil
	}
	c.db.mu.Lock()
	c.db.clockChanges++
	c.db.mu.Unlock()
	return c.readClock(ctx)
}

// readClock looks at the session's time zone and calendar, unless no statement can have changed them.
func (c *Conn) readClock(ctx context.Context) error {
	c.db.mu.Lock()
	changes, read := c.db.clockChanges, c.db.clockRead
	c.db.mu.Unlock()
	if changes == read {
		return nil
	}
	rows, err := c.Texts(ctx, "SELECT current_setting('TimeZone'), current_setting('Calendar')")
	if err != nil {
		return err
	}
	c.db.mu.Lock()
	defer c.db.mu.Unlock()
	c.db.clockRead = changes
	c.db.clock = fmt.Sprintf("SET SESSION TimeZone = %s; SET SESSION Calendar = %s", sqltext.Text(rows[0][0]), sqltext.Text(rows[0][1]))
	return nil
}
