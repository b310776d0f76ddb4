// Package device is the device arm. It streams a table's rows through the kernels of a query on a
// Backend, within a budget of memory, and keeps the columns that it has read for later queries.
package device

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/alloc"
	"github.com/ducksplit/ducksplit/device/internal/ranking"
	"github.com/ducksplit/ducksplit/device/internal/scratch"
	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/memory"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/kernels"
	"github.com/ducksplit/ducksplit/split"
)

// ErrValue means that an expression has no value for some row: an overflow, a failed
// conversion or a division by zero. The device itself is sound.
var ErrValue = errors.New("query error")

// ErrCompiling ends an impatient run. The device itself is sound.
var ErrCompiling = errors.New("the query's kernel is being compiled, for its next run")

// valueError returns an ErrValue in the words that DuckDB has for its own, and so leaves that one's out.
func valueError(message string) error { return fmt.Errorf("%s%.0w", message, ErrValue) }

// Options configure a Device.
type Options struct {
	// Memory caps the bytes of the back end's memory in use. Zero means most of what is free on a
	// GPU. On the host it means what Budget allows, or without one half of what is free.
	Memory int64
	// Budget, if not nil, covers all that the device keeps in the host's memory.
	Budget *memory.Budget
	// Threads is the number of threads that read rows, and on the host also run the kernels. Zero
	// means one for each core.
	Threads int
	// Portion is the part of each table that the device works on and keeps. It is given no other rows.
	Portion resident.Portion
	// Decode applies to a GPU.
	Decode Decode
}

// Device runs queries on a back end. It is safe for concurrent use: one query fills a device, so
// they take turns.
type Device struct {
	backend backend.Backend
	opts    Options
	// turn is full while a call has the device. It covers all that follows, and the Tables' state.
	turn   chan struct{}
	memory *alloc.Allocator
	cache  *resident.Cache
	host   hostMemory
	// These keep their memory between runs.
	ranking ranking.Ranking
	scratch scratch.Memory
	closed  bool
	// modules are those that the turn has loaded, and postponed the sources that it has lacked. Its workers add to them under loading.
	loading   sync.Mutex
	modules   []backend.Module
	postponed []string
}

// New returns a device that owns the back end. It starts nothing.
func New(b backend.Backend, opts Options) *Device {
	opts.Threads = cmp.Or(opts.Threads, each.Cores())
	allocator := alloc.New(b)
	d := &Device{backend: b, opts: opts, turn: make(chan struct{}, 1), memory: allocator, cache: resident.NewCache(b, allocator, opts.Portion)}
	d.host.account = opts.Budget.Open(d.yield)
	return d
}

// Name returns the back end's name.
func (d *Device) Name() string { return d.backend.Name() }

// Portion returns the rows of a table that the device may be given.
func (d *Device) Portion(table *resident.Table) split.Range { return d.opts.Portion.Of(table) }

// Info starts the back end and describes it.
func (d *Device) Info() (backend.Info, error) { return d.backend.Start() }

// Close waits for the query in progress, and releases the device.
func (d *Device) Close() error {
	d.turn <- struct{}{}
	defer d.release()
	if d.closed {
		return nil
	}
	d.closed = true
	d.CompilePostponed()
	return errors.Join(d.cache.DropAll(), d.memory.Trim(), d.backend.Close())
}

func (d *Device) acquire(ctx context.Context) error {
	select {
	case d.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if d.closed {
		d.release()
		return fmt.Errorf("%w: it is closed", backend.ErrUnavailable)
	}
	return nil
}

// release ends a turn, after all its work on the queues.
func (d *Device) release() {
	for _, module := range d.modules {
		module.Release()
	}
	d.modules = nil
	d.host.account.Hold(d.heldBytes())
	<-d.turn
}

// load returns a module that lasts until the end of the turn.
func (d *Device) load(ctx context.Context, source string) (backend.Module, error) {
	module, err := d.backend.Load(ctx, source)
	if err == nil {
		d.loading.Lock()
		defer d.loading.Unlock()
		d.modules = append(d.modules, module)
	}
	return module, err
}

// start readies the back end, and sets the budget.
func (d *Device) start(ctx context.Context) error {
	var info backend.Info // set before done is sent to
	done := make(chan error, 1)
	go func() {
		var err error
		info, err = d.backend.Start()
		done <- err
	}()
	select {
	case <-ctx.Done(): // a GPU takes a while, and DuckDB may have finished meanwhile
		return ctx.Err()
	case err := <-done:
		if err != nil {
			return err
		}
		return d.setBudget(info.Memory)
	}
}

func (d *Device) isGPU() bool { return d.backend.Target() == kernels.CUDA }

// Partial describes what the device has put out.
type Partial struct {
	// Final says that no group stands in the output twice, or that ranked rows are in their
	// order.
	Final bool
	// Reduced says that the groups beyond the query's LIMIT may have been left out, or that the output is
	// in RunOptions.Complete.
	Reduced bool
	// Ranked says that the output is just the groups that LIMIT and OFFSET choose, in their order.
	Ranked bool
	Work   Work
}

// Output takes the rows of a partial, which have the query's PartialTypes.
type Output interface {
	// Add copies a batch. Several goroutines may call it at once. Within one run, text columns
	// with the same Dictionary have the same entries.
	Add(*source.Batch)
	// Reset forgets all batches.
	Reset()
}

// Work accounts for a run.
type Work struct {
	// RowGroups lists the row groups of which some rows were scanned, not skipped.
	RowGroups []int
	// ResidentRows were scanned where they lay. Others were read from files.
	ResidentRows int64
	// InPlace says that nothing was read from files.
	InPlace bool
	// ScannedBytes is the size of the columns that the kernels read, and UploadedBytes that of
	// what was sent to them.
	ScannedBytes, UploadedBytes int64
	// PagesDecoded counts the Parquet pages that kernels decoded.
	PagesDecoded int64
	// Compiling includes loading from the cache. Transferring adds up the threads' times.
	Compiling, Transferring time.Duration
}

// Plus adds up the counts of two runs.
func (w Work) Plus(other Work) Work {
	return Work{
		RowGroups: slices.Concat(w.RowGroups, other.RowGroups), ResidentRows: w.ResidentRows + other.ResidentRows,
		ScannedBytes: w.ScannedBytes + other.ScannedBytes, UploadedBytes: w.UploadedBytes + other.UploadedBytes, PagesDecoded: w.PagesDecoded + other.PagesDecoded,
		Compiling: w.Compiling + other.Compiling, Transferring: w.Transferring + other.Transferring,
	}
}

// RunOptions configure one run.
type RunOptions struct {
	// Keep lets the columns that the run reads stay on the device.
	Keep bool
	// Complete, if not nil, lets a device that has had all the table's rows reduce their groups. If it has
	// computed DISTINCT aggregates, this takes the groups: their keys, their states and those aggregates.
	Complete Output
	// Rank lets it then put out just the result's groups, in order, if it can compare all the terms of that.
	Rank bool
	// Greedy has the device claim all the rows that are left as soon as it is ready.
	Greedy bool
	// Impatient has the run fail with ErrCompiling, and not wait, if it needs a kernel that is not in the cache.
	Impatient bool
	// Stalled, if not nil, is told false once the run has the device, and then true and false around each
	// wait for a kernel.
	Stalled func(bool)
	// Threads, if not zero, is used in place of the device's.
	Threads int
	// Evaluate computes the tables of the query's look-ups.
	Evaluate Evaluator
	// Compute gives the columns that the device cannot read by itself.
	Compute Computer
	// Scanned, if not nil, is told of each number of rows that is done, by any of the threads.
	Scanned func(rows int64)
	// TakeOver, if not nil, is called once when no rows are left to claim, with the time that a
	// row has taken so far. It may claim more for the device, and returns those.
	TakeOver func(secondsPerRow float64) split.Range
}

func (o *RunOptions) stall(stalled bool) {
	if o.Stalled != nil {
		o.Stalled(stalled)
	}
}

// Run computes the partial of the rows that it holds or claims. If it fails, all of them are still
// to be done, and the error wraps ErrUnavailable, ErrNoRoom, ErrFault or ErrValue, or is the
// source's.
func (d *Device) Run(ctx context.Context, job *Job, claims *split.Claims, to Output, opts RunOptions) (Partial, error) {
	var partial Partial
	err := d.attempt(ctx, job.table, func(squeeze int) error {
		opts.stall(false)
		r, err := newRun(d, job, opts, squeeze)
		if err == nil {
			if to.Reset(); opts.Complete != nil {
				opts.Complete.Reset()
			}
			d.scratch.Reset()
			r.output = to
			partial, err = r.execute(ctx, claims)
		}
		if errors.Is(err, kernels.ErrImprecise) {
			job.imprecise.Store(true)
		}
		return err
	})
	return partial, err
}

// maxSqueeze is how often work starts again in less memory before it is given up.
const maxSqueeze = 4

// attempt does work on the started device. It starts again if the table's statistics prove false or its
// moments imprecise, or, with a greater squeeze, if memory runs out.
func (d *Device) attempt(ctx context.Context, table *resident.Table, work func(squeeze int) error) error {
	if err := d.acquire(ctx); err != nil {
		return err
	}
	defer d.release()
	err := d.start(ctx)
	if err == nil {
		err = d.cache.Tidy()
	}
	for squeeze := 0; err == nil; {
		d.host.squeezed = squeeze > 0
		switch err = work(squeeze); {
		case errors.Is(err, source.ErrStatistics) && !table.Doubtful():
			err = d.cache.Distrust(table)
		case errors.Is(err, kernels.ErrImprecise):
			err = nil
		case errors.Is(err, backend.ErrNoRoom) && !errors.Is(err, errTextOverBudget) && squeeze < maxSqueeze:
			squeeze++
			err = d.cache.DropUnpinned()
		case err == nil:
			return nil
		}
	}
	if errors.Is(err, backend.ErrFault) || errors.Is(err, backend.ErrUnavailable) {
		// What it holds is in doubt, and freeing can fail just as the work did.
		_ = cmp.Or(d.cache.DropAll(), d.memory.Trim())
	} else if errors.Is(err, backend.ErrNoRoom) { // DuckDB will need the memory more
		_ = d.shrink(0)
	}
	return err
}
