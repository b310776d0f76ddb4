package bench

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/compact/cluster"
	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/cuda"
	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/trickle"
)

const clusterRows = 20_000_000

func clusterTrials(o Options) []pairTrial {
	rows := o.size(clusterRows, 1000)
	trials := append(pruningTrials(o), pairTrial{Pair{Name: "cluster/keys", Rows: rows}, (*runner).compareKeys})
	add := func(kind string, write clusteredWrite) {
		for _, shape := range []struct{ name, columns string }{{"narrow", "i, customer, day"}, {"wide", "*"}} {
			c := Pair{Name: "cluster/" + kind + "/" + shape.name, Rows: rows}
			trials = append(trials, pairTrial{c, func(r *runner, ctx context.Context, c *Pair, folder string) error {
				return r.compareWrites(ctx, c, folder, shape.columns, write)
			}})
		}
	}
	add("write", (*runner).writeTable)
	add("file", (*runner).writeFile)
	return trials
}

// workshop is a database that writes files, and a table to make them of.
type workshop struct {
	*duck.Scope
	db     *catalog.DB
	opts   cluster.Options
	source table
}

func (r *runner) openWorkshop(ctx context.Context, source table) (_ *workshop, err error) {
	e := r.opts.Engine
	w := &workshop{source: source, opts: cluster.Options{Device: pool.Name(e.Device), Devices: pool.New(pool.Options{
		Device: device.Options{Memory: e.DeviceMemory, Threads: e.Threads},
		CUDA:   cuda.Options{CacheDir: e.CacheDir, Ordinal: e.GPU, NVRTC: e.NVRTC},
	})}}
	if err := w.source.locate(ctx, r.opts.Data, r.announce); err != nil {
		return nil, err
	}
	if w.db, err = catalog.Open(catalog.Options{Threads: e.Threads}); err != nil {
		return nil, err
	}
	scratch, err := w.db.NewScratch(ctx)
	if err != nil {
		w.db.Close()
		return nil, err
	}
	w.Scope = scratch.NewScope()
	return w, nil
}

func (w *workshop) close() {
	w.Close()
	w.Scratch.Close()
	w.opts.Devices.Close(nil)
	w.db.Close()
}

// verify has stock DuckDB compare the checksums of a file and of its query.
func verify(ctx context.Context, file cluster.File) error {
	got, unread := stockInteger(ctx, checksum(sqltext.Text(file.Path)))
	want, err := stockInteger(ctx, checksum("("+file.Query+")"))
	return cmp.Or(unread, err, expect("the file's checksum", got, want))
}

// orders has a rising key, the two columns to cluster by, and some that only go along.
func orders(rows int64) table {
	return generated("t", "cluster-orders", fmt.Sprintf(`SELECT i, floor(%s * 1000000)::INTEGER AS customer,
		DATE '2015-01-01' + floor(%s * 3650)::INTEGER AS day, (%s * 1000)::DECIMAL(9, 2) AS price, %s * 50 AS weight,
		'product ' || floor(%s * 5000)::INTEGER AS product FROM range(%d) r(i)`, uniform(0), uniform(1), uniform(2), uniform(3), uniform(4), rows))
}

func byCustomerAndDay() cluster.Spec { return cluster.Spec{Columns: []string{"customer", "day"}} }

// compareKeys times the arms on rows in memory, with the same buckets.
func (r *runner) compareKeys(ctx context.Context, c *Pair, _ string) error {
	w, err := r.openWorkshop(ctx, orders(c.Rows))
	if err != nil {
		return err
	}
	defer w.close()
	held, err := cluster.Hold(ctx, w.Scope, cluster.File{Query: "SELECT customer, day FROM " + w.source.scan(), Rows: c.Rows}, byCustomerAndDay())
	if err != nil {
		return err
	}
	var d *device.Device
	var share float64
	if r.backend != nil {
		d, share = device.New(backend.Borrow(r.backend), device.Options{Memory: r.opts.Engine.DeviceMemory, Threads: r.opts.Engine.Threads}), 1
		defer d.Close()
		if err := held.Check(ctx, d); err != nil {
			return fmt.Errorf("%w: %w", ducksplit.ErrMismatch, err)
		}
	}
	arm := func(what string, d *device.Device, share float64) contender {
		return contender{what, func(ctx context.Context) (run sample, err error) {
			start := time.Now()
			_, err = held.Keys(ctx, d, share)
			run.elapsed = time.Since(start)
			return run, err
		}}
	}
	return c.compare(ctx, r.opts.Repeat, arm("device "+string(r.device), d, share), arm("DuckDB SQL", nil, 0))
}

// clusteredWrite times the writing of a query's rows into an empty folder, and checks them.
type clusteredWrite func(r *runner, ctx context.Context, rows cluster.File, by []string, folder string) (sample, error)

// compareWrites copies some columns of a Parquet file, in their order and interleaved.
func (r *runner) compareWrites(ctx context.Context, c *Pair, folder, columns string, write clusteredWrite) error {
	source := orders(c.Rows)
	if err := source.locate(ctx, r.opts.Data, r.announce); err != nil {
		return err
	}
	way := func(what string, by []string) contender {
		return contender{what, func(ctx context.Context) (sample, error) {
			own, err := os.MkdirTemp(folder, "")
			if err != nil {
				return sample{}, err
			}
			defer os.RemoveAll(own)
			return write(r, ctx, cluster.File{Query: "SELECT " + columns + " FROM " + source.scan(), Rows: c.Rows}, by, own)
		}}
	}
	clustered := way("clustered", byCustomerAndDay().Columns)
	if _, err := clustered.run(ctx); err != nil { // which compiles the kernel
		return err
	}
	// The ratio is then what clustering costs.
	return c.compare(ctx, r.opts.Repeat, way("unsorted", nil), clustered)
}

// writeTable is a plain table's write, up to its commit.
func (r *runner) writeTable(ctx context.Context, rows cluster.File, by []string, folder string) (sample, error) {
	return r.timeWrite(ctx, folder, (*trickle.Run).Replace, trickle.SQL(rows.Query), trickle.WriteOptions{ClusterBy: by},
		trickle.Result{Inserted: rows.Rows}, "("+rows.Query+")")
}

// writeFile is the Parquet file alone, which unsorted is DuckDB's COPY.
func (r *runner) writeFile(ctx context.Context, file cluster.File, by []string, folder string) (run sample, err error) {
	w, err := r.openWorkshop(ctx, orders(file.Rows))
	if err != nil {
		return run, err
	}
	defer w.close()
	file.Path = filepath.Join(folder, "file.parquet")
	peak, start := watchMemory(), time.Now()
	_, err = cluster.Write(ctx, w.Scratch, file, cluster.Spec{Columns: by}, w.opts)
	if run.elapsed, run.peakBytes = time.Since(start), peak(); err != nil {
		return run, err
	}
	info, err := os.Stat(file.Path)
	if err != nil {
		return run, err
	}
	run.parquetBytes = info.Size()
	return run, verify(ctx, file)
}
