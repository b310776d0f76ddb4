package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Say what the devices need, and fail unless a GPU works",
		Example: "  dsbench doctor --gpu 1",
		Args:    cobra.NoArgs,
	}
	var opts ducksplit.Options
	cli.GPUFlag(cmd.Flags(), &opts)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		d := ducksplit.Diagnose(cmd.Context(), opts)
		printFindings(cmd.OutOrStdout(), ducksplit.CUDA, d.CUDA)
		printFindings(cmd.OutOrStdout(), ducksplit.CPU, d.CPU)
		if d.Device != ducksplit.CUDA {
			return errors.New("no GPU works")
		}
		return nil
	}
	return cmd
}

func printFindings(to io.Writer, device ducksplit.Device, findings []ducksplit.Finding) {
	for _, f := range findings {
		if fmt.Fprintf(to, "%s  %s %s: %s\n", verdict(f.OK), device, f.Name, f.Detail); f.Fix != "" {
			fmt.Fprintf(to, "      %s\n", f.Fix)
		}
	}
}
