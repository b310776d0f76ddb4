package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Origin is where the arms find a table's rows.
type Origin struct {
	// Files are in the order of the rows. Batches that were never in a file have none.
	Files []string

	// paths are the Parquet files, globs or folders that expand to Files.
	paths   []string
	options ParquetOptions
	// dataset is nil for a call of read_parquet.
	dataset *Dataset
	// only, if not nil, holds those of the Files that are read.
	only []source.ParquetFile
}

// ParquetOptions say how the arms read Parquet files.
type ParquetOptions struct {
	// Flat says that folders such as year=2025 are not columns.
	Flat bool
	// BinaryAsString says that byte arrays with no annotation are text.
	BinaryAsString bool
	// UnionByName says that a column is NULL in the files that lack it, and Filename that each file's path is a column.
	UnionByName, Filename bool
}

// Key is the same for origins of the same rows, as long as their files do not change.
func (o *Origin) Key() string {
	if o.paths == nil {
		return fmt.Sprintf("%p", o.dataset)
	}
	return fmt.Sprint(o.options) + "\x00" + strings.Join(slices.Concat(o.Files, each.Of(o.only, source.ParquetFile.Name)), "\x00")
}

// IsParquet reports whether DuckDB reads the rows straight from Parquet files.
func (o *Origin) IsParquet() bool {
	return o.paths != nil && (o.dataset == nil || o.dataset.text == nil)
}

// Succeeds reports whether the origins are versions of one versioned table, and this is the latest.
func (o *Origin) Succeeds(earlier *Origin) bool {
	return earlier.dataset != nil && earlier.dataset != o.dataset && earlier.dataset.latest != nil && earlier.dataset.latest.Load() == o.dataset
}

// Gone reports whether the rows were those of a table that has been dropped or opened again. Those of
// a versioned table live on in its later versions.
func (o *Origin) Gone() bool {
	if o.dataset.IsOwn() {
		return o.dataset.closed.Load()
	}
	if o.dataset != nil && o.dataset.latest != nil {
		return o.dataset.latest.Load().closed.Load()
	}
	return o.dataset != nil && o.dataset.closed.Load() && !slices.Equal(o.paths, []string{o.dataset.path})
}

// OpenTable reads what the arms must know of a table.
func (db *DB) OpenTable(ctx context.Context, o *Origin) (*source.Table, error) {
	switch {
	case o.only != nil:
		return source.Open(ctx, each.Of(o.only, func(file source.ParquetFile) source.Fragment { return file }))
	case o.paths == nil && o.dataset.fragments != nil:
		return source.Open(ctx, o.dataset.fragments)
	case o.paths == nil:
		return source.Open(ctx, each.Of(o.dataset.batches, func(b *source.Batches) source.Fragment { return b }))
	}
	files, err := db.parquetFragments(ctx, o.Files, o.options)
	if err != nil {
		return nil, err
	}
	table, err := source.Open(ctx, each.Of(files, func(file source.ParquetFile) source.Fragment {
		if o.options.Filename {
			file.Constants = append(slices.Clip(file.Constants), source.Constant{Name: FilenameColumn, Type: plan.Type{Kind: plan.Varchar}, Value: plan.Value{Text: file.Path}})
		}
		d := o.dataset
		if d != nil && d.text != nil {
			return source.TextCopy{ParquetFile: file, Texts: d.files}
		}
		file.Private = d != nil && d.folder != "" && filepath.Dir(file.Path) == d.folder // the copy of a stream
		return file
	}))
	if err == nil && o.options.UnionByName {
		table.UniteByName()
	}
	return table, err
}

// Locate returns the origin of a dataset's rows.
func (s *Session) Locate(ctx context.Context, d *Dataset) (o *Origin, err error) {
	switch o = (&Origin{Files: d.files, dataset: d}); {
	case d.own != nil:
		err = s.describeOwn(ctx, d)
	case d.parquet != "":
		o.paths = []string{d.parquet}
		o.Files, err = s.files(ctx, o.paths)
	case d.fragments != nil:
		o.Files = each.Of(d.fragments, source.Fragment.Name)
	case d.version != "":
		err = errors.New("only DuckDB can work out some of the table's values")
	case d.text != nil:
		err = cmp.Or(d.unstorable, ErrUnstored)
	}
	if err != nil {
		return nil, err
	}
	return o, nil
}

// Locate returns the origin of a registered table, or of what is at a path. It stores text.
func (db *DB) Locate(ctx context.Context, name string) (*Origin, error) {
	return InSession(ctx, db, func(s *Session) (_ *Origin, err error) {
		if err := s.Refresh(ctx); err != nil {
			return nil, err
		}
		var d *Dataset
		if table := s.tables[sqltext.Fold(name)]; table != nil {
			d, err = table.Dataset, table.failure
		} else if d, err = s.AtPath(ctx, name); d == nil {
			d = &Dataset{path: name, parquet: name}
		}
		if err == nil && d.awaitsStoring() {
			err = s.store(ctx, d)
		}
		if err != nil {
			return nil, err
		}
		return s.Locate(ctx, d)
	})
}

// LocateParquet returns the origin of the rows in some Parquet files, globs or folders.
func (s *Session) LocateParquet(ctx context.Context, paths []string, options ParquetOptions) (*Origin, error) {
	files, err := s.files(ctx, paths)
	if err != nil {
		return nil, err
	}
	return &Origin{Files: files, paths: paths, options: options}, nil
}

// Moved reports whether an origin's paths now stand for other files.
func (s *Session) Moved(ctx context.Context, o *Origin) bool {
	if o.paths == nil {
		return false
	}
	files, err := s.files(ctx, o.paths)
	return err != nil || !slices.Equal(files, o.Files)
}
