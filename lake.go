package ducksplit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/ducksplit/ducksplit/internal/host"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/source"
)

// LakeOptions name a lake whose tables an engine's queries see, with NAME__base for the compacted part
// of each, and NAME__stamped for an append table with its rows' freshness. The engine only reads it; package trickle writes. A table that is registered or created
// under the same name hides the lake's.
type LakeOptions struct {
	// Folder is the lake's. If it is empty there is no lake.
	Folder string
	// Catalog is "sqlite:PATH", "duckdb:PATH", or "postgres://…" with drivers/postgres imported. The
	// default is catalog.sqlite in the folder.
	Catalog string
	// Snapshot or Time fixes the state that queries see. With neither, each statement sees the latest.
	Snapshot *int64
	Time     time.Time
}

// lakeTables keeps the tables of a lake registered. Reading one's deletes takes time, so it waits
// until a statement may mean that table.
type lakeTables struct {
	db   *host.DB
	lake *lake.Lake
	at   int64

	// mu is held shared by each statement, so that its tables stay as they are.
	mu sync.RWMutex
	// tables are those of the snapshot, and their relations that have suffixes, whose Snapshot is -1.
	snapshot int64
	tables   []*lake.Table
	// loaded holds, by name in lower case, the snapshot that a registered table is known to be right
	// for. They are kept so, since a view or a macro may name them.
	loaded map[string]int64
}

func openLake(ctx context.Context, db *host.DB, opts LakeOptions) (*lakeTables, error) {
	switch {
	case opts == LakeOptions{}:
		return nil, nil
	case opts.Snapshot != nil && !opts.Time.IsZero():
		return nil, errors.New("a lake is read at a snapshot or at a time, not both")
	}
	l, err := lake.Open(ctx, db, opts.Folder, lake.Options{Catalog: opts.Catalog})
	if err != nil {
		return nil, err
	}
	fixed := lake.Snapshot{ID: lake.Latest}
	if opts.Snapshot != nil {
		fixed, err = l.Snapshot(ctx, *opts.Snapshot)
	} else if !opts.Time.IsZero() {
		fixed, err = l.SnapshotAt(ctx, opts.Time)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return &lakeTables{db: db, lake: l, at: fixed.ID, snapshot: -1, loaded: map[string]int64{}}, nil
}

func (l *lakeTables) close() error {
	if l == nil {
		return nil
	}
	return l.lake.Close()
}

// hold registers the tables that some SQL may name, all at one snapshot, and keeps them until release.
func (l *lakeTables) hold(ctx context.Context, sql string) (release func(), err error) {
	if l == nil {
		return func() {}, nil
	}
	sql = strings.ToLower(sql)
	if l.at != lake.Latest {
		return l.holdOnce(ctx, sql)
	}
	// Maintenance may expire what was the latest snapshot before its tables have been read.
	err = l.lake.UntilSettled(ctx, func() (err error) {
		release, err = l.holdOnce(ctx, sql)
		return err
	})
	return release, err
}

func (l *lakeTables) holdOnce(ctx context.Context, sql string) (release func(), err error) {
	snapshot, err := l.lake.Snapshot(ctx, l.at)
	for err == nil {
		if l.mu.RLock(); l.snapshot >= snapshot.ID && len(l.stale(sql)) == 0 {
			return l.mu.RUnlock, nil
		}
		l.mu.RUnlock()
		err = l.refresh(ctx, snapshot.ID, sql)
	}
	return nil, err
}

// stale returns the tables that must be looked at before some SQL, in lower case, is bound.
func (l *lakeTables) stale(sql string) (tables []*lake.Table) {
	mentions := func(text string) bool { return strings.Contains(sql, text) }
	listing := slices.ContainsFunc([]string{"show", "duckdb_", "information_schema", "query_table", "query("}, mentions)
	for _, table := range l.tables {
		name := strings.ToLower(table.Name)
		at, loaded := l.loaded[name]
		listed := listing && table.Snapshot >= 0
		if loaded && at != l.snapshot || !loaded && (listed || mentions(name) || mentions(strings.ReplaceAll(name, `"`, `""`))) {
			tables = append(tables, table)
		}
	}
	return tables
}

func (l *lakeTables) refresh(ctx context.Context, snapshot int64, sql string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if snapshot > l.snapshot {
		if err := l.list(ctx, snapshot); err != nil {
			return err
		}
	}
	for _, table := range l.stale(sql) {
		if err := l.load(ctx, table); err != nil {
			return fmt.Errorf("read table %s of the lake: %w", table.Name, err)
		}
		l.loaded[strings.ToLower(table.Name)] = l.snapshot
	}
	return nil
}

// list moves to a snapshot, and drops the tables that it lacks.
func (l *lakeTables) list(ctx context.Context, snapshot int64) error {
	tables, err := l.lake.Tables(ctx, snapshot)
	if err != nil {
		return err
	}
	for _, table := range tables {
		for _, suffix := range []string{lake.BaseSuffix, lake.StampedSuffix} {
			if related := *table; lake.Lookup(tables, table.Name+suffix) == nil {
				related.Name, related.Snapshot = table.Name+suffix, -1
				tables = append(tables, &related)
			}
		}
	}
	for name := range l.loaded {
		if lake.Lookup(tables, name) != nil {
			continue
		}
		version, _, err := l.db.FieldedVersion(ctx, name)
		if version != "" {
			err = l.db.Unregister(ctx, name)
		}
		if err != nil {
			return err
		}
		delete(l.loaded, name)
	}
	l.snapshot, l.tables = snapshot, tables
	return nil
}

// load registers a table, unless it is there with the same rows, whose columns then stay resident.
func (l *lakeTables) load(ctx context.Context, table *lake.Table) error {
	name, suffix := table.Name, ""
	present, taken, err := l.db.FieldedVersion(ctx, name)
	if taken || err != nil {
		return err
	}
	if table.Snapshot < 0 {
		suffix = name[strings.LastIndex(name, "__"):]
		table = lake.Lookup(l.tables, strings.TrimSuffix(name, suffix))
	}
	if err := l.lake.Describe(ctx, table); err != nil {
		return err
	}
	switch suffix {
	case lake.BaseSuffix:
		table = table.Base()
	case lake.StampedSuffix:
		return l.loadStamped(ctx, name, table, present)
	}
	contents, err := l.lake.Contents(ctx, table)
	if err != nil {
		return err
	}
	version := versionOf(contents)
	if version == present {
		return nil
	}
	scope := l.lake.NewScope()
	selection := func(c *lake.Contents) string {
		relation, failure := c.SQL(scope)
		err = cmp.Or(err, failure)
		return "SELECT " + lake.Named(c.Columns) + " FROM " + relation
	}
	fielded := host.Fielded{Version: version, SQL: selection(contents), Release: scope.Close}
	if tail := (&lake.Contents{Columns: contents.Columns, Inlined: contents.Inlined}); tail.Count() > 0 {
		fielded.Tail = selection(tail)
	}
	if err != nil {
		scope.Close()
		return err
	}
	for _, column := range contents.Columns {
		fielded.Fields = append(fielded.Fields, host.FieldID{ID: column.ID, Initial: column.Initial})
	}
	for _, file := range contents.Files {
		fielded.Files = append(fielded.Files, source.Part{Path: file.Path, Deleted: file.Deleted})
	}
	return l.db.RegisterFielded(ctx, name, fielded)
}

// loadStamped registers an append table with its rows' freshness, in the place of a present version.
func (l *lakeTables) loadStamped(ctx context.Context, name string, table *lake.Table, present string) error {
	if table.Policy.Kind != "append" {
		if present == "" {
			return nil
		}
		return l.db.Unregister(ctx, name)
	}
	contents, err := l.lake.Contents(ctx, table)
	if err != nil {
		return err
	}
	writes, err := l.lake.Writes(ctx, table)
	if err != nil {
		return err
	}
	scope := l.lake.NewScope()
	query, err := contents.SQL(scope)
	if err == nil {
		query, err = lake.Stamped(scope, query, contents.Columns, writes, time.Time{})
	}
	if err != nil {
		scope.Close()
		return err
	}
	return l.db.RegisterFielded(ctx, name, host.Fielded{Version: fmt.Sprint(table.Snapshot), SQL: query, Release: scope.Close})
}

func versionOf(c *lake.Contents) string {
	hash := xxh3.New()
	for _, column := range c.Columns {
		fmt.Fprintf(hash, "%d %q %q;", column.ID, column.Name, column.Type.SQL())
	}
	for _, file := range c.Files {
		fmt.Fprintf(hash, "%q %d;", file.Path, len(file.Deleted))
		_, _ = hash.Write(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(file.Deleted))), 8*len(file.Deleted)))
	}
	for _, inlined := range c.Inlined {
		for _, row := range inlined.Rows {
			for _, value := range row {
				fmt.Fprintf(hash, "%t%q", value.Valid, value.String)
			}
		}
	}
	return fmt.Sprintf("%x", hash.Sum128().Bytes())
}
