package bind

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
)

// Validate returns the error that DuckDB finds in a statement without running it.
func (statement *Statement) Validate(ctx context.Context) error {
	return statement.db.WithSession(ctx, func(session *catalog.Session) error {
		s := newBinder(session)
		return s.inOwnWords(ctx, statement, s.validate(ctx, statement))
	})
}

func (s binder) validate(ctx context.Context, statement *Statement) error {
	rows, err := catalog.WithPaths(ctx, s.Session, statement.paths, func() (*duck.Rows, error) {
		if _, err := s.Names(ctx, statement.safe); err != nil || len(statement.args) == 0 || statement.safeQuery == "" {
			return nil, err
		}
		// Without the types of its parameters, DuckDB binds only some of a query.
		return s.QueryWith(ctx, "DESCRIBE ("+statement.safeQuery+")", statement.args)
	})
	rows.Release()
	return err
}

// Run runs the statement wholly on DuckDB.
func (statement *Statement) Run(ctx context.Context) (*duck.Rows, error) {
	rows, failure := statement.run(ctx, statement.safe, statement.args)
	if failure == nil {
		return rows, nil
	}
	return withBinder(ctx, statement.db, func(s binder) (*duck.Rows, error) { return nil, s.inOwnWords(ctx, statement, failure) })
}

// run runs some form of the caller's statement.
func (statement *Statement) run(ctx context.Context, sql string, args []duck.Arg) (*duck.Rows, error) {
	written := statement.text
	if statement.Query {
		written = ""
	}
	rows, err := statement.db.Execute(ctx, sql, args, statement.paths, written)
	if err != nil {
		return nil, err
	}
	// A column that could not be given its name as an alias is named after the safe text.
	if statement.Query && !catalog.NamesRemote(statement.text) && slices.ContainsFunc(rows.Names, func(name string) bool { return strings.Contains(name, "can_have_nan") }) {
		names, err := withBinder(ctx, statement.db, func(s binder) ([]string, error) { return s.Names(ctx, statement.text) })
		if err == nil && len(names) == len(rows.Names) {
			rows.Names = names
		}
	}
	return rows, nil
}

// inOwnWords swaps an error that quotes the safe text for the same error quoting the caller's, or none.
func (s binder) inOwnWords(ctx context.Context, statement *Statement, err error) error {
	if _, found := errors.AsType[*duck.Error](statement.Reason); found && errors.Is(err, duck.ErrAborted) {
		err = statement.Reason // binding has met the error first, and ended the caller's transaction
	}
	if err == nil || statement.safe == statement.text {
		return err
	}
	if catalog.NamesRemote(statement.text) {
		return duck.Unquoted(err)
	}
	if _, own := s.Names(ctx, statement.text); own != nil && duck.Headline(own) == duck.Headline(err) {
		return own
	}
	return duck.Unquoted(err)
}
