package duck

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	duckdb "github.com/duckdb/duckdb-go-bindings"
	client "github.com/duckdb/duckdb-go/v2"

	"github.com/ducksplit/ducksplit/internal/memory"
	"github.com/ducksplit/ducksplit/internal/remotecache"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// Options configure a DB.
type Options struct {
	// Threads is the number of threads that DuckDB uses. Zero leaves it to DuckDB.
	Threads int
	// Memory is DuckDB's memory_limit, in bytes. Zero leaves it to DuckDB.
	Memory int64
	// Store, if not nil, has the connections to object stores, and must outlive the DB.
	Store *storage.Store
	// Within, if not nil, has an external database, which the DB uses in the place of its own. That keeps its settings.
	Within *client.Connector
}

// DB is a session of an in-memory DuckDB database. It is safe for concurrent use.
//
// The session is one connection. It runs the caller's own statements, and binds and finishes split
// ones, so settings, macros and temporary tables behave as on any DuckDB connection, and its
// statements run one at a time. Until it is customised, any new connection is like it, and its queries run side by side
// on such spares. All else runs on workers, which are further connections.
type DB struct {
	*database
	// session holds the connection while nothing is using it.
	session    chan *Conn
	customised atomic.Bool

	// The database's mutex guards the rest. clock is the statements that give a worker the session's time zone
	// and calendar, as they were after the clockChanges numbered clockRead.
	clock     string
	clockRead int
	// users counts calls in progress and live Rows. The last of them ends a closed session.
	users  int
	closed bool
}

// database is what sessions share. It goes with the last of them.
type database struct {
	opts   Options
	handle duckdb.Database
	// arrow only gives its settings to conversions; it runs no statement.
	arrow *Conn
	// whole and projected are the table functions that read what is exposed.
	whole, projected tableFunction
	remote           *remotecache.Cache
	budget           *memory.Budget
	// folder holds the temporary files of an isolated database, and is empty for any other.
	folder string
	// spills holds the folder that DuckDB spills to, if there is one of the DB's own.
	spills string

	mu sync.Mutex
	// workers and spares are those that are idle.
	workers, spares []*Conn
	// sessions are those that have not ended. The first is Open's, and closing that closes them all.
	first    *DB
	sessions []*DB
	// clockChanges counts the statements that may have set a time zone or a calendar, perhaps for every session.
	clockChanges int

	threads threadBudget
	// atClose is called when the database goes.
	atClose []func()
}

// Open starts a database, and returns its first session.
func Open(opts Options) (*DB, error) {
	settings := map[string]string{
		// Only the caller's own INSTALL downloads an extension. One that is installed still loads when it is needed.
		"autoinstall_known_extensions": "false",
		"temp_directory":               "",
	}
	if opts.Threads > 0 {
		settings["threads"] = strconv.Itoa(opts.Threads)
	}
	if opts.Memory > 0 {
		settings["memory_limit"] = fmt.Sprint(opts.Memory, "B")
	}
	db := &DB{database: &database{opts: opts, remote: remotecache.New(opts.Store)}, session: make(chan *Conn, 1)}
	db.first, db.sessions, db.budget = db, []*DB{db}, memory.New(db)
	if opts.Within == nil {
		// DuckDB lets anyone read the folder that it makes to spill to, so that lies within a private one.
		// Without any, it works within its memory.
		if folder, err := os.MkdirTemp("", "ducksplit-"); err == nil {
			db.spills, settings["temp_directory"] = folder, filepath.Join(folder, "spill")
		}
	}
	if err := db.open(settings); err != nil {
		os.RemoveAll(db.spills)
		return nil, fmt.Errorf("start DuckDB: %w", err)
	}
	own, err := connect(db)
	if err == nil {
		db.session <- own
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
func (db *DB) equip(ctx context.Context, c *Conn) error {
	if db.External() {
		if err := c.checkVacant(ctx); err != nil {
			return err
		}
	}
	return errors.Join(db.whole.register(c, rowsFunction, false), db.projected.register(c, columnsFunction, true))
}

func (db *DB) open(settings map[string]string) (err error) {
	if db.External() {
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

// NewSession returns another session of the database.
func (db *DB) NewSession() (*DB, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed {
		return nil, ErrClosed
	}
	// It reads its clock at once. Without one, it might get a worker that has taken another session's meanwhile.
	other := &DB{database: db.database, session: make(chan *Conn, 1), clockRead: -1}
	own, err := connect(other)
	if err != nil {
		return nil, err
	}
	other.session <- own
	db.sessions = append(db.sessions, other)
	return other, nil
}

// Close refuses further statements, in all sessions if this is the first. A session ends once those in progress
// have, and all its Rows are released.
func (db *DB) Close() {
	if db == db.first {
		db.budget.Close()
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, session := range slices.Clone(db.sessions) {
		if !session.closed && (session == db || db == db.first) {
			session.closed = true
			session.closeIfUnused()
		}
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
	if len(db.session) > 0 {
		(<-db.session).close()
	}
	if db.sessions = slices.DeleteFunc(db.sessions, func(s *DB) bool { return s == db }); len(db.sessions) > 0 {
		return
	}
	for _, release := range db.atClose {
		release()
	}
	for _, c := range slices.Concat(db.workers, db.spares) {
		c.close()
	}
	if db.arrow != nil {
		db.arrow.close()
	}
	if !db.External() {
		duckdb.Close(&db.handle)
	}
	_ = db.remote.Close() // there is no one to tell that a temporary file is left
	os.RemoveAll(db.folder)
	os.RemoveAll(db.spills)
}

// AtClose has release called once the database is closed, and nothing uses it.
func (db *DB) AtClose(release func()) {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.atClose = append(db.atClose, release)
}

// External reports whether the database is another's, as Options.Within makes it.
func (db *DB) External() bool { return db.opts.Within != nil }

// TempDir returns the folder for temporary files that DuckDB may write, or nothing if any will do.
func (db *DB) TempDir() string { return db.folder }

// databaseOf returns a connector's database. duckdb-go has no method for that.
func databaseOf(connector *client.Connector) (duckdb.Database, error) {
	field := reflect.ValueOf(connector).Elem().FieldByName("db")
	if !field.IsValid() || field.Type() != reflect.TypeFor[duckdb.Database]() {
		return duckdb.Database{}, fmt.Errorf("%w: this version of duckdb-go hides it", ErrOccupied)
	}
	return *(*duckdb.Database)(field.Addr().UnsafePointer()), nil
}

// checkVacant fails if another DB is within the same external database, as when a file is opened twice,
// or if its settings cannot be changed.
func (c *Conn) checkVacant(ctx context.Context) error {
	if _, err := c.Names(ctx, "FROM system.main."+rowsFunction+"(0)"); !errors.Is(err, errUnknownName) {
		return fmt.Errorf("%w: it has had one since it was opened", ErrOccupied)
	}
	locked, err := c.Text(ctx, "SELECT CAST(current_setting('lock_configuration') AS VARCHAR)")
	if locked == "true" {
		return fmt.Errorf("%w: its configuration is locked", ErrOccupied)
	}
	return err
}
