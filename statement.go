package ducksplit

import (
	"context"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
)

// Statements cuts a script into the statements that Query takes. It also reports whether the last
// of them ends in a semicolon, which tells a shell whether more is to come.
func Statements(script string) (statements []string, terminated bool) {
	return sqlparse.Statements(script)
}

// Parameters returns the names of the parameters that a statement needs values for, in the order of
// their first use and with ASCII letters in lower case. Those of ? and $1 are numbers.
func Parameters(sql string) []string { return sqlparse.Parameters(sql) }

// Stmt is a statement that DuckDB has checked, to be run any number of times. It follows changes of
// the tables and of the session, holds nothing that needs closing, and is safe for concurrent use.
// Values are arguments of a kernel and not part of its source, so new ones compile nothing, unless
// their size calls for wider arithmetic.
type Stmt struct {
	engine      *Engine
	guard       *guard
	sql         string
	description duck.Description
}

// Prepare returns one statement for later use, or the error that DuckDB finds in it.
func (e *Engine) Prepare(ctx context.Context, sql string) (*Stmt, error) {
	return e.newStmt(ctx, sql, nil)
}

func (e *Engine) newStmt(ctx context.Context, sql string, g *guard) (*Stmt, error) {
	text, err := g.admit(ctx, sql)
	if err != nil {
		return nil, err
	}
	text, release, err := e.lake.Resolve(ctx, e.db, text)
	if err != nil {
		return nil, err
	}
	defer release()
	p, err := e.executor.PrepareBriefly(ctx, text)
	if err != nil {
		return nil, err
	}
	description, err := e.described.of(ctx, text, p)
	if err != nil {
		return nil, e.db.Unmask(err)
	}
	return &Stmt{e, g, sql, description}, nil
}

// Parameters returns the names of the statement's parameters, as the function of that name does.
func (s *Stmt) Parameters() []string { return Parameters(s.sql) }

// ParameterSchema has a field for each of those, of the type that its place needs, or of the null type if that takes several.
func (s *Stmt) ParameterSchema() *arrow.Schema { return s.description.Parameters }

// Schema returns the columns that a query had when it was prepared. Another statement has none. Where they depend
// on the types of parameters they are as for NULLs, and the schema is nil if the query cannot take those.
func (s *Stmt) Schema() *arrow.Schema { return s.description.Columns }

// Query runs the statement, as Engine.Query does.
func (s *Stmt) Query(ctx context.Context, opts QueryOptions, args ...Arg) (*Result, error) {
	sql, err := s.guard.admit(ctx, s.sql)
	if err != nil {
		return nil, err
	}
	return s.engine.Query(ctx, sql, opts, args...)
}

// descriptions spares DuckDB a binding for the clients that prepare a query each time that they run it.
type descriptions struct {
	mu    sync.Mutex
	bySQL map[string]described
}

// described holds for as long as the executor gives the same plan.
type described struct {
	plan *exec.Prepared
	duck.Description
}

func (d *descriptions) of(ctx context.Context, sql string, p *exec.Prepared) (duck.Description, error) {
	d.mu.Lock()
	known := d.bySQL[sql]
	d.mu.Unlock()
	if known.plan == p {
		return known.Description, nil
	}
	description, err := p.Describe(ctx)
	if err != nil || !p.Splittable() || len(sql) > maxRememberedBytes {
		return description, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bySQL == nil || len(d.bySQL) >= maxRemembered {
		d.bySQL = map[string]described{}
	}
	d.bySQL[sql] = described{p, description}
	return description, nil
}
