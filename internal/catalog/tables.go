package catalog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/storage"
	"github.com/ducksplit/ducksplit/internal/textfile"
)

// maxPaths bounds the datasets that stay open because a statement has named their paths.
const maxPaths = 32

// registered is a table that the caller has named. A view of that name reads it.
type registered struct {
	*Dataset
	name string
	// selection is the view's query as it was given. definitions holds that of every view that has
	// been made for the table, by DuckDB's SQL for it. They tell it from anything that replaces it,
	// and are looked up before the session is first altered.
	selection   string
	definitions map[string]string
	// defined is the epoch in which the view was last made.
	defined int
}

// Register makes the Parquet, Arrow or text at path, which is a file, a glob, a folder or a pipe, a
// table of the given name. But for a pipe, the path is looked at again for each statement.
func (db *DB) Register(ctx context.Context, name, path string) error {
	return db.RegisterText(ctx, name, path, db.opts.Text)
}

// RegisterText is Register with options of its own.
func (db *DB) RegisterText(ctx context.Context, name, path string, options textfile.Options) error {
	return db.register(ctx, name, func(s *Session) (*Dataset, error) {
		if path == "" {
			return nil, errors.New("a table needs a path")
		}
		d, err := s.openPath(ctx, path, options)
		if err == nil && d.parquet == path {
			if !utf8.ValidString(path) {
				return nil, fmt.Errorf("DuckDB cannot open %q, since the path is not UTF-8: rename it, or pipe it in", path)
			}
			_, err = s.files(ctx, []string{path})
		}
		return d, err
	})
}

// RegisterReader makes the Parquet, Arrow or text in a stream a table. Messages call it by the label.
func (db *DB) RegisterReader(ctx context.Context, name, label string, r io.Reader, options textfile.Options) error {
	d, err := db.openStream(ctx, label, r, options) // a slow writer must not hold up the session
	if err != nil {
		return fmt.Errorf("table %s: %w", name, err)
	}
	if err = db.register(ctx, name, func(*Session) (*Dataset, error) { return d, nil }); err != nil {
		d.close()
	}
	return err
}

// RegisterArrow makes record batches a table, and retains them for as long as it is one.
func (db *DB) RegisterArrow(ctx context.Context, name string, schema *arrow.Schema, records []arrow.RecordBatch) error {
	return db.register(ctx, name, func(*Session) (*Dataset, error) {
		d := &Dataset{name: name}
		return db.opened(d, d.add(source.NewBatches(name, schema, records)))
	})
}

func (db *DB) register(ctx context.Context, name string, open func(*Session) (*Dataset, error)) error {
	return db.changeTable(ctx, name, func(s *Session) error {
		if name == "" || strings.ContainsRune(name, 0) {
			return errors.New("a table needs a name, without a NUL character")
		}
		d, err := open(s)
		if err != nil {
			return err
		}
		return s.register(ctx, name, d)
	})
}

// changeTable is WithSession, with the table's name in its error.
func (db *DB) changeTable(ctx context.Context, name string, change func(*Session) error) error {
	if err := db.WithSession(ctx, change); err != nil {
		return fmt.Errorf("table %s: %w", name, err)
	}
	return nil
}

// register takes over the dataset.
func (s *Session) register(ctx context.Context, name string, d *Dataset) error {
	table := &registered{Dataset: d, name: name, definitions: map[string]string{}}
	if old := s.tables[sqltext.Fold(name)]; old != nil && s.shared { // whose views a transaction may still see
		table.definitions = old.definitions
	}
	if err := s.define(ctx, table); err != nil {
		d.close()
		return err
	}
	if old := s.tables[sqltext.Fold(name)]; old != nil && old.Dataset != d {
		old.close()
	}
	s.tables[sqltext.Fold(name)] = table
	return nil
}

// define makes a table's view.
func (s *Session) define(ctx context.Context, table *registered) error {
	return s.withViews(ctx, func(c *duck.Conn) error {
		if err := c.Exec(ctx, fmt.Sprintf("CREATE OR REPLACE VIEW memory.main.%s AS %s", sqltext.Name(table.name), table.sql)); err != nil {
			return duck.Unquoted(err)
		}
		s.epoch++
		delete(s.defined, sqltext.Fold(table.name))
		table.selection, table.defined = table.sql, s.epoch
		return s.noteDefinition(ctx, c, table)
	})
}

// Unregister drops a registered table, and lets go of its batches and temporary files.
func (db *DB) Unregister(ctx context.Context, name string) error {
	return db.changeTable(ctx, name, func(s *Session) error {
		table := s.tables[sqltext.Fold(name)]
		if table == nil {
			return errors.New("it is not registered")
		}
		view, err := s.viewOf(ctx, table)
		if view != nil || s.behind(table) {
			err = s.withViews(ctx, func(c *duck.Conn) error { return c.Exec(ctx, "DROP VIEW IF EXISTS memory.main."+sqltext.Name(name)) })
		}
		if err == nil {
			table.close()
			delete(s.tables, sqltext.Fold(name))
			s.epoch++
		}
		return err
	})
}

// alter prepares for a statement that may change what a name means.
func (s *Session) alter(ctx context.Context) error {
	if !s.altered {
		s.altered, s.epoch = true, s.epoch+1
		for _, table := range s.tables {
			if err := s.noteDefinition(ctx, s.Conn, table); err != nil {
				return err
			}
		}
	}
	s.epoch++
	return nil
}

func (s *Session) noteDefinition(ctx context.Context, c *duck.Conn, table *registered) error {
	if !s.altered {
		return nil
	}
	views, err := c.Texts(context.WithoutCancel(ctx), "SELECT view_name, sql FROM system.main.duckdb_views() WHERE database_name = 'memory' AND schema_name = 'main' AND NOT internal")
	for _, view := range views {
		if sqltext.SameName(view[0], table.name) {
			table.definitions[view[1]] = table.selection
		}
	}
	return err
}

// registration returns the registered table that an object is the view of, or nil.
func (s *Session) registration(o *Object) *registered {
	if table := s.tables[sqltext.Fold(o.name)]; table != nil && o.in("memory", "main") && (!s.altered || table.definitions[o.SQL] != "") {
		return table
	}
	return nil
}

// viewOf returns a table's view, or nil if a statement has dropped or replaced it.
func (s *Session) viewOf(ctx context.Context, table *registered) (*Object, error) {
	views, err := s.inMain(ctx, table.name)
	if len(views) != 1 || s.registration(views[0]) == nil {
		return nil, err
	}
	return views[0], err
}

// Refresh opens again the text and Arrow whose files have changed, and has each view read what its
// table now is, also after a rollback. A failure to open waits for a statement that reads the table.
func (s *Session) Refresh(ctx context.Context) error {
	s.syncRemote(ctx)
	s.paths = slices.DeleteFunc(s.paths, func(d *Dataset) bool {
		stale := s.changed(ctx, d)
		if stale {
			d.close()
			s.epoch++
		}
		return stale
	})
	for _, table := range s.tables {
		if table.text == nil && table.files == nil && len(table.definitions) < 2 {
			continue
		}
		view, _ := s.viewOf(ctx, table) // it fails in an aborted transaction, which must be able to end
		if view == nil && !s.behind(table) {
			continue
		}
		if s.changed(ctx, table.Dataset) {
			d, err := s.openPath(ctx, table.Dataset.name, table.options)
			if table.failure = err; err == nil {
				table.close()
				table.Dataset = d
			}
			s.epoch++
		}
		if table.selection != table.sql || s.altered && !s.behind(table) && table.definitions[view.SQL] != table.sql {
			table.failure = s.define(ctx, table)
		}
	}
	return ctx.Err()
}

// AtPath returns the dataset at a path that a statement names as a table, or nil if the name is
// DuckDB's to make sense of. As there, a bare word is never a path.
func (s *Session) AtPath(ctx context.Context, path string) (*Dataset, error) {
	// An external database gives up only what DuckDB reads as Parquet. The rest may be for a replacement scan of the owner's.
	if !mayBePath(path) || s.DB.External() && (!strings.HasSuffix(path, ".parquet") || storage.Served(path)) {
		return nil, nil
	}
	if err := s.checkAllowed(ctx, path); err != nil {
		return nil, InputError{Err: err}
	}
	if i := slices.IndexFunc(s.paths, func(d *Dataset) bool { return d.name == path }); i >= 0 {
		d := s.paths[i]
		s.paths = append(slices.Delete(s.paths, i, i+1), d)
		return d, nil
	}
	d, err := s.openPath(ctx, path, s.DB.opts.Text)
	switch {
	case errors.Is(err, errNoFile):
		return nil, nil
	case err != nil:
		return nil, InputError{Err: err}
	case d.parquet != path:
		s.paths = append(s.paths, d)
	}
	return d, nil
}

// checkAllowed fails for a path that settings such as enable_external_access keep DuckDB from. They would
// not stop the engine's own readers. DuckDB itself opens each local Parquet file before those do.
func (s *Session) checkAllowed(ctx context.Context, path string) error {
	if storage.Served(path) {
		path = s.DB.RemoteCache().Local(path)
	} else if formatByName(path) == parquetFormat && !isFolder(path) {
		return nil
	}
	if !s.altered {
		return nil
	}
	_, err := s.DB.Texts(ctx, "FROM system.main.glob("+sqltext.Text(path)+") LIMIT 1") // where a failure ends no transaction
	if errors.Is(err, duck.ErrPermission) {
		return duck.Unquoted(err)
	}
	return nil
}

// trimPaths closes the datasets whose paths were named longest ago. Those of the latest statement stay, however
// many they are, since it may be bound again.
func (s *Session) trimPaths() {
	for ; len(s.paths) > max(maxPaths, s.latestPaths); s.epoch++ {
		s.paths[0].close()
		s.paths = slices.Delete(s.paths, 0, 1)
	}
}

// Registered returns the dataset of a registered table if a name's one meaning is its view, and otherwise nil.
func (s *Session) Registered(meanings ...*Object) *Dataset {
	if len(meanings) != 1 || s.registration(meanings[0]) == nil {
		return nil
	}
	return s.registration(meanings[0]).Dataset
}
