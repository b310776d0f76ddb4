package bench

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ducksplit/ducksplit/internal/host"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/trickle"
)

// verb is one of a run's writes.
type verb func(*trickle.Run, context.Context, string, trickle.Input, trickle.WriteOptions) (trickle.Result, error)

// benchLake is an open lake, with a DuckDB of its own.
type benchLake struct {
	*trickle.Lake
	db     *host.DB
	folder string
}

func (r *runner) openLake(ctx context.Context, folder string, inliningLimit *int) (*benchLake, error) {
	db, err := host.Open(host.Options{Threads: r.opts.Engine.Threads})
	if err != nil {
		return nil, err
	}
	lake, err := trickle.Open(lake.WithHost(ctx, db), folder, trickle.Options{InliningLimit: inliningLimit})
	if err != nil {
		db.Close()
		return nil, err
	}
	return &benchLake{lake, db, folder}, nil
}

func (l *benchLake) close() {
	_ = l.Close() // the lake is about to be removed, or read again and checked
	l.db.Close()
}

// write times a run of one write to the table t, from its start until its commit is durable.
func (l *benchLake) write(ctx context.Context, write verb, in trickle.Input, key []string, want trickle.Result) (lakeSample, error) {
	var got trickle.Result
	start := time.Now()
	_, err := l.Run(ctx, trickle.RunOptions{Step: "bench"}, func(run *trickle.Run) (err error) {
		got, err = write(run, ctx, "t", in, trickle.WriteOptions{Key: key})
		return err
	})
	run := lakeSample{sample: sample{elapsed: time.Since(start)}}
	want.Changed = true
	return run, cmp.Or(err, expect("what the write did", got, want))
}

func (l *benchLake) parquetBytes() (bytes int64, err error) {
	err = filepath.WalkDir(l.folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".parquet" {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			bytes += info.Size()
		}
		return err
	})
	return bytes, err
}

// weighed adds to a write the Parquet that it makes.
func (l *benchLake) weighed(write func() (lakeSample, error)) (lakeSample, error) {
	before, early := l.parquetBytes()
	run, err := write()
	after, late := l.parquetBytes()
	run.parquetBytes = after - before
	return run, cmp.Or(err, early, late)
}

// checksum is the query for a number that depends on each value of each row, and not on their order.
func checksum(from string) string {
	return "SELECT CAST(coalesce(sum(hash(r)), 0) % 9223372036854775807 AS BIGINT) FROM " + from + " r"
}

// holds checks that the table t has the rows that stock DuckDB finds in a relation.
func (l *benchLake) holds(ctx context.Context, relation string) error {
	db, err := openStock(0)
	if err != nil {
		return err
	}
	defer db.close()
	want, err := db.integer(ctx, checksum(relation))
	if err != nil {
		return err
	}
	rows, err := l.Query(ctx, checksum("t"))
	if err != nil {
		return err
	}
	defer rows.Release()
	got, err := rows.Text(ctx, 0, 1)
	if err != nil {
		return err
	}
	return expect("the table's checksum", got[0][0].String, strconv.FormatInt(want, 10))
}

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
func commitTrials(o Options) []lakeTrial {
	runs := o.size(2000, 4)
	trial := func(name string, write verb, key []string, subject, baseline committer) lakeTrial {
		return lakeTrial{LakeCase{Name: name, Rows: commitRows}, func(r *runner, ctx context.Context, c *LakeCase, folder string) error {
			return r.compareCommits(ctx, c, folder, write, key, [2]committer{subject, baseline})
		}}
	}
	late, early := committer{what: "after " + humanize.Comma(runs) + " runs", history: runs}, committer{what: "first runs", history: 1}
	return []lakeTrial{
		trial("lake/commit", (*trickle.Run).Append, nil, committer{"inlined", nil, 1}, committer{"as Parquet", new(0), 1}),
		trial("lake/history/append", (*trickle.Run).Append, nil, late, early),
		trial("lake/history/upsert", (*trickle.Run).Upsert, []string{"id"}, late, early),
	}
}

func (r *runner) compareCommits(ctx context.Context, c *LakeCase, folder string, write verb, key []string, committers [2]committer) error {
	var sides [2]side
	var lakes [2]*benchLake
	var rows [2]int64
	for i, by := range committers {
		l, err := r.openLake(ctx, filepath.Join(folder, strconv.Itoa(i)), by.inliningLimit)
		if err != nil {
			return err
		}
		defer l.close()
		commit := func() (lakeSample, error) {
			rows[i] += commitRows
			return l.write(ctx, write, trickle.SQL(readings(rows[i]-commitRows, rows[i])), key, trickle.Result{Inserted: commitRows})
		}
		for range by.history {
			if _, err := commit(); err != nil {
				return fmt.Errorf("%s: %w", by.what, err)
			}
		}
		lakes[i], sides[i] = l, side{by.what, func(context.Context) (lakeSample, error) { return l.weighed(commit) }}
	}
	// One commit is too short to be a repeat.
	err := c.compare(ctx, r.opts.Repeat*int(min(20, r.opts.size(200, 2))), sides[0], sides[1])
	for i := 0; i < len(lakes) && err == nil; i++ {
		err = lakes[i].holds(ctx, "("+readings(0, rows[i])+")")
	}
	return err
}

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

func mergeTrials(o Options) (trials []lakeTrial) {
	rows := o.size(1e6, mergeChanges)
	for _, input := range []struct{ name, order string }{{"ordered", "id"}, {"shuffled", "hash(id)"}} {
		trial := func(c LakeCase, rounds int) lakeTrial {
			return lakeTrial{c, func(r *runner, ctx context.Context, c *LakeCase, folder string) error {
				return r.compareMerges(ctx, c, folder, input.order, rounds)
			}}
		}
		name := "lake/merge/" + input.name
		trials = append(trials, trial(LakeCase{Name: name + "/small", Rows: rows}, o.Repeat),
			trial(LakeCase{Name: name + "/large", Rows: 10 * rows, Smaller: name + "/small"}, (o.Repeat+1)/2))
	}
	return trials
}

// compareMerges has a table go back and forth between two states. The baseline only finds the rows
// that differ between their files, and writes nothing. Each run of either has a new database.
func (r *runner) compareMerges(ctx context.Context, c *LakeCase, folder, order string, rounds int) error {
	states := []table{state(0, c.Rows, order), state(1, c.Rows, order)}
	for i := range states {
		if err := states[i].locate(ctx, r.opts.Data, r.announce); err != nil {
			return err
		}
	}
	merges, want := 0, trickle.Result{Inserted: c.Rows - mergeChanges/4}
	merge := func(ctx context.Context) (lakeSample, error) {
		l, err := r.openLake(ctx, folder, nil)
		if err != nil {
			return lakeSample{}, err
		}
		defer l.close()
		next, peak := states[merges%2], watchMemory()
		run, err := l.weighed(func() (lakeSample, error) {
			return l.write(ctx, (*trickle.Run).Merge, trickle.File(next.path), []string{"id"}, want)
		})
		if run.peakBytes = peak(); err != nil {
			return run, err
		}
		merges, want = merges+1, trickle.Result{Inserted: mergeChanges / 4, Updated: mergeChanges / 2, Deleted: mergeChanges / 4}
		return run, l.holds(ctx, next.scan())
	}
	if _, err := merge(ctx); err != nil {
		return fmt.Errorf("the first state: %w", err)
	}
	return c.compare(ctx, rounds, side{"merge", merge}, side{"stock EXCEPT", func(ctx context.Context) (lakeSample, error) {
		db, err := openStock(r.opts.Engine.Threads)
		if err != nil {
			return lakeSample{}, err
		}
		defer db.close()
		peak := watchMemory()
		run, err := db.run(ctx, fmt.Sprintf("SELECT o.* FROM %s o ANTI JOIN %s n USING (id) UNION ALL (FROM %[2]s EXCEPT FROM %[1]s)", states[0].scan(), states[1].scan()))
		return lakeSample{sample: run, peakBytes: peak()}, cmp.Or(err, expect("the number of changes", run.rows, mergeChanges))
	}})
}
