package main

import (
	"cmp"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit/fleet"
	"github.com/ducksplit/ducksplit/internal/cli"
)

func workerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "worker --store PATH --root PATH",
		Short:   "Compute shards and merge partials, until stopped",
		Example: "  dsfleet worker --address temporal:7233 --store s3://scratch/ducksplit --root s3://warehouse/trips",
	}
	var opts fleet.WorkerOptions
	flags := cmd.Flags()
	m := addMeetingFlags(flags)
	cli.RootFlag(flags, &opts.Roots)
	flags.IntVar(&opts.Slots, "slots", 1, "the tasks to run at once")
	engine := cli.EngineFlags(flags)
	cli.OnDeviceErrorFlag(flags, &opts.OnDeviceError)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch err := cmp.Or(cobra.NoArgs(cmd, args), m.check()); {
		case err != nil:
			return err
		case opts.Roots == nil:
			return errors.New("give each --root under which the worker may read")
		case opts.Slots < 1:
			return errors.New("--slots is at least 1")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		logger := func(least slog.Level) *slog.Logger {
			return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: least}))
		}
		c, err := m.dial(cmd.Context(), logger(slog.LevelWarn))
		if err != nil {
			return err
		}
		defer c.Close()
		opts.Store, opts.TaskQueue, opts.Engine = m.store, m.taskQueue, *engine
		opts.Engine.Logger = logger(slog.LevelInfo)
		return fleet.Work(cmd.Context(), c, opts)
	}
	return cmd
}
