package ducksplit

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// analyse answers EXPLAIN ANALYSE of a query that can be split, in the two columns that DuckDB gives it. For any other
// statement it returns neither a result nor an error, and DuckDB then profiles it.
func (e *Engine) analyse(ctx context.Context, sql string, opts QueryOptions, args []Arg) (*Result, error) {
	c := sqlparse.NewCursor(sql)
	if !c.Accept("EXPLAIN") || !c.Accept("ANALYZE", "ANALYSE") || !c.Peek().Is("SELECT", "FROM", "WITH", "(") || cmp.Or(opts.Device, e.opts.Device) == None {
		return nil, nil
	}
	query, start := sql[c.Offset():], time.Now()
	if x, err := e.Explain(ctx, query, opts, args...); err != nil || !x.Splittable {
		return nil, err
	}
	binding := time.Since(start).Seconds()
	result, err := e.Query(ctx, query, opts, args...)
	if err != nil {
		return nil, err
	}
	report, count := result.Report(), result.NumRows()
	result.Release()
	rows, err := e.db.Query(ctx, "SELECT 'analyzed_plan' AS explain_key, "+sqltext.Text(profile(report, binding, count))+" AS explain_value")
	if err != nil {
		return nil, err
	}
	report.Seconds += binding
	return newResult(rows, report)
}

// profile lays out where a query's time went. binding is the time before that of the report.
func profile(r Report, binding float64, count int64) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	line := func(label string, seconds float64, detail string) {
		fmt.Fprintf(table, "%s\t%9.1f ms\t%s\n", label, 1000*seconds, detail)
	}
	line("Binding", binding, "")
	parts, rest := r.Parts, r.Seconds
	if parts == nil {
		parts = []PartReport{{Report: r}}
	}
	for i, part := range parts {
		label, slowest := "Scan", 0.0
		if r.Parts != nil {
			label = fmt.Sprint("Part ", i+1)
		}
		for _, arm := range part.Arms {
			slowest = max(slowest, arm.Seconds)
		}
		rest -= slowest
		line(label, slowest, fmt.Sprintf("%s; %d of %d row groups read", cmp.Or(part.Rule, "no merge rule"), part.RowGroups.Read, part.RowGroups.Total))
		for _, note := range append(each.Of(part.Joins, func(join string) string { return "join " + join }), part.SQL, part.Reason) {
			if note != "" {
				fmt.Fprintf(table, "\t\t%s\n", strings.Join(strings.Fields(note), " "))
			}
		}
		for j, arm := range part.Arms {
			name := arm.Engine
			if name == string(CUDA) {
				name += fmt.Sprint(" ", arm.GPU)
			}
			line("  "+name, arm.Seconds, fmt.Sprintf("%s rows from row %s", humanize.Comma(arm.Rows), humanize.Comma(arm.FirstRow)))
			if d := part.Device; d != nil && arm.Engine != "duckdb" && (j+1 == len(part.Arms) || part.Arms[j+1].Engine != arm.Engine) {
				line("    kernels", d.CompileSeconds, "to compile or load")
				line("    copying", d.TransferSeconds, fmt.Sprintf("%s uploaded; %s rows were resident; %s scanned",
					humanize.IBytes(uint64(d.UploadedBytes)), humanize.Comma(d.ResidentRows), humanize.IBytes(uint64(d.ScannedBytes))))
			}
		}
	}
	line("Finishing", max(rest, 0), "merging partials, and all else outside the scans")
	line("Total", binding+r.Seconds, "rows in the result: "+humanize.Comma(count))
	_ = table.Flush() // a Builder takes all
	var trimmed strings.Builder
	for row := range strings.Lines(text.String()) {
		trimmed.WriteString(strings.TrimRight(row, " \n") + "\n")
	}
	return trimmed.String()
}
