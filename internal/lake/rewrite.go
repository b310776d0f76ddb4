package lake

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/lake/datafile"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// Rewrite says which of a table's files to replace.
type Rewrite struct {
	// Each of the Groups becomes one file of its rows that are not deleted, or one for each of their
	// partitions, in the place of its first.
	Groups [][]FileInfo
	// Layout orders each. Without columns it keeps the order.
	Layout Layout
	// Whole says that there is one group of all the files, which becomes the table's base.
	Whole bool
	// Progress is told of the rows that have been written.
	Progress func(done, total int64)
}

// Rewritten is what a rewrite has written.
type Rewritten struct {
	Files       int
	Rows, Bytes int64
}

// Rewrite ends some files of a table's snapshot, and starts others with the same rows and row ids.
// Earlier snapshots keep the old ones.
func (l *Lake) Rewrite(ctx context.Context, table *Table, r Rewrite) (done Rewritten, err error) {
	made := make([][]addedFile, len(r.Groups)) // the files that take the place of each group
	sources := slices.Concat(r.Groups...)
	ids := FormatIDs(each.Of(sources, func(f FileInfo) int64 { return f.ID }))
	err = l.maintain(ctx, table, func(x *Txn) (err error) {
		var total int64
		for _, f := range sources {
			total += f.Live()
		}
		for i, group := range r.Groups {
			if made[i], err = x.putGroup(ctx, table, group, r.Layout, func(rows, _ int64) { r.Progress(done.Rows+rows, total) }); err != nil {
				return err
			}
			for _, f := range made[i] {
				done.Files, done.Rows, done.Bytes = done.Files+1, done.Rows+f.rows, done.Bytes+f.size
			}
		}
		return nil
	}, func(c *commit, later []Snapshot) {
		now := map[int64]*StoredFile{}
		for _, f := range c.Files(table, "f.data_file_id IN ("+ids+")") {
			now[f.ID] = f
		}
		for _, s := range later {
			if kinds := s.changesTo(table); containsAny(kinds, redefining) || containsAny(kinds, rewriting) {
				c.Fail(catalogdb.ErrConflict)
			}
		}
		modified := slices.ContainsFunc(later, func(s Snapshot) bool { return s.Modifies(table) })
		partitioning := c.partitioningOf(table, false)
		for g, files := range made {
			var deletions map[int64][]datafile.Deletion
			if modified && len(files) > 0 && c.Err == nil {
				deletions = c.carryDeletes(ctx, table, r.Groups[g], files, now)
			}
			for i, f := range files {
				f.begin = c.next.ID
				c.addMoved(ctx, table, partitioning, f, deletions[int64(i)])
			}
		}
		c.endFiles(ctx, table, "data_file_id IN ("+ids+")")
		if c.note("rewrite_delete", table); r.Whole {
			c.rebase(table, Backlog{Snapshot: c.next.ID, Rows: done.Rows, Layout: table.LayoutText(r.Layout)})
		}
	})
	return done, err
}

func (x *Txn) putGroup(ctx context.Context, table *Table, group []FileInfo, layout Layout, progress func(done, total int64)) ([]addedFile, error) {
	contents := &Contents{Columns: table.Columns}
	for _, source := range group {
		hidden := source.Deleted
		source.Deleted = nil
		if err := x.lake.include(ctx, contents, source.File, hidden); err != nil {
			return nil, err
		}
	}
	if contents.Count() == 0 {
		return nil, nil
	}
	pending, err := x.divide(ctx, table, pendingFile{from: withIDs(contents.SQL(x.Scope)), rows: contents.Count(), columns: table.Columns,
		internal: []schema.Column{datafile.RowID}, layout: layout, progress: progress})
	files := make([]addedFile, len(pending))
	for i := 0; i < len(pending) && err == nil; i++ {
		files[i], err = x.putMoved(ctx, table, pending[i], nil)
		files[i].order = sql.NullInt64{Int64: group[0].order, Valid: true}
	}
	return files, err
}

// carryDeletes finds the rows of each new file, by its position, that have been deleted from the sources
// since they were read.
func (c *commit) carryDeletes(ctx context.Context, table *Table, sources []FileInfo, files []addedFile, now map[int64]*StoredFile) map[int64][]datafile.Deletion {
	l, gone, written := c.txn.lake, &Contents{Columns: table.Columns}, &Contents{Columns: table.Columns}
	for _, source := range sources {
		if now[source.ID] == nil {
			c.Fail(catalogdb.ErrConflict)
			return nil
		}
		hidden, err := l.hidden(ctx, now[source.ID], c.next.ID-1)
		if c.Fail(err) || c.Fail(l.include(ctx, gone, now[source.ID].File, hidden.AndNot(source.Deleted, source.Rows).Complement(source.Rows))) {
			return nil
		}
	}
	if gone.Count() == 0 {
		return nil
	}
	for i, file := range files {
		if c.Fail(l.include(ctx, written, File{ID: int64(i), Path: table.path + file.name, Rows: file.rows}, nil)) {
			return nil
		}
	}
	scope, deletions := c.txn.Scope, map[int64][]datafile.Deletion{}
	var count int64
	c.Fail(scope.Pairs(ctx, fmt.Sprintf("SELECT source, pos FROM %s SEMI JOIN %s USING (row_id)", written.SQL(scope), gone.SQL(scope)), func(file, position int64) {
		deletions[file], count = append(deletions[file], datafile.Deletion{Position: position, Snapshot: c.next.ID}), count+1
	}))
	if count != gone.Count() {
		c.Fail(fmt.Errorf("%d rows have the ids of the %d that were deleted meanwhile; check the lake", count, gone.Count()))
	}
	return deletions
}
