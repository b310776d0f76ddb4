package duck

import (
	"context"
	"fmt"
	"slices"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck/flat"
)

// Scope owns things that SQL text refers to. That text is good until Close. One goroutine uses a
// scope at a time.
type Scope struct {
	*Scratch
	releases []func()
}

// NewScope returns an empty scope.
func (s *Scratch) NewScope() *Scope { return &Scope{Scratch: s} }

// Close releases all that the scope owns.
func (s *Scope) Close() {
	for _, release := range slices.Backward(s.releases) {
		release()
	}
	s.releases = nil
}

// Defer has Close call release.
func (s *Scope) Defer(release func()) { s.releases = append(s.releases, release) }

// A Predicate decides a vector of rows, each known by two integers. DuckDB's threads call it at
// once, and each row at most once for each place where a statement names it.
type Predicate func(firsts, seconds []int64, verdicts []bool)

// A ChunkPredicate is like a Predicate, for rows of any columns. They start at the chunk's second.
type ChunkPredicate func(rows duckdb.DataChunk, verdicts []bool) error

// Ask returns a SQL condition that puts two integer expressions, never NULL, to decide.
func (s *Scope) Ask(decide Predicate, first, second string) string {
	return s.AskChunks(func(rows duckdb.DataChunk, verdicts []bool) error {
		decide(flat.Integers(rows, 1), flat.Integers(rows, 2), verdicts)
		return nil
	}, fmt.Sprintf("CAST(%s AS BIGINT), CAST(%s AS BIGINT)", first, second))
}

// AskChunks is Ask for a list of any expressions.
func (s *Scope) AskChunks(decide ChunkPredicate, columns string) string {
	number, remove := s.predicates.add(decide)
	s.Defer(remove)
	return fmt.Sprintf("%s(%d, %s)", s.name, number, columns)
}

// Notify returns a SQL condition that always holds, and tells note of the rows for which it is evaluated.
// DuckDB's threads call note at once.
func (s *Scope) Notify(note func(rows int)) string {
	return s.Ask(func(_, _ []int64, verdicts []bool) {
		for i := range verdicts {
			verdicts[i] = true
		}
		note(len(verdicts))
	}, "0", "0")
}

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
