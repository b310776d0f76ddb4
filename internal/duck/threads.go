package duck

import (
	"context"
	"fmt"
	"strconv"
	"sync"
)

// threadBudget tracks the threads that are reserved for devices. Its setting is database-wide.
type threadBudget struct {
	mu sync.Mutex
	// own is the setting as it was before any were reserved.
	own, reserved int
}

// OwnThreads returns DuckDB's threads, with those that are reserved. The caller has reserved some.
func (db *DB) OwnThreads() int {
	db.threads.mu.Lock()
	defer db.threads.mu.Unlock()
	return db.threads.own
}

// Threads returns the number of threads that DuckDB is set to.
func (db *DB) Threads(ctx context.Context) (threads int, err error) {
	rows, err := db.Texts(ctx, "SELECT CAST(current_setting('threads') AS VARCHAR)")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(rows[0][0])
}

// ReserveThreads has DuckDB do with fewer threads, but at least one, until the caller gives them back
// with a negative count. An external database keeps all, since the setting is its owner's.
func (db *DB) ReserveThreads(count int) error {
	if db.External() {
		return nil
	}
	// A reservation must end even if the query is cancelled or its session is closed.
	ctx, b, db := context.Background(), &db.threads, db.first
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.reserved == 0 {
		var err error
		if b.own, err = db.Threads(ctx); err != nil {
			return err
		}
	}
	err := db.Exec(ctx, fmt.Sprint("SET threads = ", max(1, b.own-b.reserved-count)))
	if err == nil {
		b.reserved += count
	}
	return err
}
