package trickle_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/ducksplit/ducksplit/trickle"
)

func Example() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "lake")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	lake, err := trickle.Open(ctx, folder, trickle.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer lake.Close()

	// One step passes the whole catalogue, and the lake works out what has changed.
	ingest := func(state string) func(*trickle.Run) error {
		return func(run *trickle.Run) error {
			_, err := run.Merge(ctx, "product", trickle.SQL("FROM (VALUES "+state+") v(id, price)"), trickle.WriteOptions{Key: []string{"id"}})
			return err
		}
	}
	// Another reads only that.
	announce := func(run *trickle.Run) error {
		delta, err := run.Delta(ctx, "product")
		if err != nil || delta.IsFull {
			return err
		}
		rows, err := delta.ZSet(ctx)
		if err != nil {
			return err
		}
		defer rows.Release()
		return rows.Export(ctx, os.Stdout, "csv")
	}

	for _, state := range []string{"(1, 10), (2, 20), (3, 30)", "(1, 10), (2, 25)"} {
		outcome, err := lake.Run(ctx, trickle.RunOptions{Step: "ingest"}, ingest(state))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("snapshot", outcome.Snapshot)
		if _, err := lake.Run(ctx, trickle.RunOptions{Step: "announce"}, announce); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// snapshot 1
	// snapshot 2
	// id,price,_weight
	// 2,20,-1
	// 2,25,1
	// 3,30,-1
}
