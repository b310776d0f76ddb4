package lake

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/datafile"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Named returns the select list that gives a relation's columns their own names.
func Named(columns []schema.Column) string {
	return sqltext.Commas(each.Of(columns, func(c schema.Column) string { return c.Ref() + " AS " + sqltext.Name(c.Name) }))
}

// A row's address is its source and its position there. A file is the source of its id; these
// sources are not files. An inlined row's position is its row id.
const (
	inlinedSource = -1
	// firstBatch, and the numbers below it, are rows that a draft has yet to write.
	firstBatch = -2
)

// SQL returns a relation of the contents. Its columns are source and pos, which together are a
// row's address; row_id; and then those of the contents, named by Ref.
func (c *Contents) SQL(scope *duck.Scope) string { return union(c.branches(scope), c.Columns) }

// Rows returns a relation of a table's rows at its snapshot, in the form of Contents.SQL, and their number.
func (l *Lake) Rows(ctx context.Context, scope *duck.Scope, table *Table) (string, int64, error) {
	c, err := l.Contents(ctx, table)
	if err != nil {
		return "", 0, err
	}
	return c.SQL(scope), c.Count(), nil
}

func (c *Contents) branches(scope *duck.Scope) (branches []string) {
	// Runs of files without deletes are read without a predicate, and the order is kept.
	const mostRuns = 8
	runs, read := [][]File{}, append(slices.Clip(c.Columns), datafile.RowID)
	for i, f := range c.Files {
		if before := c.Files[max(i-1, 0)]; i == 0 || len(runs) < mostRuns && (f.Deleted == nil) != (before.Deleted == nil) ||
			f.shape != before.shape && f.shape.Reading(read) != before.shape.Reading(read) {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], f)
	}
	for _, files := range runs {
		branches = append(branches, filesSQL(scope, files, c.Columns))
	}
	for _, in := range c.Inlined {
		if len(in.Rows) > 0 {
			branches = append(branches, in.query(scope, c.Columns))
		}
	}
	return branches
}

func union(branches []string, columns []schema.Column) string {
	if len(branches) == 0 {
		branches = []string{selectRows("0", "0", "0", columns, schema.Column.InitialSQL) + " WHERE false"}
	}
	return "(" + strings.Join(branches, " UNION ALL ") + ")"
}

func selectRows(source, position, rowID string, columns []schema.Column, value func(schema.Column) string) string {
	return fmt.Sprintf("SELECT CAST(%s AS BIGINT) AS source, CAST(%s AS BIGINT) AS pos, CAST(%s AS BIGINT) AS row_id, %s",
		source, position, rowID, sqltext.Commas(each.Of(columns, func(c schema.Column) string { return value(c) + " AS " + c.Ref() })))
}

// filesSQL returns the query for files that have one reading.
func filesSQL(scope *duck.Scope, files []File, columns []schema.Column) string {
	index := "file_index"
	perFile := func(value func(File) int64) string {
		return "[" + FormatIDs(each.Of(files, value)) + "][CAST(file_index AS BIGINT) + 1]"
	}
	if len(files) == 1 {
		index, perFile = "0", func(value func(File) int64) string { return strconv.FormatInt(value(files[0]), 10) }
	}
	rowID := fmt.Sprintf("coalesce(%s, %s + file_row_number)", datafile.RowID.Ref(), perFile(func(f File) int64 { return f.firstRowID }))
	shape := files[0].shape
	sql := selectRows(perFile(func(f File) int64 { return f.ID }), "file_row_number", rowID, columns, shape.Value) + " FROM " +
		shape.Reading(append(slices.Clip(columns), datafile.RowID)).Call(each.Of(files, func(f File) string { return f.Path }))
	if !slices.ContainsFunc(files, func(f File) bool { return f.Deleted != nil }) {
		return sql
	}
	return sql + " WHERE " + narrow(files) + scope.Ask(func(indexes, positions []int64, kept []bool) {
		for i, position := range positions {
			kept[i] = !files[indexes[i]].Deleted.Has(position)
		}
	}, index, "file_row_number")
}

// narrow returns a condition, with its AND, by which DuckDB skips row groups that hold only deleted
// rows, where few rows are left.
func narrow(files []File) string {
	const mostListed = 256
	var left int64
	for _, f := range files {
		left += f.Live()
	}
	if left > mostListed && (len(files) > 1 || left > files[0].Rows/2) {
		return ""
	}
	var positions []int64
	first, last := int64(-1), int64(0)
	for _, f := range files {
		for last = range f.Deleted.Complement(f.Rows).All() {
			if first < 0 {
				first = last
			}
			if left <= mostListed {
				positions = append(positions, last)
			}
		}
	}
	if positions != nil {
		return "file_row_number IN (" + FormatIDs(positions) + ") AND "
	}
	return fmt.Sprintf("file_row_number BETWEEN %d AND %d AND ", first, last)
}

// query returns one for the rows under a table's present columns, in the form of Contents.SQL.
func (in Inlined) query(scope *duck.Scope, columns []schema.Column) string {
	return selectRows(strconv.Itoa(inlinedSource), "decode(c0)", "decode(c0)", columns, func(c schema.Column) string {
		at := schema.FindID(in.Columns, c.ID)
		if at < 0 {
			return c.InitialSQL()
		}
		stored := in.Columns[at].Type
		if stored.Name == "blob" {
			return sqltext.ColumnName(at + 1)
		}
		// A FLOAT that has been widened keeps its value, which is not that of its text as a DOUBLE.
		return c.Type.From(stored, fmt.Sprintf("CAST(decode(c%d) AS %s)", at+1, stored.SQL()))
	}) + " FROM " + scope.HoldTexts(1+len(in.Columns), in.Rows)
}
