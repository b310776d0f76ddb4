package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Show what the devices need, what is missing, and how to get it",
		Example: "  dsrun doctor\n  dsrun doctor --gpu 1 --json",
		Args:    cobra.NoArgs,
	}
	var opts ducksplit.Options
	cli.GPUFlag(cmd.Flags(), &opts)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		diagnosis := ducksplit.Diagnose(cmd.Context(), opts)
		switch err := cmd.Context().Err(); {
		case err != nil:
			return err
		case *asJSON:
			return cli.WriteJSON(cmd.OutOrStdout(), diagnosis, "  ")
		}
		return printDiagnosis(cmd.OutOrStdout(), diagnosis)
	}
	return cmd
}

func printDiagnosis(to io.Writer, d ducksplit.Diagnosis) error {
	rows := [][]string{{"duckdb", "ok", "built in", d.DuckDB}}
	add := func(device ducksplit.Device, findings []ducksplit.Finding) {
		for _, f := range findings {
			row := []string{string(device), "NO", f.Name}
			if f.OK {
				row[1] = "ok"
			}
			if f.Fix != "" {
				f.Detail += "\nfix: " + f.Fix
			}
			for line := range strings.SplitSeq(f.Detail, "\n") {
				rows, row = append(rows, append(row, line)), make([]string, len(row))
			}
		}
	}
	add(ducksplit.CUDA, d.CUDA)
	add(ducksplit.CPU, d.CPU)
	if err := cli.PrintAligned(to, rows); err != nil {
		return err
	}
	_, err := fmt.Fprintf(to, "\nThe best device is %s.\n", describeDevice(d.Device))
	return err
}

func describeDevice(device ducksplit.Device) string {
	switch device {
	case ducksplit.CUDA:
		return "cuda: kernels on the GPU"
	case ducksplit.CPU:
		return "cpu: kernels on the host's own cores, not on a GPU"
	}
	return "none: DuckDB takes every row"
}
