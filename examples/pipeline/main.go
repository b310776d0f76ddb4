// Pipeline keeps a shop's revenue up to date. One step appends the day's orders and merges the
// catalogue. The next reads what has changed, and publishes an aggregate that a device and DuckDB
// work out together, unless nothing has.
//
//	go run ./examples/pipeline FOLDER
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/ducksplit/ducksplit"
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
	SELECT name, units, units * price AS revenue
	FROM (SELECT product_id, sum(quantity) AS units FROM orders GROUP BY product_id)
	JOIN product USING (product_id)`

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: pipeline FOLDER, which is to hold a new lake")
	}
	if err := run(context.Background(), os.Args[1], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

type pipeline struct {
	lake   *trickle.Lake
	engine *ducksplit.Engine
	out    io.Writer
}

func run(ctx context.Context, folder string, out io.Writer) error {
	lake, err := trickle.Open(ctx, folder, trickle.Options{})
	if err != nil {
		return err
	}
	defer lake.Close()
	p := pipeline{lake: lake, out: out}
	for i, d := range days {
		fmt.Fprintln(out, "Day", i+1)
		if err := p.ingest(ctx, d); err != nil {
			return err
		}
		if p.engine == nil { // the lake is there from its first write on
			if p.engine, err = ducksplit.Open(ctx, ducksplit.Options{Lake: ducksplit.LakeOptions{Folder: folder}}); err != nil {
				return err
			}
			defer p.engine.Close()
		}
		if _, err := lake.Run(ctx, trickle.RunOptions{Step: "publish"}, func(run *trickle.Run) error { return p.publish(ctx, run) }); err != nil {
			return err
		}
	}
	rows, err := p.engine.Query(ctx, "FROM revenue ORDER BY name", ducksplit.QueryOptions{})
	if err != nil {
		return err
	}
	defer rows.Release()
	return rows.Export(ctx, out, ducksplit.CSV)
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

func (p pipeline) publish(ctx context.Context, run *trickle.Run) error {
	if changed, err := run.Changed(ctx, "orders", "product"); err != nil || !changed {
		run.Skip()
		fmt.Fprintln(p.out, "  nothing has changed")
		return err
	}
	for _, table := range []string{"orders", "product"} {
		if err := p.announce(ctx, run, table); err != nil {
			return err
		}
	}
	result, err := p.engine.Query(ctx, revenueSQL, ducksplit.QueryOptions{})
	if err != nil {
		return err
	}
	defer result.Release()
	var batches []arrow.RecordBatch
	for result.Next() {
		batch := result.RecordBatch()
		batch.Retain()
		defer batch.Release()
		batches = append(batches, batch)
	}
	if err := result.Err(); err != nil {
		return err
	}
	merged, err := run.Merge(ctx, "revenue", trickle.Batches(result.Schema(), batches...), trickle.WriteOptions{Key: []string{"name"}})
	fmt.Fprintf(p.out, "  revenue, by the rule %s: %d inserted, %d updated\n", result.Report().Rule, merged.Inserted, merged.Updated)
	return err
}

// announce reads a table's delta. The step's position in it moves when the run commits.
func (p pipeline) announce(ctx context.Context, run *trickle.Run, table string) error {
	delta, err := run.Delta(ctx, table)
	if err != nil {
		return err
	}
	rows, err := delta.Upserts(ctx)
	if err != nil {
		return err
	}
	defer rows.Release()
	if delta.IsFull {
		fmt.Fprintf(p.out, "  %s: all %d rows\n", table, rows.NumRows())
	} else {
		fmt.Fprintf(p.out, "  %s: %d new or changed\n", table, rows.NumRows())
	}
	return nil
}
