package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/cli/display"
	"github.com/ducksplit/ducksplit/internal/cli/outfile"
)

func planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [SQL]",
		Short: "Fix a query and its input, and cut them into shards",
		Long: `Write a plan of the last statement of the SQL, and print its number of shards. Statements before
it, such as SET and CREATE VIEW, run first.`,
		Example: `  dsrun plan "SELECT city, avg(fare) FROM '/data/trips/' GROUP BY city" --shards 8 -o trips.plan`,
	}
	var path string
	planning := cli.AddPlanFlags(cmd.Flags())
	cmd.Flags().VarP(cli.Value(&path, "PLAN", cli.ParsePath), "output", "o", "where to write the plan (default standard output)")
	cmd.Args = func(_ *cobra.Command, args []string) error { return planning.CheckScript(args) }
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return planning.WithPlan(cmd.Context(), args, func(_ *ducksplit.Engine, plan *ducksplit.Plan) error {
			if err := outfile.Save(cmd.Context(), cmp.Or(path, "-"), plan.Bytes); err != nil || path == "" || path == "-" {
				return err
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), plan.Shards())
			return err
		})
	}
	return cmd
}

func partialCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "partial PLAN --shard I -o PARTIAL",
		Short: "Compute one shard of a plan",
		Long: `Compute one shard of a plan. If that fails, the status is 1 and the partial holds the failure,
which combine returns.`,
		Example: "  dsrun partial trips.plan --shard 0 -o trips.0.arrow",
		Args:    cobra.ExactArgs(1),
	}
	var path, reportPath string
	var opts ducksplit.PartialOptions
	flags := cmd.Flags()
	flags.SortFlags = false
	number := flags.Int("shard", 0, "the shard, counting from 0")
	flags.VarP(cli.Value(&path, "PARTIAL", cli.ParsePath), "output", "o", "where to write the partial")
	cli.RootFlag(flags, &opts.Roots)
	engine := cli.EngineFlags(flags)
	cli.ShareFlag(flags, &opts.Share, "give the device exactly this leading fraction of the shard's rows")
	cli.OnDeviceErrorFlag(flags, &opts.OnDeviceError)
	flags.Var(cli.Value(&reportPath, "FILE", cli.ParsePath), "report", "write a JSON line on how the shard ran")
	_ = errors.Join(cmd.MarkFlagRequired("shard"), cmd.MarkFlagRequired("output")) // they are there
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		plan, err := cli.ReadPlan(ctx, args[0])
		if err != nil {
			return err
		} else if *number < 0 || *number >= plan.Shards() {
			return cli.Usage(fmt.Errorf("--shard is %d, and the plan has %s, counting from 0", *number, display.Count(plan.Shards(), "shard")))
		}
		var report ducksplit.Report
		var failure error
		err = outfile.Save(ctx, path, func() []byte {
			var partial *ducksplit.Partial
			if failure = cli.WithEngine(ctx, *engine, func(engine *ducksplit.Engine) (err error) {
				partial, report, err = engine.Partial(ctx, plan, *number, opts)
				return err
			}); failure != nil {
				partial, _ = plan.Failed(*number, failure) // the plan has that shard
			}
			return partial.Bytes()
		})
		if err = errors.Join(failure, err); err != nil {
			return err
		}
		return outfile.Write(reportPath, func(to io.Writer) error { return display.WriteJSON(to, report, "") })
	}
	return cmd
}

func combineCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "combine PLAN PARTIAL...",
		Short:   "Compute a plan's result from its partials",
		Long:    "Compute a plan's result from the partials of all its shards, in any order. A folder stands for all its files.",
		Example: "  dsrun combine trips.plan trips.*.arrow --format csv",
		Args:    cobra.MinimumNArgs(2),
	}
	to := cli.AddOutputFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		return to.With(ctx, func(out *cli.Output) error {
			plan, err := cli.ReadPlan(ctx, args[0])
			if err != nil {
				return err
			}
			partials, err := cli.ReadPartials(ctx, args[1:])
			if err != nil {
				return err
			}
			return cli.WithEngine(ctx, ducksplit.Options{}, func(engine *ducksplit.Engine) error {
				result, err := engine.Combine(ctx, plan, partials...)
				if err != nil {
					return err
				}
				return out.Only(ctx, result)
			})
		})
	}
	return cmd
}
