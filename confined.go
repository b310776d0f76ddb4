package ducksplit

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/confine"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// ErrForbidden means that a confined session may not run a statement.
var ErrForbidden = confine.ErrForbidden

// NewConfinedSession opens a session for SQL that comes from someone else. It reads the engine's tables and views, and
// nothing else: no file by its path, no secret, and none of the engine's settings. It can make temporary tables and views
// from queries, and set its own time zone. Any other statement is ErrForbidden. docs/server.md has the rules.
//
// So that no such statement can load an extension, the engine from then on loads one only for LOAD.
func (e *Engine) NewConfinedSession(ctx context.Context) (*Session, error) {
	if err := e.db.Exec(ctx, "SET GLOBAL autoload_known_extensions = false"); err != nil {
		return nil, fmt.Errorf("open a session: %w", err)
	}
	s, err := e.NewSession(ctx)
	if err == nil {
		s.guard = &guard{engine: &s.engine, admitted: map[string]string{}}
	}
	return s, err
}

// guard checks the statements of a confined session. The nil guard admits all.
type guard struct {
	engine *Engine
	mu     sync.Mutex
	// admitted holds the text to run for recent statements whose check did not depend on the tables that there are.
	admitted map[string]string
}

// These bound what a session remembers of its statements.
const (
	maxRemembered      = 64
	maxRememberedBytes = 16 << 10
)

func (g *guard) admit(ctx context.Context, sql string) (string, error) {
	if g == nil {
		return sql, nil
	}
	g.mu.Lock()
	text, known := g.admitted[sql]
	g.mu.Unlock()
	if known {
		return text, nil
	}
	db := &checked{engine: g.engine}
	text, err := confine.Admit(ctx, db, sql)
	if err != nil || db.lookedUp || len(sql) > maxRememberedBytes {
		return text, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.admitted) >= maxRemembered {
		clear(g.admitted)
	}
	g.admitted[sql] = text
	return text, nil
}

// checked is the confine.Database of one statement.
type checked struct {
	engine   *Engine
	lookedUp bool
}

func (c *checked) Parse(ctx context.Context, sql string) (string, error) {
	return catalog.InSession(ctx, c.engine.db, func(s *catalog.Session) (string, error) { return s.Parse(ctx, sql) })
}

func (c *checked) Shares(ctx context.Context, path []string) (bool, error) {
	c.lookedUp = true
	resolved, release, err := c.engine.lake.Resolve(ctx, c.engine.db, "FROM "+strings.Join(each.Of(path, sqltext.Name), "."))
	if err != nil {
		return false, err
	}
	defer release()
	if names := sqlparse.TableNames(resolved); len(names) == 1 { // a table in a schema of the lake is registered under one word
		path = names[0].Path
	}
	return c.engine.db.Shares(ctx, path)
}
