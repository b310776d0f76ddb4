package host

import (
	"context"
	"fmt"
	"strconv"
	"sync"
)

// threadBudget tracks the threads that DuckDB has lent to devices. Its setting is database-wide.
type threadBudget struct {
	mu sync.Mutex
	// own is the setting as it was before the first loan.
	own, lent int
}

// ownThreads returns DuckDB's threads, with those that it has lent. The caller has a loan.
func (db *DB) ownThreads() int {
	db.threads.mu.Lock()
	defer db.threads.mu.Unlock()
	return db.threads.own
}

// Threads returns the number of threads that DuckDB is set to.
func (db *DB) Threads(ctx context.Context) (threads int, err error) {
	rows, err := db.textQuery(ctx, "SELECT CAST(current_setting('threads') AS VARCHAR)")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(rows[0][0])
}

// LendThreads has DuckDB do with fewer threads, but at least one, until the caller gives them back
// with a negative count. A guest lends none, since the setting is its database's owner's.
func (db *DB) LendThreads(count int) error {
	if db.opts.Within != nil {
		return nil
	}
	ctx, b := context.Background(), &db.threads // a loan must end even if the query is cancelled
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lent == 0 {
		var err error
		if b.own, err = db.Threads(ctx); err != nil {
			return err
		}
	}
	err := db.exec(ctx, fmt.Sprint("SET threads = ", max(1, b.own-b.lent-count)))
	if err == nil {
		b.lent += count
	}
	return err
}

// LendThreads is DB.LendThreads.
func (s *Scratch) LendThreads(count int) error { return s.db.LendThreads(count) }
