package bench

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/ducksplit/ducksplit/trickle"
)

// commitRows is the size of a small commit.
const commitRows = 3

// committer adds a few rows to a lake in each run.
type committer struct {
	what          string
	inliningLimit *int
	// history is the number of runs before the first that is timed.
	history int64
}

func readings(first, end int64) string {
	return fmt.Sprintf("SELECT id, 20 + id %% 50 / 10 AS temperature, TIMESTAMP '2025-03-27' + to_seconds(id) AS taken FROM range(%d, %d) r(id)", first, end)
}

// commitTrials has the runs of an old lake by turns with those of a new one, and not after them, so
// that a change in the machine's speed does not pass for growth.
func commitTrials(o Options) []pairTrial {
	runs := o.size(2000, 4)
	trial := func(name string, write verb, key []string, subject, baseline committer) pairTrial {
		return pairTrial{Pair{Name: name, Rows: commitRows}, func(r *runner, ctx context.Context, c *Pair, folder string) error {
			return r.compareCommits(ctx, c, folder, write, key, [2]committer{subject, baseline})
		}}
	}
	late, early := committer{what: "after " + humanize.Comma(runs) + " runs", history: runs}, committer{what: "first runs", history: 1}
	return []pairTrial{
		trial("lake/commit", (*trickle.Run).Append, nil, committer{"inlined", nil, 1}, committer{"as Parquet", new(0), 1}),
		trial("lake/history/append", (*trickle.Run).Append, nil, late, early),
		trial("lake/history/upsert", (*trickle.Run).Upsert, []string{"id"}, late, early),
	}
}

func (r *runner) compareCommits(ctx context.Context, c *Pair, folder string, write verb, key []string, committers [2]committer) error {
	var sides [2]contender
	var lakes [2]*benchLake
	var rows [2]int64
	for i, by := range committers {
		l, err := r.openLake(ctx, filepath.Join(folder, strconv.Itoa(i)), by.inliningLimit)
		if err != nil {
			return err
		}
		defer l.close()
		commit := func() (sample, error) {
			rows[i] += commitRows
			return l.write(ctx, write, trickle.SQL(readings(rows[i]-commitRows, rows[i])), trickle.WriteOptions{Key: key}, trickle.Result{Inserted: commitRows})
		}
		for range by.history {
			if _, err := commit(); err != nil {
				return fmt.Errorf("%s: %w", by.what, err)
			}
		}
		lakes[i], sides[i] = l, contender{by.what, func(ctx context.Context) (sample, error) { return l.weighed(ctx, commit) }}
	}
	// One commit is too short to be a repeat.
	err := c.compare(ctx, r.opts.Repeat*int(min(20, r.opts.size(200, 2))), sides[0], sides[1])
	for i := 0; i < len(lakes) && err == nil; i++ {
		err = lakes[i].holds(ctx, "("+readings(0, rows[i])+")")
	}
	return err
}
