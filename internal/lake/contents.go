package lake

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/internal/lake/datafile"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// Contents is rows of a table. Their order is that of the files, and then the inlined rows.
type Contents struct {
	// Columns are found in a file by their ids. One that a file lacks has its initial value, and
	// one that has a narrower type there is cast.
	Columns []schema.Column
	Files   []File
	Inlined []Inlined
}

// File is a Parquet file of a table.
type File struct {
	ID int64
	// Path is local.
	Path string
	// Rows counts the deleted rows too.
	Rows int64
	// Deleted holds the positions that are not part of the contents. It is nil if all are.
	Deleted datafile.Bitmap

	// firstRowID is that of its first row, where the file has no ids of its own.
	firstRowID int64
	// order is its place among the table's files. Its id decides among equals.
	order int64
	shape *datafile.Shape
}

// Live counts the rows that are not deleted.
func (f File) Live() int64 { return f.Rows - f.Deleted.Count() }

func (f File) compare(g File) int {
	return cmp.Or(cmp.Compare(f.order, g.order), cmp.Compare(f.ID, g.ID))
}

// Inlined is rows that the catalog holds under one version of a table's columns.
type Inlined struct {
	Columns []schema.Column
	// Rows hold a row id and then the columns: the text of each value, or a blob's bytes.
	Rows [][]sql.NullString

	table string
}

// Count returns the number of rows.
func (c *Contents) Count() (count int64) {
	for _, f := range c.Files {
		count += f.Live()
	}
	for _, in := range c.Inlined {
		count += int64(len(in.Rows))
	}
	return count
}

// StoredFile is a data file with its history.
type StoredFile struct {
	File
	Begin, End, PartialMax, bytes int64
	partitioning, mapping         int64 // their ids, or -1
	DeleteFiles                   []DeleteFile
	InlinedDeletes                []datafile.Deletion
}

// Admits fails on the deletion of a row that the file does not have.
func (f *StoredFile) Admits(d datafile.Deletion) error {
	if d.Position < 0 || d.Position >= f.Rows {
		return fmt.Errorf("row %d of %s is marked as deleted, but it has %d rows", d.Position, f.Path, f.Rows)
	}
	return nil
}

// Files returns a table's data files that meet a condition on f, in order, with their deletes.
func (t Tx) Files(table *Table, condition string, args ...any) (files []*StoredFile) {
	var f StoredFile
	var relative, plain bool
	byID := map[int64]*StoredFile{}
	where := fmt.Sprintf(" WHERE f.table_id = %d AND %s", table.ID, condition)
	t.Each(fmt.Sprintf(`SELECT data_file_id, path, path_is_relative, record_count, coalesce(row_id_start, 0), begin_snapshot,
			coalesce(end_snapshot, %d), coalesce(partial_max, -1), lower(file_format) = 'parquet',
			coalesce(file_order, data_file_id), coalesce(file_size_bytes, 0), coalesce(partition_id, -1), coalesce(mapping_id, -1)
		FROM ducklake_data_file f`, Latest)+where+" ORDER BY coalesce(file_order, data_file_id), data_file_id", args,
		[]any{&f.ID, &f.Path, &relative, &f.Rows, &f.firstRowID, &f.Begin, &f.End, &f.PartialMax, &plain, &f.order, &f.bytes, &f.partitioning, &f.mapping}, func() {
			file := f
			if file.Path = t.lake.Resolve(table.path, f.Path, relative); !plain {
				t.Fail(fmt.Errorf("%s is not Parquet: %w", file.Path, errors.ErrUnsupported))
			}
			files, byID[f.ID] = append(files, &file), &file
		})
	if len(files) == 0 {
		return nil
	}
	mappings := map[int64]nameMapping{}
	for _, file := range files {
		if file.mapping < 0 {
			continue
		}
		if _, read := mappings[file.mapping]; !read {
			mappings[file.mapping] = t.nameMapping(file.mapping)
		}
		var err error
		file.shape, err = mappings[file.mapping].shape(file.Path)
		t.Fail(err)
	}
	var format string
	ofThose := " IN (SELECT f.data_file_id FROM ducklake_data_file f" + where + ")"
	var d DeleteFile
	t.Each(fmt.Sprintf(`SELECT data_file_id, delete_file_id, path, path_is_relative, begin_snapshot, coalesce(end_snapshot, %d), lower(format)
		FROM ducklake_delete_file WHERE data_file_id`, Latest)+ofThose+" ORDER BY begin_snapshot", args,
		[]any{&f.ID, &d.ID, &d.Path, &relative, &d.Begin, &d.end, &format}, func() {
			if d.Path = t.lake.Resolve(table.path, d.Path, relative); format != "parquet" && format != "puffin" {
				t.Fail(fmt.Errorf("the delete file %s has the format %s: %w", d.Path, format, errors.ErrUnsupported))
			}
			d.Vectors = format == "puffin"
			byID[f.ID].DeleteFiles = append(byID[f.ID].DeleteFiles, d)
		})
	if name := InlinedDeletesTable(table.ID); t.Exists(name) {
		var row datafile.Deletion
		t.Each("SELECT file_id, row_id, begin_snapshot FROM "+name+" WHERE file_id"+ofThose, args,
			[]any{&f.ID, &row.Position, &row.Snapshot}, func() { byID[f.ID].InlinedDeletes = append(byID[f.ID].InlinedDeletes, row) })
	}
	return files
}

// hidden returns the positions of a file that a snapshot does not see: those deleted by then, and
// in a file that maintenance has put together, those inserted later.
func (l *Lake) hidden(ctx context.Context, f *StoredFile, snapshot int64) (hidden datafile.Bitmap, err error) {
	if snapshot < f.Begin || snapshot >= f.End {
		return datafile.Bitmap(nil).Complement(f.Rows), nil
	}
	hide := func(deletions []datafile.Deletion) error {
		if len(deletions) > 0 && hidden == nil {
			hidden = make(datafile.Bitmap, max(f.Rows, 0)/64+1)
		}
		words, rows := hidden, uint64(max(f.Rows, 0))
		for _, d := range deletions {
			if at := uint64(d.Position); at >= rows {
				return f.Admits(d)
			} else if d.Snapshot <= snapshot {
				words[at/64] |= 1 << (at % 64)
			}
		}
		return nil
	}
	err = hide(f.InlinedDeletes)
	for _, d := range f.DeleteFiles {
		if d.Begin <= snapshot && snapshot < d.end && err == nil {
			err = l.VisitDeletes(ctx, d, hide)
		}
	}
	if err != nil {
		return nil, err
	}
	if f.PartialMax <= snapshot {
		return hidden, nil
	}
	local, err := l.Local(ctx, f.Path)
	if err != nil {
		return nil, err
	}
	err = l.scratch.Pairs(ctx, fmt.Sprintf("SELECT file_row_number, %[1]s FROM %[2]s WHERE %[1]s > %[3]d",
		datafile.SnapshotID.Ref(), datafile.Read([]string{local}, []schema.Column{datafile.SnapshotID}), snapshot),
		func(position, _ int64) { hidden.Add(position) })
	return hidden, err
}

// include adds what is not hidden of a file.
func (l *Lake) include(ctx context.Context, c *Contents, f File, hidden datafile.Bitmap) (err error) {
	if count := hidden.Count(); count == f.Rows {
		return nil
	} else if count > 0 {
		f.Deleted = hidden
	}
	if f.Path, err = l.Local(ctx, f.Path); err == nil {
		f.shape, err = l.Shape(ctx, f, f.Path, c.Columns)
	}
	c.Files = append(c.Files, f)
	return err
}

// Contents returns a table's rows at its snapshot.
func (l *Lake) Contents(ctx context.Context, table *Table) (*Contents, error) {
	return l.contents(ctx, table, nil)
}

func (l *Lake) contents(ctx context.Context, table *Table, probe *Probe) (*Contents, error) {
	c := &Contents{Columns: table.Columns}
	var files []*StoredFile
	err := l.Read(ctx, func(t Tx) {
		t.retained(table.Snapshot)
		files = nil
		condition, args := fmt.Sprint("f.begin_snapshot <= ", table.Snapshot), []any(nil)
		switch {
		case probe == nil:
		case probe.without != nil:
			condition += " AND f.data_file_id NOT IN (" + FormatIDs(probe.without) + ")"
		case probe.Values == nil:
			condition += " AND (partial_max IS NOT NULL OR begin_snapshot NOT IN (SELECT snapshot_id FROM ducksplit_write WHERE table_id = ? AND freshness >= ?))"
			args = []any{table.ID, probe.Before.UnixMicro()}
		case t.outOfBounds(table, probe):
			return
		default: // only the files whose bounds admit one of the values
			excluded, bounds := t.excluded(table, probe)
			condition += " AND NOT EXISTS (SELECT 1 FROM ducklake_file_column_stats s WHERE s.data_file_id = f.data_file_id AND " + excluded + ")"
			args = bounds
		}
		// Apart, each of these is a range of an index.
		for _, ended := range []string{"end_snapshot IS NULL", fmt.Sprint("end_snapshot > ", table.Snapshot)} {
			files = append(files, t.Files(table, condition+" AND f."+ended, args...)...)
		}
		slices.SortFunc(files, func(a, b *StoredFile) int { return a.compare(b.File) })
		c.Inlined = t.inlined(table.ID, probe, fmt.Sprintf("(end_snapshot IS NULL OR end_snapshot > %d) AND begin_snapshot + 0 <= %[1]d", table.Snapshot))
	})
	if err == nil {
		err = l.prefetch(ctx, files, table.Snapshot)
	}
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		hidden, err := l.hidden(ctx, f, table.Snapshot)
		if err == nil {
			err = l.include(ctx, c, f.File, hidden)
		}
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

// prefetch asks for the remote files that some snapshots see, many at a time, so that reading them
// one by one does not wait for each.
func (l *Lake) prefetch(ctx context.Context, files []*StoredFile, snapshots ...int64) error {
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(storage.Requests)
	ask := func(path string, begin, end int64) {
		if storage.IsRemote(path) && slices.ContainsFunc(snapshots, func(s int64) bool { return begin <= s && s < end }) {
			requests.Go(func() error {
				_, err := l.Local(ctx, path)
				return err
			})
		}
	}
	for _, f := range files {
		ask(f.Path, f.Begin, f.End)
		for _, d := range f.DeleteFiles {
			ask(d.Path, d.Begin, d.end)
		}
	}
	return requests.Wait()
}
