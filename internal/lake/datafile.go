package lake

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/ducksplit/ducksplit/internal/cluster"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/host"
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
	opts := x.lake.clustering
	opts.Progress = f.progress
	return x.put(ctx, table, "", func(local string) error {
		file := cluster.File{Query: "SELECT " + sqltext.Commas(values) + " FROM " + f.from, Rows: f.rows, Path: local, FieldIDs: fieldIDs(columns)}
		file.Intervals = slices.ContainsFunc(columns, func(c Column) bool { return c.Type.Name == "interval" })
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

// put writes a new file of a table, durably.
func (x *Txn) put(ctx context.Context, table *Table, suffix string, write func(local string) error) (*newFile, error) {
	name, err := x.lake.newName(suffix)
	if err != nil {
		return nil, err
	}
	f := &newFile{name: name}
	x.written = append(x.written, table.path+f.name)
	return f, x.lake.store.Put(ctx, table.path+f.name, func(local string) error {
		if err := write(local); err != nil {
			return err
		}
		return f.measure(local)
	})
}
