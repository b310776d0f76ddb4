package lake

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// staged is a draft whose rows are ready for the catalog transaction.
type staged struct {
	*Draft
	// The added rows are either in file or in inlined.
	file    *newFile
	inlined [][]sql.NullString
	stats   []stats
	// firstRowID is the id that the file's new rows start at, if it has a column of ids. Otherwise
	// it is negative, and they get theirs at the commit.
	firstRowID    int64
	inlineDeletes bool
}

func (x *Txn) stage(ctx context.Context, d *Draft) (*staged, error) {
	s := &staged{Draft: d, firstRowID: -1}
	setting, err := x.lake.Setting(ctx, d.Table, InliningLimit)
	if err != nil {
		return nil, err
	}
	limit, err := strconv.ParseInt(setting, 10, 64)
	if err != nil {
		return nil, fmt.Errorf("the setting %s: %w", InliningLimit, err)
	}
	inFiles, _ := d.removed.stored()
	s.inlineDeletes = inFiles < limit
	if d.Added() == 0 {
		return s, nil
	}
	if d.Added() >= limit || !x.lake.catalog.inlinable(d.Columns, nil) {
		return s, s.writeFile(ctx, union(d.addedBranches(x.Scope), d.Columns))
	}
	order := ""
	if d.Republish && len(d.Order.Cluster) > 0 {
		order = " ORDER BY " + sqltext.Commas(each.Of(d.Order.Cluster, func(id int64) string { return Column{ID: id}.Ref() }))
	}
	if p := d.parts[0]; order == "" && len(d.parts) == 1 && p.texts != nil && p.rows == d.Added() && sameColumns(p.columns, d.Columns) {
		s.inlined = p.texts
	} else {
		s.inlined, err = x.Scope.Texts(ctx, fmt.Sprintf("SELECT CAST(row_id AS VARCHAR), %s FROM %s%s",
			sqltext.Commas(each.Of(d.Columns, func(c Column) string { return c.Type.text(c.Ref()) })), union(d.addedBranches(x.Scope), d.Columns), order))
	}
	if err == nil && !x.lake.catalog.inlinable(d.Columns, s.inlined) {
		s.inlined = nil
		return s, s.writeFile(ctx, union(d.addedBranches(x.Scope), d.Columns))
	}
	for i, c := range d.Columns {
		s.stats = append(s.stats, statsOfTexts(c.Type, s.inlined, 1+i))
	}
	return s, err
}

// writeFile writes the added rows as one data file.
func (s *staged) writeFile(ctx context.Context, rows string) (err error) {
	x, f := s.txn, dataFile{from: rows, rows: s.Added(), columns: s.Columns, layout: s.Order}
	var withIDs int64
	if withIDs, s.stats, err = describeRows(ctx, x.Scope, rows, "row_id", f.rows, s.Columns); err != nil {
		return err
	}
	if withIDs > 0 {
		// Such a draft is not blind, so the commit fails if another takes these ids first.
		if err := x.lake.catalog.read(ctx, func(t *tx) { s.firstRowID = t.tableStats(s.ID).nextRowID }); err != nil {
			return err
		}
		s.Blind, f.internal = false, []Column{rowIDColumn}
		f.from = fmt.Sprintf("(SELECT *, coalesce(row_id, %d + count(CASE WHEN row_id IS NULL THEN 1 END) OVER (ROWS UNBOUNDED PRECEDING)) AS %s FROM %s)",
			s.firstRowID-1, rowIDColumn.Ref(), rows)
	}
	s.file, err = x.putData(ctx, s.Table, f, nil)
	return err
}
