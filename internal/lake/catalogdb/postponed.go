package catalogdb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
)

// placeholder takes the place of a catalog until its first write, so that work which fails leaves none. Reads go
// to an empty one in memory. Every catalog starts with the same snapshot, so a transaction that began
// there commits to the real one as to any that has moved on, or has not.
//
// The first write makes the catalog's tables in its own transaction. If that fails, at most the file
// of a database without tables is left, which is no lake. Another process may have it open by then, so
// it is not removed.
type placeholder struct {
	empty *DB
	// dataPath is that of the real one.
	dataPath string
	// mu is held from connecting to the real one until it is known whether that exists.
	mu sync.Mutex
}

// postpone leaves a catalog that does not exist as it is until its first write.
func (c *DB) postpone(ctx context.Context, dataPath string) error {
	db, err := sql.Open("sqlite3", ":memory:")
	if err != nil {
		return err
	}
	db.SetMaxOpenConns(1) // each would have a database of its own
	empty := &DB{dialect: sqlite{}, db: db, writer: make(chan struct{}, 1), identity: c.identity}
	empty.version.Store(c.version.Load())
	c.placeholder = &placeholder{empty: empty, dataPath: dataPath}
	c.mark.Store(new(markOf(c.identity)))
	c.postponed.Store(true)
	_, err = empty.start(ctx, true, dataPath)
	return err
}

// writeFirst runs use in the transaction that makes a postponed catalog. If the catalog exists, whoever
// has made it, use is not run and first is false.
func (c *DB) writeFirst(ctx context.Context, use func(*Tx)) (first bool, err error) {
	if !c.postponed.Load() {
		return false, nil
	}
	c.placeholder.mu.Lock()
	defer c.placeholder.mu.Unlock()
	if err := c.connect(); err != nil {
		return false, err
	}
	if err := c.adopt(ctx); !errors.Is(err, ErrNotFound) {
		return false, err
	}
	err = c.writeReal(ctx, func(t *Tx) {
		if first = !t.Exists("ducklake_metadata"); first {
			t.create(c.placeholder.dataPath)
			use(t)
		}
	})
	if first && err == nil {
		c.postponed.Store(false)
	} else if err == nil || errors.Is(err, ErrUncertain) { // the commit may have made it after all
		err = cmp.Or(err, c.adopt(ctx))
	}
	return first, err
}

// adopt ends the postponement of a catalog that now exists, and otherwise fails with ErrNotFound.
func (c *DB) adopt(ctx context.Context) error {
	found, err := c.start(ctx, false, "")
	if err != nil {
		return err
	}
	if found != c.placeholder.dataPath {
		return fmt.Errorf("another process has just made the catalog, with its files in %s; open the lake again", found)
	}
	c.postponed.Store(false)
	return nil
}

// Postponed reports whether the catalog still waits for its first write.
func (c *DB) Postponed() bool { return c.postponed.Load() }
