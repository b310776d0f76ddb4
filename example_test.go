package ducksplit_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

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
