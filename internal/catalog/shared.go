package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// A registered table's view is in DuckDB's catalog, of which a transaction sees a snapshot, and whose changes
// it keeps to itself. So once sessions share the views, none is changed within a transaction. A transaction
// that began before a view was made reads that table through a PathView.

// share readies the registry for a session other than the first.
func (s *Session) share(ctx context.Context, first *Session) error {
	if s.shared {
		return nil
	}
	if first.transacting {
		return errors.New("the engine's own transaction is open, and may hide tables from a session: commit it or roll it back first")
	}
	err := s.alter(ctx)
	s.shared = err == nil
	return err
}

// withViews calls use with a connection on which to change registered tables' views.
func (s *Session) withViews(ctx context.Context, use func(*duck.Conn) error) error {
	if s.shared && s.transacting {
		return s.DB.WithWorker(ctx, use)
	}
	return use(s.Conn)
}

// behind reports whether the session's transaction may not see the present view of a table, which may be nil.
func (s *Session) behind(table *registered) bool {
	return s.shared && s.transacting && table != nil && table.defined > s.began
}

// Behind reports whether the view of a registered table, as the session sees it, may be of an earlier version.
func (s *Session) Behind(view *Object) bool { return s.behind(s.registration(view)) }

// unseen returns the registered table that a name with some meanings stands for, if the session is behind its view.
func (s *Session) unseen(name string, meanings []*Object) *registered {
	table := s.tables[sqltext.Fold(name)]
	if s.behind(table) && (len(meanings) == 0 || s.Registered(meanings...) != nil) {
		return table
	}
	return nil
}

// catchUp has a statement read an unseen table as it is now.
func (s *Session) catchUp(paths *[]PathView, path []string, table *registered) error {
	if len(path) > 1 {
		return InputError{fmt.Errorf("table %s has changed since this transaction began: name it without a schema, or end the transaction", table.name)}
	}
	if !slices.ContainsFunc(*paths, func(v PathView) bool { return v.path == table.name }) {
		*paths = append(*paths, PathView{table.name, "(" + table.sql + ")"})
	}
	return s.Use(table.Dataset)
}
