package bench

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ducksplit/ducksplit/trickle"
)

// mergeChanges is the number of keys in which two states differ: half are updated, and a quarter each
// inserted and deleted.
const mergeChanges = 100

// state returns one of two states of a table, 0 or 1, whose changes are spread evenly over its keys.
func state(which int, rows int64, order string) table {
	step := rows / mergeChanges
	change := fmt.Sprintf("CASE WHEN id %% %d = 0 AND id // %[1]d < %d THEN id // %[1]d %% 4 ELSE -1 END", step, mergeChanges)
	return generated("t", "lake-state", fmt.Sprintf(`SELECT id, 'name-' || id AS name, (id %% 100)::INTEGER AS category,
		id / 2 + CASE WHEN %s >= 2 THEN %d ELSE 0 END AS price FROM range(%d) r(id) WHERE %[1]s <> %[2]d ORDER BY %[4]s`, change, which, rows, order))
}

func mergeTrials(o Options) (trials []pairTrial) {
	rows := o.size(1e6, mergeChanges)
	for _, input := range []struct{ name, order string }{{"ordered", "id"}, {"shuffled", "hash(id)"}} {
		trial := func(c Pair, rounds int) pairTrial {
			return pairTrial{c, func(r *runner, ctx context.Context, c *Pair, folder string) error {
				return r.compareMerges(ctx, c, folder, input.order, rounds)
			}}
		}
		name := "lake/merge/" + input.name
		trials = append(trials, trial(Pair{Name: name + "/small", Rows: rows}, o.Repeat),
			trial(Pair{Name: name + "/large", Rows: 10 * rows, Smaller: name + "/small"}, (o.Repeat+1)/2))
	}
	return trials
}

// compareMerges has a table go back and forth between two states. The baseline only finds the rows
// that differ between their files, and writes nothing. Each run of either has a new database.
func (r *runner) compareMerges(ctx context.Context, c *Pair, folder, order string, rounds int) error {
	states := []table{state(0, c.Rows, order), state(1, c.Rows, order)}
	for i := range states {
		if err := states[i].locate(ctx, r.opts.Data, r.announce); err != nil {
			return err
		}
	}
	merges, want := 0, trickle.Result{Inserted: c.Rows - mergeChanges/4}
	merge := func(ctx context.Context) (sample, error) {
		next := states[merges%2]
		run, err := r.timeWrite(ctx, folder, (*trickle.Run).Merge, trickle.File(next.path), trickle.WriteOptions{Key: []string{"id"}}, want, next.scan())
		merges, want = merges+1, trickle.Result{Inserted: mergeChanges / 4, Updated: mergeChanges / 2, Deleted: mergeChanges / 4}
		return run, err
	}
	if _, err := merge(ctx); err != nil {
		return fmt.Errorf("the first state: %w", err)
	}
	return c.compare(ctx, rounds, contender{"merge", merge}, contender{"stock EXCEPT", func(ctx context.Context) (sample, error) {
		db, err := openStock(ctx, r.opts.Engine, "", nil)
		if err != nil {
			return sample{}, err
		}
		defer db.close()
		peak := watchMemory()
		run, err := db.run(ctx, fmt.Sprintf("SELECT o.* FROM %s o ANTI JOIN %s n USING (id) UNION ALL (FROM %[2]s EXCEPT FROM %[1]s)", states[0].scan(), states[1].scan()))
		run.peakBytes = peak()
		return run, cmp.Or(err, expect("the number of changes", run.rows, mergeChanges))
	}})
}
