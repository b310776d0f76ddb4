package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli/display"
	"github.com/ducksplit/ducksplit/internal/cli/outfile"
)

// TableFormat is the format for people, which the command prints itself.
const TableFormat ducksplit.Format = "table"

// TerminalRows is the most rows of a table that a terminal gets.
const TerminalRows = 40

func isBinary(format ducksplit.Format) bool {
	return format == ducksplit.Parquet || format == ducksplit.Arrow
}

// impliedFormat returns the format for a path, when none is asked for.
func impliedFormat(path string) ducksplit.Format {
	switch outfile.Extension(path) {
	case ".csv":
		return ducksplit.CSV
	case ".json", ".jsonl", ".ndjson":
		return ducksplit.JSON
	case ".parquet", ".pq":
		return ducksplit.Parquet
	case ".arrow", ".feather", ".ipc":
		return ducksplit.Arrow
	}
	return TableFormat
}

// OutputFlags say where results and reports go.
type OutputFlags struct {
	format       ducksplit.Format
	path, report string
}

// AddOutputFlags adds --format and -o.
func AddOutputFlags(flags *pflag.FlagSet) *OutputFlags {
	f := &OutputFlags{}
	flags.Var(Choice(&f.format, TableFormat, ducksplit.CSV, ducksplit.JSON, ducksplit.Parquet, ducksplit.Arrow),
		"format", "the results' format (default table, or what the extension of -o implies)")
	flags.VarP(Value(&f.path, "FILE", ParsePath), "output", "o", "write the results to a file, compressed if its name ends in .gz or .zst")
	return f
}

// AddReportFlag adds --report.
func (f *OutputFlags) AddReportFlag(flags *pflag.FlagSet, usage string) {
	flags.Var(Value(&f.report, "FILE", ParsePath), "report", usage)
}

// ForPeople reports whether results are to be text on standard output.
func (f *OutputFlags) ForPeople() bool { return f.path == "" && !isBinary(f.format) }

// Printable is the rows of a query, or of a lake.
type Printable interface {
	display.Rows
	Retain()
	Release()
	Export(context.Context, io.Writer, ducksplit.Format) error
}

// Output takes the results and the reports of a run.
type Output struct {
	// chosen is the format that was asked for, if any was.
	format, chosen ducksplit.Format
	results        *outfile.File
	// Reports is nil if none are wanted.
	Reports *outfile.File
	count   int
	// held is the one result of a binary format. It is written last, when no other can follow it.
	held Printable
	// Whole has even a terminal get all of a table.
	Whole bool
}

// With calls use with the output, and then discards what that has not committed. It creates the files
// first, so that a bad path wastes no work.
func (f *OutputFlags) With(ctx context.Context, use func(*Output) error) (err error) {
	o := &Output{format: cmp.Or(f.format, impliedFormat(f.path)), chosen: f.format}
	defer o.Close()
	if o.results, err = outfile.Create(cmp.Or(f.path, "-")); err != nil {
		return err
	}
	switch o.Reports, err = outfile.Create(f.report); {
	case err != nil:
		return err
	case isBinary(o.format) && display.IsTerminal(o.results.Stream()):
		return Usage(fmt.Errorf("%s is binary, and not for a terminal: use -o FILE", o.format))
	case o.Reports.Replaces(o.results):
		return Usage(errors.New("-o and --report name the same file"))
	}
	context.AfterFunc(ctx, o.closeFiles) // the process may have to exit before the statement returns
	return use(o)
}

// Divert returns an output to another file, which the caller closes. Its format is the one that was chosen, or else
// the one that its name implies.
func (o *Output) Divert(ctx context.Context, path string) (other *Output, err error) {
	other = &Output{format: impliedFormat(path), chosen: o.chosen}
	if !isBinary(other.format) && !isBinary(o.chosen) {
		other.format = cmp.Or(o.chosen, other.format)
	}
	if other.results, err = outfile.Create(path); err != nil {
		return nil, err
	}
	if other.results.Replaces(o.results) || other.results.Replaces(o.Reports) {
		other.Close()
		return nil, fmt.Errorf("-o or --report is writing %s", path)
	}
	context.AfterFunc(ctx, other.closeFiles)
	return other, nil
}

// Format returns that of the next result.
func (o *Output) Format() ducksplit.Format { return o.format }

// SetFormat chooses a text format for the next results, unless they go to a binary file.
func (o *Output) SetFormat(format ducksplit.Format) {
	if o.chosen = format; !isBinary(o.format) {
		o.format = format
	}
}

// Print adds text for people. If the results are binary, it goes to standard error.
func (o *Output) Print(text string) error {
	var to io.Writer = o.results
	if isBinary(o.format) {
		to = os.Stderr
	}
	_, err := io.WriteString(to, text)
	return err
}

// Add takes a result that has columns.
func (o *Output) Add(ctx context.Context, result Printable) error {
	o.count++
	switch {
	case isBinary(o.format) && o.count > 1:
		return Usage(fmt.Errorf("%s holds one result, and this is the second: run them apart, or use COPY", o.format))
	case isBinary(o.format):
		result.Retain()
		o.held = result
		return nil
	case o.format != TableFormat && display.IsTerminal(o.results.Stream()):
		var text strings.Builder
		if err := result.Export(ctx, &text, o.format); err != nil {
			return err
		}
		escape := display.EscapeLines
		if o.format == ducksplit.JSON {
			escape = display.EscapeJSON
		}
		_, err := io.WriteString(o.results, escape(text.String()))
		return err
	case o.format != TableFormat:
		return result.Export(ctx, o.results, o.format)
	}
	if o.count > 1 {
		if _, err := io.WriteString(o.results, "\n"); err != nil {
			return err
		}
	}
	if display.IsTerminal(o.results.Stream()) && !o.Whole {
		return display.PrintTable(ctx, o.results, result, TerminalRows, display.Columns(o.results.Stream()))
	}
	return display.PrintTable(ctx, o.results, result, result.NumRows(), 0)
}

// Only takes the one result of a run, releases it, and commits.
func (o *Output) Only(ctx context.Context, result Printable) error {
	defer result.Release()
	if err := o.Add(ctx, result); err != nil {
		return err
	}
	return o.Commit(ctx)
}

// Record adds a line to the report, where it stays even if a later statement fails.
func (o *Output) Record(report ducksplit.Report) error {
	return o.Reports.Fill(func(to io.Writer) error { return display.WriteJSON(to, report, "") })
}

// Commit puts the files in place, once every statement has succeeded.
func (o *Output) Commit(ctx context.Context) (err error) {
	if o.held != nil {
		err = o.held.Export(ctx, o.results, o.format)
		o.held.Release()
		o.held = nil
	} else if isBinary(o.format) && o.count == 0 {
		err = fmt.Errorf("no statement returned a result to write as %s", o.format)
	}
	if err == nil {
		err = o.Reports.Commit()
	}
	if err != nil {
		return err
	}
	return o.results.Commit()
}

// Close discards what has not been committed.
func (o *Output) Close() {
	if o.held != nil {
		o.held.Release()
	}
	o.closeFiles()
}

func (o *Output) closeFiles() {
	o.results.Close()
	o.Reports.Close()
}
