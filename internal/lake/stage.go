package lake

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/datafile"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// staged is a draft whose rows are ready for the catalog transaction.
type staged struct {
	*Draft
	// The added rows are either in files or in inlined.
	files   []addedFile
	inlined [][]sql.NullString
	stats   []schema.Stats
	// firstRowID is the id that the files' new rows start at, if they have a column of ids. Otherwise
	// it is negative, and they get theirs at the commit.
	firstRowID    int64
	inlineDeletes bool
}

// stage decides what of a draft is inlined, and writes the files of any added rows that are not.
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
	s.inlineDeletes = d.removed.inFiles() < limit
	if d.Added() == 0 {
		return s, nil
	}
	if catalog := x.lake.catalog; d.Added() < limit && catalog.Inlinable(d.Columns, nil) {
		rows, err := d.addedTexts(ctx)
		if err != nil {
			return nil, err
		}
		if int64(len(rows)) == d.Added() && catalog.Inlinable(d.Columns, rows) {
			s.inlined = rows
			for i, c := range d.Columns {
				s.stats = append(s.stats, schema.StatsOfTexts(c.Type, rows, 1+i))
			}
			return s, nil
		}
	}
	return s, s.writeFiles(ctx)
}

// checkDeclarations fails if the commit would go against what has been declared for the table.
func (d *Draft) checkDeclarations(ctx context.Context) error {
	if (d.Partitioned() || d.Sorted()) && (d.Altered() || d.Added() > 0) { // inlined rows too must go to files one day
		if _, err := d.arranged(ctx, d.txn.Scope, union(nil, d.Columns), d.Columns); err != nil {
			return err
		}
	}
	if d.Stored == nil {
		return nil
	}
	// A clustering that the table remembers gives way to a later sort order, and only a new one is refused.
	if d.Sorted() && slices.ContainsFunc(d.Clustered(), func(c schema.Column) bool {
		return schema.Find(d.Stored.Clustered(), c.Name) < 0 && schema.FindID(d.Stored.Clustered(), c.ID) < 0
	}) {
		return fmt.Errorf("it is sorted by %s, and cannot be clustered too; reset its sort order in DuckDB first", sqltext.Commas(d.sortTerms()))
	}
	for _, c := range schema.Without(d.Columns, d.Stored.Columns) {
		if c.Default != "" {
			if _, err := d.txn.Scope.Texts(ctx, fmt.Sprintf("SELECT CAST(CAST(%s AS %s) AS VARCHAR)", c.Default, c.Type.SQL())); err != nil {
				return fmt.Errorf("column %s cannot become %s and keep its default, %s; cast the input: %w", c.Name, c.Type.SQL(), c.Default, err)
			}
		}
	}
	return nil
}

// addedTexts returns the added rows in the form of Inlined, less any that their text would change.
func (d *Draft) addedTexts(ctx context.Context) ([][]sql.NullString, error) {
	order := ""
	if d.Republish && len(d.Order.Cluster) > 0 {
		order = " ORDER BY " + sqltext.Commas(each.Of(d.Order.Cluster, func(id int64) string { return schema.Column{ID: id}.Ref() }))
	}
	if p := d.batches[0]; order == "" && len(d.batches) == 1 && p.texts != nil && p.rows == d.Added() && sameColumns(p.columns, d.Columns) &&
		!schema.FloatsHold(d.Columns, p.texts, "nan") { // which has lost its sign there
		return p.texts, nil
	}
	values := each.Of(d.Columns, func(c schema.Column) string { return c.Type.Text(c.Ref()) })
	return d.txn.Scope.Texts(ctx, fmt.Sprintf("SELECT CAST(row_id AS VARCHAR), %s FROM %s WHERE %s%s",
		sqltext.Commas(values), union(d.addedBranches(d.txn.Scope), d.Columns), schema.SurvivesText(d.Columns), order))
}

// writeFiles writes the added rows as one data file, or as one for each of their partitions.
func (s *staged) writeFiles(ctx context.Context) (err error) {
	rows := union(s.addedBranches(s.txn.Scope), s.Columns)
	x, f := s.txn, pendingFile{from: rows, rows: s.Added(), columns: s.Columns, layout: s.Order}
	var identified int64
	if identified, s.stats, err = schema.DescribeRows(ctx, x.Scope, rows, "row_id", f.rows, s.Columns); err != nil {
		return err
	}
	if identified > 0 {
		// Such a draft is not blind, so the commit fails if another takes these ids first.
		if err := x.lake.Read(ctx, func(t Tx) { s.firstRowID = t.NextRowID(s.ID) }); err != nil {
			return err
		}
		s.Blind, f.internal = false, []schema.Column{datafile.RowID}
		f.from = fmt.Sprintf("(SELECT *, coalesce(row_id, %d + count(CASE WHEN row_id IS NULL THEN 1 END) OVER (ROWS UNBOUNDED PRECEDING)) AS %s FROM %s)",
			s.firstRowID-1, datafile.RowID.Ref(), rows)
	}
	files, err := x.divide(ctx, s.Table, f)
	if err != nil {
		return err
	}
	for _, from := range files {
		file := addedFile{rows: from.rows, columns: s.Columns, stats: s.stats, partition: from.partition}
		if len(files) > 1 {
			if _, file.stats, err = schema.DescribeRows(ctx, x.Scope, from.from, "1", from.rows, s.Columns); err != nil {
				return err
			}
		}
		if file.newFile, err = x.putData(ctx, s.Table, from, nil); err != nil {
			return err
		}
		s.files = append(s.files, file)
	}
	return nil
}
