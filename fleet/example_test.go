package fleet_test

import (
	"context"
	"log"
	"os"
	"os/signal"

	"go.temporal.io/sdk/client"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/fleet"
)

// This needs a Temporal server at its default address, such as "temporal server start-dev" starts.
func ExampleWork() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	temporal, err := client.Dial(client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer temporal.Close()
	if err := fleet.Work(ctx, temporal, fleet.WorkerOptions{Store: "/shared/store", Roots: []string{"/shared/trips"}}); err != nil {
		log.Fatal(err)
	}
}

// This needs that server too, and at least one worker.
func ExampleQuery() {
	ctx := context.Background()
	temporal, err := client.Dial(client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer temporal.Close()
	engine, err := ducksplit.Open(ctx, ducksplit.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	plan, err := engine.Plan(ctx, "SELECT day, avg(fare) FROM '/shared/trips/' GROUP BY day", ducksplit.PlanOptions{Shards: 64})
	if err != nil {
		log.Fatal(err)
	}
	result, err := fleet.Query(ctx, temporal, engine, plan, fleet.QueryOptions{Store: "/shared/store"})
	if err != nil {
		log.Fatal(err)
	}
	defer result.Release()
	if err := result.Export(ctx, os.Stdout, ducksplit.CSV); err != nil {
		log.Fatal(err)
	}
}
