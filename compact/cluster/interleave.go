package cluster

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/ducksplit/ducksplit/internal/columnar"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
)

// interleaving is the writing of one interleaved file.
type interleaving struct {
	*writer
	keyer
	threads int
	// memory is the bytes of rows that make a load.
	memory    int64
	blockPool *columnar.Pool
	spool     *duck.Spool
	runs      runs
	report    Report
}

func (w *writer) interleave(ctx context.Context) (_ Report, err error) {
	x, err := w.prepare(ctx)
	if err != nil {
		return Report{}, err
	}
	if x.device, err = w.opts.choose(w.file.Rows * int64(len(w.by))); err != nil {
		return Report{}, err
	}
	if x.device != nil {
		whileReading, stop := context.WithCancel(ctx)
		defer stop()
		go x.device.PrepareKeys(whileReading, len(w.by))
	}
	defer func() { x.runs.release() }()
	if err = x.read(ctx, x.sortLoad); err != nil {
		return Report{}, err
	}
	x.report.Bits, x.report.Handover = x.bits*len(x.axes), x.handover
	err = x.write(ctx, x.cuts(x.runs, x.groupRows()))
	return x.report, err
}

// prepare does all that comes before the rows are read.
func (w *writer) prepare(ctx context.Context) (*interleaving, error) {
	settings, err := w.scope.Texts(ctx, "SELECT CAST(current_setting('threads') AS VARCHAR), current_setting('memory_limit')")
	if err != nil {
		return nil, err
	}
	x := &interleaving{writer: w, keyer: keyer{scratch: w.scope.Scratch, share: w.opts.Share}, blockPool: columnar.NewPool(w.scope), spool: w.scope.NewSpool()}
	if x.threads, err = strconv.Atoi(settings[0][0].String); err != nil {
		return nil, err
	}
	limit, err := humanize.ParseBytes(settings[0][1].String)
	if err != nil { // there is none
		limit = 1 << 62
	}
	x.memory = cmp.Or(w.opts.memory, int64(limit/8)) // DuckDB may fill its own limit with what has spilled
	return x, nil
}

// withThreadsReserved does work while DuckDB has up to so many threads fewer.
func (x *interleaving) withThreadsReserved(threads int, work func() error) error {
	if threads = min(threads, x.threads-1); threads == 0 {
		return work()
	}
	if err := x.scratch.DB().ReserveThreads(threads); err != nil {
		return err
	}
	return cmp.Or(work(), x.scratch.DB().ReserveThreads(-threads))
}

// inParallel does some tasks on all the threads, starting them in order.
func (x *interleaving) inParallel(ctx context.Context, count int, task func(ctx context.Context, s *sorter, i int) error) error {
	sorters := make([]*sorter, x.threads)
	for i := range sorters {
		sorters[i] = new(sorter)
	}
	return each.OnWorkers(ctx, count, sorters, task)
}

// sortLoad makes a run of each block. Unless they are the last, they then spill as one.
func (x *interleaving) sortLoad(ctx context.Context, l *load, last bool) error {
	defer l.release()
	arms, err := x.fill(ctx, l)
	if x.report.Arms = append(x.report.Arms, arms...); err != nil {
		return err
	}
	sorted := make(runs, len(l.blocks))
	err = x.inParallel(ctx, len(sorted), func(_ context.Context, s *sorter, i int) (err error) {
		defer l.blocks[i].Release()
		r := &sorted[i]
		r.keys = l.keys[l.firsts[i]:l.firsts[i+1]]
		s.keys = append(s.keys[:0], r.keys...)
		r.block, err = l.blocks[i].Pick(len(x.fields), s.sort(s.keys, 0, slices.Max(s.keys)))
		r.keys = s.appendSorted(r.keys[:0])
		return err
	})
	if err != nil || last {
		x.runs = append(x.runs, sorted...)
		return err
	}
	defer sorted.release()
	return x.spill(ctx, sorted, len(l.keys))
}

// spill merges runs of so many rows into one, in the spool.
func (x *interleaving) spill(ctx context.Context, sorted runs, rows int) error {
	spilled := run{keys: make([]uint32, 0, rows)}
	for _, r := range x.runs {
		spilled.spooled += int64(len(r.keys))
	}
	var s sorter
	// A statement moves at most as many rows as two runs have.
	stretches := append(sorted.stretches(int64(2*rows/len(sorted))), stretch{start: theEnd})
	for i, stretch := range stretches[1:] {
		m, err := sorted.merge(ctx, x.blockPool, nil, &s, stretches[i].start, stretch.start)
		if err != nil {
			return err
		}
		spilled.keys = s.appendSorted(spilled.keys)
		err = x.spool.Add(ctx, m.from)
		if m.end(); err != nil {
			return err
		}
	}
	x.runs, x.report.Spilled = append(x.runs, spilled), true
	return nil
}

// write has DuckDB encode each row group as a file of its own, since it ends them only at multiples
// of 2,048 rows, and joins those.
func (x *interleaving) write(ctx context.Context, cuts []place) (err error) {
	file, err := os.Create(x.file.Path)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, file.Close()) }()
	x.report.RowGroups = len(cuts) - 1
	j := newJoiner(file)
	defer j.discard()
	writeGroup := func(ctx context.Context, s *sorter, i int) error {
		m, err := x.runs.merge(ctx, x.blockPool, x.spool, s, cuts[i], cuts[i+1])
		if err != nil {
			return err
		}
		p, err := newGroupFile(j.backlog() < x.threads)
		if err == nil {
			if err = x.copy(ctx, x.named(m.from), p.Name(), max(m.rows, x.spec.RowGroupRows)); err != nil {
				p.discard()
			}
		}
		if m.end(); err != nil {
			return err
		}
		x.progress.add((workUnits - readUnits) * int64(m.rows))
		return j.add(i, p)
	}
	// Each caller runs its own statement, and would only spin if one of DuckDB's threads took it over.
	err = x.withThreadsReserved(x.report.RowGroups-1, func() error { return x.inParallel(ctx, x.report.RowGroups, writeGroup) })
	if err != nil {
		return err
	}
	return j.finish()
}
