// Command fuzz compares the engine with a stock DuckDB on generated queries, over generated tables, at random
// boundaries between the arms. Run it with `make fuzz`.
//
// A seed decides a schema and one rich shape of query. Kernels are slow to compile, so the shape is
// run many times, with other literals, rows, files, and clauses for the host. Each seed has a
// process of its own, so a crash or a hang is one more fault, and a seed repeats alone.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"time"

	"github.com/ducksplit/ducksplit"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:], os.Stdout)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "fuzz:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, arguments []string, out io.Writer) error {
	c := &campaign{total: newSummary(), reported: time.Now()}
	flags := flag.NewFlagSet("fuzz", flag.ExitOnError)
	flags.StringVar((*string)(&c.device), "device", string(ducksplit.CPU), "cpu or cuda")
	flags.Uint64Var(&c.first, "seed", 1, "the first seed")
	flags.Uint64Var(&c.count, "seeds", 0, "stop after this many seeds (default: no limit)")
	flags.IntVar(&c.target, "split", 10000, "start no seed once this many queries have been split")
	flags.IntVar(&c.queries, "queries", 500, "the most queries for a seed: fewer try more shapes, and spend longer compiling")
	flags.IntVar(&c.terms, "parts", 0, "the most aggregates, keys, conditions or joins in a query: fewer bind faster (default: no limit)")
	flags.IntVar(&c.workers, "parallel", runtime.GOMAXPROCS(0), "seeds to run at once")
	flags.BoolVar(&c.joins, "joins", false, "generate joins and subqueries")
	flags.BoolVar(&c.analyst, "analyst", false, "generate quantiles, windows, grouping sets, unions, unnests and computed columns")
	flags.BoolVar(&c.shrink, "shrink", true, "shrink the queries that fail")
	alone := flags.Bool("json", false, "run one seed in this process, and print its counts as JSON")
	_ = flags.Parse(arguments) // it exits on an error
	if *alone {
		t, err := c.run(context.WithoutCancel(ctx), c.first) // watching a context costs each statement a goroutine
		if err != nil {
			return err
		}
		return json.NewEncoder(out).Encode(t)
	}
	return c.conduct(ctx, arguments, out)
}
