package textfile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// literal writes text from the input for a statement, which must be UTF-8.
func literal(text string) string { return sqltext.Text(strings.ToValidUTF8(text, "\ufffd")) }

func literals(texts []string) string { return sqltext.Commas(each.Of(texts, literal)) }

func cast(sql, typ string) string { return "CAST(" + sql + " AS " + typ + ")" }

// readPath is the file that DuckDB reads.
func (f *file) readPath() string { return cmp.Or(f.copied, f.path) }

// paths lists the files for DuckDB, which takes each path for a pattern.
func (s *survey) paths() string {
	return "[" + literals(each.Of(s.files, func(f *file) string { return sqltext.ExactPath(f.readPath()) })) + "]"
}

func (s *survey) longest() int {
	return slices.Max(each.Of(s.files, func(f *file) int { return f.longest }))
}

// filename is the name of a row's input.
func (s *survey) filename() string {
	return fmt.Sprintf("[%s][list_position([%s], t.filename)]",
		literals(each.Of(s.files, func(f *file) string { return f.name })), literals(each.Of(s.files, (*file).readPath)))
}

// relation converts and names the fields, and then selects some more.
func (s *survey) relation(more string) string {
	items := each.Of(s.columns, func(c *column) string { return c.value + " AS " + sqltext.Name(c.name) })
	return "SELECT " + sqltext.Commas(items) + more + " FROM " + s.from + s.where
}

// keyFolders returns the folders of a path that may name partitions: those with an equals sign.
func keyFolders(path string) string {
	parts := strings.FieldsFunc(path+"-", func(r rune) bool { return r == '/' || r == '\\' })
	return strings.Join(slices.DeleteFunc(parts[:len(parts)-1], func(folder string) bool { return !strings.Contains(folder, "=") }), "/")
}

// addPartitions adds the columns that DuckDB makes of the folders named key=value.
func (s *survey) addPartitions(ctx context.Context) error {
	folders := "/" + keyFolders(s.files[0].name)
	if folders == "/" {
		return nil
	}
	rows, err := s.table.query(ctx, "SELECT column_name, column_type FROM (DESCRIBE FROM "+s.from+")")
	for _, row := range rows {
		keyed := func(f *file) bool { return strings.Contains("/"+keyFolders(f.name), "/"+row[0]+"=") }
		if slices.ContainsFunc(s.files, func(f *file) bool { return !keyed(f) }) {
			continue // it is a field, or comes from the working folder
		}
		c := s.columnNamed(row[0])
		if c == nil {
			c = s.newColumn(row[0], "")
		} else {
			s.note(Note{File: s.files[0].name, Column: c.name, Cause: "the folders of this name give its values, and the file's own are left out"})
		}
		if c.sqlType = row[1]; c.given || c.want == varchar {
			c.sqlType = c.want
		}
		c.value = cast("t."+sqltext.Name(row[0]), c.sqlType)
	}
	return s.files[0].failed("cannot read the partitions that its folders name", err)
}
