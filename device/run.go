package device

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/device/internal/dictionary"
	"github.com/ducksplit/ducksplit/device/internal/ranking"
	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/kernels"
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
	began  time.Time
	// running is the run's context, for long work that is far from any caller with one.
	running  context.Context
	analysis *analysis
	limits   limits
	// inputs are those of the analysis. A run that only makes columns resident has neither.
	inputs  []plan.Ref
	lookups []*lookup
	// entryResults are for the rows that are resident.
	entryResults entryResults
	// compensated is kernels.Spec.Compensated.
	compensated bool
	// feed reads the inputs, and then any other columns that are to become resident.
	feed *resident.Feed
	// columnOf gives the feed's column for each input.
	columnOf []int
	// ranking holds the best rows so far, for a top-k, and sorter all rows for a sort.
	ranking *ranking.Ranking
	sorter  *sorter
	// bestRows is for unmerged groups.
	bestRows bestRows
	cutoff   cutoff
	decoding decoding
	// indexHolder has uploaded the job's indexes, if it has any.
	indexHolder     *worker
	uploadedIndexes []kernels.Index

	mu sync.Mutex
	// codes holds the number of codes that keys have room for, by input and then by look-up. It only grows.
	codes  []int64
	loaded map[*kernels.Program]*program

	// whole says that the run has scanned all the rows, and may reduce their groups. reduced says that it does.
	// ranked is Partial.Ranked.
	whole, reduced, ranked bool
	// emissions counts the times that groups have been put out. Each holds a group at most once.
	emissions atomic.Int64
	readFiles atomic.Bool
	decoders  sync.Pool // of *kernels.Decoder

	residentRows, scannedBytes, uploadedBytes, pagesDecoded, compiling, transferring atomic.Int64
}

func newRun(d *Device, job *Job, opts RunOptions, squeeze int) (*run, error) {
	s, err := job.analysed()
	if err != nil {
		return nil, err
	}
	opts.Threads, opts.Keep = cmp.Or(opts.Threads, d.opts.Threads), opts.Keep && squeeze == 0
	r := &run{Job: job, device: d, began: time.Now(), opts: opts, analysis: s, inputs: s.inputs, loaded: map[*kernels.Program]*program{}}
	r.compensated = d.isGPU() && job.imprecise.Load()
	r.codes = make([]int64, len(s.inputs)+len(s.tabulated.Lookups))
	switch sink := job.query.Sink.(type) {
	case *plan.Sort:
		r.sorter = &sorter{run: r}
	case *plan.TopK:
		r.ranking = &d.ranking
		r.ranking.Reset(int(min(sink.K, job.table.Rows())))
	}
	if err := r.openFeed(); err != nil {
		return nil, err
	}
	r.limits, r.lookups = r.share(squeeze), r.newLookups()
	return r, nil
}

// openFeed takes the run's inputs.
func (r *run) openFeed() (err error) {
	if r.feed, err = r.device.cache.NewFeed(r.table); err != nil {
		return err
	}
	var late []plan.Ref
	if !r.device.isGPU() {
		late = r.lateKeys(r.analysis.tabulated)
	}
	for _, input := range r.inputs {
		i := r.feed.Add(r.analysis.shapeOf(input))
		c := r.feed.Columns[i]
		if own := r.analysis.facts[input.Column].Shape; own.Name != c.Shape.Name {
			c.Read = own
			c.Read.Width, c.Read.Narrow, c.Read.Base = own.Type.Size(), false, 0
		}
		c.Coded, c.Plain = c.Coded || input.Coded, c.Plain || !input.Coded
		if input.Coded && slices.ContainsFunc(late, func(key plan.Ref) bool { return key.Column == input.Column }) {
			c.CodeLate(r.opts.Keep)
		}
		r.columnOf = append(r.columnOf, i)
	}
	return r.feed.Open(r.opts.Keep)
}

// dictionaryOf returns the dictionary of a column that the kernels read as codes.
func (r *run) dictionaryOf(column plan.Ref) *dictionary.Dictionary {
	input := slices.Index(r.inputs, column.Codes().Ref)
	return r.feed.Columns[r.columnOf[input]].Dictionary
}

func (r *run) sharesGroups() bool { return r.device.isGPU() }

// sink runs the kernels of a query on chunks, for one worker or for several.
type sink interface {
	// consume returns when the kernels have finished with the chunk.
	consume(ctx context.Context, w *worker, c *chunk) error
	free() error
}

func (r *run) execute(ctx context.Context, claims *split.Claims) (partial Partial, err error) {
	r.running = ctx
	var sinks []sink
	var tables []*groups
	var matchers []sink
	var workers []*worker
	if err = r.uploadIndexes(); err == nil {
		workers, err = r.newWorkers(ctx)
	}
	defer func() {
		if err = cmp.Or(err, closeWorkers(workers)); r.indexHolder != nil {
			err = cmp.Or(err, r.indexHolder.close())
		}
		for _, s := range slices.Concat(sinks, matchers) {
			err = cmp.Or(err, s.free())
		}
		err = cmp.Or(err, r.sorter.free(), r.device.memory.Free(r.entryResults.buffers...))
		for _, l := range r.lookups {
			l.free()
		}
		err = cmp.Or(err, r.feed.Close(err == nil))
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
		case r.query.Unmerged():
			sinks = append(sinks, &rowWriter{run: r})
		case i == 0 || !r.sharesGroups():
			tables = append(tables, &groups{run: r})
			sinks = append(sinks, tables[i])
		}
		matchers = append(matchers, &matcher{run: r, to: sinks[i%len(sinks)]})
	}
	if err := r.prepare(ctx, workers[0], claims); err != nil {
		return Partial{}, err
	}
	if err := r.tabulateResident(ctx, workers); err != nil {
		return Partial{}, err
	}
	schedule := newSchedule(r, claims)
	if err := r.scan(ctx, schedule, workers, matchers); err != nil {
		return Partial{}, err
	}
	switch {
	case r.sorter != nil:
		partial, err = r.sorter.finish(ctx, workers)
	case r.ranking != nil:
		partial, err = Partial{Final: true}, r.fetch(ctx, workers, r.ranking.Ranked(&r.device.scratch), r.opts.Keep)
	case r.query.Unmerged():
		partial, err = Partial{Final: true}, r.bestRows.finish(ctx)
	default:
		r.whole = r.opts.Complete != nil && claims.Held().Rows == r.table.Rows()
		r.remember(tables)
		partial, err = r.collect(ctx, workers, tables)
		partial.Ranked, partial.Reduced = r.ranked, partial.Reduced || r.cutoff.get() > 0
	}
	partial.Work = Work{
		RowGroups: marked(schedule.scanned), ResidentRows: r.residentRows.Load(), InPlace: !r.readFiles.Load(),
		ScannedBytes: r.scannedBytes.Load(), UploadedBytes: r.uploadedBytes.Load(), PagesDecoded: r.pagesDecoded.Load(),
		Compiling: time.Duration(r.compiling.Load()), Transferring: time.Duration(r.transferring.Load()),
	}
	return partial, err
}

// scan has the workers give all spans to their sinks.
func (r *run) scan(ctx context.Context, schedule *schedule, workers []*worker, sinks []sink) error {
	team, teamCtx := errgroup.WithContext(ctx)
	for i, w := range workers {
		team.Go(func() error {
			for p, ok := schedule.next(); ok; p, ok = schedule.next() {
				if err := w.scan(teamCtx, p, sinks[i]); err != nil {
					return err
				}
				if r.opts.Scanned != nil {
					r.opts.Scanned(p.Rows)
				}
			}
			return nil
		})
	}
	return cmp.Or(team.Wait(), ctx.Err())
}

// prepare gets the device ready. In a race it also compiles the kernels, for its first
// chunk, so that DuckDB never waits for rows that the device holds but cannot yet work on.
func (r *run) prepare(ctx context.Context, w *worker, claims *split.Claims) error {
	if err := cmp.Or(r.feed.UploadDictionaries(w.place), r.feed.UploadDeleted(w.place, r.opts.Keep)); err != nil {
		return err
	}
	if claims.Held().Rows > 0 {
		return nil
	}
	unit := r.table.UnitAt(r.device.Portion(r.table).First)
	if !r.feed.Resident[unit] && len(r.lookups) == 0 && !slices.ContainsFunc(r.feed.Columns, func(c *resident.FeedColumn) bool { return c.Dictionary != nil }) {
		return rehearsal{r}.consume(ctx, w, &w.chunk) // only text has a form that must be read to be known
	}
	if r.opts.Greedy && r.opts.Impatient { // DuckDB will take all the rows or none
		return r.foresee(ctx, w)
	}
	first := split.Range{First: r.table.Units[unit].First, Rows: min(r.table.Units[unit].Rows, int64(r.limits.chunkRows))}
	if err := w.scan(ctx, span{first, unit, unit, r.feed.Resident[unit]}, rehearsal{r}); !errors.Is(err, source.ErrDamaged) {
		return err
	}
	return nil // the scan meets the damage again, if the query needs those rows
}

// foresee loads the kernels for the first rows that will be read, if the form of their text is known before. So a run that
// lacks them ends without decompressing pages, which may take as long as DuckDB needs for the whole query.
func (r *run) foresee(ctx context.Context, w *worker) error {
	unit := slices.IndexFunc(r.table.Units, func(u resident.Unit) bool { return !r.analysis.rejected[u.Group] })
	if unit < 0 || r.device.isGPU() || r.feed.Resident[unit] || slices.ContainsFunc(r.feed.Columns, func(c *resident.FeedColumn) bool { return c.Coded && !c.Late }) {
		return nil
	}
	reader := w.newReader()
	defer reader.Close()
	reader.Range(r.table.Units[unit].First, r.table.Units[unit].Rows)
	widths := reader.Foresee()
	if widths == nil {
		return nil
	}
	for i, input := range r.inputs {
		if w.chunk.widths[i] = widths[r.columnOf[i]]; input.Coded {
			w.chunk.widths[i] = dictionary.LateWidth
		}
	}
	return rehearsal{r}.consume(ctx, w, &w.chunk)
}

// rehearsal is a sink that only compiles.
type rehearsal struct{ run *run }

func (s rehearsal) consume(ctx context.Context, w *worker, c *chunk) error {
	_, err := s.run.programFor(ctx, c)
	return cmp.Or(err, w.queue.Wait())
}

func (rehearsal) free() error { return nil }
