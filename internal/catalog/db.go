package catalog

import (
	"context"
	"errors"
	"fmt"

	client "github.com/duckdb/duckdb-go/v2"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/textfile"
)

// Options configure a DB.
type Options struct {
	// Threads, Memory and Within are as in duck.Options.
	Threads int
	Memory  int64
	Within  *client.Connector
	// Text says how to read the text files that a statement names by their paths.
	Text textfile.Options
	// Noted, if not nil, is told once of each thing that is assumed in reading a text file.
	Noted func(textfile.Note)
	// Lake says that a lake's tables are registered, and that the caller may take the database for that lake.
	Lake bool
}

// DB is a session of a database, with the tables that are registered in it. It is safe for concurrent use.
type DB struct {
	*duck.DB
	opts    Options
	session *Session
}

// Open starts a database.
func Open(opts Options) (*DB, error) {
	db, err := duck.Open(duck.Options{Threads: opts.Threads, Memory: opts.Memory, Within: opts.Within})
	if err != nil {
		return nil, err
	}
	return Over(db, opts)
}

// Over takes over a database that has no catalog yet, even if it fails.
func Over(database *duck.DB, opts Options) (*DB, error) {
	r := &registry{turn: make(chan struct{}, 1), tables: map[string]*registered{}, defined: map[string]*Object{}, called: map[string]bool{}, own: map[ownKey]*Dataset{}, anticipated: map[string]bool{}}
	db := r.newDB(database, opts)
	db.AtClose(r.close)
	if err := db.WithSession(context.Background(), func(s *Session) error {
		return errors.Join(s.RegisterScalar(cellFunction), s.RegisterScalar(fmaFunction))
	}); err != nil {
		db.Close()
		return nil, fmt.Errorf("start DuckDB: %w", err)
	}
	return db, nil
}

func (r *registry) newDB(session *duck.DB, opts Options) *DB {
	db := &DB{DB: session, opts: opts}
	db.session = &Session{DB: db, registry: r, synced: map[string]error{}, made: made{macros: map[string][]string{}}}
	return db
}

// NewSession returns another session, which has the same registered tables. The caller closes it.
func (db *DB) NewSession(ctx context.Context) (*DB, error) {
	session, err := db.DB.NewSession()
	if err != nil {
		return nil, err
	}
	other := db.session.newDB(session, db.opts)
	if err := other.WithSession(ctx, func(s *Session) error { return s.share(ctx, db.session) }); err != nil {
		other.Close()
		return nil, err
	}
	return other, nil
}
