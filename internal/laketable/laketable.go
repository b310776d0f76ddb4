// Package laketable keeps the tables of a lake registered in a database.
package laketable

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Options name a lake, and perhaps fix a snapshot of it, as ducksplit.LakeOptions do.
type Options struct {
	Folder, Catalog string
	Snapshot        *int64
	Time            time.Time
}

// Tables are those of one lake. Reading one's deletes takes time, so it waits
// until a statement may mean that table.
type Tables struct {
	lake *lake.Lake
	// at is the snapshot that the options fix, or lake.Latest.
	at int64

	// mu is held shared by each statement, so that its tables stay as they are.
	mu sync.RWMutex
	// snapshot is the one that relations are of, or -1 before the first statement.
	snapshot  int64
	relations []relation
	// loaded holds, by folded name, the snapshot that a registered relation is known to be right for.
	// All are kept up to date, since a view or a macro may name them.
	loaded map[string]int64
}

// loader registers tables by way of the session that needs them, since any other may be busy.
type loader struct {
	*Tables
	db *catalog.DB
}

// relation is a table of a lake, or with a suffix a form of it.
type relation struct {
	table  *lake.Table
	suffix string
}

func (r relation) name() string { return r.table.Name + r.suffix }

// Open opens a lake for reading. With zero options it returns nil, which holds no tables.
func Open(ctx context.Context, db *catalog.DB, opts Options) (*Tables, error) {
	switch {
	case opts == Options{}:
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
	return &Tables{lake: l, at: fixed.ID, snapshot: -1, loaded: map[string]int64{}}, nil
}

// Close closes the lake.
func (l *Tables) Close() error {
	if l == nil {
		return nil
	}
	return l.lake.Close()
}

// Hold registers the tables that some SQL may name, all at one snapshot, and keeps them until release.
func (l *Tables) Hold(ctx context.Context, db *catalog.DB, sql string) (release func(), err error) {
	if l == nil {
		return func() {}, nil
	}
	// A view in an attached database may name a table that no statement has. A failure here comes again
	// in binding, and must not keep a transaction from being rolled back.
	if texts, err := db.WithDefinitions(ctx, sql); err == nil {
		sql = strings.Join(texts, "\n")
	}
	sql = sqltext.Fold(sql)
	if l.at != lake.Latest {
		return loader{l, db}.holdOnce(ctx, sql)
	}
	// Maintenance may expire what was the latest snapshot before its tables have been read.
	err = l.lake.Retry(ctx, func() (err error) {
		release, err = loader{l, db}.holdOnce(ctx, sql)
		return err
	})
	return release, err
}

func (l loader) holdOnce(ctx context.Context, sql string) (release func(), err error) {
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

// stale returns the relations that must be looked at before some folded SQL is bound.
func (l *Tables) stale(sql string) (relations []relation) {
	mentions := func(text string) bool { return strings.Contains(sql, text) }
	listing := slices.ContainsFunc([]string{"show", "duckdb_", "information_schema", "query_table", "query("}, mentions)
	for _, r := range l.relations {
		name := sqltext.Fold(r.name())
		at, loaded := l.loaded[name]
		listed := listing && r.suffix == ""
		if loaded && at != l.snapshot || !loaded && (listed || mentions(name) || mentions(sqltext.Name(name))) {
			relations = append(relations, r)
		}
	}
	return relations
}

func (l loader) refresh(ctx context.Context, snapshot int64, sql string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if snapshot > l.snapshot {
		if err := l.list(ctx, snapshot); err != nil {
			return err
		}
	}
	for _, r := range l.stale(sql) {
		if err := l.load(ctx, r); err != nil {
			return fmt.Errorf("read table %s of the lake: %w", r.name(), err)
		}
		l.loaded[sqltext.Fold(r.name())] = l.snapshot
	}
	return nil
}

// list moves to a snapshot, and drops the relations that it lacks.
func (l loader) list(ctx context.Context, snapshot int64) error {
	tables, err := l.lake.Tables(ctx, snapshot)
	if err != nil {
		return err
	}
	var relations []relation
	names := map[string]bool{}
	for _, suffix := range []string{"", lake.BaseSuffix, lake.StampedSuffix} { // so a table hides another's form
		for _, table := range tables {
			r := relation{table, suffix}
			if name := sqltext.Fold(r.name()); !names[name] {
				names[name], relations = true, append(relations, r)
			}
		}
	}
	for name := range l.loaded {
		if names[name] {
			continue
		}
		version, _, err := l.db.VersionOf(ctx, name)
		if version != "" {
			err = l.db.Unregister(ctx, name)
		}
		if err != nil {
			return err
		}
		delete(l.loaded, name)
	}
	l.snapshot, l.relations = snapshot, relations
	return nil
}
