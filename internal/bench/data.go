package bench

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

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
	// columns lists what DuckDB's in-memory table needs, or is empty for all.
	columns string

	// file names a generated table in the data folder, and differs whenever the contents would.
	file  string
	write func(ctx context.Context, path string) error
}

// generated returns the table that DuckDB writes for a query, with its default Parquet settings.
func generated(name, stem, sql string) table {
	digest := sha256.Sum256([]byte(duck.Version() + sql))
	return table{name: name, file: fmt.Sprintf("%s-%x.parquet", stem, digest[:4]), write: func(ctx context.Context, path string) error {
		_, err := runOnStock(ctx, 0, fmt.Sprintf("COPY (%s) TO %s (FORMAT parquet)", sql, sqltext.Text(path)))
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

func (t *table) scan() string { return "read_parquet(" + t.fileList() + ")" }

// storedBytes returns the compressed size of some of the columns, each given as "NAME TYPE".
func (t *table) storedBytes(ctx context.Context, columns []string) (int64, error) {
	return stockInteger(ctx, fmt.Sprintf(`SELECT coalesce(sum(total_compressed_size), 0)::BIGINT FROM parquet_metadata(%s)
		WHERE contains(%s, chr(10) || path_in_schema || ' ')`, t.fileList(), sqltext.Text("\n"+strings.Join(columns, "\n"))))
}

// inline has a statement name its files, since making a view would read a footer before the clock
// starts. It returns the tables that need a view all the same: those whose name stands anywhere but
// once, after FROM.
func inline(sql string, tables []table) (inlined string, views []table) {
	if len(tables) != 1 {
		return sql, tables
	}
	name := regexp.QuoteMeta(tables[0].name)
	from := regexp.MustCompile(`(?i)\bFROM\s+` + name + `\b`)
	if !from.MatchString(sql) || len(regexp.MustCompile(`(?i)\b`+name+`\b`).FindAllString(sql, 2)) > 1 {
		return sql, tables
	}
	return from.ReplaceAllLiteralString(sql, "FROM "+tables[0].scan()), nil
}
