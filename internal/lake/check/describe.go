package check

import (
	"context"
	"slices"

	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/datafile"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// description is what a data file holds in the columns of columnsOf.
type description struct {
	rows  int64
	stats []schema.Stats
}

func (a *audit) columnsOf(f *lake.StoredFile) []schema.Column {
	return append(slices.Clip(a.columns[f.ID]), datafile.RowID, datafile.SnapshotID)
}

// decoded is never NULL. Counting it has every value decoded, where the footer would do for the rest.
func decoded(columns []schema.Column) string {
	return "nullif(hash(" + schema.Refs(columns) + ") | 1, 0)"
}

func (a *audit) describe(ctx context.Context, f *lake.StoredFile, local string) (*description, error) {
	columns, d := a.columnsOf(f), &description{}
	shape, err := a.Shape(ctx, f.File, local, columns)
	if err == nil {
		d.rows, d.stats, err = schema.DescribeRows(ctx, a.scope, shape.Read(local, columns), decoded(columns), f.Rows, columns)
	}
	return d, err
}

// batches divides the files into runs that have the same columns. A statement costs more than a small file does.
func (a *audit) batches() (all [][]*lake.StoredFile) {
	const mostFiles, mostRows = 64, 1 << 20
	same := func(c, d schema.Column) bool {
		return c.ID == d.ID && c.Type.SQL() == d.Type.SQL() && c.InitialSQL() == d.InitialSQL()
	}
	var rows int64
	for i, f := range a.files {
		if rows += f.Rows; i == 0 || len(all[len(all)-1]) == mostFiles || rows > mostRows || !slices.EqualFunc(a.columns[f.ID], a.columns[a.files[i-1].ID], same) {
			all, rows = append(all, nil), f.Rows
		}
		all[len(all)-1] = append(all[len(all)-1], f)
	}
	return all
}

// describeTogether reads a batch in one statement, and returns descriptions by the files' ids. After any
// failure it returns none, so that each file is read alone and the right one is blamed.
func (a *audit) describeTogether(ctx context.Context, batch []*lake.StoredFile) map[int64]*description {
	if len(batch) == 1 {
		return nil
	}
	var paths []string
	for _, f := range batch {
		local, err := a.Local(ctx, f.Path)
		if err != nil {
			return nil
		}
		if shape, err := a.Shape(ctx, f.File, local, a.columns[f.ID]); shape != nil || err != nil {
			return nil
		}
		paths = append(paths, local)
	}
	columns, found := a.columnsOf(batch[0]), map[int64]*description{}
	err := schema.DescribeGroups(ctx, a.scope, datafile.Read(paths, columns), "file_index", decoded(columns), columns,
		func(file, rows int64, stats []schema.Stats) { found[batch[file].ID] = &description{rows, stats} })
	if err != nil {
		return nil
	}
	return found
}
