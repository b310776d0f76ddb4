package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/parquetjoin"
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
	statement := func(piece int, from, path string) string {
		options := options
		if format == "csv" && piece > 0 {
			options += ", HEADER false"
		}
		return fmt.Sprintf("COPY (SELECT %s FROM %s) TO %s (%s, USE_TMP_FILE false)", columns, from, sqltext.Text(path), options)
	}
	writeWhole := func(path string) error {
		done, err := r.Query(ctx, func(from string) string { return statement(0, from, path) })
		done.Release()
		return err
	}
	// The session is not to wait for a slow reader, and a failure is to write nothing. So the bytes go by
	// way of files, or of memory where there can be none.
	folder, err := os.MkdirTemp(r.DB().TempDir(), "ducksplit-")
	if err != nil {
		return throughMemory(to, writeWhole)
	}
	defer os.RemoveAll(folder)
	pieces, pathOf := 1, func(piece int) string { return filepath.Join(folder, strconv.Itoa(piece)) }
	if format == "parquet" && slices.ContainsFunc(r.Types, shapesFooter) {
		err = writeWhole(pathOf(0))
	} else {
		pieces, err = r.InPieces(ctx, func(piece int, from string) string { return statement(piece, from, pathOf(piece)) })
	}
	var joiner *parquetjoin.Joiner
	if format == "parquet" && pieces > 1 {
		joiner = new(parquetjoin.Joiner)
	}
	for piece := range pieces {
		if err == nil {
			err = appendPiece(to, pathOf(piece), joiner)
		}
	}
	if err != nil || joiner == nil {
		return err
	}
	footer, err := joiner.Footer()
	if err == nil {
		_, err = to.Write(footer)
	}
	return err
}

// shapesFooter reports whether a Parquet file's schema or metadata may depend on all the values of a column, as they do
// for a variant or a geometry.
func shapesFooter(t duckdb.LogicalType) bool { return duck.DescribeField("", t).Holds("") }

// appendPiece moves a file's bytes to the end of an export: those that a joiner wants, or all if that is nil.
func appendPiece(to io.Writer, path string, joiner *parquetjoin.Joiner) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer os.Remove(path)
	defer file.Close()
	start, end := int64(0), int64(math.MaxInt64)
	if joiner != nil {
		if start, end, err = joiner.Add(file); err != nil {
			return err
		}
	}
	if _, err = file.Seek(start, io.SeekStart); err == nil {
		_, err = io.Copy(to, io.LimitReader(file, end-start))
	}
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
