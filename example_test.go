package ducksplit_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/ducksplit/ducksplit"
)

func Example() {
	ctx := context.Background()
	engine, err := ducksplit.Open(ctx, ducksplit.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	folder, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "sales.parquet")
	written, err := engine.Query(ctx, "COPY (SELECT i % 2 AS shop, i AS price FROM range(10) r(i)) TO '"+path+"'", ducksplit.QueryOptions{})
	if err != nil {
		log.Fatal(err)
	}
	written.Release()

	if err := engine.Register(ctx, "sales", path); err != nil {
		log.Fatal(err)
	}
	result, err := engine.Query(ctx, "SELECT shop, max(price) FROM sales GROUP BY shop ORDER BY shop", ducksplit.QueryOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer result.Release()
	for result.Next() {
		fmt.Println(result.RecordBatch().Column(1), result.Report().Rule)
	}
	// Output: [8 9] keyed_groups
}

// Code for duckdb-go needs only the other driver's name.
func Example_databaseSQL() {
	db, err := sql.Open("ducksplit", "?threads=2")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	var total int
	if err := db.QueryRow("SELECT sum(i) FROM range(10) r(i) WHERE i > ?", 6).Scan(&total); err != nil {
		log.Fatal(err)
	}
	fmt.Println(total)
	// Output: 24
}

func ExampleEngine_RegisterReader() {
	ctx := context.Background()
	engine, err := ducksplit.Open(ctx, ducksplit.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()
	if err := engine.RegisterReader(ctx, "sales", strings.NewReader("shop,units\nBath,2\nYork,5\nBath,4\n"), ducksplit.TextOptions{}); err != nil {
		log.Fatal(err)
	}
	result, err := engine.Query(ctx, "SELECT shop, sum(units) AS units FROM sales WHERE shop <> $shop GROUP BY shop",
		ducksplit.QueryOptions{}, ducksplit.Value("York").Named("shop"))
	if err != nil {
		log.Fatal(err)
	}
	defer result.Release()
	if err := result.Export(ctx, os.Stdout, ducksplit.JSON); err != nil {
		log.Fatal(err)
	}
	// Output: {"shop":"Bath","units":6}
}

// Any scheduler can carry a plan's bytes to other machines, and the partials' bytes back.
func ExampleEngine_Plan() {
	ctx := context.Background()
	engine, err := ducksplit.Open(ctx, ducksplit.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()
	if err := engine.RegisterReader(ctx, "sales", strings.NewReader("shop,units\nBath,2\nYork,5\nBath,4\n"), ducksplit.TextOptions{}); err != nil {
		log.Fatal(err)
	}
	plan, err := engine.Plan(ctx, "SELECT shop, avg(units) AS units FROM sales GROUP BY shop ORDER BY shop", ducksplit.PlanOptions{Shards: 2})
	if err != nil {
		log.Fatal(err)
	}

	partials := make([]*ducksplit.Partial, plan.Shards())
	for shard := range partials {
		if partials[shard], _, err = engine.Partial(ctx, plan, shard, ducksplit.PartialOptions{}); err != nil {
			log.Fatal(err)
		}
	}

	result, err := engine.Combine(ctx, plan, partials...)
	if err != nil {
		log.Fatal(err)
	}
	defer result.Release()
	if err := result.Export(ctx, os.Stdout, ducksplit.CSV); err != nil {
		log.Fatal(err)
	}
	// Output:
	// shop,units
	// Bath,3.0
	// York,5.0
}
