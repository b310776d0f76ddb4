package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// shardCommands are the three steps of a query on several machines, for any scheduler to drive.
func shardCommands() []*cobra.Command {
	return []*cobra.Command{planCommand(), partialCommand(), combineCommand()}
}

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
	cmd.Args = func(_ *cobra.Command, args []string) error { return planning.Check(args) }
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return planning.WithPlan(cmd.Context(), args, func(_ *ducksplit.Engine, plan *ducksplit.Plan) error {
			if err := save(cmd.Context(), cmp.Or(path, "-"), plan.Bytes); err != nil || path == "" || path == "-" {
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
	flags.Var(cli.Value(&opts.Share, "F", cli.ParseShare), "share", "give the device exactly this leading fraction of the shard's rows")
	cli.OnDeviceErrorFlag(flags, &opts.OnDeviceError)
	flags.Var(cli.Value(&reportPath, "FILE", cli.ParsePath), "report", "write a JSON line on how the shard ran")
	_ = errors.Join(cmd.MarkFlagRequired("shard"), cmd.MarkFlagRequired("output")) // they are there
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		plan, err := readPlan(ctx, args[0])
		if err != nil {
			return err
		} else if *number < 0 || *number >= plan.Shards() {
			return cli.Usage(fmt.Errorf("--shard is %d, and the plan has %s, counting from 0", *number, cli.Count(plan.Shards(), "shard")))
		}
		var report ducksplit.Report
		var failure error
		err = save(ctx, path, func() []byte {
			var partial *ducksplit.Partial
			if failure = cli.WithEngine(ctx, *engine, func(engine *ducksplit.Engine) (err error) {
				partial, report, err = engine.Partial(ctx, plan, *number, opts)
				return err
			}); failure != nil {
				partial, _ = plan.Failed(*number, failure) // the plan has that shard
			}
			return partial.Bytes()
		})
		if err = errors.Join(failure, err); err != nil || reportPath == "" {
			return err
		}
		return cli.WriteFile(reportPath, func(to io.Writer) error { return cli.WriteJSON(to, report, "") })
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
		out, err := to.Open(ctx)
		if err != nil {
			return err
		}
		defer out.Close()
		plan, err := readPlan(ctx, args[0])
		if err != nil {
			return err
		}
		partials, err := readPartials(ctx, args[1:])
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
	}
	return cmd
}

// save writes a file or an object, whole or not at all. It finds a bad path before it asks for the contents.
func save(ctx context.Context, path string, contents func() []byte) error {
	write := func(to io.Writer) error {
		data := contents()
		if err := ctx.Err(); err != nil {
			return err
		}
		_, err := to.Write(data)
		return err
	}
	if !storage.IsRemote(path) {
		return cli.WriteFile(path, write)
	}
	var store storage.Store
	defer store.Close()
	return store.Write(ctx, path, write)
}

func readPlan(ctx context.Context, path string) (*ducksplit.Plan, error) {
	var store storage.Store
	defer store.Close()
	data, err := load(ctx, &store, path)
	if err != nil {
		return nil, err
	}
	plan, err := ducksplit.ReadPlan(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return plan, nil
}

// load also reads a pipe, and standard input for "-".
func load(ctx context.Context, store *storage.Store, path string) ([]byte, error) {
	switch {
	case path == "-":
		return io.ReadAll(os.Stdin)
	case storage.IsRemote(path):
		return store.ReadFile(ctx, path)
	}
	return os.ReadFile(path)
}

func readPartials(ctx context.Context, args []string) ([]*ducksplit.Partial, error) {
	var store storage.Store
	defer store.Close()
	var paths []string
	for _, arg := range args {
		if info, err := os.Stat(arg); (err != nil || !info.IsDir()) && !strings.HasSuffix(arg, "/") {
			paths = append(paths, arg)
			continue
		}
		files, err := store.List(ctx, arg)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if !strings.HasPrefix(filepath.Base(file.Path), ".") { // as one is while it is written
				paths = append(paths, file.Path)
			}
		}
	}
	partials := make([]*ducksplit.Partial, len(paths))
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(storage.Requests)
	for i, path := range paths {
		readers.Go(func() error {
			data, err := load(ctx, &store, path)
			if err == nil {
				partials[i], err = ducksplit.ReadPartial(ctx, path, data)
			}
			return err
		})
	}
	return partials, readers.Wait()
}
