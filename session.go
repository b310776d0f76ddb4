package ducksplit

import (
	"context"
	"fmt"
)

// Session runs statements beside those of the engine and of other sessions, as a DuckDB connection of its own
// does. It has its own settings, temporary objects, prepared statements and transaction. It shares the database,
// the registered tables, the lake, the devices and their resident columns. It is safe for concurrent use.
//
// A statement waits for another session only for a device, while text files are being inspected or stored, and
// when it must load a table of the lake while a statement is running.
type Session struct {
	// engine is a copy of the one that has opened the session, with the session's own db and executor.
	engine Engine
	guard  *guard // nil unless the session is confined
}

// NewSession opens a session, which the caller closes. Closing the engine closes it too. The first cannot be
// opened while the engine's own statements are in a transaction.
func (e *Engine) NewSession(ctx context.Context) (*Session, error) {
	db, err := e.db.NewSession(ctx)
	if err != nil {
		return nil, fmt.Errorf("open a session: %w", err)
	}
	s := &Session{engine: *e}
	s.engine.db, s.engine.executor, s.engine.described = db, e.executor.In(db), &descriptions{}
	return s, nil
}

// Query is Engine.Query in the session.
func (s *Session) Query(ctx context.Context, sql string, opts QueryOptions, args ...Arg) (*Result, error) {
	sql, err := s.guard.admit(ctx, sql)
	if err != nil {
		return nil, err
	}
	return s.engine.Query(ctx, sql, opts, args...)
}

// Prepare is Engine.Prepare for a statement that runs in the session.
func (s *Session) Prepare(ctx context.Context, sql string) (*Stmt, error) {
	return s.engine.newStmt(ctx, sql, s.guard)
}

// Explain is Engine.Explain in the session.
func (s *Session) Explain(ctx context.Context, sql string, opts QueryOptions, args ...Arg) (Explanation, error) {
	sql, err := s.guard.admit(ctx, sql)
	if err != nil {
		return Explanation{}, err
	}
	return s.engine.Explain(ctx, sql, opts, args...)
}

// Plan is Engine.Plan with the session's settings.
func (s *Session) Plan(ctx context.Context, sql string, opts PlanOptions, args ...Arg) (*Plan, error) {
	sql, err := s.guard.admit(ctx, sql)
	if err != nil {
		return nil, err
	}
	return s.engine.Plan(ctx, sql, opts, args...)
}

// Tables is Engine.Tables with the session's temporary ones. A confined session is shown the SQL of no others.
func (s *Session) Tables(ctx context.Context) ([]Table, error) {
	tables, err := s.engine.Tables(ctx)
	for i, table := range tables {
		if s.guard != nil && !table.Temporary() {
			tables[i].SQL = ""
		}
	}
	return tables, err
}

// Resident is Engine.Resident. A confined session is shown only the columns of tables that have names.
func (s *Session) Resident(ctx context.Context) ([]ResidentColumn, error) {
	return s.engine.resident(ctx, s.guard == nil)
}

// Close refuses further statements, with ErrClosed. Once its results are released, the session's temporary
// objects go, and an open transaction is rolled back.
func (s *Session) Close() error {
	s.engine.db.Close()
	return nil
}
