package bench

import (
	"cmp"
	"context"
	"path/filepath"
	"strconv"
	"time"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/storage"
	"github.com/ducksplit/ducksplit/trickle"
)

// verb is one of a run's writes.
type verb func(*trickle.Run, context.Context, string, trickle.Input, trickle.WriteOptions) (trickle.Result, error)

// benchLake is an open lake, with a DuckDB of its own.
type benchLake struct {
	*trickle.Lake
	db     *catalog.DB
	folder string
}

func (r *runner) openLake(ctx context.Context, folder string, inliningLimit *int) (*benchLake, error) {
	db, err := catalog.Open(catalog.Options{Threads: r.opts.Engine.Threads})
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
func (l *benchLake) write(ctx context.Context, write verb, in trickle.Input, opts trickle.WriteOptions, want trickle.Result) (sample, error) {
	var got trickle.Result
	start := time.Now()
	_, err := l.Run(ctx, trickle.RunOptions{Step: "bench"}, func(run *trickle.Run) (err error) {
		got, err = write(run, ctx, "t", in, opts)
		return err
	})
	run := sample{elapsed: time.Since(start)}
	want.Changed = true
	return run, cmp.Or(err, expect("what the write did", got, want))
}

func (l *benchLake) parquetBytes(ctx context.Context) (bytes int64, err error) {
	files, err := new(storage.Store).List(ctx, l.folder)
	for _, file := range files {
		if filepath.Ext(file.Path) == ".parquet" {
			bytes += file.Size
		}
	}
	return bytes, err
}

// weighed adds to a write the Parquet that it makes.
func (l *benchLake) weighed(ctx context.Context, write func() (sample, error)) (sample, error) {
	before, early := l.parquetBytes(ctx)
	run, err := write()
	after, late := l.parquetBytes(ctx)
	run.parquetBytes = after - before
	return run, cmp.Or(err, early, late)
}

// holds checks that the table t has the rows that stock DuckDB finds in a relation.
func (l *benchLake) holds(ctx context.Context, relation string) error {
	want, err := stockInteger(ctx, checksum(relation))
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

// timeWrite opens the lake in a folder for one write, after which the table t must have the rows of a relation.
func (r *runner) timeWrite(ctx context.Context, folder string, write verb, in trickle.Input, opts trickle.WriteOptions, want trickle.Result, relation string) (sample, error) {
	l, err := r.openLake(ctx, folder, nil)
	if err != nil {
		return sample{}, err
	}
	defer l.close()
	peak := watchMemory()
	run, err := l.weighed(ctx, func() (sample, error) { return l.write(ctx, write, in, opts, want) })
	if run.peakBytes = peak(); err != nil {
		return run, err
	}
	return run, l.holds(ctx, relation)
}
