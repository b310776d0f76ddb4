package host

import (
	"context"
	"errors"
	"strings"
	"time"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// Error is an error that DuckDB reported.
type Error struct {
	Message string
	kind    duckdb.ErrorType
}

func (e *Error) Error() string { return e.Message }

// unquoted drops DuckDB's excerpt of the statement from an error, for SQL that is not the caller's.
func unquoted(err error) error {
	if e, ok := errors.AsType[*Error](err); ok {
		e.Message, _, _ = strings.Cut(e.Message, "\n\nLINE ")
	}
	return err
}

// BlamesValue reports whether DuckDB has failed on an expression that has no value for some row.
func BlamesValue(err error) bool {
	e, reported := errors.AsType[*Error](err)
	return reported && (e.kind == duckdb.ErrorTypeOutOfRange || e.kind == duckdb.ErrorTypeConversion || e.kind == duckdb.ErrorTypeInvalidInput)
}

// BlamesTransaction reports whether DuckDB has declined a statement because an earlier one has
// failed within the caller's transaction.
func BlamesTransaction(err error) bool { return says(err, "transaction is aborted") }

// BlamesStatistics reports whether DuckDB has failed on finding a value outside a file's statistics.
func BlamesStatistics(err error) bool { return says(err, "statistics in your data source are corrupt") }

// conn is a connection, which one goroutine uses at a time.
type conn struct {
	db     *DB
	handle duckdb.Connection
	// clock is the last of DB.clock that a worker has run.
	clock string
}

func connect(db *DB) (*conn, error) {
	c := &conn{db: db}
	if duckdb.Connect(db.handle, &c.handle) != duckdb.StateSuccess {
		return nil, errors.New("connect to DuckDB: refused")
	}
	return c, nil
}

func (c *conn) close() { duckdb.Disconnect(&c.handle) }

// interruptible calls run, and interrupts the connection if ctx ends first.
func (c *conn) interruptible(ctx context.Context, run func() error) error {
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

// query runs one statement to its end.
func (c *conn) query(ctx context.Context, sql string) (*Rows, error) {
	return c.execute(ctx, func(result *duckdb.Result) duckdb.State { return duckdb.Query(c.handle, sql, result) })
}

// queryWith runs one statement with values for its parameters, if it is given any.
func (c *conn) queryWith(ctx context.Context, sql string, args []Arg) (*Rows, error) {
	if len(args) == 0 {
		return c.query(ctx, sql)
	}
	var statement duckdb.PreparedStatement
	defer duckdb.DestroyPrepare(&statement)
	if err := c.prepare(ctx, sql, &statement); err != nil {
		return nil, err
	}
	for _, arg := range args {
		if err := arg.bind(statement); err != nil {
			return nil, err
		}
	}
	return c.execute(ctx, func(result *duckdb.Result) duckdb.State { return duckdb.ExecutePrepared(statement, result) })
}

func (c *conn) execute(ctx context.Context, start func(*duckdb.Result) duckdb.State) (*Rows, error) {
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

func (c *conn) exec(ctx context.Context, sql string) error {
	rows, err := c.query(ctx, sql)
	rows.Release()
	return err
}

// texts runs a query whose columns are all VARCHAR. A NULL reads as the empty string.
func (c *conn) texts(ctx context.Context, sql string) ([][]string, error) {
	rows, err := c.query(ctx, sql)
	if err != nil {
		return nil, err
	}
	defer rows.Release()
	return rows.texts(), nil
}

// text runs a query for a single VARCHAR.
func (c *conn) text(ctx context.Context, sql string) (string, error) {
	rows, err := c.texts(ctx, sql)
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

// prepare makes a statement, which the caller destroys even after an error.
func (c *conn) prepare(ctx context.Context, sql string, statement *duckdb.PreparedStatement) error {
	return c.interruptible(ctx, func() error {
		if duckdb.Prepare(c.handle, sql, statement) != duckdb.StateSuccess {
			return c.db.failure(duckdb.PrepareError(*statement), duckdb.ErrorTypeInvalid)
		}
		return nil
	})
}

// names binds a statement without running it, and returns the names of its columns.
func (c *conn) names(ctx context.Context, sql string) ([]string, error) {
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

// says reports whether an error is DuckDB's, and has a phrase. Its types are too coarse for some causes.
func says(err error, phrase string) bool {
	e, reported := errors.AsType[*Error](err)
	return reported && strings.Contains(e.Message, phrase)
}

// headline returns the first line of an error.
func headline(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
