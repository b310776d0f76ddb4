package lake

import (
	"context"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
)

// Inventory is how a table is stored at its snapshot.
type Inventory struct {
	*Table
	// Files are in the order of the table's rows, and include those whose rows are all deleted.
	Files []FileInfo
	// Inlined is set if any of its rows are in the catalog.
	Inlined bool
	Backlog Backlog
	Storage
}

// FileInfo is a data file. Its Path is the store's.
type FileInfo struct {
	File
	Bytes int64
	// Snapshot is the first that sees it.
	Snapshot int64
	// Partition is the same for the files of one partition, and empty for a file of none or a stray one.
	Partition string
	// Stray is set if we wrote it, and the table has a partitioning that it is not part of.
	Stray bool
}

// Inventory describes a table's storage.
func (l *Lake) Inventory(ctx context.Context, table *Table) (*Inventory, error) {
	s := &Inventory{Table: table}
	var files []*StoredFile
	var partitions map[int64]string
	err := l.Read(ctx, func(t Tx) {
		t.retained(table.Snapshot)
		files, s.Backlog = t.Files(table, live("f", table.Snapshot)), t.backlog(table.ID)
		if table.Partitioned() {
			partitions = t.partitionsOf(table)
		}
		s.Inlined = slices.ContainsFunc(t.inlinedTables(table.ID), func(in Inlined) bool {
			return t.Finds(fmt.Sprintf("SELECT 1 FROM %s i WHERE %s LIMIT 1", in.quoted(), t.Inlined(live("i", table.Snapshot))))
		})
	})
	if err == nil {
		s.Storage, err = l.Storage(ctx, table)
	}
	for _, f := range files {
		if err == nil && f.PartialMax > table.Snapshot {
			err = catalogdb.ErrConflict // a later flush has made it, with rows that the snapshot does not see
		}
		if err == nil {
			f.Deleted, err = l.hidden(ctx, f, table.Snapshot)
		}
		stray := l.Stray(table, f)
		if stray {
			delete(partitions, f.ID)
		}
		s.Files = append(s.Files, FileInfo{f.File, f.bytes, f.Begin, partitions[f.ID], stray})
	}
	return s, err
}
