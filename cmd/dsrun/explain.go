package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/cli/display"
)

func explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "explain SQL",
		Short:   "Show a query's merge rule, partials and arms, or why it cannot be split",
		Example: `  dsrun explain "SELECT city, avg(fare) FROM 'trips/*.parquet' GROUP BY city"`,
	}
	session := cli.AddSessionFlags(cmd.Flags())
	kernel := cmd.Flags().Bool("kernel", false, "add the row program that kernels call")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")

	cmd.Args = func(_ *cobra.Command, args []string) error { return session.CheckScript(args) }
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		script, err := session.Script(args)
		if err != nil {
			return err
		}
		if len(script) != 1 {
			return cli.Usage(fmt.Errorf("explain takes one statement, and found %d", len(script)))
		}
		return session.WithEngine(cmd.Context(), func(engine *ducksplit.Engine) error {
			x, err := engine.Explain(cmd.Context(), script[0], session.Query, session.Params.Of(script[0])...)
			if err != nil {
				return err
			}
			if !*kernel {
				x.RowProgram = ""
				for i := range x.Parts {
					x.Parts[i].RowProgram = ""
				}
			}
			if *asJSON {
				return display.WriteJSON(cmd.OutOrStdout(), x, "  ")
			}
			_, err = io.WriteString(cmd.OutOrStdout(), describeStatement(x))
			return err
		})
	}
	return cmd
}

func describeStatement(x ducksplit.Explanation) string {
	if len(x.Parts) == 0 {
		return describePlan(x)
	}
	var text string
	for i, part := range x.Parts {
		text += describePlan(part.Explanation, []string{cmp.Or(part.Step, fmt.Sprint("Part ", i+1)), display.Escape(part.SQL)}) + "\n"
	}
	if x.Parts[len(x.Parts)-1].Step != "" {
		return strings.TrimSuffix(text, "\n")
	}
	return text + "DuckDB runs the rest of the statement.\n"
}

// describePlan lays out the explanation of one plan, after some rows.
func describePlan(x ducksplit.Explanation, rows ...[]string) string {
	add := func(label string, lines ...string) {
		for _, line := range lines {
			rows, label = append(rows, []string{label, display.Escape(line)}), ""
		}
	}
	grounds := "Because"
	switch {
	case x.Splittable:
		add("Rule", x.Rule)
	case len(rows) > 0:
		add("Rule", "none")
	default:
		add("Rule", "none: the statement cannot be split")
		grounds = "Why not"
	}
	if x.Files > 0 || x.Rows > 0 {
		where := "memory"
		if x.Files > 0 {
			where = display.Count(x.Files, "file")
		}
		add("Table", fmt.Sprintf("%s in %s; %d of %s to read",
			display.Count(x.Rows, "row"), where, x.RowGroups.Read, display.Count(x.RowGroups.Total, "row group")))
	}
	add("Columns", x.Columns...)
	add("Joins", x.Joins...)
	add("Filter", x.Filter...)
	add("Partial", x.Partial...)
	add("Arms", strings.Join(x.Arms, ", then "))
	add(grounds, display.OneLine(x.Grounds))
	if x.RowProgram == "" {
		return display.Aligned(rows)
	}
	return display.Aligned(rows) + "\n" + strings.TrimSpace(x.RowProgram) + "\n"
}
