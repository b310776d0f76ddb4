package lake

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"os"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
)

// deleteFile lists deleted positions of one data file.
type deleteFile struct {
	id, begin, end int64
	path           string
}

// deleteRow is a row of a delete file.
type deleteRow struct {
	File     string `parquet:"file_path,dict,id(2147483646)"`
	Position int64  `parquet:"pos,delta,id(2147483645)"`
	Snapshot int64  `parquet:"_ducklake_internal_snapshot_id,dict,id(2147483539)"`
}

// visitDeletes gives visit the deletions of a delete file, some at a time. Without a column of
// snapshots, all date from the file's own.
func (l *Lake) visitDeletes(ctx context.Context, d deleteFile, visit func([]deletion) error) error {
	local, err := l.store.Get(ctx, d.path)
	if err != nil {
		return err
	}
	table, err := source.OpenParquet(ctx, []string{local})
	if err != nil {
		return fmt.Errorf("read a delete file: %w", err)
	}
	integers := source.Shape{Name: "pos", Type: plan.Type{Kind: plan.Int64}, Width: 8, Min: big.NewInt(0), Max: big.NewInt(math.MaxInt64)}
	shapes := []source.Shape{integers}
	if integers.Name = snapshotColumn.Name; slices.Contains(table.Files()[0].Columns, integers.Name) {
		shapes = append(shapes, integers)
	}
	deletions := make([]deletion, min(table.Rows()+1, 1<<12))
	reader := table.NewReader(shapes, len(deletions))
	defer reader.Close()
	for reader.Range(0, table.Rows()); ; {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read a delete file: %w", err)
		}
		at := func(column, row int) int64 {
			return int64(binary.LittleEndian.Uint64(batch.Columns[column].Data[8*row:]))
		}
		for i := range batch.Rows {
			if deletions[i] = (deletion{at(0, i), d.begin}); len(shapes) > 1 {
				deletions[i].snapshot = at(1, i)
			}
		}
		if err := visit(deletions[:batch.Rows]); err != nil {
			return err
		}
	}
}

// writeDeletes writes the delete file of a data file.
func writeDeletes(local, dataFile string, deletions []deletion) error {
	slices.SortFunc(deletions, func(a, b deletion) int { return cmp.Compare(a.position, b.position) })
	file, err := os.Create(local)
	if err != nil {
		return err
	}
	writer := parquet.NewGenericWriter[deleteRow](file, parquet.Compression(&parquet.Zstd), parquet.DataPageVersion(1))
	for part := range slices.Chunk(deletions, 4096) {
		if _, err := writer.Write(each.Of(part, func(d deletion) deleteRow { return deleteRow{dataFile, d.position, d.snapshot} })); err != nil {
			return errors.Join(err, file.Close())
		}
	}
	return errors.Join(writer.Close(), file.Close())
}

// filedDeletions returns what a data file's delete files say, as one list.
func (l *Lake) filedDeletions(ctx context.Context, f *storedFile) (all []deletion, err error) {
	var seen Bitmap
	for _, d := range f.deleteFiles { // oldest first, and each has the positions of the last
		err = l.visitDeletes(ctx, d, func(some []deletion) error {
			for _, row := range some {
				if err := f.admits(row); err != nil {
					return err
				}
				if !seen.Has(row.position) {
					seen.add(row.position)
					all = append(all, deletion{row.position, max(row.snapshot, d.begin)})
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// fileInlinedDeletes moves the inlined deletes of a table's data files that meet a condition on f into
// their delete files, and counts them.
func (c *commit) fileInlinedDeletes(ctx context.Context, table *Table, condition string) (count int64) {
	name := inlinedDeletes(table.ID)
	if !c.exists(name) {
		return 0
	}
	for _, f := range c.files(table, condition+" AND f.data_file_id IN (SELECT file_id FROM "+name+")") {
		deletions, err := c.txn.lake.filedDeletions(ctx, f)
		if c.fail(err) {
			return 0
		}
		c.saveDeletes(ctx, table, f, append(deletions, f.inlinedDeletes...))
		c.exec("DELETE FROM "+name+" WHERE file_id = ?", f.ID)
		c.note("deleted_from_table", table) // which is how other clients learn that a delete file is new
		count += int64(len(f.inlinedDeletes))
	}
	return count
}

// saveDeletes gives a data file one delete file, in place of any that it has. It is written under
// the lock, where the deletions and their snapshots are known.
func (c *commit) saveDeletes(ctx context.Context, table *Table, f *storedFile, deletions []deletion) {
	if c.err != nil {
		return
	}
	file, err := c.txn.put(ctx, table, "", "-delete", func(local string) error {
		return writeDeletes(local, strings.TrimPrefix(f.Path, c.txn.lake.dataPath), deletions)
	})
	if c.fail(err) {
		return
	}
	for _, old := range f.deleteFiles {
		c.exec("DELETE FROM ducklake_delete_file WHERE delete_file_id = ?", old.id)
		c.txn.lake.release(c.tx, old.id, old.path)
	}
	snapshots := each.Of(deletions, func(d deletion) int64 { return d.snapshot })
	c.exec("INSERT INTO ducklake_delete_file VALUES (?, ?, ?, ?, ?, ?, ?, 'parquet', ?, ?, ?, NULL, ?)",
		c.fileID(), table.ID, slices.Min(snapshots), ending(f.end), f.ID, file.name, true,
		len(deletions), file.size, file.footer, slices.Max(snapshots))
}
