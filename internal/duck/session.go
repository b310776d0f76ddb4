package duck

import (
	"context"
	"errors"
)

// WithSession waits for the session and calls use with it.
func (db *DB) WithSession(ctx context.Context, use func(*Conn) error) error {
	if err := db.enter(false); err != nil {
		return err
	}
	defer db.leave()
	return db.takeSession(ctx, use)
}

// takeSession is WithSession for a caller that already keeps the database open, as Rows do.
func (db *DB) takeSession(ctx context.Context, use func(*Conn) error) error {
	select {
	case c := <-db.session:
		defer func() { db.session <- c }()
		if err := c.readClock(context.WithoutCancel(ctx)); err != nil && !errors.Is(err, ErrAborted) { // which must be able to end
			return err
		}
		return use(c)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// QueryInSession runs one statement in the session.
func (db *DB) QueryInSession(ctx context.Context, sql string) (rows *Rows, err error) {
	err = db.WithSession(ctx, func(c *Conn) error {
		rows, err = c.Query(ctx, sql)
		return err
	})
	return rows, err
}
