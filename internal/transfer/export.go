package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// copyTo writes the rows as DuckDB's COPY does in the named format: csv, json or parquet.
func copyTo(ctx context.Context, r *duck.Rows, to io.Writer, format string) (err error) {
	columns, options := r.NamedColumns(), "FORMAT "+format
	if format == "parquet" {
		if options, err = parquetOptions(ctx, r); err != nil {
			return err
		}
		if columns, err = parquetColumns(ctx, r); err != nil {
			return err
		}
	}
	write := func(path string) error {
		done, err := r.Query(ctx, func(from string) string {
			return fmt.Sprintf("COPY (SELECT %s FROM %s) TO %s (%s, USE_TMP_FILE false)", columns, from, sqltext.Text(path), options)
		})
		done.Release()
		return err
	}
	// The session is not to wait for a slow reader, and a failure is to write nothing. So the bytes go by
	// way of a file, or of memory where there can be none.
	folder, err := os.MkdirTemp(r.DB().TempDir(), "ducksplit-")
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
