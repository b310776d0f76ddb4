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
	"github.com/ducksplit/ducksplit/internal/sqlparse"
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
	// tagged says that only relations with a tag are registered, and none under a name of the lake's.
	tagged bool

	// mu is held shared by each statement, so that its tables stay as they are.
	mu sync.RWMutex
	// snapshot is the one that relations are of, or -1 before the first statement.
	snapshot  int64
	relations []relation
	// loaded holds, by folded name, the snapshot that a registered relation is known to be right for.
	// All are kept up to date, since a view or a macro may name them.
	loaded map[string]int64
	// past is the same for the relations of earlier snapshots, which are looked at only when a statement names them.
	past map[string]int64
	// broken has the views among the loaded that could not be read.
	broken map[string]bool
}

// loader registers tables by way of the session that needs them, since any other may be busy.
type loader struct {
	*Tables
	db *catalog.DB
}

// relation is a table of a lake, or with a suffix a form of it, or else a view.
type relation struct {
	table  *lake.Table
	suffix string
	view   *lake.View
	// tag ends the name of one that is of an earlier snapshot. siblings, for a view, are the relations of its snapshot.
	tag      string
	siblings *[]relation
	// filters rule out some of a table's partitions. Its tag has them.
	filters []sqlparse.Filter
}

func (r relation) name() string {
	if r.view != nil {
		return r.view.Name + r.tag
	}
	return r.table.Name + r.suffix + r.tag
}

// relationsAt lists those of a snapshot, with a tag.
func (l *Tables) relationsAt(ctx context.Context, snapshot int64, tag string) (relations []relation, err error) {
	tables, err := l.lake.Tables(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	views, err := l.lake.Views(ctx, snapshot)
	names := map[string]bool{}
	add := func(r relation) {
		if name := sqltext.Fold(r.name()); !names[name] {
			names[name], relations = true, append(relations, r)
		}
	}
	for _, suffix := range []string{"", lake.BaseSuffix, lake.StampedSuffix} { // so a table hides another's form
		for _, table := range tables {
			add(relation{table: table, suffix: suffix, tag: tag})
		}
		for _, view := range views {
			add(relation{view: view, tag: tag, siblings: &relations})
		}
	}
	return relations, err
}

// find returns the position of the relation that has a name, which may start with "main.", or -1.
func find(relations []relation, name string) int {
	for _, name := range []string{name, lake.Unqualified(name)} {
		if at := slices.IndexFunc(relations, func(r relation) bool { return sqltext.SameName(r.name(), name) }); at >= 0 {
			return at
		}
	}
	return -1
}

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
	return newTables(l, fixed.ID), nil
}

func newTables(l *lake.Lake, at int64) *Tables {
	return &Tables{lake: l, at: at, snapshot: -1, loaded: map[string]int64{}, past: map[string]int64{}, broken: map[string]bool{}}
}

// Over returns tables for [Tables.ResolveAt], of a lake that stays the caller's. They need no closing.
func Over(l *lake.Lake) *Tables {
	t := newTables(l, lake.Latest)
	t.tagged = true
	return t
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
		if l.mu.RLock(); l.snapshot >= snapshot.ID && len(l.stale(sql))+len(l.stalePast(sql)) == 0 {
			return l.mu.RUnlock, nil
		}
		l.mu.RUnlock()
		err = l.refresh(ctx, snapshot.ID, sql)
	}
	return nil, err
}

// stale returns the relations that must be looked at before some folded SQL is bound.
func (l *Tables) stale(sql string) (relations []relation) {
	if l.tagged {
		return nil
	}
	mentions := func(text string) bool { return strings.Contains(sql, text) }
	listing := slices.ContainsFunc([]string{"show", "duckdb_", "information_schema", "query_table", "query("}, mentions)
	for _, r := range l.relations {
		name := sqltext.Fold(r.name())
		at, loaded := l.loaded[name]
		listed := listing && r.suffix == "" && !lake.IsReserved(r.name())
		named := mentions(name) || mentions(sqltext.Name(name))
		if named && (mentions(name+pastTag) || mentions(name+filterTag)) && !listing {
			named = reads(sql, name) // it may be only the alias of a relation with a tag
		}
		if loaded && at != l.snapshot || !loaded && (listed || named) || l.broken[name] && reads(sql, name) {
			relations = append(relations, r)
		}
	}
	return relations
}

// reads reports whether SQL has a name where it reads a table.
func reads(sql, name string) bool {
	return slices.ContainsFunc(sqlparse.TableNames(sql), func(t sqlparse.TableName) bool { return sqltext.SameName(t.Path[len(t.Path)-1], name) })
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
		err := l.ensure(ctx, r, nil)
		// A view that cannot be read fails only the statements that name it.
		if name := sqltext.Fold(r.name()); err != nil && r.view != nil && !reads(sql, name) && ctx.Err() == nil {
			err = l.unregister(ctx, name)
			l.loaded[name], l.broken[name] = l.snapshot, true
		}
		if err != nil {
			return err
		}
	}
	return l.refreshPast(ctx, sql)
}

// ensure makes a relation right for the snapshot. within has the views that wait for it.
func (l loader) ensure(ctx context.Context, r relation, within []*lake.View) error {
	loaded, name := l.loaded, sqltext.Fold(r.name())
	if r.tag != "" {
		loaded = l.past
	}
	if at, is := loaded[name]; is && at == l.snapshot && !l.broken[name] {
		return nil
	}
	if err := l.load(ctx, r, within); err != nil {
		return fmt.Errorf("read table %s of the lake: %w", r.name(), err)
	}
	loaded[name] = l.snapshot
	delete(l.broken, name)
	return nil
}

// unregister drops a relation, unless something else has taken its name.
func (l loader) unregister(ctx context.Context, name string) error {
	version, _, err := l.db.VersionOf(ctx, name)
	if version != "" {
		err = l.db.Unregister(ctx, name)
	}
	return err
}

// list moves to a snapshot, and drops the relations that it lacks.
func (l loader) list(ctx context.Context, snapshot int64) error {
	relations, err := l.relationsAt(ctx, snapshot, "")
	if err != nil {
		return err
	}
	for name := range l.loaded {
		if find(relations, name) >= 0 {
			continue
		}
		if err := l.unregister(ctx, name); err != nil {
			return err
		}
		delete(l.loaded, name)
	}
	l.snapshot, l.relations = snapshot, relations
	return nil
}
