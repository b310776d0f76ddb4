package bench

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// table is a user's Parquet files, or a file that is generated when it is first needed.
type table struct {
	name string
	// path is a file, a glob or a folder, and files is what it holds.
	path  string
	files []string
	// columns is the select list of a view of it or of DuckDB's in-memory table, or is empty for all.
	columns string
	// reader, if not empty, is how a statement names the files, with %s for the path. In a folder that ends in glob.
	reader, glob string
	// view has every statement read it through a view, and macro is then a statement to run after making that.
	view  bool
	macro string

	// file names a generated table in the data folder, and differs whenever the contents would.
	// With a member it is a folder, which has that file and those of other tables.
	file, member string
	write        func(ctx context.Context, path string) error
}

// generated returns the table that DuckDB writes for a query, with its default Parquet settings.
func generated(name, stem, sql string) table {
	return generatedAs(name, stem, ".parquet", sql)
}

// generatedAs is generated in the extension's format, with more options for COPY. No extension means a folder of Parquet.
func generatedAs(name, stem, extension, sql string, options ...string) table {
	digest := sha256.Sum256([]byte(duck.Version() + sql + sqltext.Commas(options)))
	options = append([]string{"FORMAT " + cmp.Or(strings.TrimPrefix(extension, "."), "parquet")}, options...)
	return table{name: name, file: fmt.Sprintf("%s-%x%s", stem, digest[:4], extension), write: func(ctx context.Context, path string) error {
		_, err := runOnStock(ctx, ducksplit.Options{}, fmt.Sprintf("COPY (%s) TO %s (%s)", sql, sqltext.Text(path), sqltext.Commas(options)))
		return err
	}}
}

// locate finds the table's files, generating them in the folder if need be.
func (t *table) locate(ctx context.Context, folder string, announce func(string)) error {
	if t.write != nil {
		t.path = filepath.Join(folder, t.file)
		if _, err := os.Stat(t.path); err != nil {
			announce("generating " + t.file)
			if err := t.generate(ctx); err != nil {
				return fmt.Errorf("generate %s: %w", t.path, err)
			}
		}
		t.path = filepath.Join(t.path, t.member)
	}
	if t.text() {
		return nil
	}
	db, err := catalog.Open(catalog.Options{Threads: 1})
	if err != nil {
		return err
	}
	defer db.Close()
	origin, err := db.Locate(ctx, t.path)
	if err == nil {
		t.files = origin.Files
	}
	return err
}

// generate leaves either the whole file or none, since a later run trusts what it finds.
func (t *table) generate(ctx context.Context) error {
	scratch, err := os.MkdirTemp(filepath.Dir(t.path), ".draft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	draft := filepath.Join(scratch, t.file)
	if err := t.write(ctx, draft); err != nil {
		return err
	}
	return os.Rename(draft, t.path)
}

func (t *table) fileList() string { return "[" + sqltext.Commas(each.Of(t.files, sqltext.Text)) + "]" }

// text reports whether the table is a generated file of CSV or JSON.
func (t *table) text() bool {
	extension := filepath.Ext(t.file)
	return extension == ".csv" || extension == ".json"
}

func (t *table) scan() string {
	if t.reader != "" {
		return fmt.Sprintf(t.reader, sqltext.Text(filepath.Join(sqltext.ExactPath(t.path), t.glob)))
	}
	return "read_parquet(" + t.fileList() + ")"
}

// definitions returns the statements that make the table a "VIEW" or a "TABLE".
func (t *table) definitions(kind string) []string {
	sql := []string{fmt.Sprintf("CREATE %s %s AS SELECT %s FROM %s", kind, sqltext.Name(t.name), cmp.Or(t.columns, "*"), t.scan())}
	if t.macro != "" {
		sql = append(sql, t.macro)
	}
	return sql
}

// storedBytes returns the compressed size of some of the columns, each given as "NAME TYPE".
func (t *table) storedBytes(ctx context.Context, columns []string) (int64, error) {
	return stockInteger(ctx, fmt.Sprintf(`SELECT coalesce(sum(total_compressed_size), 0)::BIGINT FROM parquet_metadata(%s)
		WHERE contains(%s, chr(10) || path_in_schema || ' ')`, t.fileList(), sqltext.Text("\n"+strings.Join(columns, "\n"))))
}

// inline has a statement name its files, since making a view would read a footer before the clock
// starts. It returns the tables that need a view all the same: those that ask for one, and those whose
// name stands anywhere but once, after FROM.
func inline(sql string, tables []table) (inlined string, views []table) {
	if len(tables) != 1 || tables[0].view {
		return sql, tables
	}
	name := regexp.QuoteMeta(tables[0].name)
	from := regexp.MustCompile(`(?i)\bFROM\s+` + name + `\b`)
	if !from.MatchString(sql) || len(regexp.MustCompile(`(?i)\b`+name+`\b`).FindAllString(sql, 2)) > 1 {
		return sql, tables
	}
	return from.ReplaceAllLiteralString(sql, "FROM "+tables[0].scan()), nil
}
