package host

import "context"

// session is the state that belongs to the caller's connection.
type session struct {
	*conn
	// tables holds the registered tables, by their folded names.
	tables map[string]*registered
	// paths holds the text and Arrow that statements have named by path, the latest last, and read
	// the text that the statement being bound reads.
	paths, read []*dataset
	// latestPaths is at least the number of paths that the latest statement has named.
	latestPaths int
	// altered is set once a statement other than a query has run, which may have changed a
	// setting or the meaning of a name. epoch counts those statements and registrations.
	altered bool
	epoch   int
	// transacting is set within the caller's own transaction, which any failure aborts.
	transacting bool
	// listing holds the tables and views as they were in the epoch listed.
	listing map[string][]*object
	listed  int
	// synced holds the outcome for each URL that has been looked at since the session was taken.
	// called holds those that statements have given to DuckDB's readers, and whether one has kept it.
	synced map[string]error
	called map[string]bool
	made   made
}

func newSession(c *conn) *session {
	return &session{conn: c, tables: map[string]*registered{}, synced: map[string]error{}, called: map[string]bool{}}
}

func (s *session) close() {
	for _, table := range s.tables {
		table.close()
	}
	for _, d := range s.paths {
		d.close()
	}
	s.conn.close()
}

// withSession waits for the session and calls use with it.
func (db *DB) withSession(ctx context.Context, use func(*session) error) error {
	if err := db.enter(false); err != nil {
		return err
	}
	defer db.leave()
	return db.takeSession(ctx, use)
}

// inSession is withSession for a function with a result.
func inSession[T any](ctx context.Context, db *DB, use func(*session) (T, error)) (result T, err error) {
	err = db.withSession(ctx, func(s *session) error {
		result, err = use(s)
		return err
	})
	return result, err
}

// takeSession is withSession for a caller that already keeps the database open, as Rows do.
func (db *DB) takeSession(ctx context.Context, use func(*session) error) error {
	select {
	case s := <-db.session:
		defer func() { db.session <- s }()
		clear(s.synced)
		return use(s)
	case <-ctx.Done():
		return ctx.Err()
	}
}
