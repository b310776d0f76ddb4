package trickle_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/ducksplit/ducksplit/trickle"
)

// temporaryLake opens a new lake, which remove closes and deletes.
func temporaryLake(ctx context.Context) (lake *trickle.Lake, remove func()) {
	folder, err := os.MkdirTemp("", "lake")
	if err != nil {
		log.Fatal(err)
	}
	if lake, err = trickle.Open(ctx, folder, trickle.Options{}); err != nil {
		log.Fatal(err)
	}
	return lake, func() {
		lake.Close()
		os.RemoveAll(folder)
	}
}

func printRows(ctx context.Context, rows *trickle.Rows) {
	defer rows.Release()
	if err := rows.Export(ctx, os.Stdout, "csv"); err != nil {
		log.Fatal(err)
	}
}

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

// A run with the freshness of its step's last is a retry, whose writes take the place of that one's.
func ExampleRun_Append() {
	ctx := context.Background()
	lake, remove := temporaryLake(ctx)
	defer remove()

	ingest := func(day int, readings string) {
		opts := trickle.RunOptions{Step: "ingest", Freshness: time.Date(2025, 1, day, 0, 0, 0, 0, time.UTC)}
		_, err := lake.Run(ctx, opts, func(run *trickle.Run) error {
			_, err := run.Append(ctx, "readings", trickle.SQL("SELECT unnest("+readings+") AS degrees"), trickle.WriteOptions{})
			return err
		})
		if err != nil {
			log.Fatal(err)
		}
	}
	ingest(1, "[11, 12]")
	ingest(2, "[99]")
	ingest(2, "[13, 14]")

	rows, err := lake.Query(ctx, "FROM readings ORDER BY degrees")
	if err != nil {
		log.Fatal(err)
	}
	printRows(ctx, rows)
	// Output:
	// degrees
	// 11
	// 12
	// 13
	// 14
}

// Each commit makes a snapshot, which can be read until it expires.
func ExampleLake_At() {
	ctx := context.Background()
	lake, remove := temporaryLake(ctx)
	defer remove()

	for _, row := range []string{"SELECT 1 AS id, 10 AS price", "SELECT 1 AS id, 15 AS price"} {
		_, err := lake.Run(ctx, trickle.RunOptions{}, func(run *trickle.Run) error {
			_, err := run.Upsert(ctx, "product", trickle.SQL(row), trickle.WriteOptions{Key: []string{"id"}})
			return err
		})
		if err != nil {
			log.Fatal(err)
		}
	}
	for _, snapshot := range []int64{1, trickle.Latest} {
		view, err := lake.At(ctx, snapshot)
		if err != nil {
			log.Fatal(err)
		}
		rows, err := view.Query(ctx, "FROM product")
		if err != nil {
			log.Fatal(err)
		}
		printRows(ctx, rows)
	}
	// Output:
	// id,price
	// 1,10
	// id,price
	// 1,15
}
