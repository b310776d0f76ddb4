package catalogdb

import (
	"database/sql"
	"errors"
	"net/url"
	"strings"

	"github.com/mattn/go-sqlite3"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// embedded is what the databases in a file have in common.
type embedded struct{}

func (embedded) Remote() bool                  { return false }
func (embedded) beginRead() string             { return "BEGIN" }
func (embedded) lock() string                  { return "" }
func (embedded) overtaken(error, string) bool  { return false }
func (embedded) spell(query string) string     { return query }
func (embedded) KeyIndex(column string) string { return "(" + column + ", end_snapshot)" }
func (embedded) Bytewise() string              { return "" }
func (embedded) binary(t schema.Type) bool     { return t.Name == "blob" }

// SQLite allows 2,000 columns.
func (embedded) holds(columns []schema.Column, _ [][]sql.NullString) bool {
	return len(columns) <= 1500
}

type sqlite struct{ embedded }

func (sqlite) open(path string) (*sql.DB, error) {
	// SQLite's own wait cannot be cancelled, so it is short and the catalog repeats it.
	options := "_busy_timeout=100&_sync=FULL&_stmt_cache_size=64"
	if !mayWrite(path) {
		return openReadOnly(path, options)
	}
	return sql.Open("sqlite3", (&url.URL{Scheme: "file", Path: path, RawQuery: options}).String())
}

// With a write-ahead log a commit is one sync, and readers and the writer do not block each other.
func (sqlite) tune() string       { return "PRAGMA journal_mode = WAL" }
func (sqlite) beginWrite() string { return "BEGIN IMMEDIATE" }
func (sqlite) indexed() bool      { return true }

func (sqlite) busy(err error) bool {
	var e sqlite3.Error
	// A reader without write permission has to wait for a writer to put the log's index in order.
	return errors.Is(err, errRewritten) ||
		errors.As(err, &e) && (e.Code == sqlite3.ErrBusy || e.Code == sqlite3.ErrLocked || e.ExtendedCode == sqlite3.ErrReadonlyRecovery)
}

func (sqlite) countTables() string {
	return "SELECT count(*) FROM sqlite_master WHERE name = ?"
}

// Any other declared type would have SQLite round decimals, or its readers cut nanoseconds.
func (sqlite) Declare(t schema.Type) string {
	switch {
	case t.Name == "boolean" || t.FitsInt64():
		return "BIGINT"
	case t.Name == "blob":
		return "BLOB"
	}
	return "VARCHAR"
}

func (sqlite) Parameter(schema.Type) string { return "?" }

func (sqlite) Text(column string, t schema.Type) string {
	if t.Name == "blob" {
		return column
	}
	return "CAST(" + column + " AS TEXT)"
}

type duckDB struct{ embedded }

func (duckDB) open(path string) (*sql.DB, error) {
	if strings.Contains(path, "?") {
		return nil, errors.New("the path of a DuckDB catalog may not hold a question mark")
	}
	return duck.OpenFile(path)
}

func (duckDB) tune() string { return "" }

// One process has the file, and a catalog admits one writer at a time.
func (duckDB) beginWrite() string           { return "BEGIN" }
func (duckDB) busy(error) bool              { return false }
func (duckDB) indexed() bool                { return false }
func (duckDB) Declare(t schema.Type) string { return t.SQL() }

func (duckDB) countTables() string {
	return "SELECT count(*) FROM duckdb_tables() WHERE database_name = current_database() AND table_name = ?"
}

func (duckDB) Parameter(t schema.Type) string {
	if t.Name == "blob" {
		return "CAST(? AS BLOB)"
	}
	return "CAST(CAST(? AS VARCHAR) AS " + t.SQL() + ")"
}

func (duckDB) Text(column string, t schema.Type) string { return t.Text(column) }
