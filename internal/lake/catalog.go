package lake

import (
	"context"
	"database/sql"
	_ "embed" // the catalog's tables
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ducksplit/ducksplit/internal/storage"
)

const (
	formatVersion    = "1.0"
	additionsVersion = 2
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
	// migrations takes our own tables from each version to the next, starting from none.
	migrations = [additionsVersion]string{additionsScript, additions2Script}
)

// catalog is the database that describes a lake.
type catalog struct {
	dialect
	db *sql.DB
	// writer is full while this process is in a write transaction. It guards tuned.
	writer chan struct{}
	tuned  bool
	// extended is set once the catalog is known to have our own tables, and current once they are
	// known to be of the latest version.
	extended, current atomic.Bool
	// intercept is Options.Intercept.
	intercept func(statement string, run func() error) error
	// identity is the UUID of its first schema, should this process create it.
	identity string
	// mark is in the names of the files that are written for it. That of a postponed catalog changes
	// if another process makes it.
	mark atomic.Pointer[string]
	// While postponed is set, unmade stands in for it, and db may be nil.
	postponed atomic.Bool
	unmade    *unmade
}

// attach finds the catalog at an address, or makes or postpones one that has the given data path,
// as the options allow. It returns the data path in force.
func (c *catalog) attach(ctx context.Context, address, dataPath string, opts Options) (string, error) {
	postpone := opts.Create && opts.Postpone
	if !c.remote() {
		switch _, err := os.Stat(address); {
		case err == nil:
		case !errors.Is(err, os.ErrNotExist):
			return "", err
		case !opts.Create:
			return "", fmt.Errorf("its catalog %s was %w; the first write makes a lake", address, ErrNotFound)
		case postpone:
			return dataPath, c.postpone(ctx, address, dataPath)
		}
	}
	if err := c.connect(address); err != nil {
		return "", err
	}
	found, err := c.start(ctx, opts.Create && !postpone, dataPath)
	if postpone && errors.Is(err, ErrNotFound) {
		return dataPath, c.postpone(ctx, address, dataPath)
	}
	return found, err
}

// connect opens the database, once.
func (c *catalog) connect(address string) (err error) {
	if c.db != nil {
		return nil
	}
	if !c.remote() {
		if err := storage.MakeFolder(filepath.Dir(address)); err != nil {
			return err
		}
	}
	c.db, err = c.open(address)
	return err
}

func (c *catalog) close() (err error) {
	if c.unmade != nil {
		err = c.unmade.empty.close()
	}
	if c.db != nil {
		err = errors.Join(err, c.db.Close())
	}
	return err
}

// read runs use on one consistent state of the catalog. It may run it again.
func (c *catalog) read(ctx context.Context, use func(*tx)) error {
	if c.postponed.Load() {
		c = c.unmade.empty
	}
	return c.readReal(ctx, use)
}

// readReal and writeReal pass over the stand-in of a postponed catalog.
func (c *catalog) readReal(ctx context.Context, use func(*tx)) error {
	return c.patiently(ctx, func() error { return c.transact(ctx, c.beginRead(), "", use) })
}

// write runs use with other writers kept out, and commits unless the transaction has failed.
func (c *catalog) write(ctx context.Context, use func(*tx)) error {
	if first, err := c.writeFirst(ctx, use); first || err != nil {
		return err
	}
	return c.writeReal(ctx, use)
}

func (c *catalog) writeReal(ctx context.Context, use func(*tx)) error {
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
func (c *catalog) patiently(ctx context.Context, try func() error) error {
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
	booleanType = Type{Name: "boolean"}
	uuidType    = Type{Name: "uuid"}
	timeType    = Type{Name: "timestamptz", native: true}
)

// run executes a script, which has a statement on each line.
func (t *tx) run(script string) {
	types := strings.NewReplacer(" BOOLEAN", " "+t.declare(booleanType), " UUID", " "+t.declare(uuidType),
		" TIMESTAMPTZ", " "+t.declare(timeType))
	for line := range strings.Lines(script) {
		if !strings.HasPrefix(line, "--") && (t.indexed() || !strings.HasPrefix(line, "CREATE INDEX")) {
			t.exec(types.Replace(line))
		}
	}
}

// start checks the catalog's versions, and returns its data path. With create, it makes a missing
// catalog with the data path that is given.
func (c *catalog) start(ctx context.Context, create bool, dataPath string) (string, error) {
	var metadata map[string]string
	load := func(t *tx) {
		if !t.exists("ducklake_metadata") {
			return
		}
		var key, value string
		metadata = map[string]string{}
		t.each(`SELECT "key", "value" FROM ducklake_metadata WHERE scope IS NULL`, nil, list(&key, &value),
			func() { metadata[key] = value })
		t.isExtended()
	}
	err := c.readReal(ctx, load)
	if err == nil && metadata == nil && create {
		err = c.writeReal(ctx, func(t *tx) {
			if !t.exists("ducklake_metadata") {
				t.create(dataPath)
			}
			load(t)
		})
	}
	switch {
	case err != nil:
		return "", err
	case metadata == nil:
		return "", fmt.Errorf("a DuckLake was %w in its catalog", ErrNotFound)
	case metadata["version"] != formatVersion:
		return "", fmt.Errorf("%w: it is DuckLake %q, and only %s is known", ErrVersion, metadata["version"], formatVersion)
	case metadata["encrypted"] == "true":
		return "", fmt.Errorf("it is encrypted: %w", errors.ErrUnsupported)
	}
	return metadata["data_path"], c.readMark(ctx)
}

func (t *tx) create(dataPath string) {
	t.run(catalogScript)
	t.exec(`INSERT INTO ducklake_metadata("key", "value") VALUES ('version', ?), ('created_by', 'ducksplit'),
		('data_path', ?), ('encrypted', 'false')`, formatVersion, dataPath)
	t.exec("INSERT INTO ducklake_schema VALUES (0, "+t.parameter(uuidType)+", 0, NULL, 'main', 'main/', ?)", t.identity, true)
	t.addSnapshot(Snapshot{Time: time.Now(), Changes: `created_schema:"main"`, nextCatalogID: 1})
}

// isExtended reports whether the catalog has our own tables.
func (t *tx) isExtended() bool { return t.extended.Load() || t.additions() > 0 }

// additions returns the version of our own tables, or 0 if there are none. It fails on an unknown one.
func (t *tx) additions() (version int) {
	if t.extending || t.current.Load() {
		return additionsVersion
	}
	if !t.exists("ducksplit_version") || !t.one("SELECT version FROM ducksplit_version", nil, &version) {
		return 0
	}
	if version < 1 || version > additionsVersion {
		t.fail(fmt.Errorf("%w: its ducksplit tables are of version %d, and only those up to %d are known; use a newer release",
			ErrVersion, version, additionsVersion))
		return 0
	}
	if t.extended.Store(true); version == additionsVersion {
		t.current.Store(true)
	}
	return version
}

// extend adds our own tables, or migrates them to the latest version. Readers take any version as it is.
func (t *tx) extend() {
	for _, script := range migrations[t.additions():] {
		t.run(script)
		t.extending = true
	}
}

// writeExtended is write for a transaction that needs our own tables. A catalog that exists gets them
// beforehand, so that use does not run under the locks of making indexes.
func (c *catalog) writeExtended(ctx context.Context, use func(*tx)) error {
	if first, err := c.writeFirst(ctx, func(t *tx) { t.extend(); use(t) }); first || err != nil {
		return err
	}
	if !c.current.Load() {
		if err := c.writeReal(ctx, (*tx).extend); err != nil {
			return err
		}
	}
	return c.writeReal(ctx, use)
}
