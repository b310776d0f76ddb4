package drivers_test

import (
	"context"
	"log"

	_ "github.com/ducksplit/ducksplit/drivers/postgres"
	_ "github.com/ducksplit/ducksplit/drivers/s3"
	"github.com/ducksplit/ducksplit/trickle"
)

// This needs a bucket and a database. Their credentials come from the environment.
func Example() {
	ctx := context.Background()
	lake, err := trickle.Open(ctx, "s3://acme/shop", trickle.Options{Catalog: "postgres://etl@db.example.com/shop"})
	if err != nil {
		log.Fatal(err)
	}
	defer lake.Close()
	_, err = lake.Run(ctx, trickle.RunOptions{Step: "ingest"}, func(run *trickle.Run) error {
		_, err := run.Merge(ctx, "product", trickle.File("s3://acme/drops/catalogue.csv"), trickle.WriteOptions{Key: []string{"id"}})
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}
