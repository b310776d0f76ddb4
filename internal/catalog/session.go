package catalog

import (
	"context"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
)

// Session is the caller's connection, with what is known of the names that it can see. Only one
// goroutine has it at a time.
type Session struct {
	*duck.Conn
	DB *DB
	// tables holds the registered tables, by their folded names.
	tables map[string]*registered
	// paths holds the text and Arrow that statements have named by path, the latest last, and read
	// the text that the statement being bound reads.
	paths, read []*Dataset
	// latestPaths is at least the number of paths that the latest statement has named.
	latestPaths int
	// altered is set once a statement other than a query has run, which may have changed a
	// setting or the meaning of a name. epoch counts those statements and registrations.
	altered bool
	epoch   int
	// transacting is set within the caller's own transaction, which any failure aborts.
	transacting bool
	// listing holds the tables and views as they were in the epoch listed.
	listing map[string][]*Object
	listed  int
	// synced holds the outcome for each URL that has been looked at since the session was taken.
	// called holds those that statements have given to DuckDB's readers, and whether one has kept it.
	synced map[string]error
	called map[string]bool
	made   made
}

func (s *Session) close() {
	for _, table := range s.tables {
		table.close()
	}
	for _, d := range s.paths {
		d.close()
	}
}

// WithSession waits for the session and calls use with it.
func (db *DB) WithSession(ctx context.Context, use func(*Session) error) error {
	return db.DB.WithSession(ctx, func(c *duck.Conn) error {
		db.session.Conn = c
		clear(db.session.synced)
		return use(db.session)
	})
}

// InSession is DB.WithSession for a function with a result.
func InSession[T any](ctx context.Context, db *DB, use func(*Session) (T, error)) (result T, err error) {
	err = db.WithSession(ctx, func(s *Session) error {
		result, err = use(s)
		return err
	})
	return result, err
}

// Epoch changes whenever a name may have come to mean something else.
func (s *Session) Epoch() int { return s.epoch }

// Altered reports whether a statement may have changed a setting.
func (s *Session) Altered() bool { return s.altered }

// Transacting reports whether the caller's own transaction is open, which any failure aborts.
func (s *Session) Transacting() bool { return s.transacting }

// WillAlter is called before a statement runs that is not a query.
func (s *Session) WillAlter(ctx context.Context, sql string) error {
	err := s.alter(ctx)
	if err == nil {
		s.made.note(sql)
	}
	return err
}

// HasRun is called once one of the caller's statements has succeeded.
func (s *Session) HasRun(ctx context.Context, sql string) error {
	if begins, ends := sqlparse.Transacts(sql); begins || ends {
		s.transacting = begins
	}
	return s.ShareClock(context.WithoutCancel(ctx), sql)
}

// StartBinding brings the tables up to date for a statement.
func (s *Session) StartBinding(ctx context.Context) error {
	s.trimPaths()
	return s.Refresh(ctx)
}

// EndBinding returns the text that the statement reads, given the views for its paths.
func (s *Session) EndBinding(paths []PathView) (texts []*Dataset) {
	texts, s.read = s.read, nil
	s.latestPaths = len(paths) + len(texts)
	return texts
}

// ReadsNothing says that the statement being bound will not run its query, and so uses no text.
func (s *Session) ReadsNothing() { s.read = nil }
