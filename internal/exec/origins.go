package exec

import (
	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/internal/catalog"
)

// OriginOf returns where an open table's rows come from, or nil if it is no longer open.
func (e *Executor) OriginOf(table *resident.Table) *catalog.Origin {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, open := range e.tables {
		if open.table == table {
			return open.origin
		}
	}
	return nil
}
