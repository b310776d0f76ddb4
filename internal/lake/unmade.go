package lake

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
)

// unmade stands in for a catalog until its first write, so that work which fails before then leaves
// none. Reads go to an empty one in memory. Every catalog starts with the same snapshot, so a
// transaction that began there commits to the real one as to any that has moved on, or has not.
//
// If the first write fails in the catalog itself, that stays, empty. Another process may be using it
// by then, so it is not removed, and the next write takes it as it is.
type unmade struct {
	empty *catalog
	mu    sync.Mutex
	// make connects to the real one, and creates it unless another process has.
	make func(context.Context) error
}

// postpone leaves a catalog that does not exist as it is until its first write.
func (c *catalog) postpone(ctx context.Context, address, dataPath string) error {
	db, err := sql.Open("sqlite3", ":memory:")
	if err != nil {
		return err
	}
	db.SetMaxOpenConns(1) // each would have a database of its own
	c.unmade = &unmade{empty: &catalog{dialect: sqlite{}, db: db, writer: make(chan struct{}, 1), identity: c.identity}}
	c.unmade.make = func(ctx context.Context) error {
		if err := c.connect(address); err != nil {
			return err
		}
		found, err := c.start(ctx, true, dataPath)
		if err == nil && found != dataPath {
			err = fmt.Errorf("another process has just made the catalog, with its files in %s; open the lake again", found)
		}
		return err
	}
	c.mark.Store(new(markOf(c.identity)))
	c.postponed.Store(true)
	_, err = c.unmade.empty.start(ctx, true, dataPath)
	return err
}

// ensure makes a catalog that has been postponed.
func (c *catalog) ensure(ctx context.Context) error {
	if !c.postponed.Load() {
		return nil
	}
	c.unmade.mu.Lock()
	defer c.unmade.mu.Unlock()
	err := c.unmade.make(ctx)
	if err == nil {
		c.postponed.Store(false)
	}
	return err
}
