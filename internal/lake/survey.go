package lake

import (
	"context"
	"fmt"
	"slices"
)

// Survey is how a table is stored at its snapshot.
type Survey struct {
	*Table
	// Files are in the order of the table's rows, and include those whose rows are all deleted.
	Files []Surveyed
	// Inlined is set if any of its rows are in the catalog.
	Inlined bool
	Backlog Backlog
}

// Surveyed is a data file. Its Path is the store's.
type Surveyed struct {
	File
	Bytes int64
	// Snapshot is the first that sees it.
	Snapshot int64
	// Partition is the same for the files of one partition, and empty for a file of none or a stray one.
	Partition string
	// Stray is set if we wrote it, and the table has a partitioning that it is not part of.
	Stray bool
}

// Survey describes a table's storage.
func (l *Lake) Survey(ctx context.Context, table *Table) (*Survey, error) {
	s := &Survey{Table: table}
	var files []*storedFile
	var partitions map[int64]string
	err := l.catalog.read(ctx, func(t *tx) {
		t.retained(table.Snapshot)
		files, s.Backlog = t.files(table, live("f", table.Snapshot)), t.backlog(table.ID)
		if table.Partitioned() {
			partitions = t.partitionsOf(table)
		}
		s.Inlined = slices.ContainsFunc(t.inlinedTables(table.ID), func(in Inlined) bool {
			return t.finds(fmt.Sprintf("SELECT 1 FROM %s i WHERE %s LIMIT 1", in.quoted(), live("i", table.Snapshot)))
		})
	})
	for _, f := range files {
		if err == nil && f.partialMax > table.Snapshot {
			err = ErrConflict // a later flush has made it, with rows that the snapshot does not see
		}
		if err == nil {
			f.Deleted, err = l.hidden(ctx, f, table.Snapshot)
		}
		stray := l.stray(table, f)
		if stray {
			delete(partitions, f.ID)
		}
		s.Files = append(s.Files, Surveyed{f.File, f.bytes, f.begin, partitions[f.ID], stray})
	}
	return s, err
}
