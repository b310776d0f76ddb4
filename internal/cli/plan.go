package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli/outfile"
	"github.com/ducksplit/ducksplit/internal/shard"
	"github.com/ducksplit/ducksplit/internal/storage"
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
	for _, name := range []string{"device", "gpu", "decode", "device-memory", "share", "strict"} {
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

// ReadPlan reads the plan in a file or an object.
func ReadPlan(ctx context.Context, path string) (*ducksplit.Plan, error) {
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
func load(ctx context.Context, store *storage.Store, path string) (data []byte, err error) {
	switch {
	case path == "-":
		data, err = io.ReadAll(os.Stdin)
	case storage.IsRemote(path):
		data, err = store.ReadFile(ctx, path)
	default:
		data, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, err
	}
	return outfile.Expand(path, data)
}

// ReadPartials reads the partials in some files or objects. A folder stands for all its files.
func ReadPartials(ctx context.Context, args []string) ([]*ducksplit.Partial, error) {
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
	return shard.ReadPartials(ctx, paths, func(ctx context.Context, path string) ([]byte, error) { return load(ctx, &store, path) })
}
