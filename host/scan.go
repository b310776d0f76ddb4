package host

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/plan"
	"github.com/ducksplit/ducksplit/source"
	"github.com/ducksplit/ducksplit/split"
)

// scan returns a relation of the query's columns and each row's position, for a range of rows, and
// the function to call once no statement reads it.
// A file that the range cuts gets a branch of its own, because DuckDB skips row groups only for a
// plain condition on file_row_number.
func (db *DB) scan(q *plan.Query, files []source.File, rows split.Range) (from string, end func()) {
	var branches []string
	var whole []source.File
	endWhole := func() {
		if len(whole) > 0 {
			branches, whole = append(branches, branchSQL(q, whole)), nil
		}
	}
	for _, file := range files {
		from, to := max(rows.First-file.First, 0), min(rows.End()-file.First, file.Rows)
		switch {
		case from >= to:
		case to-from == file.Rows:
			whole = append(whole, file)
		default:
			endWhole()
			branches = append(branches, fmt.Sprintf("%s WHERE file_row_number >= %d AND file_row_number < %d",
				branchSQL(q, []source.File{file}), from, to))
		}
	}
	endWhole()
	return "(" + strings.Join(branches, " UNION ALL ") + ") " + input, func() {}
}

// unknowable hides a column's statistics from DuckDB's optimiser. False ones would have it skip
// rows, count NULLs as values, and even return bytes that were never written.
func unknowable(column string) string { return "TRY(" + column + ")" }

// branchSQL reads files under the first one's column order. Every column is renamed, so that none
// hides the virtual columns.
func branchSQL(q *plan.Query, files []source.File) string {
	names := files[0].Columns
	aliases := make([]string, len(names))
	for i := range aliases {
		aliases[i] = "f" + strconv.Itoa(i)
	}
	columns := each(q.Columns, func(column plan.Column) string {
		at := slices.Index(names, column.Name)
		if at < 0 {
			at = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, column.Name) })
		}
		if files[0].Doubtful {
			return unknowable(aliases[at])
		}
		return aliases[at]
	})
	first := strconv.FormatInt(files[0].First, 10)
	if len(files) > 1 {
		firsts := each(files, func(file source.File) string { return strconv.FormatInt(file.First, 10) })
		first = "[" + commas(firsts) + "][CAST(file_index AS BIGINT) + 1]"
	}
	paths := each(files, func(file source.File) string { return globEscapes.Replace(file.Path) })
	return fmt.Sprintf("SELECT %s FROM %s f(%s)", selectList(append(columns, "file_row_number + "+first)),
		readParquet(paths, "hive_partitioning = false"), commas(aliases))
}
