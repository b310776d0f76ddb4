package catalogdb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Index makes sure of an index, named for its table and its purpose.
func (t *Tx) Index(table, purpose, definition string) {
	// IF NOT EXISTS would have PostgreSQL lock the table first.
	if name := strings.Replace(table, "ducklake", "ducksplit", 1) + "_" + purpose; t.indexed() && !t.Exists(name) {
		t.Exec(fmt.Sprintf("CREATE INDEX %s ON %s %s", sqltext.Name(name), sqltext.Name(table), definition))
	}
}

// Tx is a catalog transaction. Its first failure sticks and makes later statements do nothing, so
// callers check only where they would act on what they read.
type Tx struct {
	*DB
	ctx  context.Context // ends only for a server's statements, which spares other drivers a goroutine for each row
	conn *sql.Conn
	// Err is the first failure.
	Err error
	// last is the last statement that it has run.
	last string
	// extending says that it has made our own tables, which the catalog lacks again if it fails.
	extending bool
	// versioned says that it has looked at the version of the format.
	versioned bool
}

// ErrUncertain marks a failure of COMMIT itself, after which the commit may or may not be durable.
var ErrUncertain = errors.New("the catalog did not confirm the commit")

// transact runs use in one transaction, which starts with the statement begin and then any lock.
func (c *DB) transact(ctx context.Context, begin, lock string, use func(*Tx)) error {
	conn, err := c.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	t := &Tx{DB: c, ctx: context.WithoutCancel(ctx), conn: conn}
	if t.Exec(begin); t.Err != nil {
		return t.Err
	}
	ended := false
	defer func() {
		if ended {
			return
		}
		if _, err := conn.ExecContext(t.ctx, "ROLLBACK"); err != nil {
			_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // keeps it out of the pool
		}
	}()
	lasting := t.ctx
	if c.Remote() {
		t.ctx = ctx
	}
	if lock != "" {
		if t.Exec(lock); t.Err != nil {
			return t.Err
		}
	}
	use(t)
	if err := confirmRead(conn); err != nil {
		return err
	}
	if c.overtaken(t.Err, t.last) {
		return fmt.Errorf("%w: %s", ErrConflict, t.Err.Error()) // and not busy, since use may not bear repeating
	} else if t.Fail(ctx.Err()) {
		return t.Err
	}
	t.ctx = lasting
	if t.Exec("COMMIT"); t.Err != nil {
		return fmt.Errorf("%w: %w", ErrUncertain, t.Err)
	}
	ended = true
	return nil
}

// Fail records err unless there is an earlier failure, and reports whether there is one now.
func (t *Tx) Fail(err error) bool {
	if t.Err == nil {
		t.Err = err
	}
	return t.Err != nil
}

// Exec runs a statement, which has ? for each parameter.
func (t *Tx) Exec(query string, args ...any) {
	t.send(query, func() error {
		_, err := t.conn.ExecContext(t.ctx, t.spell(query), args...)
		return err
	})
}

// send runs a statement, unless the transaction has failed.
func (t *Tx) send(query string, run func() error) {
	if t.Err != nil {
		return
	}
	if t.last = query; t.intercept != nil {
		t.Fail(t.intercept(query, run))
	} else {
		t.Fail(run())
	}
}

// Each scans every row of a query into the same places, and calls visit after each. visit runs no
// statement.
func (t *Tx) Each(query string, args, into []any, visit func()) {
	t.send(query, func() error {
		rows, err := t.conn.QueryContext(t.ctx, t.spell(query), args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() && !t.Fail(rows.Scan(into...)) {
			visit()
		}
		return rows.Err()
	})
}

// Values returns the only column of a query.
func Values[T any](t *Tx, query string, args ...any) (values []T) {
	var value T
	t.Each(query, args, []any{&value}, func() { values = append(values, value) })
	return values
}

// One scans the only row of a query, and reports whether there is one.
func (t *Tx) One(query string, args []any, into ...any) (found bool) {
	t.Each(query, args, into, func() { found = true })
	return found
}

// Finds reports whether a query for one number has a row.
func (t *Tx) Finds(query string, args ...any) bool { return t.One(query, args, new(int)) }

// Exists reports whether the catalog has a table or an index of a name.
func (t *Tx) Exists(table string) bool {
	var count int
	return t.One(t.countTables(), []any{table}, &count) && count > 0
}
