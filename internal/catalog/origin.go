package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/duck"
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
}

// ParquetOptions say how the arms read Parquet files.
type ParquetOptions struct {
	// Flat says that folders such as year=2025 are not columns.
	Flat bool
	// BinaryAsString says that byte arrays with no annotation are text.
	BinaryAsString bool
}

// Key is the same for origins of the same rows, as long as their files do not change.
func (o *Origin) Key() string {
	if o.paths == nil {
		return fmt.Sprintf("%p", o.dataset)
	}
	return fmt.Sprint(o.options) + "\x00" + strings.Join(o.Files, "\x00")
}

// Succeeds reports whether the origins are versions of one versioned table, and this is the latest.
func (o *Origin) Succeeds(earlier *Origin) bool {
	return earlier.dataset != nil && earlier.dataset != o.dataset && earlier.dataset.latest != nil && earlier.dataset.latest.Load() == o.dataset
}

// Gone reports whether the rows were those of a table that has been dropped or opened again. Those of
// a versioned table live on in its later versions.
func (o *Origin) Gone() bool {
	if o.dataset != nil && o.dataset.latest != nil {
		return o.dataset.latest.Load().closed.Load()
	}
	return o.dataset != nil && o.dataset.closed.Load() && !slices.Equal(o.paths, []string{o.dataset.path})
}

// OpenTable reads what the arms must know of a table.
func (db *DB) OpenTable(ctx context.Context, o *Origin) (*source.Table, error) {
	switch {
	case o.paths == nil && o.dataset.fragments != nil:
		return source.Open(ctx, o.dataset.fragments)
	case o.paths == nil:
		return source.Open(ctx, each.Of(o.dataset.batches, func(b *source.Batches) source.Fragment { return b }))
	}
	files, err := db.parquetFragments(ctx, o.Files, o.options)
	if err != nil {
		return nil, err
	}
	return source.Open(ctx, each.Of(files, func(file source.ParquetFile) source.Fragment {
		d := o.dataset
		if d != nil && d.text != nil {
			return source.TextCopy{ParquetFile: file, Texts: d.files}
		}
		file.Private = d != nil && d.folder != "" && filepath.Dir(file.Path) == d.folder // the copy of a stream
		return file
	}))
}

// Locate returns the origin of a dataset's rows.
func (s *Session) Locate(ctx context.Context, d *Dataset) (o *Origin, err error) {
	switch o = (&Origin{Files: d.files, dataset: d}); {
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

// parquetFragments returns Parquet files as the fragments of a table. Unless it is flat, each has the hive
// partitions that read_parquet finds for it among these files. Their types and values are DuckDB's own. It
// runs no statement unless the first path has a folder such as year=2025.
func (db *DB) parquetFragments(ctx context.Context, files []string, options ParquetOptions) ([]source.ParquetFile, error) {
	fragments := each.Of(files, func(path string) source.ParquetFile {
		return source.ParquetFile{Path: path, BinaryAsString: options.BinaryAsString}
	})
	if options.Flat || len(files) == 0 || len(partitionKeys(files[0])) == 0 {
		return fragments, nil
	}
	keys := partitionKeys(files[0])
	from := duck.ReadParquetGlobs(each.Of(files, sqltext.ExactPath), "hive_partitioning = true")
	described, err := db.Texts(ctx, "DESCRIBE FROM "+from)
	if errors.Is(err, duck.ErrPartitions) {
		return fragments, nil // DuckDB finds partitions only where all files have the same keys
	} else if err != nil {
		return nil, err
	}
	var constants []source.Constant
	var aliases, selected []string
	var types []plan.Type // of those selected, which are the constants numbered in readable
	var readable []int
	for i, column := range described {
		if aliases = append(aliases, sqltext.FileColumn(i)); slices.ContainsFunc(keys, func(key string) bool { return sqltext.SameName(key, column[0]) }) {
			constants = append(constants, source.Constant{Name: column[0], Type: plan.Type{Kind: plan.Kind(column[1])}, Value: plan.Value{Null: true}})
			if last := len(constants) - 1; constants[last].Type.Portable() {
				selected, types, readable = append(selected, sqltext.FileColumn(i)), append(types, constants[last].Type), append(readable, last)
			}
		}
	}
	// This reads no page. A file without rows gives none, and keeps its NULLs.
	values, err := db.Query(ctx, fmt.Sprintf("SELECT %s FROM %s f(%s) WHERE file_row_number = 0",
		sqltext.Commas(append(selected, "CAST(file_index AS BIGINT)")), from, sqltext.Commas(aliases)))
	if err != nil {
		return nil, err
	}
	defer values.Release()
	for i := range fragments {
		fragments[i].Constants = slices.Clone(constants)
	}
	for row := range values.Values(append(types, plan.Type{Kind: plan.Int64})...) {
		own := fragments[row[len(readable)].Int.Int64()].Constants
		for i, at := range readable {
			own[at].Value = row[i]
		}
	}
	return fragments, nil
}

// partitionKeys returns the keys of the folders in a path that DuckDB may take for partitions.
func partitionKeys(path string) (keys []string) {
	folders := strings.Split(strings.ReplaceAll(path, `\`, "/"), "/")
	for _, folder := range folders[:len(folders)-1] {
		if key, value, found := strings.Cut(folder, "="); found && key != "" && !strings.Contains(value, "=") && !strings.ContainsAny(folder, "?\n") {
			keys = append(keys, key)
		}
	}
	return keys
}
