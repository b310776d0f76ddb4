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

// Customise says that the session's connection may be about to get settings, temporary objects or a transaction.
func (db *DB) Customise() { db.customised.Store(true) }

// Customised reports whether a query must run on the session's own connection.
func (db *DB) Customised() bool { return db.customised.Load() || db.External() }

// WithSessionsLike calls use with a connection on which a query means what it does in the session. That is the
// session's own only if it is customised.
func (db *DB) WithSessionsLike(ctx context.Context, use func(*Conn) error) error {
	if db.Customised() {
		return db.WithSession(ctx, use)
	}
	if err := db.enter(false); err != nil {
		return err
	}
	defer db.leave()
	return db.withSpare(use)
}

// withSpare calls use with a connection that is as the session's was at first. The caller keeps the database open.
func (db *DB) withSpare(use func(*Conn) error) error {
	c, err := db.takeSpare()
	if err != nil {
		return err
	}
	defer func() {
		db.mu.Lock()
		defer db.mu.Unlock()
		db.spares = append(db.spares, c)
	}()
	return use(c)
}

func (db *DB) takeSpare() (*Conn, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	last := len(db.spares) - 1
	if last < 0 {
		return connect(db)
	}
	c := db.spares[last]
	c.db, db.spares = db, db.spares[:last]
	return c, nil
}

// QueryInSession runs one statement in the session.
func (db *DB) QueryInSession(ctx context.Context, sql string) (rows *Rows, err error) {
	err = db.WithSession(ctx, func(c *Conn) error {
		rows, err = c.Query(ctx, sql)
		return err
	})
	return rows, err
}
