package s3_test

import (
	"context"
	"log"
	"os"
	"path/filepath"

	"github.com/ducksplit/ducksplit"
	_ "github.com/ducksplit/ducksplit/drivers/s3"
	"github.com/ducksplit/ducksplit/trickle"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// This keeps a lake's files in the bucket acme, with the credentials that the AWS tools would use.
func Example() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "catalog")
	check(err)
	defer os.RemoveAll(folder)
	catalog := "sqlite:" + filepath.Join(folder, "shop.sqlite")
	lake, err := trickle.Open(ctx, "s3://acme/shop", trickle.Options{Catalog: catalog})
	check(err)
	defer lake.Close()
	_, err = lake.Run(ctx, trickle.RunOptions{Step: "ingest"}, func(run *trickle.Run) error {
		_, err := run.Replace(ctx, "sales", trickle.SQL("SELECT i % 2 AS shop, i AS price FROM range(100000) r(i)"), trickle.WriteOptions{})
		return err
	})
	check(err)

	// An engine fetches only the columns that its query needs. It reads any other s3:// path likewise.
	engine, err := ducksplit.Open(ctx, ducksplit.Options{Lake: ducksplit.LakeOptions{Folder: "s3://acme/shop", Catalog: catalog}})
	check(err)
	defer engine.Close()
	result, err := engine.Query(ctx, "SELECT shop, sum(price) AS total FROM sales GROUP BY shop ORDER BY shop", ducksplit.QueryOptions{})
	check(err)
	defer result.Release()
	check(result.Export(ctx, os.Stdout, ducksplit.CSV))
	// Output:
	// shop,total
	// 0,2499950000
	// 1,2500000000
}
