package postgres_test

import (
	"context"
	"log"
	"os"

	_ "github.com/ducksplit/ducksplit/drivers/postgres"
	"github.com/ducksplit/ducksplit/trickle"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// Two writers, as on two machines with a shared folder, add to one table. Its catalog is in the database
// that PGHOST and the other PG* variables name.
func Example() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "lake")
	check(err)
	defer os.RemoveAll(folder)
	opts := trickle.Options{Catalog: "postgres://"}
	north, err := trickle.Open(ctx, folder, opts)
	check(err)
	defer north.Close()
	south, err := trickle.Open(ctx, folder, opts)
	check(err)
	defer south.Close()

	for shop, lake := range map[string]*trickle.Lake{"north": north, "south": south} {
		_, err = lake.Run(ctx, trickle.RunOptions{Step: shop}, func(run *trickle.Run) error {
			_, err := run.Append(ctx, "sales", trickle.SQL("SELECT '"+shop+"' AS shop, 5 AS price"), trickle.WriteOptions{})
			return err
		})
		check(err)
	}

	rows, err := north.Query(ctx, "FROM sales ORDER BY shop")
	check(err)
	defer rows.Release()
	check(rows.Export(ctx, os.Stdout, "csv"))
	// Output:
	// shop,price
	// north,5
	// south,5
}
