package fleet

import (
	"context"
	"testing"

	"github.com/ducksplit/ducksplit"
)

// BenchmarkOverhead gives what a shard costs beside its rows, of which each has one: in the engine
// alone, and through a Temporal on this machine with one worker, merges included.
func BenchmarkOverhead(b *testing.B) {
	const shards = 64
	ctx, folder := b.Context(), b.TempDir()
	engine, err := ducksplit.Open(ctx, ducksplit.Options{})
	must(b, err)
	defer engine.Close()
	written, err := engine.Query(ctx, "COPY (SELECT i, i % 3 AS k FROM range(64) r(i)) TO '"+folder+"/t.parquet'", ducksplit.QueryOptions{})
	must(b, err)
	written.Release()
	plan := func(shards int) *ducksplit.Plan {
		p, err := engine.Plan(ctx, "SELECT k, sum(i) FROM '"+folder+"/t.parquet' GROUP BY k", ducksplit.PlanOptions{Shards: shards})
		must(b, err)
		return p
	}
	many, one := plan(shards), plan(1)
	perShard := func(b *testing.B, shards int) {
		b.ReportMetric(b.Elapsed().Seconds()*1e3/float64(b.N*shards), "ms/shard")
	}
	b.Run("engine", func(b *testing.B) {
		for b.Loop() {
			_, _, err := engine.Partial(ctx, many, 1, ducksplit.PartialOptions{})
			must(b, err)
		}
		perShard(b, 1)
	})
	for name, p := range map[string]*ducksplit.Plan{"fleet, 64 shards": many, "fleet, 1 shard": one} {
		b.Run(name, func(b *testing.B) {
			c, stopped := dial(b), make(chan error)
			working, stop := context.WithCancel(ctx)
			go func() { stopped <- Work(working, c, WorkerOptions{Store: folder + "/store", Roots: []string{folder}}) }()
			defer func() { stop(); must(b, <-stopped) }()
			query := func() {
				result, err := Query(ctx, c, engine, p, QueryOptions{Store: folder + "/store"})
				must(b, err)
				result.Release()
			}
			for query(); b.Loop(); {
				query()
			}
			perShard(b, p.Shards())
		})
	}
}
