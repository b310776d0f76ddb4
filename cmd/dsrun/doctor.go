package main

import (
	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/cli/display"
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
			return display.WriteJSON(cmd.OutOrStdout(), diagnosis, "  ")
		}
		return display.PrintDiagnosis(cmd.OutOrStdout(), diagnosis)
	}
	return cmd
}
