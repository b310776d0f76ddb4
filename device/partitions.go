package device

import (
	"cmp"
	"context"
	"slices"
	"unsafe"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/alloc"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/view"
	"github.com/ducksplit/ducksplit/kernels"
)

const (
	// runRecords rows are sorted at a time, while they are still in the cache.
	runRecords = 1 << 16
	// runBufferBytes is the size of the buffers that runs are cut from.
	runBufferBytes = 32 << 20
)

// partitions holds those of a table's groups that lie in sorted runs, as
// kernels/src/cpu/partitions.h describes them.
type partitions struct {
	begun bool
	// bypass says that the table combined too few rows to be worth filling. They go straight into runs.
	bypass bool
	// staged holds the records of the next run, which has pending of them so far.
	staged  alloc.Buffer
	pending int
	growth  growth

	buffers []*alloc.Buffer
	// used counts the bytes that are taken of the last buffer, and bytes those of all.
	used, bytes int
	addresses   []uint64
	sizes       []int // of each partition

	// runs and current are for the kernels' frame.
	runs, current uint64
}

// growth follows how many of a table's rows have been new groups.
type growth struct {
	// since is the status from which the next rate is measured.
	since kernels.GroupStatus
	// rows counts those that have been scanned, whether or not they were kept.
	rows int
	// rate and earlier are of the last two stretches.
	rate, earlier float64
}

func (r *growth) measure(now kernels.GroupStatus) {
	r.earlier, r.rate = r.rate, (float64(now.Groups)-float64(r.since.Groups))/float64(max(now.Kept-r.since.Kept, 1))
	r.since = now
}

// steady reports whether a table that is twice as large has found no more of its rows' groups. Their rows
// then lie close together, as a visit's do in a log, and a small table combines them as well as a large one.
func (r *growth) steady() bool {
	return r.rate > 0.95*r.earlier && 1-r.rate < 1.25*(1-r.earlier) && r.earlier > 0
}

// shouldPartition reports whether partitioning beats growing the full table to a size.
func (g *groups) shouldPartition(slotBits int) bool {
	const nearBytes = 512 << 10 // the second-level cache
	if !g.mayPartition() || int(g.seen.Groups) <= 1<<g.slotBits/2 {
		return false
	}
	p, last := &g.partitions, g.run.analysis.lastTable.Load()
	p.growth.measure(g.seen)
	slotBytes, most := float64(8*g.program.Layout.SlotWords), float64(g.run.limits.cachedBytes)
	bytes := slotBytes * float64(int(1)<<slotBits)
	// If all keys are equally likely, the table already has as large a share of them as of its latest rows.
	held := slotBytes * float64(g.seen.Groups)
	endless := held > most*(1-p.growth.rate)
	// Too few rows may be left for that to matter.
	final := held * float64(g.run.table.Rows()-g.run.analysis.skipped) / float64(g.run.limits.workers*p.growth.rows)
	return p.begun || last != nil && last.partitioned || bytes > most || bytes > nearBytes && 4*final > most && (endless || p.growth.steady())
}

func (g *groups) mayPartition() bool {
	return g.program.Layout.Partitions && g.run.limits.tableBytes >= 4*runBufferBytes
}

// mergesByPartition reports whether the table has so many groups that merging them by partition, in parallel
// and within the cache, repays the fixed cost of some microseconds for each partition.
func (g *groups) mergesByPartition() bool {
	return g.mayPartition() && !g.indexed && g.seen.Groups >= 1<<17
}

// tableOutcome is what a table of groups came to. A later run of the job starts from there.
type tableOutcome struct {
	slotBits    int
	partitioned bool
}

// remember notes the outcome of the largest of the workers' tables.
func (r *run) remember(tables []*groups) {
	g := slices.MaxFunc(tables, func(a, b *groups) int { return cmp.Compare(a.slotBits, b.slotBits) })
	if g.program != nil {
		r.analysis.lastTable.Store(&tableOutcome{g.slotBits, g.partitions.begun})
	}
}

// expectedGroups returns how many groups a worker's new table should have room for.
func (g *groups) expectedGroups() int {
	last := g.run.analysis.lastTable.Load()
	if last == nil || !g.fits(g.program.Layout, last.slotBits) {
		return 0
	}
	return 1 << last.slotBits / 2
}

// partitionTable moves the table's groups into runs.
func (g *groups) partitionTable(w *worker) error {
	p := &g.partitions
	p.begun, p.bypass, p.growth.since.Groups = true, p.growth.rate > 0.5 && !g.program.Layout.Picks, 0
	if err := g.stageTable(w); err != nil {
		return err
	}
	if p.bypass {
		g.seen.Groups = 0
		return cmp.Or(g.reset(w, unsafe.Offsetof(g.seen.Groups)), g.memory().Free(&g.table))
	}
	return g.clear(w, 1<<g.slotBits/2)
}

func (g *groups) stageTable(w *worker) error {
	return g.stage(w, kernels.ExportGroups, nil, 0, 1<<g.slotBits, int(g.seen.Groups))
}

// scanRecords sends a chunk's rows, from begin on, into runs.
func (g *groups) scanRecords(ctx context.Context, w *worker, c *chunk, begin int) (err error) {
	for end := 0; err == nil && begin < c.rows; begin = end {
		end = min(c.rows, begin+max(runRecords-g.partitions.pending, runRecords/8))
		if err = cmp.Or(g.stage(w, kernels.ScanRecords, c, begin, end, end-begin), ctx.Err()); err == nil && g.seen.Fault != 0 {
			err = g.run.fault(g.program, g.seen.Fault)
		}
	}
	return err
}

// stage has a kernel add at most so many records to the next run.
func (g *groups) stage(w *worker, kernel string, c *chunk, begin, end, most int) error {
	p, recordBytes := &g.partitions, 8*g.program.Layout.RecordWords
	if recordBytes*(p.pending+most+1) > p.staged.Size {
		if err := cmp.Or(g.sortRun(w), g.memory().Ensure(&p.staged, recordBytes*(max(most, runRecords)+1))); err != nil {
			return err
		}
	}
	count, err := g.write(w, kernel, c, begin, end, alloc.Buffer{At: p.staged.At + backend.Address(recordBytes*p.pending)})
	p.pending += count
	return err
}

// sortRun makes a run of the staged records. If runs have used up the table's memory, they are
// merged and put out.
func (g *groups) sortRun(w *worker) error {
	p, records := &g.partitions, g.partitions.pending
	if records == 0 {
		return nil
	}
	if err := g.memory().Ensure(&g.touched, 8*max(records, runRecords)); err != nil {
		return err
	}
	bytes := backend.Aligned(8 * (kernels.RunHeadWords + records*g.program.Layout.RecordWords))
	if len(p.buffers) == 0 || p.used+bytes > p.buffers[len(p.buffers)-1].Size {
		buffer := &alloc.Buffer{}
		if err := g.memory().Ensure(buffer, max(bytes, runBufferBytes)); err != nil {
			return err
		}
		p.buffers, p.used = append(p.buffers, buffer), 0
	}
	run := p.buffers[len(p.buffers)-1].At + backend.Address(p.used)
	p.runs, p.addresses = uint64(run), append(p.addresses, uint64(run))
	p.used, p.bytes, p.pending = p.used+bytes, p.bytes+bytes, 0
	var starts [kernels.Partitions + 1]uint32
	err := cmp.Or(g.launch(w, kernels.SortRun, nil, 0, records, p.staged), w.queue.Read(view.As[byte](starts[:]), run))
	if p.sizes == nil {
		p.sizes = make([]int, kernels.Partitions)
	}
	for i := range p.sizes {
		p.sizes[i] += int(starts[i+1] - starts[i])
	}
	if err != nil || int64(p.bytes+runBufferBytes) <= g.run.limits.tableBytes {
		return err
	}
	return g.emitRuns(w)
}

// emitRuns merges the table's own runs, if it has any, and puts their groups out.
func (g *groups) emitRuns(w *worker) error {
	if len(g.partitions.addresses) == 0 {
		return nil
	}
	// The chunk at hand is still in the worker's room.
	return w.aside(func(w *worker) error { return g.run.mergeRuns(context.Background(), []*worker{w}, []*groups{g}, nil) })
}

// spillPartitions puts out all that is in runs or on its way there. It must come before a change of
// layout, since a record's partition follows from its packed key.
func (g *groups) spillPartitions(w *worker) error {
	if err := g.sortRun(w); err != nil {
		return err
	}
	return g.emitRuns(w)
}

// mergePartitioned moves all groups into runs of the first table's layout, and merges those.
func (r *run) mergePartitioned(ctx context.Context, workers []*worker, tables []*groups) error {
	widest := tables[0].program
	err := inParallel(ctx, workers, len(tables), func(w *worker, i int) error {
		g := tables[i]
		if err := g.adopt(w, widest); err != nil {
			return err
		}
		if !g.partitions.bypass {
			if err := g.stageTable(w); err != nil {
				return err
			}
		}
		return cmp.Or(g.sortRun(w), g.memory().Free(&g.table, &g.partitions.staged))
	})
	if err != nil {
		return err
	}
	records := 0
	for _, g := range tables {
		records += g.partitions.bytes / (8 * widest.Layout.RecordWords)
	}
	reducer := r.newReducer(widest, workers, records, tables[0].joint)
	if err = r.mergeRuns(ctx, workers, tables, reducer); reducer == nil {
		return err
	}
	if err == nil {
		err = reducer.finish(ctx)
	}
	return cmp.Or(err, reducer.free())
}

// mergeRuns merges the tables' runs a partition at a time, puts the groups out, and frees the runs.
// Given a reducer, the groups go there instead.
func (r *run) mergeRuns(ctx context.Context, workers []*worker, tables []*groups, reducer reducer) (err error) {
	var addresses []uint64
	sizes := make([]int, kernels.Partitions)
	for _, g := range tables {
		for _, address := range g.partitions.addresses {
			addresses = append(addresses, address, uint64(g.arenaShift-tables[0].arenaShift))
		}
		for i, size := range g.partitions.sizes {
			sizes[i] += size
		}
	}
	var list alloc.Buffer
	lent := &jointArena{buffer: alloc.Buffer{At: backend.Address(tables[0].arenaAddress())}}
	mergers := each.Of(workers, func(*worker) *groups { return &groups{run: r, joint: lent} })
	defer func() {
		for _, g := range tables {
			p := &g.partitions
			err = cmp.Or(err, g.memory().Free(p.buffers...))
			*p = partitions{begun: p.begun, bypass: p.bypass, staged: p.staged, growth: p.growth}
		}
		for _, g := range mergers {
			err = cmp.Or(err, g.free())
		}
		err = cmp.Or(err, r.device.memory.Free(&list))
	}()
	arena, err := tables[0].texts(workers[0])
	if err = cmp.Or(err, workers[0].place(&list, view.As[byte](addresses))); err != nil {
		return err
	}
	if reducer == nil {
		r.emissions.Add(1)
	}
	layout, batches := tables[0].program.Layout, make([][]uint64, len(workers))
	err = inParallel(ctx, workers, kernels.Partitions, func(w *worker, partition int) error {
		g, batch := mergers[slices.Index(workers, w)], &batches[slices.Index(workers, w)]
		g.partitions.runs, g.partitions.current = list.Address(), uint64(partition)
		if err := g.mergePartition(w, tables[0].program, len(addresses)/2, sizes[partition]); err != nil {
			return err
		}
		if reducer != nil {
			return reducer.take(w, g)
		}
		words, err := g.read(w)
		// Small partitions are put out together, since each batch takes at least one of DuckDB's chunks.
		if *batch = append(*batch, words...); err != nil || len(*batch) < batchRows/8*layout.RecordWords {
			return err
		}
		words, *batch = *batch, (*batch)[:0]
		return r.decode(layout, words, arena)
	})
	if err != nil {
		return err
	}
	return r.decode(layout, slices.Concat(batches...), arena)
}

// mergePartition fills the table with the groups of the current partition, which has so many records in so many runs.
func (g *groups) mergePartition(w *worker, p *program, runs, records int) error {
	g.slotBits, g.dense = slotBitsFor(2*records), true
	err := cmp.Or(g.begin(w, p), g.memory().Ensure(&g.table, 8*p.Layout.SlotWords<<(g.slotBits-2)), g.memory().Ensure(&g.touched, 4<<g.slotBits))
	if err != nil {
		return err
	}
	return cmp.Or(w.queue.Zero(g.touched.At, 4<<g.slotBits), g.launch(w, kernels.MergePartition, nil, 0, runs, alloc.Buffer{}), g.readStatus(w))
}
