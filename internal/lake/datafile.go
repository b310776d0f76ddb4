package lake

import (
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/ducksplit/ducksplit/compact/cluster"
	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// dataFile is a data file to write.
type dataFile struct {
	// from is a relation of rows rows. It has the columns, and then those of the format's own that are
	// wanted, all by Ref.
	from              string
	rows              int64
	columns, internal []Column
	layout            Layout
	partition         partition
	// progress may be nil.
	progress func(done, total int64)
}

// spec returns the writer's form of a layout of the table's columns.
func (t *Table) spec(l Layout) cluster.Spec {
	return cluster.Spec{
		Columns: each.Of(l.Cluster, func(id int64) string { return t.Columns[FindID(t.Columns, id)].Name }),
		Sort:    l.Sort, Unique: slices.Equal(l.Cluster, t.Policy.Key), Bits: l.Bits, RowGroupRows: l.RowGroupRows,
	}
}

// CheckLayout returns what is wrong with the table's declared layout.
func (t *Table) CheckLayout() error { return t.spec(t.Policy.Layout).Check() }

// putData writes a data file of a table. review, if not nil, is given a relation of what is in it.
func (x *Txn) putData(ctx context.Context, table *Table, f dataFile, review func(written string) error) (*newFile, error) {
	columns := slices.Concat(f.columns, f.internal)
	values := each.Of(columns, func(c Column) string {
		if c.Type.scalar().bits > 64 {
			return fmt.Sprintf("CAST(%s AS %s) AS %s", c.Ref(), wideInteger, sqltext.Name(c.Name))
		}
		return c.Ref() + " AS " + sqltext.Name(c.Name)
	})
	confusable, err := f.inspect(ctx, x.Scope)
	if err != nil {
		return nil, err
	}
	opts := x.lake.clustering
	opts.Progress = f.progress
	return x.put(ctx, table, f.partition.folder, "", func(local string) error {
		file := cluster.File{Query: "SELECT " + sqltext.Commas(values) + " FROM " + f.from, Rows: f.rows, Path: local, FieldIDs: fieldIDs(columns), NoDictionary: confusable}
		if _, err := cluster.Write(ctx, x.Scope.Scratch, file, table.spec(f.layout), opts); err != nil || review == nil {
			return err
		}
		return review(readFields([]string{local}, columns))
	})
}

func fieldIDs(columns []Column) string {
	return sqltext.Commas(each.Of(columns, func(c Column) string {
		if len(c.Type.Fields) == 0 {
			return fmt.Sprintf("%s: %d", sqltext.Name(c.Name), c.ID)
		}
		return fmt.Sprintf("%s: {__duckdb_field_id: %d, %s}", sqltext.Name(c.Name), c.ID, fieldIDs(c.Type.Fields))
	}))
}

// describeRows describes some columns of a relation of so many rows, and counts an expression's values.
func describeRows(ctx context.Context, scope *host.Scope, from, counted string, rows int64, columns []Column) (count int64, all []stats, err error) {
	aggregates, err := scope.Texts(ctx, fmt.Sprintf("SELECT CAST(count(%s) AS VARCHAR), %s FROM %s", counted, sqltext.Commas(each.Of(columns, statsSQL)), from))
	if err != nil {
		return 0, nil, err
	}
	for four := range slices.Chunk(aggregates[0][1:], 4) {
		all = append(all, parseStats(four, rows))
	}
	return number(aggregates[0][0]), all, nil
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
	columns   []Column
	stats     []stats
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
	c.exec("INSERT INTO ducklake_data_file VALUES (?, ?, ?, ?, ?, ?, ?, 'parquet', ?, ?, ?, ?, ?, NULL, NULL, ?)",
		id, table.ID, f.begin, ending(end), f.order, f.name, true, f.rows, f.size, f.footer, f.firstRowID,
		c.addPartitionValues(table.ID, id, partitioning, f.partition), f.partialMax)
	c.addFileStats(&Table{ID: table.ID, Columns: f.columns}, id, f.stats)
	return id
}

// measure reads the sizes of a Parquet file and of its footer.
func (f *newFile) measure(local string) error {
	file, err := os.Open(local)
	if err != nil {
		return err
	}
	defer file.Close()
	var tail [8]byte
	end, err := file.Seek(-int64(len(tail)), io.SeekEnd)
	if err == nil {
		_, err = io.ReadFull(file, tail[:])
	}
	f.size, f.footer = end+int64(len(tail)), int64(binary.LittleEndian.Uint32(tail[:]))
	return err
}

// put writes a new file of a table, durably, in a folder under the table's own or else in that.
func (x *Txn) put(ctx context.Context, table *Table, folder, suffix string, write func(local string) error) (*newFile, error) {
	name, err := x.lake.newName(suffix)
	if err != nil {
		return nil, err
	}
	f := &newFile{name: folder + name}
	x.written = append(x.written, table.path+f.name)
	return f, x.lake.store.Put(ctx, table.path+f.name, func(local string) error {
		if err := write(local); err != nil {
			return err
		}
		return f.measure(local)
	})
}
