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

// stage decides what of a draft is inlined, and writes the file of any added rows that are not.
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
	if catalog := x.lake.catalog; d.Added() < limit && catalog.inlinable(d.Columns, nil) {
		rows, err := d.addedTexts(ctx)
		if err != nil {
			return nil, err
		}
		if catalog.inlinable(d.Columns, rows) {
			s.inlined = rows
			for i, c := range d.Columns {
				s.stats = append(s.stats, statsOfTexts(c.Type, rows, 1+i))
			}
			return s, nil
		}
	}
	return s, s.writeFile(ctx)
}

// addedTexts returns the added rows in the form of Inlined.
func (d *Draft) addedTexts(ctx context.Context) ([][]sql.NullString, error) {
	order := ""
	if d.Republish && len(d.Order.Cluster) > 0 {
		order = " ORDER BY " + sqltext.Commas(each.Of(d.Order.Cluster, func(id int64) string { return Column{ID: id}.Ref() }))
	}
	if p := d.parts[0]; order == "" && len(d.parts) == 1 && p.texts != nil && p.rows == d.Added() && sameColumns(p.columns, d.Columns) {
		return p.texts, nil
	}
	values := each.Of(d.Columns, func(c Column) string { return c.Type.text(c.Ref()) })
	return d.txn.Scope.Texts(ctx, fmt.Sprintf("SELECT CAST(row_id AS VARCHAR), %s FROM %s%s",
		sqltext.Commas(values), union(d.addedBranches(d.txn.Scope), d.Columns), order))
}

// writeFile writes the added rows as one data file.
func (s *staged) writeFile(ctx context.Context) (err error) {
	rows := union(s.addedBranches(s.txn.Scope), s.Columns)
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
