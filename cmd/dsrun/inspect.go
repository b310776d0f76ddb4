package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli/display"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// patternIn returns the test of a command's one argument, which is a pattern for ILIKE. Without it, all names pass.
func patternIn(args []string) func(string) bool {
	if len(args) == 0 {
		return func(string) bool { return true }
	}
	pattern := strings.NewReplacer("%", ".*", "_", ".").Replace(regexp.QuoteMeta(strings.ToValidUTF8(args[0], "_")))
	return regexp.MustCompile("(?is)^" + pattern + "$").MatchString
}

func (r *runner) tablesLike(ctx context.Context, args []string) ([]ducksplit.Table, error) {
	tables, err := r.backend.Tables(ctx)
	matches := patternIn(args)
	return slices.DeleteFunc(tables, func(t ducksplit.Table) bool { return !matches(t.Name) && !matches(t.Schema+"."+t.Name) }), err
}

func (r *runner) listTables(ctx context.Context, args []string) error {
	tables, err := r.tablesLike(ctx, args)
	if err != nil || len(tables) == 0 {
		return err
	}
	return r.print(ctx, display.Aligned(each.Of(tables, func(t ducksplit.Table) []string {
		kind := "table"
		if t.View {
			kind = "view"
		}
		return []string{display.Escape(t.Name), kind, display.Escape(t.Catalog + "." + t.Schema), display.Count(len(t.Columns), "column")}
	})))
}

// showSchema shows a table that no statement has made by the statement that would make its like.
func (r *runner) showSchema(ctx context.Context, args []string) error {
	tables, err := r.tablesLike(ctx, args)
	if err != nil {
		return err
	}
	reserved, err := keywords(ctx, r.backend, "keyword_category <> 'unreserved'")
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, t := range tables {
		if t.SQL == "" {
			columns := each.Of(t.Columns, func(c ducksplit.Column) string { return spelling(c.Name, reserved) + " " + c.Type })
			t.SQL = fmt.Sprintf("CREATE TABLE %s(%s);", spelling(t.Name, reserved), sqltext.Commas(columns))
		}
		text.WriteString(display.EscapeLines(strings.TrimSpace(t.SQL)) + "\n")
	}
	return r.print(ctx, text.String())
}

var bareName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// spelling puts a name in quotes if it needs them.
func spelling(name string, reserved []string) string {
	if bareName.MatchString(name) && !sqlparse.Among(name, reserved...) {
		return name
	}
	return sqltext.Name(name)
}

// keywords returns those of DuckDB's that meet a condition.
func keywords(ctx context.Context, b backend, condition string) (words []string, err error) {
	result, err := b.query(ctx, "SELECT keyword_name FROM system.main.duckdb_keywords() WHERE "+condition, ducksplit.QueryOptions{}, nil)
	if err != nil {
		return nil, err
	}
	defer result.Release()
	rows, err := result.Text(ctx, 0, result.NumRows())
	for _, row := range rows {
		words = append(words, row[0].String)
	}
	return words, err
}

func (r *runner) listResident(ctx context.Context, args []string) error {
	columns, err := r.backend.Resident(ctx)
	if err != nil {
		return err
	}
	rows, matches := [][]string{{"table", "column", "device", "rows", "of", "size"}}, patternIn(args)
	var total int64
	for _, c := range columns {
		if !matches(c.Table) {
			continue
		}
		device := string(c.Device)
		if c.Device == ducksplit.CUDA {
			device += fmt.Sprint(" ", c.GPU)
		}
		total += c.Bytes
		rows = append(rows, []string{display.Escape(c.Table), display.Escape(c.Column), device, humanize.Comma(c.Rows), humanize.Comma(c.TableRows), humanize.IBytes(uint64(c.Bytes))})
	}
	if len(rows) == 1 {
		return r.print(ctx, "no column is resident\n")
	}
	return r.print(ctx, display.Aligned(rows, 3, 4, 5)+fmt.Sprintf("(%s, %s)\n", display.Count(len(rows)-1, "column"), humanize.IBytes(uint64(total))))
}
