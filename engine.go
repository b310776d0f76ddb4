package ducksplit

import (
	"cmp"
	"context"
	"errors"
	"slices"

	duckdb "github.com/duckdb/duckdb-go/v2"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/internal/laketable"
)

// Engine is an in-memory DuckDB database with the devices that help it. It is safe for concurrent
// use. Its statements share one session, as on a single DuckDB connection: what one sets or
// creates, later ones see. Its queries run side by side until it has settings, temporary objects or a transaction
// of its own, and from then on take turns wherever DuckDB runs them. NewSession opens another.
type Engine struct {
	opts     Options
	db       *catalog.DB
	executor *exec.Executor
	devices  *pool.Pool
	lake     *laketable.Tables // nil without a lake
	// described is the session's, as db and executor are.
	described *descriptions
}

// Open starts an engine. It starts no device before a query needs one.
func Open(ctx context.Context, opts Options) (*Engine, error) { return open(ctx, opts, nil) }

// open starts an engine in a database of its own, or else in duckdb-go's.
func open(ctx context.Context, opts Options, within *duckdb.Connector) (*Engine, error) {
	if err := cmp.Or(ctx.Err(), pool.Name(opts.Device).Check(), device.Decode(opts.Decode).Check()); err != nil {
		return nil, err
	}
	if opts.GPU < 0 || opts.Memory < 0 || opts.DeviceMemory < 0 || opts.Threads < 0 {
		return nil, errors.New("the GPU ordinal, the memory, the device memory and the threads may not be negative")
	}
	if sorted := slices.Sorted(slices.Values(opts.GPUs)); len(sorted) > 0 && (sorted[0] < 0 || len(slices.Compact(sorted)) < len(opts.GPUs)) {
		return nil, errors.New("the list of GPUs has an ordinal twice, or a negative one")
	}
	threads := opts.Threads
	opts = opts.withDefaults()
	db, err := catalog.Open(catalog.Options{Threads: threads, Memory: opts.Memory, Within: within, Lake: opts.Lake != LakeOptions{}, Text: opts.Text, Noted: func(note TextNote) {
		opts.Logger.Warn("reading text", "note", note)
	}})
	if err != nil {
		return nil, err
	}
	if within != nil && threads == 0 {
		if opts.Threads, err = db.Threads(ctx); err != nil {
			db.Close()
			return nil, err
		}
	}
	e := &Engine{opts: opts, db: db, executor: exec.New(db), devices: opts.pool(db.Budget()), described: &descriptions{}}
	if name := pool.Name(opts.Device); name.Specific() {
		_, err = e.devices.Find(name)
	}
	if err == nil {
		e.lake, err = laketable.Open(ctx, db, laketable.Options(opts.Lake))
	}
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// Devices returns the engine's devices, for a lake's trickle.DeviceOptions to share. They close with the engine.
func (e *Engine) Devices() *pool.Pool { return e.devices }

// Close releases the engine, after any kernel that is being compiled has reached the cache. Results
// stay usable until they are released.
func (e *Engine) Close() error {
	err := e.lake.Close()
	e.db.Close()
	return errors.Join(err, e.devices.Close(ErrClosed))
}
