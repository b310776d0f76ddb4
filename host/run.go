package host

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// Validate returns the error that DuckDB finds in a statement without running it.
func (db *DB) Validate(ctx context.Context, statement *Statement) error {
	return db.withSession(ctx, func(s *session) error { return s.inOwnWords(ctx, statement, s.validate(ctx, statement)) })
}

func (s *session) validate(ctx context.Context, statement *Statement) error {
	rows, err := withPaths(ctx, s, statement, func() (*Rows, error) {
		if _, err := s.names(ctx, statement.safe); err != nil || len(statement.args) == 0 || statement.safeQuery == "" {
			return nil, err
		}
		// Without the types of its parameters, DuckDB binds only some of a query.
		return s.queryWith(ctx, "DESCRIBE ("+statement.safeQuery+")", statement.args)
	})
	rows.Release()
	return err
}

// Run runs the statement wholly on DuckDB.
func (db *DB) Run(ctx context.Context, statement *Statement) (*Rows, error) {
	return inSession(ctx, db, func(s *session) (*Rows, error) {
		rows, err := s.run(ctx, statement, statement.safe, statement.args)
		return rows, s.inOwnWords(ctx, statement, err)
	})
}

// run runs some form of the caller's statement.
func (s *session) run(ctx context.Context, statement *Statement, sql string, args []Arg) (*Rows, error) {
	if !statement.Query {
		if err := s.alter(ctx); err != nil {
			return nil, err
		}
		s.made.note(statement.text)
	}
	rows, err := withPaths(ctx, s, statement, func() (*Rows, error) { return s.queryWith(ctx, sql, args) })
	if err != nil {
		return nil, err
	}
	if begins, ends := Transacts(sql); begins || ends {
		s.transacting = begins
	}
	if setsClock.MatchString(sql) {
		if err := s.shareClock(context.WithoutCancel(ctx)); err != nil {
			rows.Release()
			return nil, err
		}
	}
	// A column that could not be given its name as an alias is named after the safe text.
	if statement.Query && !namesRemote(statement.text) && slices.ContainsFunc(rows.names, func(name string) bool { return strings.Contains(name, "can_have_nan") }) {
		if names, err := s.names(ctx, statement.text); err == nil && len(names) == len(rows.names) {
			rows.names = names
		}
	}
	return rows, nil
}

// inOwnWords swaps an error that quotes the safe text for the same error quoting the caller's, or none.
func (s *session) inOwnWords(ctx context.Context, statement *Statement, err error) error {
	if _, found := errors.AsType[*Error](statement.Reason); found && BlamesTransaction(err) {
		err = statement.Reason // binding has met the error first, and ended the caller's transaction
	}
	if err == nil || statement.safe == statement.text {
		return err
	}
	if namesRemote(statement.text) {
		return unquoted(err)
	}
	if _, own := s.names(ctx, statement.text); own != nil && headline(own) == headline(err) {
		return own
	}
	return unquoted(err)
}
