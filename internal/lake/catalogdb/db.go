// Package catalogdb runs transactions on the database that holds a lake's catalog: SQLite, DuckDB or
// PostgreSQL. It makes or migrates the catalog's tables, and leaves what their rows mean to its callers.
package catalogdb

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/storage"
)

const (
	additionsVersion = 3
	// lockPatience is how long a transaction waits for another process's lock.
	lockPatience = time.Minute
)

var (
	//go:embed catalog.sql
	catalogScript string
	//go:embed additions.sql
	additionsScript string
	//go:embed additions2.sql
	additions2Script string
	//go:embed additions3.sql
	additions3Script string
	// migrations takes our own tables from each version to the next, starting from none.
	migrations = [additionsVersion]string{additionsScript, additions2Script, additions3Script}
)

// DB is the database that describes a lake.
type DB struct {
	dialect
	// Address is the path of its file, or that of its server, which may hold a password.
	Address string
	db      *sql.DB
	// writer is full while this process is in a write transaction. It guards tuned.
	writer chan struct{}
	tuned  bool
	// extended is set once the catalog is known to have our own tables, and current once they are
	// known to be of the latest version.
	extended, current atomic.Bool
	intercept         func(statement string, run func() error) error
	// version is that of the format: the one to create, until the catalog is found.
	version atomic.Pointer[Version]
	// identity is the UUID of its first schema, should this process create it.
	identity string
	// mark is in the names of the files that are written for it. That of a postponed catalog changes
	// if another process makes it.
	mark atomic.Pointer[string]
	// While postponed is set, reads go to placeholder, and db may be nil.
	postponed   atomic.Bool
	placeholder *placeholder
}

// New returns the catalog that a URL names, which is yet to be attached. intercept, if not nil, is
// given each statement to run, and may fail it. version is for a catalog that has to be made.
func New(url string, version Version, intercept func(statement string, run func() error) error) (*DB, error) {
	d, address, err := locate(url)
	if err != nil {
		return nil, err
	}
	c := &DB{dialect: d, Address: address, writer: make(chan struct{}, 1), intercept: intercept, identity: uuid.NewString()}
	c.version.Store(&version)
	return c, version.Check()
}

// Attach finds the catalog, and returns its data path. With create it makes a missing one that has the
// given path: at once, or with postpone at its first write.
func (c *DB) Attach(ctx context.Context, dataPath string, create, postpone bool) (string, error) {
	postpone = create && postpone
	if !c.Remote() {
		switch _, err := os.Stat(c.Address); {
		case err == nil:
		case !errors.Is(err, os.ErrNotExist):
			return "", err
		case !create:
			return "", fmt.Errorf("its catalog %s was %w; the first write makes a lake", c.Address, ErrNotFound)
		case postpone:
			return dataPath, c.postpone(ctx, dataPath)
		}
	}
	if err := c.connect(); err != nil {
		return "", err
	}
	found, err := c.start(ctx, create && !postpone, dataPath)
	if postpone && errors.Is(err, ErrNotFound) {
		return dataPath, c.postpone(ctx, dataPath)
	}
	return found, err
}

// connect opens the database, once.
func (c *DB) connect() (err error) {
	if c.db != nil {
		return nil
	}
	if !c.Remote() {
		if err := storage.MakeFolder(filepath.Dir(c.Address)); err != nil {
			return err
		}
	}
	c.db, err = c.open(c.Address)
	return err
}

// Close releases the database.
func (c *DB) Close() (err error) {
	if c.placeholder != nil {
		err = c.placeholder.empty.Close()
	}
	if c.db != nil {
		err = errors.Join(err, c.db.Close())
	}
	return err
}

// Read runs use on one consistent state of the catalog. It may run it again.
func (c *DB) Read(ctx context.Context, use func(*Tx)) error {
	if c.postponed.Load() {
		c = c.placeholder.empty
	}
	return c.readReal(ctx, use)
}

// readReal and writeReal go to the database itself, even if the catalog is postponed.
func (c *DB) readReal(ctx context.Context, use func(*Tx)) error {
	return c.patiently(ctx, func() error { return c.transact(ctx, c.beginRead(), "", use) })
}

// Write runs use with other writers kept out, and commits unless the transaction has failed.
func (c *DB) Write(ctx context.Context, use func(*Tx)) error {
	if first, err := c.writeFirst(ctx, use); first || err != nil {
		return err
	}
	return c.writeReal(ctx, use)
}

func (c *DB) writeReal(ctx context.Context, use func(*Tx)) error {
	select {
	case c.writer <- struct{}{}:
		defer func() { <-c.writer }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return c.patiently(ctx, func() error {
		if !c.tuned && c.tune() != "" {
			if _, err := c.db.ExecContext(ctx, c.tune()); err != nil {
				return err
			}
			c.tuned = true
		}
		return c.transact(ctx, c.beginWrite(), c.lock(), use)
	})
}

// patiently tries again while another process holds a lock.
func (c *DB) patiently(ctx context.Context, try func() error) error {
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		err := try()
		if !c.busy(err) {
			return err
		}
		if time.Since(start) > lockPatience {
			return fmt.Errorf("another process has held the catalog for %v: %w", lockPatience, err)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

// The types of catalog columns that not every database has.
var (
	booleanType = schema.Type{Name: "boolean"}
	UUIDType    = schema.Type{Name: "uuid"}
	TimeType    = schema.Type{Name: "timestamptz", Native: true}
)

// run executes a script, which has a statement on each line.
func (t *Tx) run(script string) {
	types := strings.NewReplacer(" BOOLEAN", " "+t.Declare(booleanType), " UUID", " "+t.Declare(UUIDType),
		" TIMESTAMPTZ", " "+t.Declare(TimeType))
	for line := range strings.Lines(script) {
		if !strings.HasPrefix(line, "--") && (t.indexed() || !strings.HasPrefix(line, "CREATE INDEX")) {
			t.Exec(types.Replace(line))
		}
	}
}

// start checks the catalog's versions, and returns its data path. With create, it makes a missing
// catalog with the data path that is given.
func (c *DB) start(ctx context.Context, create bool, dataPath string) (string, error) {
	var metadata map[string]string
	load := func(t *Tx) {
		if !t.Exists("ducklake_metadata") {
			return
		}
		var key, value string
		metadata = map[string]string{}
		t.Each(`SELECT "key", "value" FROM ducklake_metadata WHERE scope IS NULL`, nil, []any{&key, &value},
			func() { metadata[key] = value })
		t.IsExtended()
	}
	err := c.readReal(ctx, load)
	if err == nil && metadata == nil && create {
		err = c.writeReal(ctx, func(t *Tx) {
			if !t.Exists("ducklake_metadata") {
				t.create(dataPath)
			}
			load(t)
		})
	}
	version := Version(metadata["version"])
	switch {
	case err != nil:
		return "", err
	case metadata == nil:
		return "", fmt.Errorf("a DuckLake was %w in its catalog", ErrNotFound)
	case version.Check() != nil:
		return "", version.Check()
	case metadata["encrypted"] == "true":
		return "", fmt.Errorf("it is encrypted: %w", errors.ErrUnsupported)
	}
	c.version.Store(&version)
	return metadata["data_path"], c.readMark(ctx)
}

// markDigits is the length of the end of a file's UUID that marks it as written for one catalog.
const markDigits = 8

// Mark returns the end of the UUID of each file that is written for the catalog.
func (c *DB) Mark() string { return *c.mark.Load() }

// readMark takes the catalog's mark from the UUID of its first schema, which is random.
func (c *DB) readMark(ctx context.Context) error {
	return c.readReal(ctx, func(t *Tx) {
		var id string
		if t.One("SELECT coalesce("+t.Text("schema_uuid", UUIDType)+", '') FROM ducklake_schema ORDER BY schema_id LIMIT 1", nil, &id); t.Err == nil {
			c.mark.Store(new(markOf(id)))
		}
	})
}

// markOf returns the mark in a UUID. Failing that it makes one up, which no orphan has.
func markOf(id string) string {
	parsed, err := uuid.Parse(id)
	if err != nil {
		parsed = uuid.New()
	}
	id = parsed.String()
	return id[len(id)-markDigits:]
}

func (t *Tx) create(dataPath string) {
	if t.run(catalogScript); t.Version() == Version11 {
		t.run(catalog11Script)
	}
	t.Exec(`INSERT INTO ducklake_metadata("key", "value") VALUES ('version', ?), ('created_by', 'ducksplit'),
		('data_path', ?), ('encrypted', 'false')`, string(t.Version()), dataPath)
	t.Exec("INSERT INTO ducklake_schema(schema_id, schema_uuid, begin_snapshot, schema_name, path, path_is_relative) VALUES (0, "+t.Parameter(UUIDType)+", 0, 'main', 'main/', ?)", t.identity, true)
	t.Exec("INSERT INTO ducklake_snapshot VALUES (0, "+t.Parameter(TimeType)+", 0, 1, 0)", schema.FormatTime(time.Now()))
	t.Exec("INSERT INTO ducklake_snapshot_changes VALUES (0, ?, NULL, NULL, NULL)", `created_schema:"main"`)
}

// IsExtended reports whether the catalog has our own tables.
func (t *Tx) IsExtended() bool { return t.extended.Load() || t.Additions() > 0 }

// Additions returns the version of our own tables, or 0 if there are none. It fails on an unknown one.
func (t *Tx) Additions() (version int) {
	if t.extending || t.current.Load() {
		return additionsVersion
	}
	if !t.Exists("ducksplit_version") || !t.One("SELECT version FROM ducksplit_version", nil, &version) {
		return 0
	}
	if version < 1 || version > additionsVersion {
		t.Fail(fmt.Errorf("%w: its ducksplit tables are of version %d, and only those up to %d are known; use a newer release",
			ErrVersion, version, additionsVersion))
		return 0
	}
	if t.extended.Store(true); version == additionsVersion {
		t.current.Store(true)
	}
	return version
}

// extend adds our own tables, or migrates them to the latest version. Readers take any version as it is.
func (t *Tx) extend() {
	for _, script := range migrations[t.Additions():] {
		t.run(script)
		t.extending = true
	}
}

// WriteExtended is Write for a transaction that needs our own tables. A catalog that exists gets them
// beforehand, so that use does not run under the locks of making indexes.
func (c *DB) WriteExtended(ctx context.Context, use func(*Tx)) error {
	if first, err := c.writeFirst(ctx, func(t *Tx) { t.extend(); use(t) }); first || err != nil {
		return err
	}
	if !c.current.Load() {
		if err := c.writeReal(ctx, (*Tx).extend); err != nil {
			return err
		}
	}
	return c.writeReal(ctx, use)
}

// The errors that callers tell apart.
var (
	ErrConflict = errors.New("another writer has committed first")
	ErrNotFound = errors.New("not found")
	ErrVersion  = errors.New("unknown format version")
)
