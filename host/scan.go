package host

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/plansql"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/transfer"
	"github.com/ducksplit/ducksplit/split"
)

// scan returns a relation of the query's columns and each row's position, for a range of rows, and
// the function to call once no statement reads it. It leaves out parts whose constants the query's
// filter rejects.
//
// Whole Parquet files share a branch, however many they are. A file that the range cuts gets its own,
// because DuckDB skips row groups only for a plain condition on file_row_number.
func (arm *Arm) scan(ctx context.Context, q *plan.Query, files []source.File, rows split.Range) (from string, end func(), err error) {
	var branches []string
	var whole []source.File
	var ends []func()
	excluded := source.Excluded(q)
	endWhole := func() {
		if len(whole) > 0 {
			branches, whole = append(branches, branchSQL(q, whole)), nil
		}
	}
	for _, file := range files {
		from, to := max(rows.First-file.First, 0), min(rows.End()-file.First, file.Rows)
		switch {
		case from >= to || excluded(file.Constants):
		case file.Relation != nil:
			branch, end, err := arm.relationSQL(ctx, q, file, split.Range{First: from, Rows: to - from})
			if err != nil {
				duck.EndAll(ends)()
				return "", nil, err
			}
			branches, ends = append(branches, branch), append(ends, end)
		case file.Batches != nil:
			endWhole()
			branch, end := arm.batchesSQL(q, file, split.Range{First: from, Rows: to - from})
			branches, ends = append(branches, branch), append(ends, end)
		case to-from == file.Rows:
			if len(whole) > 0 && !sameLayout(q, &whole[0], &file) {
				endWhole()
			}
			whole = append(whole, file)
		default:
			endWhole()
			branches = append(branches, fmt.Sprintf("%s WHERE file_row_number >= %d AND file_row_number < %d",
				branchSQL(q, []source.File{file}), from, to))
		}
	}
	if endWhole(); branches == nil {
		nulls := each.Of(q.Scan.Columns, func(c plan.Column) string { return plansql.Cast("NULL", c.Type) })
		branches = []string{"SELECT " + sqltext.SelectList(append(nulls, "CAST(0 AS BIGINT)")) + " WHERE false"}
	}
	return "(" + strings.Join(branches, " UNION ALL ") + ") " + sqltext.Input, duck.EndAll(ends), nil
}

// sameLayout reports whether two files hold a query's columns in the same way, and under the same names.
func sameLayout(q *plan.Query, a, b *source.File) bool {
	return a.Schema == b.Schema && slices.EqualFunc(a.Constants, b.Constants, func(a, b source.Constant) bool { return a.Name == b.Name }) &&
		(a.Fields == nil && b.Fields == nil || !slices.ContainsFunc(q.Scan.Columns, func(c plan.Column) bool {
			_, constant := a.Constant(c.Name)
			return !constant && c.Name != plan.PositionColumn && a.Stored[a.Index(c.Name)] != b.Stored[b.Index(c.Name)]
		}))
}

// byFile returns the expression that has each file's own value in its rows.
func byFile(files []source.File, sql func(source.File) string) string {
	values := each.Of(files, sql)
	if !slices.ContainsFunc(values, func(v string) bool { return v != values[0] }) {
		return values[0]
	}
	return "[" + sqltext.Commas(values) + "][CAST(file_index AS BIGINT) + 1]"
}

func constantSQL(part source.File, name string) string {
	c, _ := part.Constant(name)
	return plansql.Expr(&plan.Expr{Op: plan.Constant, Type: c.Type, Value: c.Value})
}

// branchSQL reads files under the first one's column order. Every column is renamed, so that none
// hides the virtual columns.
func branchSQL(q *plan.Query, files []source.File) string {
	names := files[0].Columns
	aliases := sqltext.Numbered(len(names), sqltext.FileColumn)
	doubtful := slices.ContainsFunc(files, func(file source.File) bool { return file.Doubtful })
	position := "file_row_number + " + byFile(files, func(file source.File) string { return strconv.FormatInt(file.First, 10) })
	columns := each.Of(q.Scan.Columns, func(column plan.Column) string {
		if _, constant := files[0].Constant(column.Name); constant {
			return plansql.Cast(byFile(files, func(file source.File) string { return constantSQL(file, column.Name) }), column.Type)
		} else if column.Name == plan.PositionColumn {
			return position
		}
		alias := aliases[files[0].Index(column.Name)]
		if doubtful {
			alias = plansql.HideStatistics(alias)
		}
		return plansql.Cast(alias, column.Type) // another file may have widened it
	})
	paths := each.Of(files, func(file source.File) string { return file.Path })
	asText := slices.ContainsFunc(files, func(file source.File) bool { return file.BinaryAsString })
	return fmt.Sprintf("SELECT %s FROM %s f(%s)", sqltext.SelectList(append(columns, position)),
		duck.ReadParquet(paths, fmt.Sprint("binary_as_string = ", asText)), sqltext.Commas(aliases))
}

// batchesSQL reads a range of the rows of Arrow batches.
func (arm *Arm) batchesSQL(q *plan.Query, file source.File, rows split.Range) (sql string, end func()) {
	var exposed []int
	position := fmt.Sprintf("f.c0 + %d", file.First)
	columns := each.Of(q.Scan.Columns, func(column plan.Column) string {
		if _, constant := file.Constant(column.Name); constant {
			return constantSQL(file, column.Name)
		} else if column.Name == plan.PositionColumn {
			return position
		}
		exposed = append(exposed, file.Index(column.Name))
		return plansql.Cast("f."+sqltext.ColumnName(len(exposed)), column.Type)
	})
	from, end := transfer.ExposeColumns(arm.DB, file.Batches, exposed, rows)
	return fmt.Sprintf("SELECT %s FROM %s", sqltext.SelectList(append(columns, position)), from+" f"), end
}
