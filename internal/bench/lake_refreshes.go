package bench

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ducksplit/ducksplit/trickle"
)

const (
	revenueSQL = "SELECT p.kind, sum(s.qty * p.price) AS total FROM sale s JOIN product p USING (pid) GROUP BY 1"
	// refreshChanges is the number of sales that change before each refresh.
	refreshChanges = 100
	products       = 10_000
	productKinds   = 20
)

// sales returns a row for each i of a relation. Another version has other quantities.
func sales(from string, version int) string {
	return fmt.Sprintf("SELECT i AS id, floor(%s * %d)::INTEGER AS pid, (1 + floor(%s * 9) + %d)::INTEGER AS qty FROM %s", uniform(0), products, uniform(1), version, from)
}

// A refreshChange returns the ids of the sales that are upserted in a round, which counts from 1.
type refreshChange func(rows int64, round int) string

func refreshTrials(o Options) (trials []pairTrial) {
	every := func(first, step int64) string {
		return fmt.Sprintf("range(%d, %d, %d) r(i)", first, first+refreshChanges*step, step)
	}
	for _, change := range []struct {
		name string
		ids  refreshChange
	}{
		{"inserted", func(rows int64, round int) string { return every(rows+int64(round)*refreshChanges, 1) }},
		{"recent", func(rows int64, round int) string { return every(rows-int64(round)*refreshChanges, 1) }},
		{"scattered", func(rows int64, round int) string { return every(int64(round), rows/refreshChanges) }},
	} {
		run := func(r *runner, ctx context.Context, c *Pair, folder string) error {
			return r.compareRefreshes(ctx, c, folder, change.ids)
		}
		name, rows := "lake/refresh/"+change.name, o.size(1e6, 10*refreshChanges)
		trials = append(trials, pairTrial{Pair{Name: name + "/small", Rows: rows}, run},
			pairTrial{Pair{Name: name + "/large", Rows: 10 * rows, Smaller: name + "/small"}, run})
	}
	return trials
}

// compareRefreshes keeps the revenue of some sales, and times its refresh after each change up to the commit. The
// baseline runs the query over the Parquet files that the lake was loaded from, and writes nothing. Both stay open.
func (r *runner) compareRefreshes(ctx context.Context, c *Pair, folder string, change refreshChange) error {
	tables := []table{
		generated("sale", "lake-sale", sales(fmt.Sprintf("range(%d) r(i)", c.Rows), 0)),
		generated("product", "lake-product", fmt.Sprintf("SELECT i::INTEGER AS pid, 'kind-' || i %% %d AS kind, (1 + %s * 99)::DECIMAL(9,2) AS price FROM range(%d) r(i)",
			productKinds, uniform(0), products)),
	}
	l, err := r.openLake(ctx, folder, nil)
	if err != nil {
		return err
	}
	defer l.close()
	upsert := func(table string, in trickle.Input, key ...string) error {
		_, err := l.Run(ctx, trickle.RunOptions{}, func(run *trickle.Run) error {
			_, err := run.Upsert(ctx, table, in, trickle.WriteOptions{Key: key})
			return err
		})
		return err
	}
	for i, key := range []string{"id", "pid"} {
		if err := tables[i].locate(ctx, r.opts.Data, r.announce); err != nil {
			return err
		}
		if err := upsert(tables[i].name, trickle.File(tables[i].path), key); err != nil {
			return err
		}
	}
	if _, err := l.Derive(ctx, "t", revenueSQL); err != nil {
		return err
	}
	db, err := openStock(ctx, r.opts.Engine, "VIEW", tables)
	if err != nil {
		return err
	}
	defer db.close()
	round, upserted := 0, "SELECT *, 0 AS round FROM "+tables[0].scan()
	refresh := func(ctx context.Context) (sample, error) {
		round++
		rows := sales(change(c.Rows, round), round)
		upserted += fmt.Sprintf(" UNION ALL SELECT *, %d FROM (%s)", round, rows)
		if err := upsert("sale", trickle.SQL(rows)); err != nil {
			return sample{}, err
		}
		return l.weighed(ctx, func() (sample, error) {
			start := time.Now()
			done, err := l.RefreshDerived(ctx)
			if err != nil {
				return sample{}, err
			}
			return sample{elapsed: time.Since(start)}, expect("the mode", done[0].Mode, trickle.RefreshIncremental)
		})
	}
	err = c.compare(ctx, r.opts.Repeat, contender{"refresh", refresh}, contender{"stock query", func(ctx context.Context) (sample, error) {
		return db.run(ctx, revenueSQL)
	}})
	return cmp.Or(err, l.holds(ctx, fmt.Sprintf("(WITH sale AS (SELECT arg_max(pid, round) AS pid, arg_max(qty, round) AS qty FROM (%s) GROUP BY id), product AS (FROM %s) %s)",
		upserted, tables[1].scan(), revenueSQL)))
}
