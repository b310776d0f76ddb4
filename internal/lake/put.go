package lake

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/ducksplit/ducksplit/compact/cluster"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/datafile"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// pendingFile is a data file to write.
type pendingFile struct {
	// from is a relation of rows rows. It has the columns, and then those of the format's own that are
	// wanted, all by Ref.
	from              string
	rows              int64
	columns, internal []schema.Column
	layout            Layout
	partition         partition
	// parquet has options of DuckDB's COPY.
	parquet []string
	// progress may be nil.
	progress func(done, total int64)
}

// spec returns the writer's form of a layout of the table's columns.
func (t *Table) spec(l Layout) cluster.Spec {
	return cluster.Spec{
		Columns: schema.Names(schema.WithIDs(t.Columns, l.Cluster)),
		Sort:    l.Sort, Unique: slices.Equal(l.Cluster, t.Policy.Key), Bits: l.Bits, RowGroupRows: l.RowGroupRows,
	}
}

// CheckLayout returns what is wrong with the table's declared layout.
func (t *Table) CheckLayout() error { return t.spec(t.Policy.Layout).Check() }

// putData writes a data file of a table. review, if not nil, is given a relation of what is in it.
func (x *Txn) putData(ctx context.Context, table *Table, f pendingFile, review func(written string) error) (*newFile, error) {
	return x.put(ctx, table, f.partition.folder, "", func(local string) error {
		if err := x.write(ctx, table, f, local); err != nil || review == nil {
			return err
		}
		return review(datafile.Read([]string{local}, slices.Concat(f.columns, f.internal)))
	})
}

// write writes a data file to a local path.
func (x *Txn) write(ctx context.Context, table *Table, f pendingFile, local string) error {
	columns := slices.Concat(f.columns, f.internal)
	values := each.Of(columns, func(c schema.Column) string { return c.Type.ForParquet(c.Ref()) + " AS " + sqltext.Name(c.Name) })
	confusable, err := schema.Inspect(ctx, x.Scope, f.from, f.columns)
	if err != nil {
		return err
	}
	opts := x.lake.clustering
	opts.Progress = f.progress
	_, err = cluster.Write(ctx, x.Scope.Scratch, cluster.File{Query: "SELECT " + sqltext.Commas(values) + " FROM " + f.from, Rows: f.rows, Path: local,
		FieldIDs: datafile.FieldIDs(columns), NoDictionary: confusable, CopyOptions: f.parquet}, table.spec(f.layout), opts)
	return err
}

// cut returns files of about a size that have the rows of one, in its order. Only writing it tells
// how large it is, so they are read from a temporary copy.
func (x *Txn) cut(ctx context.Context, table *Table, whole pendingFile, bytes int64) (files []pendingFile, err error) {
	folder, err := os.MkdirTemp("", "ducksplit-")
	if err != nil {
		return nil, err
	}
	x.Scope.Defer(func() { os.RemoveAll(folder) })
	local := filepath.Join(folder, "whole.parquet")
	if err := x.write(ctx, table, whole, local); err != nil {
		return nil, err
	}
	size, footer, err := datafile.Measure(local)
	count := min(max((size-footer+bytes-1)/bytes, 1), whole.rows)
	if count == 1 && len(whole.layout.Cluster) > 1 && !whole.layout.Sort { // whose row groups end where their cells do
		return []pendingFile{whole}, err
	}
	columns := slices.Concat(whole.columns, whole.internal)
	for i := range count {
		f, first, end := whole, whole.rows*i/count, whole.rows*(i+1)/count
		f.from = fmt.Sprintf("(SELECT %s FROM %s WHERE file_row_number BETWEEN %d AND %d)", schema.Refs(columns), datafile.Read([]string{local}, columns), first, end-1)
		f.rows, f.layout, f.progress = end-first, Layout{RowGroupRows: whole.layout.RowGroupRows}, nil
		files = append(files, f)
	}
	return files, err
}

// newFile is a Parquet file that a commit has written.
type newFile struct {
	// name is relative to its table's path.
	name         string
	size, footer int64
}

// addedFile is a data file as the catalog is to describe it.
type addedFile struct {
	*newFile
	rows      int64
	columns   []schema.Column
	stats     []schema.Stats
	partition partition
	// firstRowID is not valid for rows that were elsewhere, whose file has their ids.
	firstRowID sql.NullInt64
	// order is its place among the table's files, if that is not the last.
	order sql.NullInt64
	begin int64
	// partialMax is valid if its rows date from several snapshots, which a column then gives.
	partialMax sql.NullInt64
}

// addFile records a file that snapshots see until end, and returns its id.
func (c *commit) addFile(table *Table, partitioning int64, f addedFile, end int64) int64 {
	id := c.fileID()
	c.Exec(`INSERT INTO ducklake_data_file(data_file_id, table_id, begin_snapshot, end_snapshot, file_order, path, path_is_relative, file_format,
		record_count, file_size_bytes, footer_size, row_id_start, partition_id, partial_max) VALUES (?, ?, ?, ?, ?, ?, ?, 'parquet', ?, ?, ?, ?, ?, ?)`,
		id, table.ID, f.begin, ending(end), f.order, f.name, true, f.rows, f.size, f.footer, f.firstRowID,
		c.addPartitionValues(table.ID, id, partitioning, f.partition), f.partialMax)
	c.addFileStats(table.ID, id, f)
	return id
}

// put writes a new file of a table, durably, in a folder under the table's own or else in that.
func (x *Txn) put(ctx context.Context, table *Table, folder, suffix string, write func(local string) error) (*newFile, error) {
	name, err := x.lake.newName(suffix)
	if err != nil {
		return nil, err
	}
	f := &newFile{name: folder + name}
	x.written = append(x.written, table.path+f.name)
	return f, x.lake.Store.Put(ctx, table.path+f.name, func(local string) (err error) {
		if err = write(local); err == nil {
			f.size, f.footer, err = datafile.Measure(local)
		}
		return err
	})
}
