package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/spf13/pflag"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli"
)

// tableFormat is the format for people, which the command prints itself.
const tableFormat ducksplit.Format = "table"

// terminalRows is the most rows of a table that a terminal gets.
const terminalRows = 40

func isBinary(format ducksplit.Format) bool {
	return format == ducksplit.Parquet || format == ducksplit.Arrow
}

// impliedFormat returns the format for a path, when none is asked for.
func impliedFormat(path string) (ducksplit.Format, error) {
	switch extension := strings.ToLower(filepath.Ext(path)); extension {
	case ".csv":
		return ducksplit.CSV, nil
	case ".json", ".jsonl", ".ndjson":
		return ducksplit.JSON, nil
	case ".parquet", ".pq":
		return ducksplit.Parquet, nil
	case ".arrow", ".feather", ".ipc":
		return ducksplit.Arrow, nil
	case ".gz", ".zst", ".tsv", ".xlsx":
		return "", fmt.Errorf("cannot write a %s file: choose a --format, or use DuckDB's COPY statement", extension)
	}
	return tableFormat, nil
}

// outputFlags say where results and reports go.
type outputFlags struct {
	format       ducksplit.Format
	path, report string
}

func addOutputFlags(flags *pflag.FlagSet) *outputFlags {
	f := &outputFlags{}
	flags.Var(cli.Choice(&f.format, tableFormat, ducksplit.CSV, ducksplit.JSON, ducksplit.Parquet, ducksplit.Arrow),
		"format", "the results' format (default table, or what the extension of -o implies)")
	flags.VarP(cli.Value(&f.path, "FILE", parsePath), "output", "o", "write the results to a file")
	return f
}

func (f *outputFlags) addReportFlag(flags *pflag.FlagSet, usage string) {
	flags.Var(cli.Value(&f.report, "FILE", parsePath), "report", usage)
}

// printable is the rows of a query, or of a lake.
type printable interface {
	array.RecordReader
	NumRows() int64
	Types(context.Context) ([]string, error)
	Text(ctx context.Context, first, count int64) ([][]sql.NullString, error)
	Export(context.Context, io.Writer, ducksplit.Format) error
}

// output takes the results and the reports of a run.
type output struct {
	format ducksplit.Format
	// reports is nil if none are wanted.
	results, reports *cli.File
	count            int
	// held is the one result of a binary format. It is written last, when no other can follow it.
	held printable
	// whole has even a terminal get all of a table.
	whole bool
}

// open creates the files before any statement runs, so that a bad path wastes no work.
func (f *outputFlags) open(ctx context.Context) (_ *output, err error) {
	o := &output{format: f.format}
	if o.format == "" {
		if o.format, err = impliedFormat(f.path); err != nil {
			return nil, cli.Usage(err)
		}
	}
	if o.results, err = cli.Create(cmp.Or(f.path, "-")); err != nil {
		return nil, err
	}
	if f.report != "" {
		o.reports, err = cli.Create(f.report)
	}
	switch {
	case err != nil:
	case isBinary(o.format) && o.results.IsTerminal():
		err = cli.Usage(fmt.Errorf("%s is binary, and not for a terminal: use -o FILE", o.format))
	case o.reports != nil && o.reports.Replaces(o.results):
		err = cli.Usage(errors.New("-o and --report name the same file"))
	}
	if err != nil {
		o.close()
		return nil, err
	}
	context.AfterFunc(ctx, o.closeFiles) // the process may have to exit before the statement returns
	return o, nil
}

// add takes a result that has columns.
func (o *output) add(ctx context.Context, result printable) error {
	o.count++
	switch {
	case isBinary(o.format) && o.count > 1:
		return cli.Usage(fmt.Errorf("%s holds one result, and this is the second: run them apart, or use COPY", o.format))
	case isBinary(o.format):
		result.Retain()
		o.held = result
		return nil
	case o.format != tableFormat && o.results.IsTerminal():
		var text strings.Builder
		if err := result.Export(ctx, &text, o.format); err != nil {
			return err
		}
		escape := cli.EscapeLines
		if o.format == ducksplit.JSON {
			escape = cli.EscapeJSON
		}
		_, err := io.WriteString(o.results, escape(text.String()))
		return err
	case o.format != tableFormat:
		return result.Export(ctx, o.results, o.format)
	}
	if o.count > 1 {
		if _, err := io.WriteString(o.results, "\n"); err != nil {
			return err
		}
	}
	if o.results.IsTerminal() && !o.whole {
		return printTable(ctx, o.results, result, terminalRows, o.results.Columns())
	}
	return printTable(ctx, o.results, result, result.NumRows(), 0)
}

// record adds a line to the report, where it stays even if a later statement fails.
func (o *output) record(report ducksplit.Report) error {
	if o.reports == nil {
		return nil
	}
	if err := writeJSON(o.reports, report, ""); err != nil {
		return err
	}
	return o.reports.Commit()
}

// commit puts the files in place, once every statement has succeeded.
func (o *output) commit(ctx context.Context) (err error) {
	if o.held != nil {
		err = o.held.Export(ctx, o.results, o.format)
	} else if isBinary(o.format) {
		err = fmt.Errorf("no statement returned a result to write as %s", o.format)
	}
	if err == nil && o.reports != nil {
		err = o.reports.Commit()
	}
	if err != nil {
		return err
	}
	return o.results.Commit()
}

func (o *output) close() {
	if o.held != nil {
		o.held.Release()
	}
	o.closeFiles()
}

func (o *output) closeFiles() {
	o.results.Close()
	if o.reports != nil {
		o.reports.Close()
	}
}
