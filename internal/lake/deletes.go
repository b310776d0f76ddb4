package lake

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/datafile"
)

// DeleteFile lists deleted positions of one data file.
type DeleteFile struct {
	ID, Begin, end int64
	Path           string
	// Vectors says that it holds deletion vectors, and is not Parquet.
	Vectors bool
}

// VisitDeletes gives visit the deletions of a delete file, some at a time.
func (l *Lake) VisitDeletes(ctx context.Context, d DeleteFile, visit func([]datafile.Deletion) error) error {
	local, err := l.Local(ctx, d.Path)
	if err != nil {
		return err
	}
	if d.Vectors {
		return datafile.ReadVectors(ctx, l.scratch, local, d.Begin, visit)
	}
	return datafile.ReadDeletes(ctx, local, d.Begin, visit)
}

// filedDeletions returns what a data file's delete files say, as one list.
func (l *Lake) filedDeletions(ctx context.Context, f *StoredFile) (all []datafile.Deletion, err error) {
	var seen datafile.Bitmap
	for _, d := range f.DeleteFiles { // oldest first, and each has the positions of the last
		err = l.VisitDeletes(ctx, d, func(some []datafile.Deletion) error {
			for _, row := range some {
				if err := f.Admits(row); err != nil {
					return err
				}
				if !seen.Has(row.Position) {
					seen.Add(row.Position)
					all = append(all, datafile.Deletion{Position: row.Position, Snapshot: max(row.Snapshot, d.Begin)})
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
	name := InlinedDeletesTable(table.ID)
	if !c.Exists(name) {
		return 0
	}
	for _, f := range c.Files(table, condition+" AND f.data_file_id IN (SELECT file_id FROM "+name+")") {
		deletions, err := c.txn.lake.filedDeletions(ctx, f)
		if c.Fail(err) {
			return 0
		}
		c.saveDeletes(ctx, table, f, append(deletions, f.InlinedDeletes...))
		c.Exec("DELETE FROM "+name+" WHERE file_id = ?", f.ID)
		c.note("deleted_from_table", table) // which is how other clients learn that a delete file is new
		count += int64(len(f.InlinedDeletes))
	}
	return count
}

// saveDeletes gives a data file one delete file, in place of any that it has. It is written under
// the lock, where the deletions and their snapshots are known.
func (c *commit) saveDeletes(ctx context.Context, table *Table, f *StoredFile, deletions []datafile.Deletion) {
	if c.Err != nil {
		return
	}
	file, err := c.txn.put(ctx, table, "", "-delete", func(local string) error {
		return datafile.WriteDeletes(local, strings.TrimPrefix(f.Path, c.txn.lake.DataPath), deletions)
	})
	if c.Fail(err) {
		return
	}
	for _, old := range f.DeleteFiles {
		c.Exec("DELETE FROM ducklake_delete_file WHERE delete_file_id = ?", old.ID)
		c.txn.lake.Release(c.Tx, old.ID, old.Path)
	}
	snapshots := each.Of(deletions, func(d datafile.Deletion) int64 { return d.Snapshot })
	c.Exec(`INSERT INTO ducklake_delete_file(delete_file_id, table_id, begin_snapshot, end_snapshot, data_file_id, path, path_is_relative, format,
		delete_count, file_size_bytes, footer_size, partial_max) VALUES (?, ?, ?, ?, ?, ?, ?, 'parquet', ?, ?, ?, ?)`,
		c.fileID(), table.ID, slices.Min(snapshots), ending(f.End), f.ID, file.name, true,
		len(deletions), file.size, file.footer, slices.Max(snapshots))
}

// addresses is a set of rows.
type addresses struct {
	bitmaps map[int64]datafile.Bitmap
	inlined map[int64]bool
}

func (a *addresses) add(source, position int64) {
	if a.bitmaps == nil {
		*a = addresses{map[int64]datafile.Bitmap{}, map[int64]bool{}}
	}
	if source == inlinedSource {
		a.inlined[position] = true
		return
	}
	bitmap := a.bitmaps[source]
	bitmap.Add(position)
	a.bitmaps[source] = bitmap
}

func (a *addresses) remove(source, position int64) {
	if a.bitmaps[source].Remove(position); source == inlinedSource {
		delete(a.inlined, position)
	}
}

// files returns the ids of the files that have rows in the set, in order.
func (a *addresses) files() []int64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a.bitmaps)), func(id int64) bool { return id < 0 || a.bitmaps[id].Count() == 0 })
}

// inFiles counts the rows that are in files.
func (a *addresses) inFiles() (count int64) {
	for source, bitmap := range a.bitmaps {
		if source >= 0 {
			count += bitmap.Count()
		}
	}
	return count
}
