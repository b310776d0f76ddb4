package exec

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/source"
)

type openTable struct {
	key    string
	origin *catalog.Origin
	table  *resident.Table
	pinned bool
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

func (e *Executor) opened(origin *catalog.Origin) bool {
	key := origin.Key()
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.ContainsFunc(e.tables, func(t *openTable) bool { return t.key == key })
}

// open returns the current version of a table.
func (e *Executor) open(ctx context.Context, origin *catalog.Origin) (*resident.Table, error) {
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
	table := resident.NewTable(opened)
	if i := slices.IndexFunc(e.tables, func(t *openTable) bool { return origin.Succeeds(t.origin) }); i >= 0 {
		e.tables[i].table.SetSuccessor(table)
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
		e.builds.drop(table)
		e.tables = slices.Delete(e.tables, i, i+1)
		reads := func(p *Prepared) bool {
			return slices.ContainsFunc(p.Planned(), func(p *Prepared) bool { return p.Table == table })
		}
		e.plans, e.refusals = slices.DeleteFunc(e.plans, reads), slices.DeleteFunc(e.refusals, reads)
	}
}

// opener opens the tables of one statement, each once, while that is being bound. One goroutine uses it.
type opener struct {
	openTable func(*catalog.Origin) (*resident.Table, error)
	opening   map[string]func() (*resident.Table, error)
	running   sync.WaitGroup
	cancel    func()
}

func (e *Executor) newOpener(ctx context.Context) *opener {
	ctx, cancel := context.WithCancel(ctx)
	return &opener{
		openTable: func(origin *catalog.Origin) (*resident.Table, error) { return e.open(ctx, origin) },
		opening:   map[string]func() (*resident.Table, error){}, cancel: cancel,
	}
}

// open returns the function that opens a table, or waits for that.
func (o *opener) open(origin *catalog.Origin) func() (*resident.Table, error) {
	key := origin.Key()
	if o.opening[key] == nil {
		o.opening[key] = sync.OnceValues(func() (*resident.Table, error) { return o.openTable(origin) })
	}
	return o.opening[key]
}

// start is bind.Options.Open.
func (o *opener) start(origin *catalog.Origin) func() (*source.Table, error) {
	opened := o.open(origin)
	o.running.Go(func() { _, _ = opened() }) // the outcome is kept for whoever waits
	return func() (*source.Table, error) {
		table, err := opened()
		if err != nil {
			return nil, err
		}
		return table.Table, nil
	}
}

// close gives up on the tables that the statement has proved not to need.
func (o *opener) close() {
	o.cancel()
	o.running.Wait()
}

// Hold opens a table, given by its name or path, and says whether it is to stay open however many
// others are used.
func (e *Executor) Hold(ctx context.Context, name string, pinned bool) (*resident.Table, error) {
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
