package device

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/internal/kernels"
	"github.com/ducksplit/ducksplit/split"
)

// run is one attempt at a job.
//
// Each worker reads a chunk, uploads it on a queue of its own, and gives it to a sink, which runs
// the kernels. On the host every worker has its own groups. On a GPU they share one table, taking
// turns unless it is direct, so one worker's kernels overlap the others' reading and copying.
type run struct {
	*Job
	device *Device
	opts   RunOptions
	output Output
	// cancelled is the Err of the run's context, for long work that is far from any caller with one.
	cancelled func() error
	survey    *survey
	limits    limits
	inputs    []kernels.Input
	lookups   []*lookup
	// feed reads the inputs, and then any other columns that are to become resident.
	feed *feed
	// ranking holds the best rows so far, for a top-k, and sorter all rows for a sort.
	ranking *ranking
	sorter  *sorter

	mu sync.Mutex
	// codes holds the number of codes that keys have room for, by input and then by look-up. It only grows.
	codes  []int64
	loaded map[*kernels.Program]*program

	// emissions counts the times that groups have been put out. Each holds a group at most once.
	emissions atomic.Int64
	decoders  sync.Pool // of *kernels.Decoder

	residentRows, scannedBytes, uploadedBytes, compiling, transferring atomic.Int64
}

// limits shares out the device's threads and memory.
type limits struct {
	workers int
	// chunkRows are read at a time, and spanRows scanned at a time where they are resident.
	chunkRows int
	spanRows  int64
	// hashedRows go into a hashed table at a time. It must have room for all of them to be new.
	hashedRows int
	// tableBytes is the most that one table of groups may take.
	tableBytes int64
	// directBytes is the most for a direct table, and cachedBytes for a hashed one whose groups
	// could be partitioned instead.
	directBytes, cachedBytes int64
}

// tuning holds the sizes that suit each target when memory is plentiful. On the host, a chunk and
// a small hashed table stay in the second-level cache. A GPU wants launches that fill it.
var tuning = map[kernels.Target]limits{
	kernels.CPU:  {chunkRows: 1 << 15, spanRows: 1 << 18, hashedRows: 1 << 12, directBytes: 64 << 20, cachedBytes: 16 << 20},
	kernels.CUDA: {chunkRows: 1 << 20, spanRows: 1 << 28, hashedRows: 1 << 22, directBytes: 4 << 30},
}

func newRun(d *Device, job *Job, opts RunOptions, squeeze int) (*run, error) {
	s, err := job.surveyed()
	if err != nil {
		return nil, err
	}
	opts.Threads, opts.Keep = cmp.Or(opts.Threads, d.opts.Threads), opts.Keep && squeeze == 0
	r := &run{Job: job, device: d, opts: opts, survey: s, inputs: s.inputs, loaded: map[*kernels.Program]*program{}}
	r.codes = make([]int64, len(s.inputs)+len(s.rows.Lookups))
	if job.query.Sorts() {
		r.sorter = &sorter{run: r}
	} else if !job.query.Aggregated {
		r.ranking = &d.ranking
		r.ranking.reset(int(min(job.query.Kept(), job.table.Rows())))
	}
	if r.feed, err = r.newFeed(opts.Keep); err != nil {
		return nil, err
	}
	r.limits, r.lookups = r.share(squeeze), r.newLookups()
	return r, nil
}

// share gives a quarter of the memory that resident columns leave to chunks, and the rest to
// groups, of which half is for the table and half for its records while it grows. Each squeeze
// quarters the sizes.
func (r *run) share(squeeze int) limits {
	const (
		minWorkerBytes = 1 << 20
		listBytes      = 12 // for each row, in the lists of top-k
	)
	d := r.device
	free := d.memory.limit - d.resident.bytes() - r.feed.reserved
	l := tuning[d.backend.Target()]
	l.workers = int(max(1, min(int64(r.opts.Threads), int64(len(r.table.units)), free/minWorkerBytes)>>squeeze))
	workerBytes := free / 4 / int64(l.workers)
	l.chunkRows = int(max(1, min(int64(l.chunkRows), workerBytes/(r.feed.rowBytes()+listBytes))>>(2*squeeze)))
	if r.ranking != nil {
		l.spanRows = min(l.spanRows/16, workerBytes/listBytes) // so that the bar rises sooner
	}
	if r.sorter != nil { // a worker holds a record for each row of its chunk
		recordBytes := int64(8 * (3*len(r.query.Order) + 1))
		l.spanRows = min(l.spanRows/16, workerBytes/2/recordBytes)
		l.chunkRows = int(max(1, min(int64(l.chunkRows), workerBytes/2/recordBytes)))
	}
	l.tableBytes = free * 3 / 8 >> (2 * squeeze)
	if !r.sharesGroups() && r.sorter == nil {
		l.tableBytes /= int64(l.workers)
	}
	// A power of two changes seldom, so programs are found again.
	l.tableBytes = 1 << bits.Len64(uint64(max(l.tableBytes, 1))) >> 1
	return l
}

func (r *run) sharesGroups() bool { return r.device.backend.Target() == kernels.CUDA }

// isResident reports whether all that the run would read of a unit was there when it began.
func (r *run) isResident(unit int) bool { return r.feed.resident[unit] }

// sink runs the kernels of a query on chunks, for one worker or for several.
type sink interface {
	// consume returns when the kernels have finished with the chunk.
	consume(ctx context.Context, w *worker, c *chunk) error
	free() error
}

func (r *run) execute(ctx context.Context, claims *split.Claims) (partial Partial, err error) {
	r.cancelled = ctx.Err
	var sinks []sink
	var tables []*groups
	workers, err := r.newWorkers(ctx)
	defer func() {
		err = cmp.Or(err, closeWorkers(workers))
		for _, s := range sinks {
			err = cmp.Or(err, s.free())
		}
		err = cmp.Or(err, r.sorter.free())
		err = cmp.Or(err, r.feed.close(err == nil))
	}()
	if err != nil {
		return Partial{}, err
	}
	for i := range workers {
		switch {
		case r.sorter != nil:
			sinks = append(sinks, &recorder{sorter: r.sorter})
		case r.ranking != nil:
			sinks = append(sinks, &selector{run: r})
		case i == 0 || !r.sharesGroups():
			tables = append(tables, &groups{run: r})
			sinks = append(sinks, tables[i])
		}
	}
	if err := r.prepare(ctx, workers[0], claims); err != nil {
		return Partial{}, err
	}

	schedule := newSchedule(r, claims)
	team, teamCtx := errgroup.WithContext(ctx)
	for i, w := range workers {
		team.Go(func() error {
			for p, ok := schedule.next(); ok; p, ok = schedule.next() {
				if err := w.scan(teamCtx, p, sinks[i%len(sinks)]); err != nil {
					return err
				}
				if r.opts.Scanned != nil {
					r.opts.Scanned(p.Rows)
				}
			}
			return nil
		})
	}
	if err := cmp.Or(team.Wait(), ctx.Err()); err != nil {
		return Partial{}, err
	}
	switch {
	case r.sorter != nil:
		partial, err = r.sorter.finish(ctx, workers)
	case r.ranking != nil:
		partial, err = Partial{Final: true}, r.fetch(ctx, workers, r.ranking.ranked(&r.device.scratch), r.opts.Keep)
	default:
		partial, err = r.collect(ctx, workers, tables)
	}
	partial.Work = Work{
		RowGroups: marked(schedule.scanned), ResidentRows: r.residentRows.Load(),
		ScannedBytes: r.scannedBytes.Load(), UploadedBytes: r.uploadedBytes.Load(),
		Compiling: time.Duration(r.compiling.Load()), Transferring: time.Duration(r.transferring.Load()),
	}
	return partial, err
}

// prepare gets the device ready. In a race it also compiles the kernels, for the table's first
// chunk, so that DuckDB never waits for rows that the device holds but cannot yet work on.
func (r *run) prepare(ctx context.Context, w *worker, claims *split.Claims) error {
	if err := cmp.Or(r.feed.uploadDictionaries(w), r.feed.uploadDeleted(w, r.opts.Keep)); err != nil || claims.Held().Rows > 0 {
		return err
	}
	if !r.isResident(0) && len(r.lookups) == 0 && !slices.ContainsFunc(r.feed.columns, func(c *feedColumn) bool { return c.dictionary != nil }) {
		return rehearsal{r}.consume(ctx, w, &w.chunk) // only text has a form that must be read to be known
	}
	first := split.Range{Rows: min(r.table.units[0].Rows, int64(r.limits.chunkRows))}
	return w.scan(ctx, span{Range: first, resident: r.isResident(0)}, rehearsal{r})
}

// rehearsal is a sink that only compiles.
type rehearsal struct{ run *run }

func (s rehearsal) consume(ctx context.Context, w *worker, c *chunk) error {
	_, err := s.run.programFor(ctx, c)
	return cmp.Or(err, w.queue.Wait())
}

func (rehearsal) free() error { return nil }

// program is a loaded program.
type program struct {
	*kernels.Program
	// entries holds its kernels by name.
	entries map[string]Kernel
}

// generate returns the program for a chunk, whose keys have room for every code given out so far.
func (r *run) generate(c *chunk) (*kernels.Program, error) {
	forms := make([]textForm, len(r.codes))
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, input := range r.inputs {
		column := r.feed.columns[r.feed.inputs[i]]
		if column.shape.Type.Textual() {
			forms[i].width = c.widths[i]
		}
		if input.Coded {
			r.codes[i] = roomFor(r.codes[i], int64(column.dictionary.len()), column.shape.Nullable)
			forms[i].codes = r.codes[i]
		}
	}
	for i, l := range r.lookups {
		if i += len(r.inputs); l.texts != nil {
			r.codes[i] = roomFor(r.codes[i], int64(l.texts.len()), true)
			forms[i].codes = r.codes[i]
		}
	}
	spec := kernels.Spec{Target: r.device.backend.Target(), DirectBytes: min(r.limits.tableBytes, r.limits.directBytes)}
	p, err := r.program(r.survey, spec, forms)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if p.Layout == nil || p.Layout.Direct || !r.feed.reads {
		return p, nil
	}
	// A hashed table gains little from narrow keys and may be large, so it is never packed again.
	for i, room := range r.codes {
		if room > 0 {
			r.codes[i] = max(room, min(2*r.table.Rows(), 1<<32))
			forms[i].codes = r.codes[i]
		}
	}
	return r.program(r.survey, spec, forms)
}

// roomFor returns how many codes a key should have room for: with NULL, a power of two. Outgrowing
// it rebuilds the table, so room that has been outgrown at least quadruples.
func roomFor(room, codes int64, nullable bool) int64 {
	if codes <= room && room > 0 {
		return room
	}
	var null int64
	if nullable {
		null = 1
	}
	return 1<<bits.Len64(uint64(max(codes+null, 4*room, 2)-1)) - null
}

func (r *run) programFor(ctx context.Context, c *chunk) (*program, error) {
	generated, err := r.generate(c)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	p := r.loaded[generated]
	r.mu.Unlock()
	if p != nil {
		return p, nil
	}
	p = &program{Program: generated}
	if p.entries, err = r.load(ctx, generated.Source, generated.Kernels...); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.loaded[generated] = p
	return p, nil
}

func (r *run) load(ctx context.Context, source string, names ...string) (map[string]Kernel, error) {
	start := time.Now()
	module, err := r.device.backend.Load(ctx, source)
	r.compiling.Add(int64(time.Since(start)))
	entries := map[string]Kernel{}
	for _, name := range names {
		if err == nil {
			entries[name], err = module.Kernel(name)
		}
	}
	return entries, err
}
