package host

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// query runs a statement in the session, given the FROM clause that reads the rows in order.
func (r *Rows) query(ctx context.Context, statement func(from string) string) (*Rows, error) {
	from, end := r.db.loans.lend(true, r)
	defer end()
	return inSession(ctx, r.db, true, func(s *session) (*Rows, error) { return s.query(ctx, statement(from)) })
}

// ParquetFormat returns the options of a COPY to Parquet. DuckDB's dictionaries keep one of the values
// that compare equal, as 2 months and 60 days do, so a file with intervals gets none.
func ParquetFormat(intervals bool) string {
	if intervals {
		return "FORMAT parquet, DICTIONARY_SIZE_LIMIT 0"
	}
	return "FORMAT parquet"
}

// Copy writes the rows as DuckDB's COPY does in the named format: csv, json or parquet.
func (r *Rows) Copy(ctx context.Context, to io.Writer, format string) error {
	folder, err := os.MkdirTemp(r.db.folder, "ducksplit-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "result")
	options := "FORMAT " + format
	if format == "parquet" {
		options = ParquetFormat(slices.ContainsFunc(r.types, func(t duckdb.LogicalType) bool { return describeField("", t).holdsInterval() }))
	}
	done, err := r.query(ctx, func(from string) string {
		return fmt.Sprintf("COPY (SELECT %s FROM %s) TO %s (%s)", r.namedColumns(), from, sqltext.Text(path), options)
	})
	if err != nil {
		return err
	}
	done.Release()
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}

// Text returns up to limit rows from row first on, each value as DuckDB casts it to VARCHAR.
func (r *Rows) Text(ctx context.Context, first, limit int64) ([][]sql.NullString, error) {
	rows, err := r.query(ctx, func(from string) string {
		return fmt.Sprintf("SELECT CAST(COLUMNS(*) AS VARCHAR) FROM (FROM %s LIMIT %d OFFSET %d)", from, limit, first)
	})
	if err != nil {
		return nil, err
	}
	defer rows.Release()
	return rows.values(), nil
}

// TypeNames returns the columns' types as DuckDB spells them.
func (r *Rows) TypeNames(ctx context.Context) ([]string, error) {
	rows, err := r.query(ctx, func(from string) string { return "DESCRIBE FROM " + from })
	if err != nil {
		return nil, err
	}
	defer rows.Release()
	return each.Of(rows.texts(), func(row []string) string { return row[1] }), nil
}
