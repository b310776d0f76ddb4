package cluster

import (
	"fmt"
	"sync"
)

// A row is so many units of work, of which reading it is some.
const workUnits, readUnits = 4, 1

type progress struct {
	mu          sync.Mutex
	tell        func(done, total int64)
	units, rows int64
}

func (p *progress) add(units int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.units / workUnits
	if p.units = min(p.units+units, workUnits*p.rows); p.tell != nil && p.units/workUnits > before {
		p.tell(p.units/workUnits, p.rows)
	}
}

// counted returns a query whose rows add to the progress as they pass.
func (w *writer) counted(query string, units int64) string {
	if w.opts.Progress == nil {
		return query
	}
	return fmt.Sprintf("FROM (%s) WHERE %s", query, w.scope.Notify(func(rows int) { w.progress.add(units * int64(rows)) }))
}
