package host

import (
	"context"
	"fmt"
)

// Spool is a table that rows are added to, which DuckDB spills to disk as it needs. A row's rowid
// is its position.
type Spool struct {
	scope *Scope
	// Table is empty before the first Add.
	Table string
}

// NewSpool returns an empty spool, which goes with the scope.
func (s *Scope) NewSpool() *Spool { return &Spool{scope: s} }

// Add appends the rows of a FROM clause.
func (p *Spool) Add(ctx context.Context, from string) (err error) {
	s := p.scope
	if p.Table != "" {
		return s.Exec(ctx, fmt.Sprintf("INSERT INTO %s FROM %s", p.Table, from))
	}
	if p.Table, err = s.newTable(ctx); err != nil {
		return err
	}
	s.Defer(func() { _ = s.Exec(context.Background(), "DROP TABLE IF EXISTS "+p.Table) }) // else it goes with the Scratch
	return s.Exec(ctx, fmt.Sprintf("CREATE TABLE %s AS FROM %s", p.Table, from))
}

// LendThreads is DB.LendThreads.
func (s *Scratch) LendThreads(count int) error { return s.db.LendThreads(count) }
