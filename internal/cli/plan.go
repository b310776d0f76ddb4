package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/shard"
)

// PlanFlags are the flags of the commands that cut SQL into shards.
type PlanFlags struct {
	*SessionFlags
	opts ducksplit.PlanOptions
}

// AddPlanFlags adds --shards to a session's flags. Those for its arms are taken but not shown, since it is
// for each shard's machine to choose its own.
func AddPlanFlags(flags *pflag.FlagSet) *PlanFlags {
	p := &PlanFlags{SessionFlags: AddSessionFlags(flags)}
	for _, name := range []string{"device", "gpu", "device-memory", "share", "strict"} {
		flags.Lookup(name).Hidden = true
	}
	flags.Var(Value(&p.opts.Shards, "N", func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > shard.MaxShards {
			return 0, fmt.Errorf("use a whole number from 1 to %d", shard.MaxShards)
		}
		return n, nil
	}), "shards", "the number of shards (default one for each 33 million rows to read)")
	return p
}

// WithPlan runs a script's leading statements, and calls use with the plan of its last.
func (p *PlanFlags) WithPlan(ctx context.Context, args []string, use func(*ducksplit.Engine, *ducksplit.Plan) error) error {
	script, err := p.Script(args)
	if err != nil {
		return err
	} else if len(script) == 0 {
		return Usage(errors.New("there is no statement to plan"))
	}
	return p.WithEngine(ctx, func(engine *ducksplit.Engine) error {
		last := len(script) - 1
		for i, sql := range script[:last] {
			result, err := engine.Query(ctx, sql, ducksplit.QueryOptions{}, p.Params.Of(sql)...)
			if err != nil {
				return fmt.Errorf("statement %d: %w", i+1, err)
			}
			result.Release()
		}
		plan, err := engine.Plan(ctx, script[last], p.opts, p.Params.Of(script[last])...)
		if err != nil {
			return err
		}
		return use(engine, plan)
	})
}

// RootFlag adds --root, which may be repeated.
func RootFlag(flags *pflag.FlagSet, roots *[]string) {
	flags.Var(Value(roots, "PATH", func(text string) ([]string, error) {
		root, err := ParsePath(text)
		return append(*roots, root), err
	}), "root", "read only under this folder or s3:// prefix, whatever a plan says; repeatable")
}
