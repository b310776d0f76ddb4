// Pipeline keeps a shop's revenue up to date. One step appends the day's orders and merges the
// catalogue. The revenue is a derived table, which a refresh keeps up to date from the changes alone.
// A last step publishes the rows of it that have moved.
//
//	go run ./examples/pipeline FOLDER
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/ducksplit/ducksplit/trickle"
)

// day is what arrives from the shop: some new orders, and always the whole catalogue.
type day struct {
	firstOrder, orders int
	catalogue          string
}

var days = []day{
	{0, 600_000, "(0, 'tea', 3.50), (1, 'coffee', 4.00), (2, 'cocoa', 2.75)"},
	{600_000, 0, "(0, 'tea', 3.50), (1, 'coffee', 4.00), (2, 'cocoa', 2.75)"},
	{600_000, 2, "(0, 'tea', 3.50), (1, 'coffee', 4.25), (2, 'cocoa', 2.75)"},
}

const revenueSQL = `
	SELECT name, sum(quantity) AS units, sum(quantity * price) AS revenue
	FROM orders JOIN product USING (product_id)
	GROUP BY name`

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: pipeline FOLDER, which is to hold a new lake")
	}
	if err := run(context.Background(), os.Args[1], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

type pipeline struct {
	lake *trickle.Lake
	out  io.Writer
}

func run(ctx context.Context, folder string, out io.Writer) error {
	lake, err := trickle.Open(ctx, folder, trickle.Options{})
	if err != nil {
		return err
	}
	defer lake.Close()
	p := pipeline{lake, out}
	for i, d := range days {
		fmt.Fprintln(out, "Day", i+1)
		if err := p.ingest(ctx, d); err != nil {
			return err
		}
		// The first call defines the table. Given the same query again, it refreshes it, as RefreshDerived would.
		done, err := lake.Derive(ctx, "revenue", revenueSQL)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "revenue, %s: %d inserted, %d updated\n", done.Mode, done.Inserted, done.Updated)
		if _, err := lake.Run(ctx, trickle.RunOptions{Step: "publish"}, func(run *trickle.Run) error { return p.publish(ctx, run) }); err != nil {
			return err
		}
	}
	return nil
}

// ingest commits both tables together. Of the catalogue, only the rows that differ are stored.
func (p pipeline) ingest(ctx context.Context, d day) error {
	orders := fmt.Sprintf("SELECT id, id %% 3 AS product_id, 1 + id %% 2 AS quantity FROM range(%d, %d) r(id)", d.firstOrder, d.firstOrder+d.orders)
	catalogue := "SELECT id AS product_id, name, price::DECIMAL(9,2) AS price FROM (VALUES " + d.catalogue + ") v(id, name, price)"
	_, err := p.lake.Run(ctx, trickle.RunOptions{Step: "ingest"}, func(run *trickle.Run) error {
		if _, err := run.Append(ctx, "orders", trickle.SQL(orders), trickle.WriteOptions{Key: []string{"id"}}); err != nil {
			return err
		}
		_, err := run.Merge(ctx, "product", trickle.SQL(catalogue), trickle.WriteOptions{Key: []string{"product_id"}})
		return err
	})
	return err
}

// publish reads the revenue's delta. The step's position in it moves when the run commits.
func (p pipeline) publish(ctx context.Context, run *trickle.Run) error {
	if changed, err := run.Changed(ctx, "revenue"); err != nil || !changed {
		run.Skip()
		return err
	}
	if _, err := run.Delta(ctx, "revenue"); err != nil {
		return err
	}
	rows, err := run.Query(ctx, "FROM revenue__upserts ORDER BY name")
	if err != nil {
		return err
	}
	defer rows.Release()
	return rows.Export(ctx, p.out, "csv")
}
