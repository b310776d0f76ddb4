package lake

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
)

// tx is a catalog transaction. Its first failure sticks and makes later statements do nothing, so
// callers check only where they would act on what they read.
type tx struct {
	*catalog
	ctx  context.Context // ends only for a server's statements, which spares other drivers a goroutine for each row
	conn *sql.Conn
	err  error
	// extending says that it has made our own tables, which the catalog lacks again if it fails.
	extending bool
}

// errUncertain marks a failure of COMMIT itself, after which the commit may or may not be durable.
var errUncertain = errors.New("the catalog did not confirm the commit")

// transact runs use in one transaction, which starts with the statement begin and then any lock.
func (c *catalog) transact(ctx context.Context, begin, lock string, use func(*tx)) error {
	conn, err := c.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	t := &tx{catalog: c, ctx: context.WithoutCancel(ctx), conn: conn}
	if t.exec(begin); t.err != nil {
		return t.err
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
	if c.remote() {
		t.ctx = ctx
	}
	if lock != "" {
		if t.exec(lock); t.err != nil {
			return t.err
		}
	}
	use(t)
	if err := confirmRead(conn); err != nil {
		return err
	}
	if c.overtaken(t.err) {
		return fmt.Errorf("%w: %s", ErrConflict, t.err.Error()) // and not busy, since use may not bear repeating
	} else if t.fail(ctx.Err()) {
		return t.err
	}
	t.ctx = lasting
	if t.exec("COMMIT"); t.err != nil {
		return fmt.Errorf("%w: %w", errUncertain, t.err)
	}
	ended = true
	return nil
}

// fail records err unless there is an earlier failure, and reports whether there is one now.
func (t *tx) fail(err error) bool {
	if t.err == nil {
		t.err = err
	}
	return t.err != nil
}

func (t *tx) exec(query string, args ...any) {
	t.send(query, func() error {
		_, err := t.conn.ExecContext(t.ctx, t.spell(query), args...)
		return err
	})
}

// send runs a statement, unless the transaction has failed.
func (t *tx) send(query string, run func() error) {
	switch {
	case t.err != nil:
	case t.intercept != nil:
		t.fail(t.intercept(query, run))
	default:
		t.fail(run())
	}
}

// each scans every row of a query into the same places, and calls visit after each. visit runs no
// statement.
func (t *tx) each(query string, args, into []any, visit func()) {
	t.send(query, func() error {
		rows, err := t.conn.QueryContext(t.ctx, t.spell(query), args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() && !t.fail(rows.Scan(into...)) {
			visit()
		}
		return rows.Err()
	})
}

// one scans the only row of a query, and reports whether there is one.
func (t *tx) one(query string, args []any, into ...any) (found bool) {
	t.each(query, args, into, func() { found = true })
	return found
}

// finds reports whether a query for one number has a row.
func (t *tx) finds(query string, args ...any) bool { return t.one(query, args, new(int)) }

func list(items ...any) []any { return items }

// exists reports whether the catalog has a table or an index of a name.
func (t *tx) exists(table string) bool {
	var count int
	return t.one(t.countTables(), list(table), &count) && count > 0
}

func (t *tx) parseIDs(text string) (ids []int64) {
	for _, field := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		id, err := strconv.ParseInt(field, 10, 64)
		t.fail(err)
		ids = append(ids, id)
	}
	return ids
}

func formatIDs(ids []int64) string {
	return strings.Join(each.Of(ids, func(id int64) string { return strconv.FormatInt(id, 10) }), ",")
}

// bit returns a boolean as our own tables hold it.
func bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}
