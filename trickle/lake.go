package trickle

import (
	"cmp"
	"context"
	"errors"

	"github.com/ducksplit/ducksplit/compact"
	"github.com/ducksplit/ducksplit/compact/cluster"
	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/cuda"
	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/textfile"
)

// Options configure a Lake. The zero value works.
type Options struct {
	// Catalog is "sqlite:PATH", "duckdb:PATH" for one process at a time, or "postgres://…" with
	// drivers/postgres imported. The default is catalog.sqlite in the lake's folder.
	Catalog string
	// MustExist refuses to make a lake where there is none.
	MustExist bool
	// Postpone makes a missing lake only at its first commit, so that a run which fails leaves none.
	// Until then it reads as empty, whatever other processes do. A commit that fails may leave folders,
	// and the file of a catalog without tables, which is no lake.
	Postpone bool
	// Version is the DuckLake version of a lake that has to be made: "1.0", the default, which DuckDB 1.5 and 2.0
	// both attach, or "1.1". A lake that exists keeps its own.
	Version string
	// InliningLimit, if not nil, takes the place of the lake's data_inlining_row_limit while it is open.
	InliningLimit *int
	// Text says how CSV, TSV and JSON inputs are read.
	Text TextOptions
	// Noted, if not nil, is told what was assumed about such an input.
	Noted func(TextNote)
	// ManualCompaction keeps commits from folding a merge table's changes into its base.
	ManualCompaction bool
	// Clustering says what computes the keys of interleaved files.
	Clustering DeviceOptions
	// Queries says what takes a part of the queries that split: those of Query, of writes and of derived tables.
	Queries DeviceOptions
	// Progress, if not nil, is told how maintenance is going, by any goroutine that does some.
	Progress func(compact.Progress)
}

// DeviceOptions choose a device, as an engine's options of the same names do.
// By default the device is "auto".
type DeviceOptions struct {
	// Device is "auto", "cuda", "cpu" or "none".
	Device string
	// GPU is the ordinal of the CUDA device.
	GPU int
	// DeviceMemory, if not zero, caps the bytes of the device's memory that are used.
	DeviceMemory int64
	// Share, if not nil, pins the device's part of the rows, from 0 to 1.
	Share *float64
	// Devices, if not nil, is an engine's, from Engine.Devices. The lake then opens none of its own, and
	// the engine's GPU and DeviceMemory apply.
	Devices *pool.Pool
}

// These are the engine's types of the same names.
type (
	// TextOptions say how text files are read. The zero value detects everything.
	TextOptions = textfile.Options
	// TextNote is an assumption about a text file.
	TextNote = textfile.Note
)

// Lake is a set of tables and their history. It is safe for concurrent use, and with a SQLite
// or PostgreSQL catalog several processes may have it open.
type Lake struct {
	lake *lake.Lake
	db   *catalog.DB
	// ownsDB is set if Close closes db.
	ownsDB bool
	// devices is the lake's own pool, which opens nothing before clustering needs it.
	devices    *pool.Pool
	maintainer compact.Maintainer
	splitter   *splitter
	// manual is Options.ManualCompaction.
	manual bool
	plans  plans
	// alwaysHint is for derive.Refresh.
	alwaysHint bool
}

// Open opens the lake in a folder, or makes it. With a Catalog, and drivers/s3 imported, the folder may
// be s3://bucket/prefix.
func Open(ctx context.Context, folder string, opts Options) (*Lake, error) {
	return open(ctx, folder, opts, lake.Options{})
}

// open fills in the format's options, of which tests set others.
func open(ctx context.Context, folder string, opts Options, format lake.Options) (_ *Lake, err error) {
	on := opts.Clustering
	l := &Lake{db: lake.HostOf(ctx), manual: opts.ManualCompaction}
	l.devices = pool.New(pool.Options{Device: device.Options{Memory: on.DeviceMemory}, CUDA: cuda.Options{Ordinal: on.GPU}})
	if l.db == nil {
		l.ownsDB = true
		if l.db, err = catalog.Open(catalog.Options{Text: opts.Text, Noted: opts.Noted}); err != nil {
			return nil, err
		}
	}
	format.Catalog, format.InliningLimit = opts.Catalog, opts.InliningLimit
	format.Create, format.Postpone, format.Version = !opts.MustExist, opts.Postpone, catalogdb.Version(opts.Version)
	format.Clustering = cluster.Options{Devices: cmp.Or(on.Devices, l.devices), Device: pool.Name(on.Device), Share: on.Share}
	if l.lake, err = lake.Open(ctx, l.db, folder, format); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	l.splitter = newSplitter(l.lake, l.db, opts.Queries)
	l.maintainer = compact.Maintainer{Lake: l.lake, Progress: opts.Progress}
	return l, nil
}

// Close releases the lake. Rows stay usable until they are released.
func (l *Lake) Close() (err error) {
	if l.lake != nil {
		err = l.lake.Close()
	}
	if l.ownsDB {
		l.db.Close()
	}
	_ = l.devices.Close(nil) // they hold nothing of the lake's
	if l.splitter != nil {
		_ = l.splitter.own.Close(nil)
	}
	return err
}

// Query runs a SELECT on the latest snapshot. It starts again if maintenance lets go of that meanwhile.
func (l *Lake) Query(ctx context.Context, sql string) (rows *Rows, err error) {
	err = l.lake.Retry(ctx, func() error {
		v, err := l.At(ctx, Latest)
		if err == nil {
			rows, err = v.Query(ctx, sql)
		}
		return err
	})
	return rows, err
}

// table returns a table as it is now, or nil for the empty name.
func (l *Lake) table(ctx context.Context, name string) (*lake.Table, error) {
	if name == "" {
		return nil, nil
	}
	tables, err := l.lake.Tables(ctx, lake.Latest)
	if err != nil {
		return nil, err
	}
	table, err := lake.Require(tables, name)
	if err != nil {
		return nil, err
	}
	return table, l.lake.Describe(ctx, table)
}

// Set stores a setting of a table, or of the lake if table is empty. An empty value removes it.
//
//	data_inlining_row_limit  a write of fewer rows goes into the catalog; 10 by default, 0 for never
//	parquet_compression      of new files, as are parquet_compression_level, parquet_version and parquet_row_group_size
//	target_file_size         the bytes, such as "512MB", above which a new file is cut into several
//	expire_older_than        of a lake: the age, such as "7 days", at which Checkpoint expires snapshots
//	delete_older_than        of a lake: the age at which it deletes files that none needs
//	ducksplit_location       of a lake: where its catalog is; remove it after moving the catalog away from its files
func (l *Lake) Set(ctx context.Context, table, key, value string) error {
	t, err := l.table(ctx, table)
	if err != nil {
		return err
	}
	return l.lake.Set(ctx, t, key, value)
}

// Setting returns the value in force for a table, or for the lake if table is empty. That is empty if
// there is none.
func (l *Lake) Setting(ctx context.Context, table, key string) (string, error) {
	t, err := l.table(ctx, table)
	if err != nil {
		return "", err
	}
	return l.lake.Setting(ctx, t, key)
}
