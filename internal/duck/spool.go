package duck

import (
	"context"
	"fmt"
)

// Spool is a table that rows are added to, which DuckDB spills to disk as it needs. A row's rowid
// is its position.
type Spool struct {
	scratch *Scratch
	// Table is empty before the first Add.
	Table string
}

// NewSpool returns an empty spool, which goes with the scope. Any one goroutine may add to it at a time.
func (s *Scope) NewSpool() *Spool {
	p := &Spool{scratch: s.Scratch}
	s.Defer(func() {
		if p.Table != "" {
			_ = s.Exec(context.Background(), "DROP TABLE IF EXISTS "+p.Table) // else it goes with the Scratch
		}
	})
	return p
}

// Add appends the rows of a FROM clause.
func (p *Spool) Add(ctx context.Context, from string) (err error) {
	s := p.scratch
	if p.Table != "" {
		return s.Exec(ctx, fmt.Sprintf("INSERT INTO %s FROM %s", p.Table, from))
	}
	if p.Table, err = s.newTable(ctx); err != nil {
		return err
	}
	return s.Exec(ctx, fmt.Sprintf("CREATE TABLE %s AS FROM %s", p.Table, from))
}

func (s *Scratch) newTable(ctx context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tables == 0 {
		if err := s.Exec(ctx, "ATTACH IF NOT EXISTS ':memory:' AS "+s.name); err != nil {
			return "", err
		}
	}
	s.tables++
	return fmt.Sprintf("%s.main.t%d", s.name, s.tables), nil
}
