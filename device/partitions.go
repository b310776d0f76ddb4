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
	// bypass says that the table combined too few rows to be worth filling. They go straight into
	// runs, by way of the export buffer, which has pending of them.
	bypass  bool
	pending int

	buffers []*alloc.Buffer
	// used counts the bytes that are taken of the last buffer, and bytes those of all.
	used, bytes int
	addresses   []uint64
	sizes       []int // of each partition

	// runs and current are for the kernels' frame.
	runs, current uint64
}

// shouldPartition reports whether partitioning beats growing the table to a size.
func (g *groups) shouldPartition(slotBits int) bool {
	cachedBytes := g.run.limits.cachedBytes
	if last := g.run.analysis.lastTable.Load(); last != nil && last.bypassed {
		cachedBytes /= 16 // so that less is spent on finding the same again
	}
	return g.mayPartition() && int64(8*g.program.Layout.SlotWords)<<slotBits > cachedBytes && int(g.seen.Groups) > 1<<g.slotBits/2
}

func (g *groups) mayPartition() bool {
	return g.program.Layout.Partitions && g.run.limits.tableBytes >= 4*runBufferBytes
}

// mergesByPartition reports whether the table has so many groups that merging them by partition, in parallel
// and within the cache, repays the fixed cost of some microseconds for each partition.
func (g *groups) mergesByPartition() bool { return g.mayPartition() && g.seen.Groups >= 1<<17 }

// tableOutcome is what a table of groups came to. A later run of the job starts from there.
type tableOutcome struct {
	slotBits int
	bypassed bool
}

func (g *groups) outcome() *tableOutcome { return &tableOutcome{g.slotBits, g.partitions.bypass} }

// expectedGroups returns how many groups a worker's new table should have room for.
func (g *groups) expectedGroups() int {
	last := g.run.analysis.lastTable.Load()
	if last == nil || last.bypassed || !g.fits(g.program.Layout, last.slotBits) {
		return 0
	}
	return 1 << last.slotBits / 2
}

// partitionTable moves the table's groups into a run.
func (g *groups) partitionTable(w *worker) error {
	count, err := g.gather(w)
	if err != nil {
		return err
	}
	g.partitions.begun, g.partitions.bypass, g.rows = true, 2*count > g.rows, 0
	if err := g.sortRun(w, count); err != nil {
		return err
	}
	if g.partitions.bypass {
		g.seen.Groups = 0
		return cmp.Or(g.reset(w, unsafe.Offsetof(g.seen.Groups)), g.memory().Free(&g.table))
	}
	return g.clear(w, 1<<g.slotBits/2)
}

// scanRecords sends a chunk's rows, from begin on, into runs.
func (g *groups) scanRecords(ctx context.Context, w *worker, c *chunk, begin int) error {
	p := &g.partitions
	if err := g.memory().Ensure(&g.export, 8*g.program.Layout.RecordWords*(runRecords+1)); err != nil {
		return err
	}
	for end := 0; begin < c.rows; begin = end {
		end = min(c.rows, begin+runRecords-p.pending)
		if err := cmp.Or(g.launch(w, kernels.ScanRecords, c, begin, end, g.export), g.readStatus(w), ctx.Err()); err != nil {
			return err
		}
		if g.seen.Fault != 0 {
			return g.run.fault(g.program, g.seen.Fault)
		}
		if p.pending = int(g.seen.Exported); p.pending > runRecords/8*7 {
			if err := g.sortRun(w, p.pending); err != nil {
				return err
			}
		}
	}
	return nil
}

// sortRun makes a run of the exported records. If runs have used up the table's memory, they are
// merged and put out.
func (g *groups) sortRun(w *worker, records int) error {
	p := &g.partitions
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
	err := cmp.Or(g.launch(w, kernels.SortRun, nil, 0, records, g.export), w.queue.Read(view.As[byte](starts[:]), run),
		g.reset(w, unsafe.Offsetof(g.seen.Exported)))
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
	if pending := g.partitions.pending; pending > 0 {
		if err := g.sortRun(w, pending); err != nil {
			return err
		}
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
		if g.partitions.bypass {
			return g.sortRun(w, g.partitions.pending)
		}
		count, err := g.gather(w)
		if err != nil {
			return err
		}
		return g.sortRun(w, count)
	})
	if err != nil {
		return err
	}
	records := 0
	for _, g := range tables {
		records += g.partitions.bytes / (8 * widest.Layout.RecordWords)
	}
	return r.mergeRuns(ctx, workers, tables, r.newReducer(widest.Layout, records))
}

// mergeRuns merges the tables' runs a partition at a time, puts the groups out, and frees the runs.
// Given a reducer, it puts out what that leaves.
func (r *run) mergeRuns(ctx context.Context, workers []*worker, tables []*groups, reducer reducer) (err error) {
	var addresses []uint64
	sizes := make([]int, kernels.Partitions)
	for _, g := range tables {
		addresses = append(addresses, g.partitions.addresses...)
		for i, size := range g.partitions.sizes {
			sizes[i] += size
		}
	}
	var list alloc.Buffer
	mergers := each.Of(workers, func(*worker) *groups { return &groups{run: r} })
	defer func() {
		for _, g := range tables {
			p := &g.partitions
			err = cmp.Or(err, g.memory().Free(p.buffers...))
			*p = partitions{begun: p.begun, bypass: p.bypass}
		}
		for _, g := range mergers {
			err = cmp.Or(err, g.free())
		}
		err = cmp.Or(err, r.device.memory.Free(&list))
	}()
	if err := workers[0].place(&list, view.As[byte](addresses)); err != nil {
		return err
	}
	r.emissions.Add(1)
	err = inParallel(ctx, workers, kernels.Partitions, func(w *worker, partition int) error {
		g := mergers[slices.Index(workers, w)]
		if err := g.begin(w, tables[0].program); err != nil {
			return err
		}
		if err := g.clear(w, sizes[partition]*2/3+1); err != nil { // at most three quarters full
			return err
		}
		g.partitions.runs, g.partitions.current = list.Address(), uint64(partition)
		if err := cmp.Or(g.launch(w, kernels.AbsorbPartition, nil, 0, len(addresses), alloc.Buffer{}), g.readStatus(w)); err != nil {
			return err
		}
		if reducer != nil {
			return reducer.take(w, g)
		}
		words, err := g.read(w)
		if err != nil {
			return err
		}
		return r.decode(g.program.Layout, words, nil)
	})
	if err != nil || reducer == nil {
		return err
	}
	layout, words := reducer.result()
	return r.decode(layout, words, nil)
}
