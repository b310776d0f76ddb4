package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// column is a recipe for the values of a column.
type column struct {
	name string
	sqlType
	// values lists them, or is nil if they are the type's first few.
	values []string
	count  int
	sorted bool
	// One row in nullEvery is NULL, or none if that is 0.
	nullEvery int
}

// schema is what the tables of a seed share. Their first rows hold each column's extremes and a
// NULL, so they have the same bounds, and a kernel that is compiled for one serves the rest.
type schema struct {
	rows    int
	columns []column
	hive    bool
	// sides are the tables to join, if any.
	sides []side
}

// Every table has its rows' positions as a column, and one in hive folders has its files' numbers.
const (
	position  = "id"
	partition = "part"
)

func newSchema(r *rand.Rand) schema {
	s := schema{rows: pick(r, 1+r.IntN(9), 30+r.IntN(40), 30+r.IntN(100), 30+r.IntN(100), 250+r.IntN(20), 100+r.IntN(500)), hive: chance(r, 15)}
	switch n := r.IntN(100); {
	case n < 2:
		s.rows = 0
	case n < 16:
		s.rows = pick(r, 2048, 2049, 4096, 2050+r.IntN(5000))
	}
	wildness := pick(r, 0, 30, 30, 80)
	for i, c := range []class{"int", "int", "dec", "float", "bool", "date", "stamp", "text", "other", pick[class](r, "dec", "float", "text")} {
		t := pick(r, slices.DeleteFunc(slices.Clone(sqlTypes), func(t sqlType) bool { return t.class != c })...)
		col := column{name: fmt.Sprint(c, "_", i), sqlType: t, sorted: chance(r, 15), nullEvery: pick(r, 0, 0, 0, 0, 2, 5, 5, 5, 20, 20, 20, 500)}
		if chance(r, 2) {
			col.nullEvery = 1
		}
		switch {
		case chance(r, wildness):
			col.values = slices.Concat(t.wild, t.tame)
		case chance(r, 55):
			col.values = slices.Clone(t.tame)
		}
		if col.count = min(t.room, pick(r, 1, 3, 40, 256, 257, 3000, 70000)); col.values != nil {
			r.Shuffle(len(col.values), func(i, j int) { col.values[i], col.values[j] = col.values[j], col.values[i] })
			col.count = len(col.values) - r.IntN(len(col.values))/2
			col.values = col.values[:col.count]
		}
		s.columns = append(s.columns, col)
	}
	return s
}

// usedBy returns the schema with only the columns that a query names.
func (s schema) usedBy(query string) schema {
	s.columns = slices.DeleteFunc(slices.Clone(s.columns), func(c column) bool { return !strings.Contains(query, c.name) })
	return s
}

// sql returns the column's value in row i of the table with a salt.
func (c column) sql(rows, salt int) string {
	random := func(n int) string { return fmt.Sprintf("(hash(i, %d, '%s') %% %d)::BIGINT", salt, c.name, n) }
	var n, null string
	switch {
	case c.sorted:
		n = fmt.Sprintf("(i * %d // %d)", c.count-1, max(rows-1, 1))
	case c.values != nil:
		n = fmt.Sprintf("if(i < %d, i, %s)", c.count, random(c.count))
	default:
		n = fmt.Sprintf("if(i < 2, i * %d, %s)", c.count-1, random(c.count))
	}
	value := fmt.Sprintf("(%s)::%s", fmt.Sprintf(c.nth, n), c.sqlType.name)
	if c.values != nil {
		list := fmt.Sprintf("[%s]::%s[]", sqltext.Commas(c.values), c.sqlType.name)
		if c.sorted {
			list = "list_sort(" + list + ")"
		}
		value = fmt.Sprintf("(%s)[1 + %s]", list, n)
	}
	switch anchors := max(len(c.values), 2); {
	case c.nullEvery == 0:
		return value
	case c.nullEvery == 1:
		return "NULL::" + c.sqlType.name
	case c.sorted:
		null = fmt.Sprintf("i >= %d", rows-1-rows/c.nullEvery)
	default:
		null = fmt.Sprintf("i = %d OR i > %[1]d AND hash(%d, i) %% %d = 0", anchors, salt+len(value), c.nullEvery)
	}
	return fmt.Sprintf("if(%s, NULL, %s)", null, value)
}

// table is one filling of a schema, and the way that it lies in files.
type table struct {
	schema
	name  string
	salt  int
	files []file
}

// file holds the rows from first up to end.
type file struct {
	first, end int
	options    string
}

func newTable(r *rand.Rand, name string, s schema) table {
	t := table{schema: s, name: name, salt: r.IntN(1000)}
	cuts := []int{0, s.rows}
	for range pick(r, 0, 0, 0, 1, 1, 2, 3) {
		cuts = append(cuts, r.IntN(s.rows+1))
	}
	slices.Sort(cuts)
	for i, end := range cuts[1:] {
		t.files = append(t.files, file{cuts[i], end, fmt.Sprintf("ROW_GROUP_SIZE %d, COMPRESSION %s, PARQUET_VERSION %s%s",
			pick(r, 2048, 2048, 100000), pick(r, "uncompressed", "snappy", "snappy", "zstd", "gzip", "lz4_raw", "brotli"),
			pick(r, "V1", "V2"), pick(r, "", "", ", DICTIONARY_SIZE_LIMIT 0", ", DICTIONARY_SIZE_LIMIT 100000"))})
	}
	return t
}

// rowsOf returns the query that gives the rows of a file.
func (t table) rowsOf(f file, more ...string) string {
	columns := each.Of(t.columns, func(c column) string { return c.sql(t.rows, t.salt) + " AS " + c.name })
	return fmt.Sprintf("SELECT %s FROM range(%d, %d) r(i)",
		strings.Join(slices.Concat([]string{"i::INTEGER AS " + position}, more, columns), ",\n    "), f.first, f.end)
}

// write puts the table's files into a folder, and makes their rows the oracle's table. It
// returns the path for the engine, which is spared a glob if there is one plain file.
func (t table) write(ctx context.Context, o oracle, folder string) (path string, err error) {
	var script strings.Builder
	for i, f := range t.files {
		path = filepath.Join(folder, fmt.Sprint(i, ".parquet"))
		if t.hive {
			path = filepath.Join(folder, fmt.Sprint(partition, "=", i), "0.parquet")
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return "", err
		}
		fmt.Fprintf(&script, "COPY (%s) TO %s (FORMAT parquet, %s);\n", t.rowsOf(f), sqltext.Text(path), f.options)
	}
	fmt.Fprintf(&script, "CREATE OR REPLACE TABLE %s AS FROM read_parquet(%s, can_have_nan = true)", t.name, sqltext.Text(folder+"/**/*.parquet"))
	if t.hive || len(t.files) > 1 {
		path = folder
	}
	return path, o.exec(ctx, script.String())
}

// scenario returns the columns that a query names, in the form of testdata/queries. That form has
// no folders or writers' options, so those are comments.
func (t table) scenario(query string) string {
	t.schema = t.usedBy(query)
	var text strings.Builder
	for i, f := range t.files {
		directive, more := "file", []string(nil)
		if i == 0 && t.name == "t" {
			directive = "table"
		} else if i == 0 {
			directive = "beside " + t.name
		}
		if t.hive {
			f.options += fmt.Sprintf(", and %s is a hive partition", partition)
			more = append(more, fmt.Sprintf("%d::BIGINT AS %s", i, partition))
		}
		fmt.Fprintf(&text, "# %s\n%s %s\n", f.options, directive, t.rowsOf(f, more...))
	}
	return text.String()
}
