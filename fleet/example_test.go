package fleet_test

import (
	"context"
	"log"
	"log/slog"
	"os"
	"path/filepath"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	temporallog "go.temporal.io/sdk/log"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/fleet"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// A worker and a query, which would usually be on different machines, meet at the Temporal server
// that TEMPORAL_ADDRESS names. "temporal server start-dev" starts one at the default address.
func Example() {
	ctx := context.Background()
	settings := envconfig.MustLoadDefaultClientOptions()
	settings.Logger = temporallog.NewStructuredLogger(slog.New(slog.DiscardHandler))
	temporal, err := client.Dial(settings)
	check(err)
	defer temporal.Close()

	// All machines share a folder, which has the input and the store.
	shared, err := os.MkdirTemp("", "shared")
	check(err)
	defer os.RemoveAll(shared)
	trips, store := filepath.Join(shared, "trips.parquet"), filepath.Join(shared, "store")
	engine, err := ducksplit.Open(ctx, ducksplit.Options{})
	check(err)
	defer engine.Close()
	written, err := engine.Query(ctx, "COPY (SELECT i % 2 AS day, i AS fare FROM range(10000) r(i)) TO '"+trips+"'", ducksplit.QueryOptions{})
	check(err)
	written.Release()

	// Each worker runs this until it is to stop.
	working, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() {
		stopped <- fleet.Work(working, temporal, fleet.WorkerOptions{Store: store, Roots: []string{trips}})
	}()
	defer func() { stop(); check(<-stopped) }()

	// Whoever has a question plans it, and waits for the answer.
	plan, err := engine.Plan(ctx, "SELECT day, avg(fare) AS mean FROM '"+trips+"' GROUP BY day ORDER BY day", ducksplit.PlanOptions{Shards: 4})
	check(err)
	result, err := fleet.Query(ctx, temporal, engine, plan, fleet.QueryOptions{Store: store})
	check(err)
	defer result.Release()
	check(result.Export(ctx, os.Stdout, ducksplit.CSV))
	// Output:
	// day,mean
	// 0,4999.0
	// 1,5000.0
}
