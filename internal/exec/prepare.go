// Package exec runs a statement: on the device arm and the host arm where it has a plan, and wholly
// on the host where it has none.
package exec

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/ducksplit/ducksplit/internal/device"
	"github.com/ducksplit/ducksplit/internal/host"
)

// The caches are searched linearly, and hold the most recently used entry last.
const (
	maxPlans  = 128
	maxTables = 64
)

// Executor runs statements on one database. It is safe for concurrent use.
type Executor struct {
	db *host.DB

	mu     sync.Mutex
	plans  []*Prepared
	tables []*openTable
}

type openTable struct {
	key    string
	origin *host.Origin
	table  *device.Table
	pinned bool
}

// New returns an executor for a database, which stays the caller's.
func New(db *host.DB) *Executor { return &Executor{db: db} }

// Prepared is a statement that is ready to run, any number of times.
type Prepared struct {
	*host.Statement
	// Table is nil unless the statement reads one table that the arms can open.
	Table *device.Table
	// Job is nil if no device can take part, and Refusal then says why.
	Job     *device.Job
	Refusal error
	// Parts are the statement's parts, prepared.
	Parts []*Prepared

	// key is the statement's text, and the values of its parameters.
	key [2]string
}

// Prepare binds a statement and opens its tables, or finds that both are done and still hold. It
// keeps plans and footers, and never a result.
func (e *Executor) Prepare(ctx context.Context, sql string, args ...host.Arg) (*Prepared, error) {
	key := [2]string{sql, host.Fingerprint(args)}
	same := func(p *Prepared) bool { return p.key == key }
	e.mu.Lock()
	p := recall(e.plans, same)
	e.mu.Unlock()
	if p != nil {
		holds, err := e.db.Holds(ctx, p.Statement)
		if err != nil {
			return nil, err
		}
		if holds && !slices.ContainsFunc(p.Planned(), func(p *Prepared) bool {
			if p.Origin == nil {
				return false
			}
			table, err := e.open(ctx, p.Origin)
			return err != nil || table != p.Table
		}) {
			return p, nil
		}
	}
	statement, err := e.db.Bind(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	p = e.prepare(ctx, statement)
	if p.key = key; !p.Splittable() || !p.Query {
		return p, ctx.Err()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.plans = append(slices.DeleteFunc(e.plans, same), p)
	e.plans = slices.Delete(e.plans, 0, max(0, len(e.plans)-maxPlans))
	return p, ctx.Err()
}

func (e *Executor) prepare(ctx context.Context, statement *host.Statement) *Prepared {
	p := &Prepared{Statement: statement, Refusal: statement.Reason}
	if statement.Origin != nil {
		// A file that cannot be opened is left to DuckDB, to read or to describe.
		var err error
		if p.Table, err = e.open(ctx, statement.Origin); p.Refusal == nil {
			p.Refusal = err
		}
	}
	if p.Refusal == nil {
		if p.Job, p.Refusal = device.NewJob(statement.Plan, p.Table); p.Refusal != nil {
			p.Job = nil
		}
	}
	for _, part := range statement.Parts {
		p.Parts = append(p.Parts, e.prepare(ctx, part))
	}
	if !p.Splittable() {
		p.Refusal = p.Planned()[0].Refusal
	}
	return p
}

// recall finds an entry of a cache, and moves it to the end.
func recall[T any](cache []*T, match func(*T) bool) *T {
	i := slices.IndexFunc(cache, match)
	if i < 0 {
		return nil
	}
	found := cache[i]
	copy(cache[i:], cache[i+1:])
	cache[len(cache)-1] = found
	return found
}

// Sweep frees what the devices hold of tables that have been dropped or opened again.
func (e *Executor) Sweep() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i := len(e.tables) - 1; i >= 0; i-- {
		if e.tables[i].origin.Gone() {
			e.retire(i)
		}
	}
}

// open returns the current version of a table.
func (e *Executor) open(ctx context.Context, origin *host.Origin) (*device.Table, error) {
	key := origin.Key()
	named := func(t *openTable) bool { return t.key == key }
	e.mu.Lock()
	known := recall(e.tables, named)
	e.mu.Unlock()
	if known != nil && known.table.Changed() == nil {
		return known.table, nil
	}
	e.Sweep()
	opened, err := e.db.OpenTable(ctx, origin)
	e.mu.Lock()
	defer e.mu.Unlock()
	if current := recall(e.tables, named); current != nil && current != known {
		return current.table, nil // another statement has just opened it
	}
	e.retire(slices.IndexFunc(e.tables, named))
	if err != nil {
		return nil, err
	}
	table := device.NewTable(opened)
	if i := slices.IndexFunc(e.tables, func(t *openTable) bool { return origin.Succeeds(t.origin) }); i >= 0 {
		e.tables[i].table.Bequeath(table)
		e.retire(i)
	}
	if len(e.tables) >= maxTables {
		e.retire(slices.IndexFunc(e.tables, func(t *openTable) bool { return !t.pinned }))
	}
	e.tables = append(e.tables, &openTable{key: key, origin: origin, table: table})
	return table, nil
}

func (e *Executor) retire(i int) {
	if i >= 0 {
		table := e.tables[i].table
		table.Retire()
		e.tables = slices.Delete(e.tables, i, i+1)
		e.plans = slices.DeleteFunc(e.plans, func(p *Prepared) bool {
			return slices.ContainsFunc(p.Planned(), func(p *Prepared) bool { return p.Table == table })
		})
	}
}

// Hold opens a table, given by its name or path, and says whether it is to stay open however many
// others are used.
func (e *Executor) Hold(ctx context.Context, name string, pinned bool) (*device.Table, error) {
	origin, err := e.db.Locate(ctx, name)
	if err != nil {
		return nil, err
	}
	table, err := e.open(ctx, origin)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if held := recall(e.tables, func(t *openTable) bool { return t.table == table }); held != nil {
		held.pinned = pinned
		return table, nil
	}
	return nil, errors.New("its files are changing")
}
