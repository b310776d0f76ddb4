package catalog

import (
	"cmp"
	"context"
	"regexp"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Session is the caller's connection, with what is known of the names that it can see. Only one
// goroutine has it at a time, and that one also has the registry.
type Session struct {
	*duck.Conn
	*registry
	DB *DB
	// read holds the text that the statement being bound reads.
	read []*Dataset
	// transacting is set within the caller's own transaction, which any failure aborts. It began in the epoch began.
	transacting bool
	// lateRows is what guardTopN is to restore, or is empty.
	lateRows string
	began    int
	// listing holds the tables and views as they were in the epoch listed.
	listing map[string][]*Object
	listed  int
	// synced holds the outcome for each URL that has been looked at since the session was taken.
	synced map[string]error
	made   made
	// parses holds recent parses by their SQL, as they were in the epoch parsed if the session is altered.
	parses map[string]string
	parsed int
	globs  map[string]globbed
	// alterations are those that Invalidate was last given.
	alterations Alterations
}

// registry is what the sessions of a database share.
type registry struct {
	// turn is full while a session has the registry. None keeps it while one of the caller's statements runs.
	turn chan struct{}
	// shared is set once there has been a second session.
	shared bool
	// tables holds the registered tables, by their folded names.
	tables map[string]*registered
	// defined holds the caller's own tables and views likewise, until the session is altered.
	defined map[string]*Object
	// own holds the datasets of the tables that DuckDB stores, and writing counts the statements that may be changing them.
	own     map[ownKey]*Dataset
	writing int
	// paths holds the text and Arrow that statements have named by path, the latest last.
	paths []*Dataset
	// latestPaths is at least the number of paths that the latest statement has named.
	latestPaths int
	// altered is set once a statement other than a query, a plain definition or an inert one has run, which may have changed a
	// setting or the meaning of a name. epoch counts all statements but queries, and registrations.
	altered bool
	epoch   int
	// anticipated holds the files whose footers have been read ahead.
	anticipated map[string]bool
	// called holds the URLs that statements have given to DuckDB's readers, and whether one has kept it.
	called map[string]bool
	// makings counts the times that macros or types may have changed, from the first that any may have been made.
	makings int64
}

func (r *registry) close() {
	for _, table := range r.tables {
		table.close()
	}
	for _, d := range r.paths {
		d.close()
	}
}

// WithSession waits for the session and calls use with it.
func (db *DB) WithSession(ctx context.Context, use func(*Session) error) error {
	return db.DB.WithSession(ctx, func(c *duck.Conn) error {
		s := db.session
		select {
		case s.turn <- struct{}{}:
			defer func() { <-s.turn }()
		case <-ctx.Done():
			return ctx.Err()
		}
		s.Conn = c
		clear(s.synced)
		return use(s)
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

// customising matches the functions that change the connection on which they are called.
var customising = regexp.MustCompile(`(?i)setseed|able_profiling`)

// Execute runs some form of one of the caller's statements, while other sessions go on. Unless it is a query,
// written is that statement as the caller has it. A query lets its own session go on too, unless that is customised.
func (db *DB) Execute(ctx context.Context, sql string, args []duck.Arg, paths []PathView, written string) (rows *duck.Rows, err error) {
	if customising.MatchString(sql) {
		db.Customise()
	}
	if written != "" || len(paths) > 0 || db.Customised() || checkpoints.MatchString(sql) {
		return InSession(ctx, db, func(s *Session) (*duck.Rows, error) { return s.execute(ctx, sql, args, paths, written) })
	}
	err = db.WithSessionsLike(ctx, func(c *duck.Conn) error {
		rows, err = query(ctx, c, sql, args)
		return err
	})
	return rows, err
}

func query(ctx context.Context, c *duck.Conn, sql string, args []duck.Arg) (*duck.Rows, error) {
	if sqlparse.MayExceed(sql, duck.FewRows) {
		return c.QueryLarge(ctx, sql, args)
	}
	return c.QueryWith(ctx, sql, args)
}

func (s *Session) execute(ctx context.Context, sql string, args []duck.Arg, paths []PathView, written string) (*duck.Rows, error) {
	defined, plain := s.plainlyDefines(sql)
	makings := s.makings
	if written != "" && mayWrite(written) || checkpoints.MatchString(sql) {
		defer s.beginWrite()()
	}
	if plain || isInert(written) {
		defer func() { s.epoch++ }()
	} else if written != "" {
		s.DB.Customise()
		if err := s.alter(ctx); err != nil {
			return nil, err
		}
		// Another session may look at the catalog just before the change, or just after it.
		s.noteMaking(written)
		defer func() {
			s.noteMaking(written)
			s.epoch++
		}()
	}
	rows, err := WithPaths(ctx, s, paths, func() (*duck.Rows, error) {
		<-s.turn
		defer func() { s.turn <- struct{}{} }()
		if written == "" {
			return query(ctx, s.Conn, sql, args)
		}
		return s.QueryWith(ctx, sql, args)
	})
	if err != nil {
		return nil, err
	}
	if plain {
		s.noteDefined(defined, makings)
	}
	if begins, ends := sqlparse.Transacts(sql); begins || ends {
		s.transacting, s.began = begins, s.epoch
	}
	if err := cmp.Or(s.ShareClock(context.WithoutCancel(ctx), sql), s.guardTopN(context.WithoutCancel(ctx), written)); err != nil {
		rows.Release()
		return nil, err
	}
	return rows, nil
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

// These bound the parses that a session remembers.
const (
	maxParses     = 64
	maxParseBytes = 64 << 10
)

// Parse returns DuckDB's parse of some SQL, in JSON. A view, and a query that is run with other arguments, are parsed once.
func (s *Session) Parse(ctx context.Context, sql string) (string, error) {
	if s.parses == nil || s.altered && s.parsed != s.epoch || len(s.parses) >= maxParses { // settings affect the parser
		s.parses, s.parsed = map[string]string{}, s.epoch
	}
	if tree, known := s.parses[sql]; known {
		return tree, nil
	}
	tree, err := s.Text(ctx, "SELECT CAST(system.main.json_serialize_sql("+sqltext.Text(sql)+") AS VARCHAR)")
	if err == nil && len(sql)+len(tree) <= maxParseBytes {
		s.parses[sql] = tree
	}
	return tree, err
}
