package device

import (
	"cmp"
	"context"
	"math/bits"
	"sync"
	"unsafe"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/alloc"
	"github.com/ducksplit/ducksplit/internal/view"
	"github.com/ducksplit/ducksplit/kernels"
)

// groups is a table of groups on the device, as kernels/src/groups.h describes it. It grows while
// memory allows. After that, its groups are put out whenever it is full, and it starts again.
//
// Every use ends by waiting for the queue, so the next may be on another.
type groups struct {
	run *run

	// mu is held shared by scans that only add to the table with atomics.
	mu sync.RWMutex
	// program is the last that has worked on the table, or nil before the first.
	program                               *program
	table, status, touched, arena, export alloc.Buffer
	slotBits                              int
	seen                                  kernels.GroupStatus
	partitions                            partitions
	// joint, once set, has the table's text from arenaShift on. incoming is how much further on that of the records
	// which it absorbs is.
	joint                *jointArena
	arenaShift, incoming int
	// dense says that the groups fill the first slots, as those of a merged partition do.
	dense bool
	// indexed says that a hashed table has a slot for every key, at which the host finds it without a hash.
	indexed bool
	// threshold is set while only the groups that reach it are exported.
	threshold func() kernels.Standing
	// cutAt is the number of groups at the last cut.
	cutAt int64
	// failure, once set, says that the table is in no state to be used.
	failure error
}

func (g *groups) memory() *alloc.Allocator { return g.run.device.memory }

func (g *groups) free() error {
	return g.memory().Free(append(g.partitions.buffers, &g.table, &g.status, &g.touched, &g.arena, &g.export, &g.partitions.staged)...)
}

func (g *groups) consume(ctx context.Context, w *worker, c *chunk) error {
	if g.run.sharesGroups() {
		if done, err := g.addAlongside(ctx, w, c); done || err != nil {
			return err
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.failure == nil {
		g.failure = g.add(ctx, w, c)
	}
	return g.failure
}

// addAlongside scans a chunk while other workers scan theirs, if the table needs neither room nor
// materialising.
func (g *groups) addAlongside(ctx context.Context, w *worker, c *chunk) (done bool, err error) {
	p, err := g.run.programFor(ctx, c)
	if err != nil || p.Layout.Materialises {
		return false, err
	}
	g.mu.RLock()
	defer g.mu.RUnlock()
	if g.failure != nil || g.program == nil || !p.Layout.Same(g.program.Layout) {
		return false, nil
	}
	frame := g.frame(0, c.rows, alloc.Buffer{})
	var fault uint64
	err = cmp.Or(w.launch(p, kernels.Scan, scanThreads(c.rows), c, view.Words(&frame)), w.queue.Read(view.Bytes(&fault), g.status.At))
	if err == nil && fault != 0 {
		err = g.run.fault(p, fault)
	}
	return true, err
}

func (g *groups) add(ctx context.Context, w *worker, c *chunk) error {
	p, err := g.run.programFor(ctx, c)
	if err == nil {
		err = g.adopt(w, p)
	}
	for begin, rows := 0, 0; err == nil && begin < c.rows; {
		if g.partitions.bypass {
			return g.scanRecords(ctx, w, c, begin)
		}
		if rows, err = g.makeRoom(w, c.rows-begin); err == nil && rows > 0 {
			g.partitions.growth.rows += max(1, rows*cmp.Or(c.scanned, c.rows)/c.rows)
			if err = cmp.Or(g.scan(w, c, begin, begin+rows), ctx.Err()); err == nil {
				err = g.cut(w)
			}
			begin += rows
		}
	}
	return err
}

// begin gives the table a program and a new status. It is then to be cleared.
func (g *groups) begin(w *worker, p *program) error {
	g.program = p
	if err := g.memory().Ensure(&g.status, int(unsafe.Sizeof(g.seen))); err != nil {
		return err
	}
	return w.queue.Zero(g.status.At, g.status.Size)
}

// adopt makes the table fit a program. The groups are packed again if its keys are wider.
func (g *groups) adopt(w *worker, p *program) error {
	if g.program == nil {
		if err := g.begin(w, p); err != nil {
			return err
		}
		return g.clear(w, g.expectedGroups())
	}
	if p.Layout.Same(g.program.Layout) {
		g.program = p
		return nil
	}
	if p.Layout.Extends(g.program.Layout) {
		return g.extend(w, p)
	}
	if err := g.spillPartitions(w); err != nil {
		return err
	}
	words, err := g.read(w)
	if err != nil {
		return err
	}
	from, count := g.program.Layout, len(words)/g.program.Layout.RecordWords
	if !p.Layout.Direct && !g.fits(p.Layout, slotBitsFor(count)) {
		err, words = g.emit(w, from, words), nil
	}
	g.program = p
	if err != nil {
		return err
	}
	// The chunk is still in the worker's room, so the records take a queue of their own.
	return w.aside(func(w *worker) error {
		if err := w.place(&g.export, view.As[byte](p.Layout.Repack(words, from))); err != nil {
			return err
		}
		return g.rebuild(w, len(words)/from.RecordWords, 0)
	})
}

// extend gives a direct table the further slots of a program.
func (g *groups) extend(w *worker, p *program) error {
	kept, bytes := 8*p.Layout.SlotWords<<g.slotBits, 8*p.Layout.SlotWords<<p.Layout.KeyBits
	g.program, g.slotBits = p, p.Layout.KeyBits
	if err := w.enlarge(&g.table, bytes, kept); err != nil {
		return err
	}
	return cmp.Or(w.queue.Zero(g.table.At+backend.Address(kept), bytes-kept), w.queue.Wait())
}

// hasEverySlot reports whether the table need never grow.
func (g *groups) hasEverySlot() bool { return g.program.Layout.Direct || g.indexed }

// A hashed table is grown when three quarters full, to at most half full.
func slotBitsFor(groups int) int  { return bits.Len(uint(2*max(groups, 8) - 1)) }
func capacityOf(slotBits int) int { return 3 << slotBits / 4 }

func (g *groups) fits(layout *kernels.Layout, slotBits int) bool {
	const maxSlotBits = 31 // kernels list slots as 32-bit numbers
	return slotBits <= maxSlotBits && int64(8*layout.SlotWords)<<slotBits <= g.run.limits.tableBytes
}

// clear makes the table empty, with room for some groups.
func (g *groups) clear(w *worker, groups int) error {
	layout := g.program.Layout
	if g.slotBits = slotBitsFor(groups); g.hasEverySlot() {
		g.slotBits = layout.KeyBits
	}
	bytes := 8 * layout.SlotWords << g.slotBits
	if err := cmp.Or(w.queue.Wait(), g.memory().Ensure(&g.table, bytes)); err != nil {
		return err
	}
	g.seen.Groups = 0
	return cmp.Or(w.queue.Zero(g.table.At, bytes), g.reset(w, unsafe.Offsetof(g.seen.Groups)))
}

// reset clears one word of the status.
func (g *groups) reset(w *worker, offset uintptr) error {
	return w.queue.Zero(g.status.At+backend.Address(offset), 8)
}

// makeRoom returns how many of the rows the next scan may take, which may be none.
func (g *groups) makeRoom(w *worker, rows int) (int, error) {
	layout, limits := g.program.Layout, g.run.limits
	if int64(g.seen.ArenaUsed) > limits.tableBytes/2 { // most of it is text that has been replaced
		if err := g.spill(w); err != nil {
			return 0, err
		}
	}
	if layout.Direct {
		return rows, nil
	}
	rows = min(rows, limits.hashedRows)
	possible := func(rows int) int { return min(int(g.seen.Groups)+rows, layout.MostGroups()) }
	if possible(rows) <= capacityOf(g.slotBits) {
		return rows, nil
	}
	slotBits := slotBitsFor(possible(rows))
	for slotBits > g.slotBits && !g.fits(layout, slotBits) {
		slotBits--
	}
	var err error
	switch {
	case g.shouldPartition(slotBits):
		return 0, g.partitionTable(w)
	case slotBits > g.slotBits:
		var count int
		if count, err = g.gather(w); err == nil {
			err = g.rebuild(w, count, 1<<slotBits/2)
		}
	case int(g.seen.Groups) > 1<<g.slotBits/2:
		err = g.spill(w)
	}
	return min(rows, capacityOf(g.slotBits)-int(g.seen.Groups)), err
}

func (g *groups) frame(begin, end int, records alloc.Buffer) kernels.GroupFrame {
	return kernels.GroupFrame{
		Status: g.status.Address(), Begin: uint64(begin), End: uint64(end),
		Table: g.table.Address(), SlotBits: uint64(g.slotBits), Groups: g.seen.Groups,
		Touched: g.touched.Address(), Arena: g.arenaAddress(), ArenaSize: uint64(g.arena.Size), ArenaShift: uint64(g.incoming),
		Records: records.Address(), Runs: g.partitions.runs, Partition: g.partitions.current,
	}
}

// launch runs a kernel on a range of rows, slots or records.
func (g *groups) launch(w *worker, kernel string, c *chunk, begin, end int, records alloc.Buffer) error {
	frame, threads := g.frame(begin, end, records), end-begin
	if g.threshold != nil {
		frame.Ranks, frame.Threshold = g.program.Layout.Ranks, g.threshold()
	}
	if g.indexed {
		frame.Indexed = 1
	}
	if kernel == kernels.Scan {
		threads = scanThreads(threads)
	}
	return w.launch(g.program, kernel, threads, c, view.Words(&frame))
}

// scanThreads gives each thread enough rows to pay for its block's start and end.
func scanThreads(rows int) int { return rows/(4*kernels.ThreadRows) + 1 }

func (g *groups) readStatus(w *worker) error {
	return w.queue.Read(view.Bytes(&g.seen), g.status.At)
}

func (g *groups) scan(w *worker, c *chunk, begin, end int) error {
	materialises, touched := g.program.Layout.Materialises, min(end-begin, 1<<g.slotBits)
	if materialises {
		if err := cmp.Or(g.memory().Ensure(&g.touched, 4*touched), g.reset(w, unsafe.Offsetof(g.seen.Touched))); err != nil {
			return err
		}
	}
	if err := g.launch(w, kernels.Scan, c, begin, end, alloc.Buffer{}); err != nil {
		return err
	}
	for {
		if materialises {
			if err := g.launch(w, kernels.Materialise, c, 0, touched, alloc.Buffer{}); err != nil {
				return err
			}
		}
		switch err := g.readStatus(w); {
		case err != nil:
			return err
		case g.seen.Fault != 0:
			return g.run.fault(g.program, g.seen.Fault)
		case g.seen.ArenaUsed <= uint64(g.arena.Size):
			return nil
		}
		// There must be room for all that the kernel has asked for to be asked for again.
		if err := w.enlarge(&g.arena, 2*int(g.seen.ArenaUsed), g.arena.Size); err != nil {
			return err
		}
	}
}

// slots returns the number of those that may hold a group.
func (g *groups) slots() int {
	if g.dense {
		return int(g.seen.Groups)
	}
	return 1 << g.slotBits
}

func (g *groups) mostRecords() int {
	if g.program.Layout.Direct {
		return int(min(1<<g.slotBits, g.program.MostRows))
	}
	return int(g.seen.Groups)
}

// gather exports the groups as records on the device, and returns their number.
func (g *groups) gather(w *worker) (int, error) { return g.gatherSlots(w, 0, g.slots()) }

func (g *groups) gatherSlots(w *worker, begin, end int) (int, error) {
	layout, most := g.program.Layout, min(g.mostRecords(), end-begin)
	if most == 0 {
		return 0, nil
	}
	if err := g.memory().Ensure(&g.export, 8*layout.RecordWords*(most+1)); err != nil {
		return 0, err
	}
	return g.write(w, kernels.ExportGroups, nil, begin, end, g.export)
}

// write runs a kernel that makes records, and returns their number.
func (g *groups) write(w *worker, kernel string, c *chunk, begin, end int, to alloc.Buffer) (int, error) {
	err := cmp.Or(g.reset(w, unsafe.Offsetof(g.seen.Exported)), g.launch(w, kernel, c, begin, end, to), g.readStatus(w))
	return int(g.seen.Exported), err
}

// grow makes room for some more groups, all at once.
func (g *groups) grow(w *worker, more int) error {
	layout := g.program.Layout
	total := min(int(g.seen.Groups)+more, layout.MostGroups())
	if g.hasEverySlot() || total <= capacityOf(g.slotBits) {
		return nil
	}
	count, err := g.gather(w)
	if err != nil {
		return err
	}
	return g.rebuild(w, count, total)
}

// rebuild starts the table again from its exported records, with room for at least some groups.
func (g *groups) rebuild(w *worker, records, groups int) error {
	if err := g.clear(w, max(records, groups)); err != nil {
		return err
	}
	return cmp.Or(g.absorb(w, g.export, records), g.memory().Free(&g.export))
}

func (g *groups) absorb(w *worker, records alloc.Buffer, count int) error {
	if count > 0 {
		if err := g.launch(w, kernels.Absorb, nil, 0, count, records); err != nil {
			return err
		}
	}
	return g.readStatus(w)
}

// read returns the groups' records, which last until the worker reads again.
func (g *groups) read(w *worker) ([]uint64, error) { return g.readSlots(w, 0, g.slots()) }

func (g *groups) readSlots(w *worker, begin, end int) ([]uint64, error) {
	count, err := g.gatherSlots(w, begin, end)
	if err != nil {
		return nil, err
	}
	w.records = w.run.device.scratch.Resized(w.records, count*g.program.Layout.RecordWords)
	return w.records, w.download(view.As[byte](w.records), g.export)
}

// spill puts the groups out, and leaves the table empty.
func (g *groups) spill(w *worker) error {
	if err := cmp.Or(g.spillPartitions(w), g.finish(w), g.memory().Free(&g.export)); err != nil {
		return err
	}
	return g.clear(w, 1<<g.slotBits/2)
}

// finish puts the groups out.
func (g *groups) finish(w *worker) error {
	words, err := g.read(w)
	if err != nil {
		return err
	}
	return g.emit(w, g.program.Layout, words)
}

// emit puts out records of the table, with the text that they hold, and empties the arena.
func (g *groups) emit(w *worker, layout *kernels.Layout, words []uint64) error {
	arena, err := g.texts(w)
	if err = cmp.Or(err, g.emptyArena(w)); err != nil {
		return err
	}
	g.run.emissions.Add(1)
	return g.run.decode(layout, words, arena)
}
