package display

import (
	"bufio"
	"context"
	"database/sql"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"
)

// pageCells bounds the values that are held as text at once.
const pageCells = 1 << 19

var numericType = regexp.MustCompile(`^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\))$`)

// Rows is a result that can be printed as a table.
type Rows interface {
	Schema() *arrow.Schema
	NumRows() int64
	Types(context.Context) ([]string, error)
	Text(ctx context.Context, first, count int64) ([][]sql.NullString, error)
}

// PrintTable prints a result in aligned columns. Of more than limit rows it prints the two ends, and
// it keeps within a width other than 0. It reads the rows twice, to measure and then to print, so that
// the text need not fit in memory.
func PrintTable(ctx context.Context, to io.Writer, result Rows, limit int64, width int) error {
	types, err := result.Types(ctx)
	if err != nil {
		return err
	}
	names, columns := make([]string, len(types)), make(layout, len(types))
	for i, field := range result.Schema().Fields() {
		columns[i].right = numericType.MatchString(types[i])
		names[i], types[i] = Escape(field.Name), Escape(types[i])
	}
	if slices.Equal(names, []string{"explain_key", "explain_value"}) {
		return printPlans(ctx, to, result)
	}
	columns.fit(names)
	columns.fit(types)
	if err := eachShownRow(ctx, result, limit, func(row []string) error { columns.fit(row); return nil }); err != nil {
		return err
	}
	if width > 0 {
		columns = columns.within(width)
	}
	out := bufio.NewWriterSize(to, 1<<16)
	for _, row := range [][]string{names, types, columns.rule()} {
		_ = columns.print(out, row)
	}
	if err := eachShownRow(ctx, result, limit, func(row []string) error { return columns.print(out, row) }); err != nil {
		return err
	}
	size := Count(result.NumRows(), "row")
	if result.NumRows() > limit {
		size += fmt.Sprintf(", %d shown", limit)
	}
	if len(columns) < len(names) {
		size += fmt.Sprintf("; %s, %d shown", Count(len(names), "column"), len(columns))
	}
	fmt.Fprintf(out, "(%s)\n", size)
	return out.Flush()
}

// printPlans prints the result of DuckDB's EXPLAIN, which is drawings and not values.
func printPlans(ctx context.Context, to io.Writer, result Rows) error {
	rows, err := result.Text(ctx, 0, result.NumRows())
	if err != nil {
		return err
	}
	out := bufio.NewWriter(to)
	for _, row := range rows {
		for line := range strings.Lines(row[1].String) {
			fmt.Fprintln(out, Escape(strings.TrimSuffix(line, "\n")))
		}
	}
	return out.Flush()
}

// eachShownRow visits the cells of all rows, or of limit rows with a row of dots for the middle.
func eachShownRow(ctx context.Context, result Rows, limit int64, visit func([]string) error) error {
	total := result.NumRows()
	if total <= limit {
		return eachRow(ctx, result, 0, total, visit)
	}
	if err := eachRow(ctx, result, 0, limit-limit/2, visit); err != nil {
		return err
	}
	if err := visit(slices.Repeat([]string{"..."}, result.Schema().NumFields())); err != nil {
		return err
	}
	return eachRow(ctx, result, total-limit/2, total, visit)
}

// eachRow visits the cells of the rows from first up to end. It reuses the slice.
func eachRow(ctx context.Context, result Rows, first, end int64, visit func([]string) error) error {
	cells := make([]string, result.Schema().NumFields())
	for page := int64(1 + pageCells/len(cells)); first < end; first += page {
		rows, err := result.Text(ctx, first, min(page, end-first))
		if err != nil {
			return err
		}
		for _, row := range rows {
			for i, value := range row {
				if cells[i] = "NULL"; value.Valid {
					cells[i] = Escape(value.String)
				}
			}
			if err := visit(cells); err != nil {
				return err
			}
		}
	}
	return nil
}

// layout holds each column's width, in terminal cells, and its alignment.
type layout []struct {
	width int
	right bool
}

func (l layout) fit(row []string) {
	for i, cell := range row {
		l[i].width = max(l[i].width, runewidth.StringWidth(cell))
	}
}

// gap is the space between columns.
const gap = 2

// within narrows the widest columns of text, and then leaves the last ones out, until a row fits a
// width. Numbers are never cut.
func (l layout) within(width int) layout {
	const leastText = 20
	total := func(most int) int {
		sum := -gap
		for _, column := range l {
			if sum += gap + column.width; !column.right {
				sum -= max(0, column.width-most)
			}
		}
		return sum
	}
	for len(l) > 1 && total(leastText) > width {
		l = l[:len(l)-1]
	}
	most := width
	for most > leastText && total(most) > width {
		most--
	}
	for i, column := range l {
		if !column.right {
			l[i].width = min(column.width, most)
		}
	}
	return l
}

func (l layout) rule() []string {
	row := make([]string, len(l))
	for i, column := range l {
		row[i] = strings.Repeat("-", column.width)
	}
	return row
}

// print writes a row that has been fitted, with no padding at its end. As out keeps its first
// error, a caller may leave that to Flush.
func (l layout) print(out *bufio.Writer, row []string) error {
	owed := 0
	for i, cell := range row[:len(l)] {
		spare := l[i].width - runewidth.StringWidth(cell)
		if spare < 0 {
			cell = runewidth.Truncate(cell, l[i].width, "…")
			spare = l[i].width - runewidth.StringWidth(cell)
		}
		if l[i].right {
			owed, spare = owed+spare, 0
		}
		if cell != "" {
			_, _ = out.WriteString(strings.Repeat(" ", owed))
			_, _ = out.WriteString(cell)
			owed = 0
		}
		owed += spare + gap
	}
	return out.WriteByte('\n')
}

// Aligned lays rows out in columns, with those of the given indexes aligned on the right.
func Aligned(rows [][]string, right ...int) string {
	columns := make(layout, len(rows[0]))
	for _, i := range right {
		columns[i].right = true
	}
	for _, row := range rows {
		columns.fit(row)
	}
	var text strings.Builder
	out := bufio.NewWriter(&text)
	for _, row := range rows {
		_ = columns.print(out, row)
	}
	_ = out.Flush() // into memory
	return text.String()
}

// Count spells a number of things, such as "1 row" or "6,001,215 rows".
func Count[N int | int64](n N, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return humanize.Comma(int64(n)) + " " + thing + "s"
}
