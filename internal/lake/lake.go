// Package lake keeps tables in the DuckLake format, 1.0 or 1.1, where a SQL catalog describes Parquet files.
//
// A [Table] is a table's definition at a snapshot, and its [Contents] are files, each with a bitmap
// of the positions that the snapshot does not see, plus the rows inlined in the catalog. [Contents.SQL]
// turns those into a DuckDB relation. [Lake.Difference] gives two such contents, the rows that
// came and went between two snapshots.
//
// A [Txn] gathers a [Draft] for each table that it changes. Nothing is written before its commit,
// which syncs the data files and then names them in one catalog transaction. Transactions are
// optimistic: a commit fails with catalogdb.ErrConflict if a later snapshot has touched what it relied on.
package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ducksplit/ducksplit/compact/cluster"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/lake/datafile"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// Options configure a Lake.
type Options struct {
	// Catalog is "postgres://…", "sqlite:PATH" or "duckdb:PATH". The default is catalog.sqlite in
	// the lake's folder, if that is local.
	Catalog string
	// Create makes the lake if there is none: at once, or with Postpone at its first write.
	Create, Postpone bool
	// Version is that of a lake that has to be made. The default is 1.0.
	Version catalogdb.Version
	// Clustering says how to compute the order of interleaved files.
	Clustering cluster.Options
	// InliningLimit, if not nil, takes the place of the lake's own setting.
	InliningLimit *int
	// Store holds the files. The default is NewStore's.
	Store datafile.Store
	// Intercept, if not nil, is given each of the catalog's statements to run, and may fail it.
	Intercept func(statement string, run func() error) error
}

// Lake is an open lake. It is safe for concurrent use.
type Lake struct {
	catalog *catalogdb.DB
	scratch *duck.Scratch
	Store   datafile.Store
	// DataPath is absolute and ends in a slash, as do the paths of schemas and tables.
	DataPath string
	// folder is the lake's own, which is absolute.
	folder string
	// located is set once the catalog is known to have recorded its place, and moved if it is elsewhere.
	located, moved atomic.Bool
	inliningLimit  *int
	clustering     cluster.Options
	// tries has a key for each try of Retry that is under way: a *sync.Map, whose keys are the files read meanwhile.
	tries sync.Map
}

type hostKey struct{}

// WithHost returns a context in which trickle.Open has a lake's SQL run on db, with that database's
// options for text, and does not start one of its own. db must outlive the lake. This is no option of
// that package because only this module's programs can have a catalog.DB.
func WithHost(ctx context.Context, db *catalog.DB) context.Context {
	return context.WithValue(ctx, hostKey{}, db)
}

// HostOf returns the database of WithHost, or nil.
func HostOf(ctx context.Context) *catalog.DB {
	db, _ := ctx.Value(hostKey{}).(*catalog.DB)
	return db
}

// Open opens the lake in a folder. Its statements run on db, which must outlive it. Only a commit
// changes an existing catalog.
func Open(ctx context.Context, db *catalog.DB, folder string, opts Options) (*Lake, error) {
	l := &Lake{Store: cmp.Or(opts.Store, datafile.NewStore(db)), inliningLimit: opts.InliningLimit, clustering: opts.Clustering}
	if err := l.open(ctx, db, folder, opts); err != nil {
		return nil, fmt.Errorf("open the lake %s: %w", storage.Redact(folder), errors.Join(err, l.Close()))
	}
	return l, nil
}

func (l *Lake) open(ctx context.Context, db *catalog.DB, folder string, opts Options) error {
	if folder == "" {
		return errors.New("a lake needs a folder")
	}
	if opts.InliningLimit != nil && *opts.InliningLimit < 0 {
		return errors.New("the inlining limit may not be negative")
	}
	folder, err := storage.Abs(folder)
	if err = cmp.Or(err, storage.Check(folder)); err != nil {
		return err
	}
	if storage.IsRemote(folder) && opts.Catalog == "" {
		return errors.New("an object store cannot hold its catalog: name one, such as postgres://USER@HOST/DATABASE or sqlite:PATH")
	}
	if l.catalog, err = catalogdb.New(cmp.Or(opts.Catalog, "sqlite:"+filepath.Join(folder, "catalog.sqlite")), cmp.Or(opts.Version, catalogdb.Version10), opts.Intercept); err != nil {
		return err
	}
	// A lake that is one folder can be moved. Any other has its place in its catalog, so that every
	// writer uses the same.
	l.folder = folder
	apart, dataPath := l.catalog.Remote() || storage.IsRemote(folder), "data/"
	if apart {
		dataPath = storage.Join(folder, "data") + "/"
	}
	if l.DataPath, err = l.catalog.Attach(ctx, dataPath, opts.Create, opts.Postpone); err != nil {
		return err
	}
	if !filepath.IsAbs(l.DataPath) && !storage.IsRemote(l.DataPath) {
		l.DataPath = storage.Join(folder, strings.TrimSuffix(strings.TrimPrefix(l.DataPath, "./"), "/")) + "/"
	} else if above := strings.TrimSuffix(l.DataPath, "data/"); apart && !samePlace(folder, above) && !samePlace(folder, l.DataPath) {
		return fmt.Errorf("its catalog is that of the lake %s: name that, or give this one a database or a schema of its own", storage.Redact(above))
	}
	if !l.catalog.Postponed() {
		if err := l.readLocation(ctx); err != nil {
			return err
		}
	}
	l.scratch, err = db.NewScratch(ctx)
	return err
}

func samePlace(a, b string) bool {
	one, err1 := os.Stat(a)
	other, err2 := os.Stat(b)
	return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") || err1 == nil && err2 == nil && os.SameFile(one, other)
}

// Close releases the lake.
func (l *Lake) Close() error {
	if l.scratch != nil {
		l.scratch.Close()
	}
	if l.catalog == nil {
		return nil
	}
	return l.catalog.Close()
}

// NewScope returns a scope for the SQL that the lake makes. The caller closes it.
func (l *Lake) NewScope() *duck.Scope { return l.scratch.NewScope() }

// Resolve joins paths as the format does, with no separator. The extension takes one that is neither relative to its
// parent nor absolute from its working directory, for which the lake's folder stands, as it does for the data path.
func (l *Lake) Resolve(parent, path string, relative bool) string {
	switch {
	case relative:
		return parent + path
	case filepath.IsAbs(path) || strings.Contains(path, "://"):
		return path
	}
	return strings.TrimSuffix(l.folder, "/") + "/" + strings.TrimPrefix(path, "./")
}
