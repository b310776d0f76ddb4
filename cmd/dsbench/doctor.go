package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/cli/display"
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
		if err := display.PrintDiagnosis(cmd.OutOrStdout(), d); err != nil || d.Device == ducksplit.CUDA {
			return err
		}
		return errors.New("no GPU works")
	}
	return cmd
}
