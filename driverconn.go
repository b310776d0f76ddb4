package ducksplit

import (
	"context"
	"database/sql/driver"

	duckdb "github.com/duckdb/duckdb-go/v2"

	"github.com/ducksplit/ducksplit/internal/host"
)

// sqlConn is a connection of duckdb-go's that offers its queries to the engine first. It reads the
// engine's result as a table, so that values have the same Go types either way.
type sqlConn struct {
	*duckdb.Conn
	connector *connector
	// alike says that queries mean the same to the engine, as of some number of alterations.
	alike     bool
	alikeAsOf int64
	// transacting is set within a transaction of database/sql's, and unwrapped once the caller can
	// alter the connection unseen.
	transacting, unwrapped bool
}

// Unwrap returns duckdb-go's connection, which its appender needs.
func (c *sqlConn) Unwrap() driver.Conn {
	c.unwrapped = true
	return c.Conn
}

// ran notes a statement, whether or not it has succeeded.
func (c *sqlConn) ran(query string) {
	if host.Alters(query) {
		c.connector.alterations.Add(1)
	}
}

func (c *sqlConn) maySplit(ctx context.Context, query string) bool {
	if c.transacting || !c.connector.maySplit(ctx, query) {
		return false
	}
	if now := c.connector.alterations.Load(); c.alikeAsOf != now || c.unwrapped {
		alike, err := c.connector.engine.db.Alike(ctx, c.Conn)
		if err != nil {
			return false
		}
		c.alike, c.alikeAsOf = alike, now
	}
	return c.alike
}

func (c *sqlConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	defer c.ran(query)
	return c.Conn.ExecContext(ctx, query, args)
}

func (c *sqlConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	defer c.ran(query)
	if !c.maySplit(ctx, query) {
		return c.Conn.QueryContext(ctx, query, args)
	}
	var prepared *duckdb.Stmt
	if len(args) > 0 {
		statement, err := c.Conn.PrepareContext(ctx, query)
		if err != nil {
			return nil, err
		}
		defer statement.Close()
		prepared = statement.(*duckdb.Stmt)
	}
	if rows, err := c.split(ctx, query, prepared, args); rows != nil || err != nil {
		return rows, err
	}
	return c.Conn.QueryContext(ctx, query, args)
}

// split returns no rows if DuckDB is to run the query. prepared is needed only with values.
func (c *sqlConn) split(ctx context.Context, query string, prepared *duckdb.Stmt, values []driver.NamedValue) (driver.Rows, error) {
	args, known := argsOf(prepared, values)
	if !known {
		return nil, nil
	}
	result, err := c.connector.split(ctx, query, args)
	if result == nil {
		return nil, err
	}
	lent, end := result.Lend()
	release := func() {
		end()
		result.Release()
	}
	rows, err := c.Conn.QueryContext(ctx, lent, nil)
	if err != nil {
		release()
		return nil, err
	}
	return &lentRows{rows.(typedRows), release}, nil
}

// typedRows are rows that describe their columns, as duckdb-go's do.
type typedRows interface {
	driver.RowsColumnTypeScanType
	driver.RowsColumnTypeDatabaseTypeName
}

// lentRows reads a result of the engine's.
type lentRows struct {
	typedRows
	release func()
}

func (r *lentRows) Close() error {
	defer r.release()
	return r.typedRows.Close()
}

func (c *sqlConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	defer c.ran(query) // duckdb-go runs all statements but the last
	prepared, err := c.Conn.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	return sqlStmt{prepared.(*duckdb.Stmt), c, query}, nil
}

type sqlStmt struct {
	*duckdb.Stmt
	conn  *sqlConn
	query string
}

func (s sqlStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	defer s.conn.ran(s.query)
	return s.Stmt.ExecContext(ctx, args)
}

func (s sqlStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	defer s.conn.ran(s.query)
	if s.conn.maySplit(ctx, s.query) {
		if rows, err := s.conn.split(ctx, s.query, s.Stmt, args); rows != nil || err != nil {
			return rows, err
		}
	}
	return s.Stmt.QueryContext(ctx, args)
}

func (c *sqlConn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	tx, err := c.Conn.BeginTx(ctx, opts)
	if err != nil {
		return nil, err
	}
	c.transacting = true
	return &sqlTx{tx, c, c.connector.alterations.Load()}, nil
}

type sqlTx struct {
	driver.Tx
	conn *sqlConn
	// alterations is the connector's count at the start.
	alterations int64
}

func (t *sqlTx) Commit() error   { return t.end(t.Tx.Commit()) }
func (t *sqlTx) Rollback() error { return t.end(t.Tx.Rollback()) }

// end counts the transaction's alterations again, now that other connections see them.
func (t *sqlTx) end(err error) error {
	if alterations := &t.conn.connector.alterations; alterations.Load() != t.alterations {
		alterations.Add(1)
	}
	t.conn.transacting = false
	return err
}
