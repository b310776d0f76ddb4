package device

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"unsafe"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/alloc"
	"github.com/ducksplit/ducksplit/internal/view"
	"github.com/ducksplit/ducksplit/kernels"
)

// sorter collects the records of a query's rows, as kernels/src/runs.h describes them, and puts the
// rows out in sorted runs: one, unless memory is short. It is safe for concurrent use.
type sorter struct {
	run *run

	mu      sync.Mutex
	records alloc.Buffer
	// words is the size of a record, and count the number that the segments hold.
	words, count int
	segments     []segment
	// runs counts those that have been put out. cut says that long text may be out of place in them.
	runs int
	cut  bool
}

// segment is the records of one chunk.
type segment struct {
	firstRow  int64
	at, count int
}

// recorder is one worker's sink for a sorter.
type recorder struct {
	*sorter
	status, own alloc.Buffer
}

func (r *recorder) free() error { return r.run.device.memory.Free(&r.status, &r.own) }

func (s *sorter) free() error {
	if s == nil {
		return nil
	}
	return s.run.device.memory.Free(&s.records)
}

func (r *recorder) consume(ctx context.Context, w *worker, c *chunk) error {
	p, err := r.run.programFor(ctx, c)
	if err != nil {
		return err
	}
	var seen kernels.RunStatus
	m := r.run.device.memory
	if err := cmp.Or(m.Ensure(&r.status, int(unsafe.Sizeof(seen))), m.Ensure(&r.own, 8*p.SortWords*c.rows)); err != nil {
		return err
	}
	frame := kernels.RunFrame{Status: r.status.Address(), End: uint64(c.rows), Records: r.own.Address()}
	switch err := cmp.Or(w.queue.Zero(r.status.At, int(unsafe.Sizeof(seen))), w.launch(p, kernels.Scan, scanThreads(c.rows), c, view.Words(&frame)),
		w.queue.Read(view.Bytes(&seen), r.status.At)); {
	case err != nil:
		return err
	case seen.Fault != 0:
		return r.run.fault(p, seen.Fault)
	case seen.Records == 0:
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.words, r.cut = p.SortWords, r.cut || seen.Cut != 0
	return r.add(ctx, w, r.own, segment{firstRow: c.First, count: int(seen.Records)})
}

func (s *sorter) add(ctx context.Context, w *worker, records alloc.Buffer, added segment) error {
	recordBytes := 8 * s.words
	most := int(min(s.run.limits.tableBytes/int64(recordBytes+pairBytes), s.run.table.Rows(), math.MaxUint32))
	if s.count+added.count > most {
		// The chunk at hand is still in the worker's room.
		if err := w.aside(func(w *worker) error { return s.flush(ctx, []*worker{w}, false) }); err != nil {
			return err
		}
	}
	if needed := s.count + added.count; needed*recordBytes > s.records.Size {
		room := max(needed, min(4*needed, most))
		if len(s.run.query.Filter) == 0 {
			room = max(needed, most)
		}
		if err := w.enlarge(&s.records, room*recordBytes, s.count*recordBytes); err != nil {
			return err
		}
	}
	added.at = s.count
	s.segments, s.count = append(s.segments, added), s.count+added.count
	return cmp.Or(w.queue.Copy(s.records.At+backend.Address(added.at*recordBytes), records.At, added.count*recordBytes), w.queue.Wait())
}

func (s *sorter) finish(ctx context.Context, workers []*worker) (Partial, error) {
	err := s.flush(ctx, workers, s.run.opts.Keep)
	return Partial{Final: s.runs <= 1 && !s.cut}, err
}

// flush puts the records' rows out as a run.
func (s *sorter) flush(ctx context.Context, workers []*worker, keep bool) error {
	if s.count == 0 {
		return nil
	}
	slices.SortFunc(s.segments, func(a, b segment) int { return cmp.Compare(a.firstRow, b.firstRow) })
	positions, err := s.sortRecords(ctx, workers)
	s.segments, s.count, s.runs = nil, 0, s.runs+1
	if err := cmp.Or(err, s.free()); err != nil {
		return err
	}
	return s.run.fetch(ctx, workers, positions, keep)
}
