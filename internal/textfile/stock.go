package textfile

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// jsonName matches the files that DuckDB reads as JSON.
var jsonName = regexp.MustCompile(`(?i)\.(json|jsonl|ndjson)(\.gz|\.zst)?$`)

// leaveToDuckDB reads files with DuckDB's own reader and its defaults. With a stream, the one path is only its name.
func (t *Table) leaveToDuckDB(ctx context.Context, paths []string, stream io.Reader) (_ *Table, err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, t.Close())
		}
	}()
	o := t.options
	if !reflect.DeepEqual(o, Options{DuckDB: true, Format: o.Format, Whole: o.Whole, TempDir: o.TempDir, target: o.target}) {
		return nil, errors.New("--duckdb-text leaves every choice to DuckDB, so it goes with no other option for text but the format")
	}
	reader := "read_csv"
	if o.Format == JSON || o.Format == "" && jsonName.MatchString(paths[0]) {
		reader = "read_json"
	}
	if stream != nil {
		path, err := t.save(input{name: paths[0]}, func(w *bufio.Writer) error {
			_, err := w.ReadFrom(stream)
			return err
		})
		if paths = []string{path}; err != nil {
			return nil, err
		}
	}
	from := fmt.Sprintf(" FROM system.main.%s([%s])", reader, sqltext.Commas(each.Of(paths, func(path string) string { return sqltext.Text(sqltext.ExactPath(path)) })))
	described, err := t.query(ctx, "DESCRIBE"+from)
	t.SQL, t.SignedZeros = "SELECT *"+from, true
	t.Columns = each.Of(described, func(row []string) Column { return Column{Name: row[0], Type: row[1]} })
	if !slices.ContainsFunc(t.Columns, func(c Column) bool { return sqltext.SameName(c.Name, "filename") }) {
		t.WithFilename = "SELECT *, filename" + from
	}
	return t, err
}
