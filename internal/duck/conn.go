package duck

import (
	"context"
	"errors"
	"time"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// Conn is a connection, which one goroutine uses at a time.
type Conn struct {
	db     *DB
	handle duckdb.Connection
	// clock is the last of DB.clock that a worker has run.
	clock string
	// cachesFooters is a worker's setting of parquet_metadata_cache.
	cachesFooters bool
}

func connect(db *DB) (*Conn, error) {
	c := &Conn{db: db}
	if duckdb.Connect(db.handle, &c.handle) != duckdb.StateSuccess {
		return nil, errors.New("connect to DuckDB: refused")
	}
	return c, nil
}

func (c *Conn) close() { duckdb.Disconnect(&c.handle) }

// interruptible calls run, and interrupts the connection if ctx ends first.
func (c *Conn) interruptible(ctx context.Context, run func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	returned, stopped := make(chan struct{}), make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(stopped)
		for { // DuckDB forgets an interrupt that comes just before a statement starts
			duckdb.Interrupt(c.handle)
			select {
			case <-returned:
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
	})
	err := run()
	close(returned)
	if !cancel() {
		<-stopped
		if err != nil {
			return ctx.Err()
		}
	}
	return err
}

// Query runs one statement to its end.
func (c *Conn) Query(ctx context.Context, sql string) (*Rows, error) {
	return c.execute(ctx, func(result *duckdb.Result) duckdb.State { return duckdb.Query(c.handle, sql, result) })
}

// QueryWith runs one statement with values for its parameters, if it is given any.
func (c *Conn) QueryWith(ctx context.Context, sql string, args []Arg) (*Rows, error) {
	if len(args) == 0 {
		return c.Query(ctx, sql)
	}
	var statement duckdb.PreparedStatement
	defer duckdb.DestroyPrepare(&statement)
	if err := c.prepareWith(ctx, sql, args, &statement); err != nil {
		return nil, err
	}
	return c.execute(ctx, func(result *duckdb.Result) duckdb.State { return duckdb.ExecutePrepared(statement, result) })
}

func (c *Conn) execute(ctx context.Context, start func(*duckdb.Result) duckdb.State) (*Rows, error) {
	var result duckdb.Result
	defer duckdb.DestroyResult(&result)
	err := c.interruptible(ctx, func() error {
		if start(&result) != duckdb.StateSuccess {
			return c.db.failure(duckdb.ResultError(&result), duckdb.ResultErrorType(&result))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return takeRows(c.db, &result)
}

// Exec runs statements for their effect.
func (c *Conn) Exec(ctx context.Context, sql string) error {
	rows, err := c.Query(ctx, sql)
	rows.Release()
	return err
}

// Texts runs a query whose columns are all VARCHAR. A NULL reads as the empty string.
func (c *Conn) Texts(ctx context.Context, sql string) ([][]string, error) {
	rows, err := c.Query(ctx, sql)
	if err != nil {
		return nil, err
	}
	defer rows.Release()
	return rows.Texts(), nil
}

// Text runs a query for a single VARCHAR.
func (c *Conn) Text(ctx context.Context, sql string) (string, error) {
	rows, err := c.Texts(ctx, sql)
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

// prepare makes a statement, which the caller destroys even after an error.
func (c *Conn) prepare(ctx context.Context, sql string, statement *duckdb.PreparedStatement) error {
	return c.interruptible(ctx, func() error {
		if duckdb.Prepare(c.handle, sql, statement) != duckdb.StateSuccess {
			return c.db.failure(duckdb.PrepareError(*statement), duckdb.ErrorTypeInvalid)
		}
		return nil
	})
}

// prepareWith is prepare, and gives the parameters their values.
func (c *Conn) prepareWith(ctx context.Context, sql string, args []Arg, statement *duckdb.PreparedStatement) error {
	if err := c.prepare(ctx, sql, statement); err != nil {
		return err
	}
	for _, arg := range args {
		if err := arg.bind(*statement); err != nil {
			return err
		}
	}
	return nil
}

// Names binds a statement without running it, and returns the names of its columns.
func (c *Conn) Names(ctx context.Context, sql string) ([]string, error) {
	var statement duckdb.PreparedStatement
	defer duckdb.DestroyPrepare(&statement)
	if err := c.prepare(ctx, sql, &statement); err != nil {
		return nil, err
	}
	names := make([]string, duckdb.PreparedStatementColumnCount(statement))
	for i := range names {
		names[i] = duckdb.PreparedStatementColumnName(statement, duckdb.IdxT(i))
	}
	return names, nil
}

// Columns returns the columns of a relation.
func (c *Conn) Columns(ctx context.Context, from string) ([]plan.Column, error) {
	described, err := c.Texts(ctx, "DESCRIBE SELECT * FROM "+from)
	return each.Of(described, func(row []string) plan.Column { return plan.Column{Name: row[0], Type: ParseType(row[1])} }), err
}
