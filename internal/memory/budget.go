// Package memory shares one limit, DuckDB's memory_limit, between DuckDB and all else that an engine keeps in
// the host's memory.
//
// DuckDB may always use the whole limit, and spills at it. It has no way to ask for room, so the others
// make way as it grows:
//
//   - Results and partials may hold an eighth of the limit, and go to disk beyond that.
//   - A device may hold what the rest leave, up to half. A goroutine watches the process while devices hold
//     much, and has them give up what they only keep for later.
package memory

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// Database is the DuckDB whose limit is shared.
type Database interface {
	// MemoryLimit returns its setting, in bytes. It is cheap.
	MemoryLimit() int64
	// MemoryInUse returns the bytes that count towards that. It runs a statement.
	MemoryInUse() (int64, error)
}

// Budget is safe for concurrent use. A nil one has no limit.
type Budget struct {
	db Database
	// resident returns the size of the process, which bounds DuckDB's use and costs no statement.
	resident func() int64
	// limit and database are as they were last read. rows and devices are what those hold.
	limit, database, rows, devices atomic.Int64

	mu       sync.Mutex
	accounts []*Account
	watching bool
	closed   chan struct{}
	watcher  sync.WaitGroup
}

// New returns the budget of a database. The caller closes it first.
func New(db Database) *Budget {
	return &Budget{db: db, resident: residentBytes, closed: make(chan struct{})}
}

// Close stops watching the database. Rows may still be reserved and released.
func (b *Budget) Close() {
	b.mu.Lock()
	if !b.isClosed() {
		close(b.closed)
	}
	b.mu.Unlock()
	b.watcher.Wait()
}

func (b *Budget) isClosed() bool {
	select {
	case <-b.closed:
		return true
	default:
		return false
	}
}

// ReserveRows reports whether a result or a partial may hold some more bytes. If so the caller releases them.
func (b *Budget) ReserveRows(bytes int64) bool {
	if b.rows.Add(bytes) > b.db.MemoryLimit()/8 {
		b.rows.Add(-bytes)
		return false
	}
	return true
}

// ReleaseRows gives back what ReserveRows has granted.
func (b *Budget) ReleaseRows(bytes int64) { b.rows.Add(-bytes) }

// Rebalance reads the limit and DuckDB's use again, and has idle devices give up what no longer fits.
func (b *Budget) Rebalance() {
	if b.devices.Load() > 0 {
		b.refresh()
		b.reclaim()
	}
}

// refresh reads the limit, and DuckDB's use unless the process is too small for that to matter.
func (b *Budget) refresh() {
	limit := b.db.MemoryLimit()
	b.limit.Store(limit)
	if b.resident() <= limit/2 {
		b.database.Store(0)
	} else {
		b.measure()
	}
}

// measure keeps the last figure if DuckDB cannot give one, as when it is out of memory.
func (b *Budget) measure() {
	if used, err := b.db.MemoryInUse(); err == nil {
		b.database.Store(used)
	}
}

func (b *Budget) reclaim() {
	b.mu.Lock()
	accounts := b.accounts
	b.mu.Unlock()
	for _, a := range accounts {
		if spare := a.spare(); a.held.Load() > spare {
			a.shrink(spare)
		}
	}
}

const (
	// watchedBytes is the least that devices must hold to be worth watching.
	watchedBytes = 4 << 20
	// The watcher sleeps for as long as DuckDB would take to reach the limit at growthPerMillisecond, which is
	// more than a machine faults in, within these bounds.
	shortestSleep, longestSleep = 20 * time.Millisecond, time.Second
	growthPerMillisecond        = 16 << 20
)

func (b *Budget) startWatching() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.watching && !b.isClosed() {
		b.watching = true
		b.watcher.Go(b.watch)
	}
}

func (b *Budget) keepsWatching() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.watching = b.devices.Load() >= watchedBytes && !b.isClosed()
	return b.watching
}

// watch asks DuckDB only when the process is over the limit and has grown, so an idle engine runs no statement.
func (b *Budget) watch() {
	var lowest int64 // the process's least size since DuckDB was last asked
	for b.keepsWatching() {
		limit, size := b.db.MemoryLimit(), b.resident()
		b.limit.Store(limit)
		if lowest = min(lowest, size); size > limit && (size-lowest > limit/64 || size == unknownSize) {
			lowest = size
			b.measure()
		}
		b.reclaim()
		headroom := time.Duration((limit-size)/growthPerMillisecond) * time.Millisecond
		select {
		case <-time.After(min(max(headroom, shortestSleep), longestSleep)):
		case <-b.closed:
		}
	}
}

// Account is one device's part of a budget. It is safe for concurrent use. A nil one has no limit.
type Account struct {
	budget *Budget
	held   atomic.Int64
	shrink func(bytes int64)
}

// Open returns an account. shrink is called, from any goroutine, to bring what it holds down to some bytes. It
// does what it can without waiting, and calls Hold.
func (b *Budget) Open(shrink func(bytes int64)) *Account {
	if b == nil {
		return nil
	}
	a := &Account{budget: b, shrink: shrink}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts = append(b.accounts, a)
	return a
}

// Hold records the bytes that the device has now.
func (a *Account) Hold(bytes int64) {
	if a != nil && a.budget.devices.Add(bytes-a.held.Swap(bytes)) >= watchedBytes {
		a.budget.startWatching()
	}
}

// Refresh brings Most and Allowance up to date. Between calls they follow the watcher, if it is running.
func (a *Account) Refresh() {
	if a != nil {
		a.budget.refresh()
	}
}

// leastWork lets a device work under the smallest of limits. It is little beside the size of the program.
const leastWork = 8 << 20

// Most returns the bytes that the device may hold when the rest hold nothing.
func (a *Account) Most() int64 {
	if a == nil {
		return math.MaxInt64
	}
	return max(a.budget.limit.Load()/2, leastWork)
}

// Least returns the bytes that a run may have even if DuckDB has filled the limit.
func (a *Account) Least() int64 { return max(a.Most()/4, leastWork) }

// Allowance returns the bytes that the device may hold during a run.
func (a *Account) Allowance() int64 {
	if a == nil {
		return math.MaxInt64
	}
	return max(a.spare(), a.Least())
}

// spare returns the bytes that the device may keep between runs.
func (a *Account) spare() int64 {
	b := a.budget
	others := b.database.Load() + b.rows.Load() + b.devices.Load() - a.held.Load()
	return max(0, min(b.limit.Load()-others, a.Most()))
}
