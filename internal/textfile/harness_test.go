package textfile

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
)

type cellFunction struct{}

func (cellFunction) Config() duckdb.ScalarFuncConfig {
	text, integer := must(duckdb.NewTypeInfo(duckdb.TYPE_VARCHAR)), must(duckdb.NewTypeInfo(duckdb.TYPE_BIGINT))
	return duckdb.ScalarFuncConfig{InputTypeInfos: []duckdb.TypeInfo{text, integer}, ResultTypeInfo: text, Volatile: true}
}

func (cellFunction) Executor() duckdb.ScalarFuncExecutor {
	return duckdb.ScalarFuncExecutor{RowExecutor: func(values []driver.Value) (any, error) {
		text, err := NewCellReader(values[1].(int64)).Read(values[0].(string))
		if text == nil {
			return nil, err
		}
		return string(text), nil
	}}
}

var database = sync.OnceValues(func() (*sql.DB, error) {
	db := must(sql.Open("duckdb", "?threads=1"))
	return db, duckdb.RegisterScalarUDF(must(db.Conn(context.Background())), CellFunction, cellFunction{})
})

func query(ctx context.Context, statement string) (all [][]string, err error) {
	db, err := database()
	if err != nil {
		return nil, err
	}
	rows, err := db.QueryContext(ctx, statement)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	for err == nil && rows.Next() {
		row, into := make([]string, len(names)), make([]any, len(names))
		for i := range row {
			into[i] = &row[i]
		}
		err, all = rows.Scan(into...), append(all, row)
	}
	if err != nil {
		return nil, err
	}
	return all, rows.Err()
}

// show prints a relation as "a BIGINT, b VARCHAR; 1|x; 2|NULL".
func show(ctx context.Context, relation string) (string, error) {
	columns, err := query(ctx, "SELECT column_name || ' ' || column_type FROM (DESCRIBE "+relation+")")
	if err != nil {
		return "", err
	}
	var head []string
	for _, c := range columns {
		head = append(head, c[0])
	}
	rows, err := query(ctx, "SELECT coalesce(CAST(COLUMNS(*) AS VARCHAR), 'NULL') FROM ("+relation+")")
	lines := []string{strings.Join(head, ", ")}
	for _, row := range rows {
		lines = append(lines, strings.Join(row, "|"))
	}
	return strings.Join(lines, "; "), err
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// write saves each text as a file whose name says nothing of its format.
func write(t *testing.T, texts ...string) (paths []string) {
	t.Helper()
	dir := t.TempDir()
	for i, text := range texts {
		paths = append(paths, filepath.Join(dir, string(rune('a'+i))))
		if err := os.WriteFile(paths[i], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return paths
}

func open(t *testing.T, options Options, paths ...string) *Table {
	t.Helper()
	options.TempDir = t.TempDir()
	table, err := Open(t.Context(), query, paths, options)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

// expect checks a table's rows, that its Columns are the relation's, and that it has just one note
// with the given text, or none.
func expect(t *testing.T, table *Table, want, note string) {
	t.Helper()
	got, err := show(t.Context(), table.SQL)
	if err != nil || got != want {
		t.Errorf("got  %s (%v)\nwant %s\nfrom %s", got, err, want, table.SQL)
	}
	var head []string
	for _, c := range table.Columns {
		head = append(head, c.Name+" "+c.Type)
	}
	if !strings.HasPrefix(got+";", strings.Join(head, ", ")+";") {
		t.Errorf("Columns are %v, and the relation is %s", table.Columns, got)
	}
	if len(table.Notes) != count(note != "") || note != "" && !strings.Contains(table.Notes[0].String(), note) {
		t.Errorf("notes are %v, want %q", table.Notes, note)
	}
}

func encoded(e encoding.Encoding, text string) string { return must(e.NewEncoder().String(text)) }

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	must(w.Write([]byte(text)))
	must(0, w.Close())
	return b.String()
}

func zstded(text string) string {
	return string(must(zstd.NewWriter(nil)).EncodeAll([]byte(text), nil))
}
