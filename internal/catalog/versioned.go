package catalog

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/plansql"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Versioned is a table that is replaced by later versions of itself. Its Parquet files hold its columns under field ids, as a lake's do.
type Versioned struct {
	// Version changes whenever the rows or the columns do.
	Version string
	// SQL is the SELECT by which DuckDB reads it all. Tail is the same for the rows that follow the
	// files, or is empty if there are none.
	SQL, Tail string
	// Fields has an element for each of its columns. Without any, only DuckDB reads the table.
	Fields []FieldID
	// Files have their paths, and their deleted rows.
	Files []source.LakeFile
	// Release is called once the SQL is no longer needed.
	Release func()
}

// FieldID says where files have a column. In one that lacks it, the column is the text Initial cast
// to its type, or NULL.
type FieldID struct {
	ID      int64
	Initial *string
}

// VersionOf returns the version of the versioned table that has a name, if one does. Otherwise
// it reports whether something else has that name.
func (db *DB) VersionOf(ctx context.Context, name string) (version string, taken bool, err error) {
	version, err = InSession(ctx, db, func(s *Session) (string, error) {
		objects, err := s.inMain(ctx, name)
		if table := s.unseen(name, objects); table != nil {
			taken = true
			return table.version, err
		}
		if taken = len(objects) > 0; !taken || s.registration(objects[0]) == nil {
			return "", err
		}
		return s.registration(objects[0]).version, err
	})
	return version, taken && version == "", err
}

// RegisterVersioned makes a table of that name, and takes it over even if it fails.
func (db *DB) RegisterVersioned(ctx context.Context, name string, table Versioned) error {
	d := &Dataset{name: name, sql: table.SQL, version: table.Version, endings: []func(){table.Release}}
	err := db.register(ctx, name, func(s *Session) (_ *Dataset, err error) {
		d.latest = new(atomic.Pointer[Dataset])
		if earlier := s.tables[sqltext.Fold(name)]; earlier != nil && earlier.latest != nil {
			d.latest = earlier.latest
		}
		d.latest.Store(d)
		if table.Fields != nil {
			d.fragments, err = s.versionedFragments(ctx, d, table)
		}
		return d, err
	})
	if err != nil {
		d.close()
	}
	return err
}

// versionedFragments returns the table as the arms read it. Its tail becomes a file like the others.
func (s *Session) versionedFragments(ctx context.Context, d *Dataset, table Versioned) ([]source.Fragment, error) {
	columns, err := s.Columns(ctx, "("+table.SQL+")")
	if err != nil {
		return nil, err
	}
	var fields []source.Field
	for i, column := range columns {
		field := source.Field{ID: table.Fields[i].ID, Constant: source.Constant{Name: column.Name, Type: column.Type, Value: plan.Value{Null: true}}}
		if initial := table.Fields[i].Initial; initial != nil && !column.Type.Portable() {
			continue // so only DuckDB reads it
		} else if initial != nil {
			rows, err := s.Query(ctx, "SELECT "+plansql.Cast(sqltext.Text(*initial), column.Type))
			if err != nil {
				return nil, err
			}
			field.Value = rows.Value(0, column.Type)
			rows.Release()
		}
		fields = append(fields, field)
	}
	var fragments []source.Fragment
	for _, file := range table.Files {
		file.Fields = fields
		fragments = append(fragments, file)
	}
	if table.Tail == "" && len(fragments) > 0 {
		return fragments, nil
	}
	path, err := d.temporary()
	if err != nil {
		return nil, err
	}
	return append(fragments, source.ParquetFile{Path: path, Private: true}), s.Exec(ctx, fmt.Sprintf("COPY (%s) TO %s (%s)", cmp.Or(table.Tail, table.SQL), sqltext.Text(path), duck.ParquetFormat(true)))
}
