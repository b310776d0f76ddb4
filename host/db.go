package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	duckdb "github.com/duckdb/duckdb-go-bindings"
	client "github.com/duckdb/duckdb-go/v2"

	"github.com/ducksplit/ducksplit/internal/remotecache"
	"github.com/ducksplit/ducksplit/internal/storage"
	"github.com/ducksplit/ducksplit/internal/textfile"
)

// Options configure a DB.
type Options struct {
	// Threads is the number of threads that DuckDB uses. Zero leaves it to DuckDB.
	Threads int
	// Text says how to read the text files that a statement names by their paths.
	Text textfile.Options
	// Noted, if not nil, is told once of each thing that is assumed in reading a text file.
	Noted func(textfile.Note)
	// Store, if not nil, has the connections to object stores, and must outlive the DB.
	Store *storage.Store
	// Lake says that a lake's tables are registered, and that the caller may take the database for that lake.
	Lake bool
	// Within, if not nil, has the database, of which the DB is a guest. It keeps its own settings.
	Within *client.Connector
}

// DB is an in-memory DuckDB database. It is safe for concurrent use.
//
// One connection is the session. It runs the caller's own statements, and binds and finishes split
// ones, so settings, macros and temporary tables behave as on any DuckDB connection, and its
// statements run one at a time. Partials are computed on other connections.
type DB struct {
	opts   Options
	handle duckdb.Database
	// session holds the session while nothing is using it.
	session chan *session
	// arrow only lends its settings to conversions; it runs no statement.
	arrow  *conn
	loans  loans
	remote *remotecache.Cache
	// folder holds the temporary files of an isolated database, and is empty for any other.
	folder string
	// spills holds the folder that DuckDB spills to, if there is one of the DB's own.
	spills  string
	footers footerCache

	mu      sync.Mutex
	workers []*conn // idle
	// clock is the statements that give a worker the session's time zone and calendar.
	clock string
	// users counts calls in progress and live Rows. The last of them closes a closed database.
	users  int
	closed bool

	threads threadBudget
	// asking returns the Scratch by which scans ask about deleted rows. It holds none, and so needs no closing.
	asking func() (*Scratch, error)
}

// Open starts a database.
func Open(opts Options) (*DB, error) {
	settings := map[string]string{
		// Only the caller's own INSTALL downloads an extension. One that is installed still loads when it is needed.
		"autoinstall_known_extensions": "false",
		"temp_directory":               "",
	}
	if opts.Threads > 0 {
		settings["threads"] = strconv.Itoa(opts.Threads)
	}
	db := &DB{opts: opts, remote: remotecache.New(opts.Store), session: make(chan *session, 1)}
	db.footers.byPath = map[string]*cachedFooter{}
	if opts.Within == nil {
		// DuckDB lets anyone read the folder that it makes to spill to, so that lies within a private one.
		// Without any, it works within its memory.
		if folder, err := os.MkdirTemp("", "ducksplit-"); err == nil {
			db.spills, settings["temp_directory"] = folder, filepath.Join(folder, "spill")
		}
	}
	db.asking = sync.OnceValues(func() (*Scratch, error) { return db.NewScratch(context.Background()) })
	if err := db.open(settings); err != nil {
		os.RemoveAll(db.spills)
		return nil, fmt.Errorf("start DuckDB: %w", err)
	}
	own, err := connect(db)
	if err == nil {
		db.session <- newSession(own)
		if db.arrow, err = connect(db); err == nil {
			err = db.equip(context.Background(), own)
		}
	}
	if err != nil {
		db.Close()
		return nil, fmt.Errorf("start DuckDB: %w", err)
	}
	return db, nil
}

// equip gives the database the DB's functions.
func (db *DB) equip(ctx context.Context, c *conn) error {
	if db.opts.Within != nil {
		if err := c.checkVacant(ctx); err != nil {
			return err
		}
	}
	return errors.Join(db.loans.register(c), registerCellFunction(c))
}

func (db *DB) open(settings map[string]string) (err error) {
	if db.opts.Within != nil {
		db.handle, err = databaseOf(db.opts.Within)
		return err
	}
	var config duckdb.Config
	if duckdb.CreateConfig(&config) != duckdb.StateSuccess {
		return errors.New("out of memory")
	}
	defer duckdb.DestroyConfig(&config)
	for name, value := range settings {
		if duckdb.SetConfig(config, name, value) != duckdb.StateSuccess {
			return fmt.Errorf("%s cannot be %s", name, value)
		}
	}
	var message string
	if duckdb.OpenExt(":memory:", &db.handle, config, &message) != duckdb.StateSuccess {
		return errors.New(message)
	}
	return nil
}

// Version returns the version of the embedded DuckDB.
func Version() string { return duckdb.LibraryVersion() }

// Close refuses further statements. The database goes once those in progress have ended and all
// Rows are released.
func (db *DB) Close() {
	db.mu.Lock()
	defer db.mu.Unlock()
	if !db.closed {
		db.closed = true
		db.closeIfUnused()
	}
}

// enter admits a user, who must leave. Existing Rows may be used also after Close.
func (db *DB) enter(forRows bool) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed && (!forRows || db.users == 0) {
		return ErrClosed
	}
	db.users++
	return nil
}

func (db *DB) leave() {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.users--
	db.closeIfUnused()
}

func (db *DB) closeIfUnused() {
	if !db.closed || db.users > 0 {
		return
	}
	for _, c := range db.workers {
		c.close()
	}
	if db.arrow != nil {
		db.arrow.close()
	}
	if len(db.session) > 0 {
		(<-db.session).close()
	}
	if db.opts.Within == nil {
		duckdb.Close(&db.handle)
	}
	_ = db.remote.Close() // there is no one to tell that a temporary file is left
	os.RemoveAll(db.folder)
	os.RemoveAll(db.spills)
}
