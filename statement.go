package ducksplit

import (
	"context"

	"github.com/ducksplit/ducksplit/internal/bind"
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
	engine *Engine
	sql    string
}

// Prepare returns one statement for later use, or the error that DuckDB finds in it.
func (e *Engine) Prepare(ctx context.Context, sql string) (*Stmt, error) {
	resolved, release, err := e.lake.Resolve(ctx, e.db, sql)
	if err != nil {
		return nil, err
	}
	defer release()
	statement, err := bind.Bind(ctx, e.db, resolved)
	if err == nil {
		err = statement.Validate(ctx)
	}
	if err != nil {
		return nil, err
	}
	return &Stmt{e, sql}, nil
}

// Parameters returns the names of the statement's parameters, as the function of that name does.
func (s *Stmt) Parameters() []string { return Parameters(s.sql) }

// Query runs the statement, as Engine.Query does.
func (s *Stmt) Query(ctx context.Context, opts QueryOptions, args ...Arg) (*Result, error) {
	return s.engine.Query(ctx, s.sql, opts, args...)
}
