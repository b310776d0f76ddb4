package bench

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/cluster"
)

// ClusterSuite measures how clustered files prune, and what they cost. Its cases are LakeCases too.
const ClusterSuite = "cluster"

const clusterRows = 20_000_000

func clusterTrials(o Options) []lakeTrial {
	rows := o.size(clusterRows, 1000)
	write := func(name, columns string) lakeTrial {
		return lakeTrial{LakeCase{Name: "cluster/write/" + name, Rows: rows}, func(r *runner, ctx context.Context, c *LakeCase, folder string) error {
			return r.compareWrites(ctx, c, folder, columns)
		}}
	}
	return append(pruningTrials(o), lakeTrial{LakeCase{Name: "cluster/keys", Rows: rows}, (*runner).compareKeys},
		write("narrow", "i, customer, day"), write("wide", "*"))
}

// workshop is a database that writes files, and a table to make them of.
type workshop struct {
	*host.Scope
	db     *host.DB
	opts   cluster.Options
	source table
}

func (r *runner) openWorkshop(ctx context.Context, source table) (_ *workshop, err error) {
	e := r.opts.Engine
	w := &workshop{source: source, opts: cluster.Options{Device: string(e.Device), GPU: e.GPU, DeviceMemory: e.DeviceMemory, CacheDir: e.CacheDir}}
	if err := w.source.locate(ctx, r.opts.Data, r.announce); err != nil {
		return nil, err
	}
	if w.db, err = host.Open(host.Options{Threads: e.Threads}); err != nil {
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
	w.Scope.Close()
	w.Scratch.Close()
	w.db.Close()
}

// verify has stock DuckDB compare the checksums of a file and of its query.
func verify(ctx context.Context, file cluster.File) error {
	db, err := openStock(0)
	if err != nil {
		return err
	}
	defer db.close()
	const checksum = "SELECT (sum(hash(*COLUMNS(*))) >> 40)::BIGINT FROM (%s)"
	want, err1 := db.integer(ctx, fmt.Sprintf(checksum, file.Query))
	got, err2 := db.integer(ctx, fmt.Sprintf(checksum, "FROM "+quote(file.Path, "'")))
	return cmp.Or(err1, err2, expect("the file's checksum", got, want))
}

// orders has a rising key, the two columns to cluster by, and some that only go along.
func orders(rows int64) table {
	return generated("t", "cluster-orders", fmt.Sprintf(`SELECT i, floor(%s * 1000000)::INTEGER AS customer,
		DATE '2015-01-01' + floor(%s * 3650)::INTEGER AS day, (%s * 1000)::DECIMAL(9, 2) AS price, %s * 50 AS weight,
		'product ' || floor(%s * 5000)::INTEGER AS product FROM range(%d) r(i)`, uniform(0), uniform(1), uniform(2), uniform(3), uniform(4), rows))
}

func byCustomerAndDay() cluster.Spec { return cluster.Spec{Columns: []string{"customer", "day"}} }

// compareKeys times the arms on rows in memory, with the same buckets.
func (r *runner) compareKeys(ctx context.Context, c *LakeCase, _ string) error {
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
		d, share = device.New(borrowed{r.backend}, device.Options{Memory: r.opts.Engine.DeviceMemory, Threads: r.opts.Engine.Threads}), 1
		defer d.Close()
		if err := held.Check(ctx, d); err != nil {
			return fmt.Errorf("%w: %w", ducksplit.ErrMismatch, err)
		}
	}
	arm := func(what string, d *device.Device, share float64) side {
		return side{what, func(ctx context.Context) (run lakeSample, err error) {
			start := time.Now()
			_, err = held.Keys(ctx, d, share)
			run.elapsed = time.Since(start)
			return run, err
		}}
	}
	return c.compare(ctx, r.opts.Repeat, arm("device "+string(r.device), d, share), arm("DuckDB SQL", nil, 0))
}

// compareWrites copies some columns of a Parquet file to another, in their order and interleaved.
func (r *runner) compareWrites(ctx context.Context, c *LakeCase, folder, columns string) error {
	write := func(what string, spec cluster.Spec) side {
		return side{what, func(ctx context.Context) (run lakeSample, err error) {
			w, err := r.openWorkshop(ctx, orders(c.Rows))
			if err != nil {
				return run, err
			}
			defer w.close()
			file := cluster.File{Query: "SELECT " + columns + " FROM " + w.source.scan(), Rows: c.Rows, Path: filepath.Join(folder, "file.parquet")}
			peak, start := watchMemory(), time.Now()
			_, err = cluster.Write(ctx, w.Scratch, file, spec, w.opts)
			if run.elapsed, run.peakBytes = time.Since(start), peak(); err != nil {
				return run, err
			}
			info, err := os.Stat(file.Path)
			if err != nil {
				return run, err
			}
			run.parquetBytes = info.Size()
			return run, cmp.Or(verify(ctx, file), os.Remove(file.Path))
		}}
	}
	clustered := write("clustered", byCustomerAndDay())
	if _, err := clustered.run(ctx); err != nil { // which compiles the kernel
		return err
	}
	// The ratio is then what clustering costs.
	return c.compare(ctx, r.opts.Repeat, write("unsorted", cluster.Spec{}), clustered)
}

// pairs returns the cases of the lake and cluster suites.
func (r *Report) pairs() []LakeCase { return slices.Concat(r.Lake, r.Cluster) }
