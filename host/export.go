package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// query runs a statement in the session, given the FROM clause that reads the rows in order. It works
// after the database's Close too.
func (r *Rows) query(ctx context.Context, statement func(from string) string) (result *Rows, err error) {
	from, end := r.db.loans.lend(true, r)
	defer end()
	err = r.db.takeSession(ctx, func(s *session) error {
		result, err = s.query(ctx, statement(from))
		return err
	})
	return result, err
}

// copyTo writes the rows as DuckDB's COPY does in the named format: csv, json or parquet.
func (r *Rows) copyTo(ctx context.Context, to io.Writer, format string) (err error) {
	columns, options := r.namedColumns(), "FORMAT "+format
	if format == "parquet" {
		if options, err = r.parquetOptions(ctx); err != nil {
			return err
		}
		if columns, err = r.parquetColumns(ctx); err != nil {
			return err
		}
	}
	write := func(path string) error {
		done, err := r.query(ctx, func(from string) string {
			return fmt.Sprintf("COPY (SELECT %s FROM %s) TO %s (%s, USE_TMP_FILE false)", columns, from, sqltext.Text(path), options)
		})
		done.Release()
		return err
	}
	// The session is not to wait for a slow reader, and a failure is to write nothing. So the bytes go by
	// way of a file, or of memory where there can be none.
	folder, err := os.MkdirTemp(r.db.folder, "ducksplit-")
	if err != nil {
		return throughMemory(to, write)
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "result")
	if err := write(path); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}

// throughMemory gives write the path of a pipe, and passes on what it has written there if it succeeds.
func throughMemory(to io.Writer, write func(path string) error) error {
	out, in, err := os.Pipe()
	if err != nil {
		return err
	}
	defer out.Close()
	written := make(chan error, 1)
	go func() { written <- errors.Join(write(fmt.Sprint("/dev/fd/", in.Fd())), in.Close()) }()
	data, err := io.ReadAll(out)
	if err = errors.Join(err, <-written); err == nil {
		_, err = to.Write(data)
	}
	return err
}

// sqlTypes returns the columns' types as DuckDB spells them.
func (r *Rows) sqlTypes(ctx context.Context) ([]string, error) {
	rows, err := r.query(ctx, func(from string) string { return "DESCRIBE FROM " + from })
	if err != nil {
		return nil, err
	}
	defer rows.Release()
	return each.Of(rows.texts(), func(row []string) string { return row[1] }), nil
}

// Lend returns a query for the rows that any connection may run, until end is called.
func (r *Rows) Lend() (sql string, end func()) {
	from, end := r.db.loans.lend(true, r)
	return "SELECT " + r.namedColumns() + " FROM " + from, end
}

func (r *Rows) namedColumns() string {
	columns := make([]string, len(r.names))
	for i, name := range r.names {
		columns[i] = columnName(i) + " AS " + sqltext.Name(name)
	}
	return sqltext.Commas(columns)
}
